"""Failure as a signal that stays past its limit."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.lives import FAILED, Lives
from deq_rul.importing.ordering import number_lives

STAY_ROWS = 3  # one or two rows past the limit may be noise
RECENT_ROWS = 5  # whose steps show how fast the signal was moving
JUMP = 5  # times the recent median step: noise alone hardly ever takes a larger one
SMALL_STEP = 0.1  # of the way from new to the limit: never a jump, even in a signal that stood still


class Threshold(NamedTuple):
    column: str
    sign: int  # 1 where failure lies above the limit, and -1 where below
    limit: float
    inclusive: bool


def parse_threshold(text: str) -> Threshold:
    match = re.fullmatch(r"\s*(.+?)\s*([<>])(=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*", text)
    if match is None:
        raise InputError(f"'{text}' is not a threshold. Write it in quotes, as in --threshold \"capacity<=0.88\".")
    return Threshold(match[1], 1 if match[2] == ">" else -1, float(match[4]), bool(match[3]))


def cut_at_threshold(lives: Lives, text: str, *, present_only: bool) -> Lives:
    """End lives where the signal stays past its limit. If it later looks new again, another life begins there.

    With `present_only`, only each unit's last life is given, with all its rows.
    """
    threshold = parse_threshold(text)
    if (name := names.find(threshold.column, lives.columns)) is None:
        raise InputError(f"The threshold's '{threshold.column}' is none of the sensors, {names.listed(lives.columns)}.")
    # In float32 as the readings are, so that a reading of 0.88 meets a limit of 0.88.
    excess = threshold.sign * (lives.values[:, lives.columns.index(name)] - np.float32(threshold.limit))
    spans = []
    for first, stop in zip(lives.first_rows, lives.starts[1:], strict=True):
        start: int | None = first
        while start is not None:
            failure, renewal = _next_failure(excess[start:stop], threshold.inclusive)
            if not present_only:
                spans.append((start, stop if failure is None else start + failure + 1, failure is not None))
            elif renewal is None:
                spans.append((start, stop, False))
            start = None if renewal is None else start + renewal
    first_rows, stops, failed = np.array(spans).T
    failed = failed.astype(bool)
    owner = lives.owner_of(first_rows)
    is_later = first_rows > lives.first_rows[owner]
    cut = lives.stretches(first_rows, stops)
    return replace(
        cut,
        units=number_lives(lives.units, owner) if len(owner) > len(lives.units) else cut.units,
        outcome=np.where(failed, FAILED, cut.outcome),
        left=np.where(failed, 0, cut.left),
        age_known=cut.age_known | is_later,
        age=cut.age - np.repeat(np.where(is_later, lives.age[first_rows - 1], 0), cut.lengths),
    )


def _next_failure(excess: np.ndarray, inclusive: bool) -> tuple[int | None, int | None]:
    """The row at which a signal fails, and the later row from which it is as new. `excess` is how far past it is."""
    rows = np.flatnonzero(~np.isnan(excess))
    excess = excess[rows]
    if not len(rows):
        return None, None
    margin_when_new = -np.median(excess[:STAY_ROWS])
    is_past = excess >= 0 if inclusive else excess > 0
    looks_new = excess < -margin_when_new / 2
    edges = np.flatnonzero(np.diff(is_past, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2):
        is_final = stop == len(excess)
        stays = stop - first >= STAY_ROWS
        if _is_gradual(excess[: first + 1], margin_when_new):
            # A test may be stopped, or the part replaced, at the first reading past the limit.
            fails = stays or is_final or looks_new[stop : stop + STAY_ROWS].sum() == STAY_ROWS
        else:
            fails = stays and is_past[first:].mean() > 0.5  # after a jump, anything less is a sensor's dropout
        if fails:
            new_rows = np.convolve(looks_new[stop:], np.ones(STAY_ROWS), "valid") if not is_final else np.empty(0)
            renewals = stop + np.flatnonzero(new_rows == STAY_ROWS)
            return rows[first], rows[renewals[0]] if len(renewals) else None
    return None, None


def _is_gradual(excess: np.ndarray, margin_when_new: float) -> bool:
    """Whether the last step is in keeping with those before it."""
    steps = np.abs(np.diff(excess[-RECENT_ROWS - 2 :]))
    if len(steps) < 2:
        return False
    return bool(steps[-1] <= max(JUMP * np.median(steps[:-1]), SMALL_STEP * margin_when_new))
