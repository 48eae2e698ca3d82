"""Columns that give the answer away, or only repeat the time."""

import numpy as np
import pandas as pd

from deq_rul.fleet.lives import Lives

COUNTDOWN = "counts down to failure, so it gives the answer away"
WARNING_FLAG = "flags the last stretch before failure, so it gives the answer away"
FRACTION = "is the fraction of life used, so it gives the answer away"
LIFE = "is the unit's total life or failure date, so it gives the answer away"
COUNTER = "repeats the time or counts rows"


def countdown_rate(values: np.ndarray, fleet: Lives) -> float | None:
    """How far the column falls per unit of time, if it is an exact countdown, perhaps capped."""
    slope = _common_slope(values, fleet.age, fleet)
    if slope is None or slope >= 0 or np.nanmin(values) < 0:
        return None
    # A constant minus the time reaches zero at the same age in every unit, whatever its life.
    zero = (fleet.age - values / slope)[fleet.last_rows]
    return None if np.ptp(zero) < 1e-6 * zero.max() and np.nanmin(values) > 0 else -slope


def why_not_an_input(values: np.ndarray, fleet: Lives) -> str | None:
    """The reason to leave a column out, or None for a genuine reading."""
    known = np.flatnonzero(~np.isnan(values))
    steps = np.diff(values[known])[np.diff(fleet.owner[known]) == 0]
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if not rises + falls:
        return LIFE if _tells_life(values, fleet) else None
    if min(rises, falls) > 0.01 * (rises + falls):
        return None
    if countdown_rate(values, fleet):
        return COUNTDOWN
    lengths, first = fleet.lengths, fleet.starts[:-1]
    row = np.arange(len(values)) - np.repeat(first, lengths)
    elapsed = fleet.age - np.repeat(fleet.age[first], lengths)
    moves = np.fmax.reduceat(values, first) > np.fmin.reduceat(values, first)
    usable = np.repeat(moves & fleet.failed, lengths) & ~np.isnan(values)
    if (moves & fleet.failed).sum() > 1 and usable.sum() >= 20:
        remaining = fleet.remaining
        countdown = WARNING_FLAG if len(np.unique(values[known])) == 2 else COUNTDOWN
        for reason, cause in (
            (countdown, remaining),
            (countdown, np.repeat(lengths, lengths) - row),
            (COUNTER, fleet.age),
            (FRACTION, fleet.age / np.maximum(fleet.age + remaining, 1e-12)),
            (FRACTION, elapsed / np.maximum(elapsed + remaining, 1e-12)),
        ):
            if _follows(values[usable], cause[usable]):
                return reason
    if _common_slope(values, fleet.age, fleet) or _common_slope(values, row, fleet):
        return COUNTER if rises else COUNTDOWN
    return None


def _common_slope(values: np.ndarray, clock: np.ndarray, fleet: Lives) -> float | None:
    """The one rate at which the column moves with the clock in every unit, below its highest value."""
    top = np.fmax.reduce(values)
    below = values < top
    usable = below[1:] & below[:-1] & (np.diff(fleet.owner) == 0)
    if usable.sum() < 2:
        return None
    slopes = np.diff(values)[usable] / np.diff(clock)[usable]
    slope = float(np.median(slopes))
    return slope if slope and (np.abs(slopes - slope) < 0.02 * abs(slope)).mean() >= 0.99 else None


def _follows(values: np.ndarray, cause: np.ndarray) -> bool:
    """Whether the values are one monotone function of the cause, in all units alike."""
    ranks = pd.Series(values).rank().to_numpy()
    ranks = ranks[np.argsort(cause, kind="stable")]
    slack = min((np.maximum.accumulate(r) - r).mean() for r in (ranks, -ranks))
    return bool(slack < 0.02 * np.abs(ranks - ranks.mean()).mean())


def _tells_life(values: np.ndarray, fleet: Lives) -> bool:
    """Whether a column that is constant within units follows their lives or their dates of failure."""
    own = np.fmax.reduceat(values, fleet.starts[:-1])
    usable = fleet.failed & ~np.isnan(own)
    own, distinct = own[usable], len(np.unique(own[usable]))
    if distinct < 2:
        return False
    for end in (fleet.ends, fleet.lengths, fleet.time[fleet.last_rows].astype(float)):
        end = end[usable]
        if np.allclose(own, end) or (distinct >= 8 and _follows(own, end)):
            return True
        if distinct >= 4 and np.ptp(end) > 0 and abs(np.corrcoef(own, end)[0, 1]) > 0.9999:
            return True
    return False
