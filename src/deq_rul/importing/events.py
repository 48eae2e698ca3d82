"""Columns among the readings that say how a life ended: the event, the end's time, and the true RUL."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import FAILED, RENEWED, RUNNING, Lives
from deq_rul.importing.clock import as_ticks, read_optional_ticks, ticks_per_age
from deq_rul.importing.logs import is_named
from deq_rul.importing.ordering import first_marked, last_marked, within
from deq_rul.importing.repairs import repairs_table
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.tables import Table

FAILED_WORDS = {"failed", "failure", "fail", "broken", "broke", "breakdown", "dead", "died", "eol", "endoflife"}
RUNNING_WORDS = {
    *("running", "censored", "suspended", "suspension", "healthy", "ok", "alive", "active", "normal", "good"),
    *("inservice", "operating", "operational", "working", "removed", "removedhealthy", "survived"),
    *("nofailure", "notfailed", "stillrunning", "standby", "idle", "stopped"),
}
SET = {"1", "true", "yes", "y", "t", "x"}
UNSET = {"0", "false", "no", "n", "f"}
MOST_DOWNTIME = 0.3  # of the rows: with more marks than this, they describe whole lives and not their ends


class Marks(NamedTuple):
    """What the event column says on each row of the records."""

    outcome: np.ndarray  # FAILED, RENEWED or RUNNING
    kinds: np.ndarray  # of failure, or ""
    codes: np.ndarray  # each row's position in those two
    filled: np.ndarray


def plain_states(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code and the distinct cells, plainly spelled, with "" for missing."""
    codes, cells = table.text(name)
    lowered = [cell.lower().removesuffix(".0") for cell in cells]
    plain = ["" if cell in MISSING else names.key(cell) if cell[0].isalpha() else cell for cell in lowered]
    distinct, merged = np.unique(np.array(plain, object), return_inverse=True)
    return merged[codes], distinct


def read_marks(table: Table, name: str, records: Lives, layout: Layout) -> Marks:
    """By `layout.failure` and `layout.renewal`, or else by the cells' words and the column's name."""
    codes, cells = table.text(name)
    state_codes, states = plain_states(table, name)
    state_of_cell = np.empty(len(cells), object)
    state_of_cell[codes] = states[state_codes]
    is_inverted = bool(names.matching(names.SURVIVAL, [name])) and not layout.failure
    flags = dict.fromkeys(SET, RUNNING if is_inverted else FAILED)
    flags |= dict.fromkeys(UNSET | {""}, FAILED if is_inverted else RUNNING)
    words = dict.fromkeys(FAILED_WORDS, FAILED) | dict.fromkeys(RUNNING_WORDS, RUNNING)
    is_told = bool(layout.failure) and (layout.log is None or any(is_named(cell, layout.failure) for cell in cells))
    outcome = np.empty(len(cells), object)
    for i, (cell, state) in enumerate(zip(cells, state_of_cell, strict=True)):
        if any(_is_value(cell, value) for value in layout.failure):
            outcome[i] = FAILED
        elif any(_is_value(cell, value) for value in layout.renewal):
            outcome[i] = RENEWED
        else:
            outcome[i] = RUNNING if is_told else (flags | words).get(state)
    if (unknown := pd.isna(outcome)).any():
        problem = (
            f"does not say whether the unit failed. The column holds {names.listed(sorted(filter(None, cells)), 10)}: "
            "pass --failure with each value that is a failure, or --event none if none is."
        )
        table.refuse(name, unknown[codes], problem)
    kinds = np.where((outcome == FAILED) & (len(layout.failure) > 1), cells, "")
    codes = codes[records.position]
    return Marks(outcome, kinds, codes, (state_of_cell != "")[codes])


def _is_value(cell: str, value: str) -> bool:
    """Signs count, unlike other punctuation: -1 is not 1."""
    return is_named(cell.removesuffix(".0"), (value,)) and cell.startswith("-") == value.startswith("-")


def label_marks(table: Table, name: str, records: Lives) -> Marks:
    """A failure wherever the true RUL has run out."""
    has_run_out = table.numbers(name)[records.position] <= 0
    outcome = np.array([RUNNING, FAILED], object)
    return Marks(outcome, np.array(["", ""], object), has_run_out.astype(np.int8), np.ones(len(has_run_out), bool))


def marked_runs(marks: Marks, records: Lives) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last row of each run of failure or renewal marks."""
    marked = (marks.outcome != RUNNING)[marks.codes]
    goes_on = marked[1:] & marked[:-1] & within(records.starts)
    return np.flatnonzero(marked & np.append(True, ~goes_on)), np.flatnonzero(marked & np.append(~goes_on, True))


def runs_on(marks: Marks, records: Lives) -> bool:
    """Whether some unit has unmarked rows both before and after a mark."""
    first, last = marked_runs(marks, records)
    owner = records.owner_of(first)
    return bool(((first > records.first_rows[owner]) & (last < records.last_rows[owner])).any())


def marked_repairs(marks: Marks, records: Lives, layout: Layout) -> pd.DataFrame:
    """A repair for each run of marks."""
    first, last = marked_runs(marks, records)
    if (last - first).sum() > MOST_DOWNTIME * len(records.age):
        raise InputError(
            "The event column marks long stretches as failed, after which units run on. Mark only the row of each "
            "failure, or give each life a unit name of its own. If it says nothing about failures, pass --event none."
        )
    ending = first if layout.fails_at == "first" else last
    ticks = as_ticks(records.time)
    codes = marks.codes[ending]
    return repairs_table(records.owner_of(first), ticks[ending], ticks[last], marks.outcome[codes], marks.kinds[codes])


def with_marked_outcomes(marks: Marks, records: Lives, layout: Layout) -> Lives:
    """Each record as one life, whose outcome is that of its last filled cell."""
    codes = marks.codes[last_marked(marks.filled, records.starts)]
    lives = replace(records, outcome=marks.outcome[codes], kinds=marks.kinds[codes])
    if layout.fails_at == "last":
        return lives
    return _ending_at(lives, first_marked((marks.outcome != RUNNING)[marks.codes], lives.starts))


def _ending_at(lives: Lives, last_rows: np.ndarray) -> Lives:
    if (last_rows == lives.last_rows).all():
        return lives
    left = np.where(last_rows == lives.last_rows, lives.left, 0)
    return replace(lives.stretches(lives.first_rows, last_rows + 1), left=left)


def with_ends(table: Table, name: str, lives: Lives, layout: Layout, is_failure: bool) -> Lives:
    """The lives as ending at the times in a column. With `is_failure`, those that have such a time failed."""
    ends = read_optional_ticks(table, name, layout, layout.day_first)[lives.position]
    ends = ends[last_marked(~np.isnan(ends), lives.starts)]
    is_late = as_ticks(lives.time) > np.repeat(ends, lives.lengths)
    lives = _ending_at(lives, np.where(np.isnan(ends), lives.last_rows, last_marked(~is_late, lives.starts)))
    left = np.maximum(ends - as_ticks(lives.time[lives.last_rows]), 0) / ticks_per_age(layout)
    outcome = np.where(np.isnan(ends), RUNNING, FAILED).astype(object) if is_failure else lives.outcome
    return replace(lives, left=np.where(np.isnan(ends), lives.left, left), outcome=outcome)


def with_labels(table: Table, name: str, lives: Lives, has_event: bool) -> Lives:
    """The lives as failing when their true RUL runs out. Rows after that are left out."""
    rul = table.numbers(name).astype(float)
    rul[np.isinf(rul)] = np.nan
    given = rul[lives.position]
    pairs = within(lives.starts) & ~np.isnan(given[1:] + given[:-1])
    if pairs.any() and not (given[1:] < given[:-1])[pairs].any():
        table.note(f"Column '{name}' is taken for the true RUL, but it never counts down.", logging.WARNING)
    run_out = first_marked(given <= 0, lives.starts)
    lives = _ending_at(lives, np.maximum(run_out - (given[run_out] < 0), lives.first_rows))
    given = rul[lives.position]
    known = last_marked(~np.isnan(given), lives.starts)
    left = np.maximum(given[known] - (lives.age[lives.last_rows] - lives.age[known]), 0)
    # A label that reaches 0 on a unit marked as running only counted down to the end of the record.
    is_labelled = ~np.isnan(left) & ~(has_event & ~lives.failed & (left == 0))
    outcome = np.where(is_labelled, FAILED, lives.outcome)
    return replace(lives, outcome=outcome, left=np.where(is_labelled, left, lives.left))


def with_kinds(table: Table, name: str, lives: Lives) -> Lives:
    """The failed lives' kinds, from the last filled cell of a column."""
    codes, cells = table.text(name)
    cells = np.array(["" if cell.lower() in MISSING else cell for cell in cells], object)
    codes = codes[lives.position]
    kinds = cells[codes[last_marked((cells != "")[codes], lives.starts)]]
    return replace(lives, kinds=np.where(lives.failed & (kinds != ""), kinds, lives.kinds))
