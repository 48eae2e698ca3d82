"""Columns that give the answer away, or only repeat the time.

A leak is what could not be known at the time: a value worked out from the life's end. Such a value is an exact
function of the end, where even the smoothest sensor is only close to one.
"""

import numpy as np
import pandas as pd

from deq_rul.fleet.lives import Lives

COUNTDOWN = "counts down to failure, so it gives the answer away"
WARNING_FLAG = "flags the last stretch before failure, so it gives the answer away"
FRACTION = "is the fraction of life used, so it gives the answer away"
LIFE = "is the unit's total life or failure date, so it gives the answer away"
AT_THE_END = "is filled in only when a life ends, so it gives the answer away"
OUTCOME = "tells the units that failed from the others, so it gives the answer away"
COUNTER = "repeats the time or counts rows"

STRAY_STEPS = 0.01  # the share of steps that may break a pattern, since exports have the odd wrong row
SLOPE_TOLERANCE = 0.02  # allows for values that were rounded when saved
DISORDER_TOLERANCE = 5e-4  # rounding stays below it; the smoothest crack and laser records lie above it
FEWEST_ROWS = 20  # fewer can fall into order by chance
FEWEST_LIVES = 8  # likewise, for a value that is fixed for a life


def is_fixed(values: np.ndarray, lives: Lives) -> bool:
    """Whether no life has two values, and some have theirs more than once. NaN is no value."""
    varies = np.fmax.reduceat(values, lives.first_rows) > np.fmin.reduceat(values, lives.first_rows)
    repeats = np.add.reduceat(~np.isnan(values), lives.first_rows, dtype=np.int64) > 1
    return bool(repeats.any() and not varies.any())


def countdown_rate(values: np.ndarray, lives: Lives) -> float | None:
    """How far the column falls per unit of time, if it is an exact countdown, perhaps capped."""
    slope = _common_slope(values, lives.age, lives)
    if slope is None or slope >= 0:
        return None
    # A constant minus the time reaches zero at the same age in every unit, whatever its life.
    age_at_zero = (lives.age - values / slope)[lives.last_rows]
    same_everywhere = np.ptp(age_at_zero) < 1e-6 * age_at_zero.max()
    if np.nanmax(values) <= 0 or (same_everywhere and np.nanmin(values) > 0):
        return None
    return -slope


def why_not_an_input(values: np.ndarray, lives: Lives) -> str | None:
    """The reason to leave a column out, or None for a genuine reading."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) > 2 and np.isin(known, lives.last_rows[lives.lengths > 1]).all():
        return AT_THE_END
    steps = np.diff(values[known])[np.diff(lives.owner[known]) == 0]
    rises = (steps > 0).sum()
    falls = (steps < 0).sum()
    if rises + falls == 0:
        return LIFE if _tells_life(values, lives) else OUTCOME if tells_outcome(values, lives) else None
    if min(rises, falls) > STRAY_STEPS * (rises + falls):
        return None
    if reason := _worked_out_from_the_end(values, lives):
        return reason
    row_slope = _common_slope(values, np.arange(len(values)), lives)
    if not (_common_slope(values, lives.age, lives) or row_slope in (1, -1)):
        return None
    if falls > rises:
        return COUNTDOWN
    return None if falls else COUNTER  # a counter that is sometimes reset, such as days since a service, is an input


def _worked_out_from_the_end(values: np.ndarray, lives: Lives) -> str | None:
    changes = np.fmax.reduceat(values, lives.first_rows) > np.fmin.reduceat(values, lives.first_rows)
    telling = changes & lives.failed
    rows = np.repeat(telling, lives.lengths) & ~np.isnan(values)
    if telling.sum() < 2 or rows.sum() < FEWEST_ROWS:
        return None
    remaining = lives.remaining
    clock = lives.time.astype(float)
    until_last_row = np.repeat(clock[lives.last_rows], lives.lengths) - clock
    if any(_is_function_of(values[rows], countdown[rows]) for countdown in (remaining, until_last_row)):
        return WARNING_FLAG if len(np.unique(values[rows])) == 2 else COUNTDOWN
    within = np.diff(lives.owner) == 0
    if np.diff(values)[within].all() and len(np.unique(values[rows])) <= lives.lengths.max():
        return None  # a row was written each time that the reading reached a set level, as in crack growth tests
    # People count a life's used part from age 0 or from the first row, and its length with or without one more step.
    elapsed = lives.age - np.repeat(lives.entries, lives.lengths)
    step = np.median(np.diff(lives.age)[within])
    for used in (lives.age, elapsed, elapsed + step):
        for length in (used + remaining, used + remaining + step):
            if _is_function_of(values[rows], used[rows] / length[rows]):
                return FRACTION
    return None


def _common_slope(values: np.ndarray, clock: np.ndarray, lives: Lives) -> float | None:
    """The one rate at which the column moves with the clock in every life, short of its highest and lowest value."""
    uncapped = (values < np.fmax.reduce(values)) & (values > np.fmin.reduce(values))
    pairs = uncapped[1:] & uncapped[:-1] & (np.diff(lives.owner) == 0)
    if pairs.sum() < 2:
        return None
    slopes = np.diff(values)[pairs] / np.diff(clock)[pairs]
    slope = float(np.median(slopes))
    agree = np.abs(slopes - slope) < SLOPE_TOLERANCE * abs(slope)
    return slope if agree.mean() >= 1 - STRAY_STEPS else None


def _is_function_of(values: np.ndarray, cause: np.ndarray) -> bool:
    """Whether the values are one monotone function of the cause, in all lives alike."""
    ranks = pd.Series(values).rank().to_numpy()[np.argsort(cause, kind="stable")]
    disorder = min((np.maximum.accumulate(ordered) - ordered).mean() for ordered in (ranks, -ranks))
    return bool(disorder < DISORDER_TOLERANCE * np.abs(ranks - ranks.mean()).mean())


def _tells_life(values: np.ndarray, lives: Lives) -> bool:
    """Whether a column that is fixed for each life follows its length or its date of failure."""
    fixed = np.fmax.reduceat(values, lives.first_rows)
    telling = lives.failed & ~np.isnan(fixed)
    fixed = fixed[telling]
    distinct = len(np.unique(fixed))
    if distinct < 2:
        return False
    for ends in (lives.ends, lives.lengths, lives.time[lives.last_rows].astype(float)):
        ends = ends[telling]
        if np.allclose(fixed, ends) or (distinct >= FEWEST_LIVES and _is_function_of(fixed, ends)):
            return True
        if distinct >= FEWEST_LIVES / 2 and np.ptp(ends) > 0 and abs(np.corrcoef(fixed, ends)[0, 1]) > 0.9999:
            return True
    return False


def tells_outcome(values: np.ndarray, lives: Lives) -> bool:
    """Whether a column that is fixed for each life has one value on all the censored lives, and never on another."""
    fixed = np.nan_to_num(np.fmax.reduceat(values, lives.first_rows), nan=np.inf)
    if min(lives.failed.sum(), (~lives.failed).sum()) < FEWEST_LIVES / 2 or len(fixed) < 2 * FEWEST_LIVES:
        return False
    of_censored = np.unique(fixed[~lives.failed])
    return len(of_censored) == 1 and not (fixed[lives.failed] == of_censored[0]).any()
