"""What the readings say about ends of lives: whether units ran to failure, and whether they recover at an entry."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from deq_rul.features.levels import levels_by_column
from deq_rul.fleet.lives import Lives
from deq_rul.importing.clock import as_ticks

FEWEST_ROWS = 5  # in a window, whose median then ignores a brief upset
WINDOW = 0.02  # of a life
CLEAR = 4  # standard deviations of a difference: noise alone gives it about once in 15,000
CHECKPOINTS = 20  # along each life
MOST_LIVES = 200
HEALTHY = 0.2  # a unit that seems to have this share of its life left at its last row has not failed
MOST_HEALTHY = 0.12  # of the units. Real tests have a few that were stopped early, or that failed with no warning
SAME_END = 0.25  # of the units: no more than this share fail at the very time that the table ends


def sample(lives: Lives, rows: int, fewest_lives: int = 30) -> Lives:
    """Some whole lives, with about `rows` rows in all."""
    count = max(fewest_lives, len(lives.units) * rows // len(lives.age))
    if count >= len(lives.units):
        return lives
    return lives.keep_units(np.random.default_rng(0).permutation(len(lives.units)) < count)


def sensor_residuals(lives: Lives, conditions: int) -> np.ndarray:
    """The sensors, less what the first `conditions` columns explain: by regime, and else by a cubic."""
    sensors = lives.values[:, conditions:]
    if not conditions:
        return sensors
    settings = pd.DataFrame(lives.values[:, :conditions], dtype=float)
    levels = pd.DataFrame(levels_by_column(settings), settings.index)
    regimes = levels.groupby(list(levels)).ngroup() if levels.shape[1] else pd.Series(0, settings.index)
    continuous = settings.drop(columns=levels.columns)
    continuous = (continuous - continuous.mean()) / continuous.std().replace(0, 1)
    design = np.hstack([pd.get_dummies(regimes, dtype=float), continuous, continuous**2, continuous**3])
    design[regimes.isna()] = np.nan
    is_complete = np.isfinite(design).all(axis=1)
    residuals = np.empty_like(sensors)
    for i, sensor in enumerate(sensors.T.astype(float)):
        rows = is_complete & ~np.isnan(sensor)
        residuals[:, i] = sensor - design @ np.linalg.lstsq(design[rows], sensor[rows])[0]
    return residuals


def window_rows(rows_in_life: float) -> int:
    return max(FEWEST_ROWS, int(WINDOW * rows_in_life))


def _medians(values: np.ndarray, first_rows: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Each column's median in each range of rows. NaN for an empty one."""
    lengths = np.maximum(stops - first_rows, 0)
    window = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(window)) + np.repeat(first_rows - (np.cumsum(lengths) - lengths), lengths)
    return pd.DataFrame(values[rows]).groupby(window).median().reindex(range(len(lengths))).to_numpy(float)


def _usual_difference(values: np.ndarray, width: int) -> np.ndarray:
    """The standard deviation of the difference between neighbouring windows, as the quieter four fifths show it."""
    starts = np.arange(0, len(values), width)[:20_000]
    differences = pd.DataFrame(_medians(values, starts, np.minimum(starts + width, len(values)))).diff().abs()
    deviation = differences.quantile(0.8) / 1.28  # the normal distribution's
    return deviation.where(deviation > 0, differences.std()).replace(0, np.inf).fillna(np.inf).to_numpy()


class Changes(NamedTuple):
    """For each entry and sensor."""

    recovered: np.ndarray  # it had drifted since the life began, and most of that went at the entry
    stayed_worn: np.ndarray  # it had drifted, and that stayed
    is_seen: np.ndarray  # for each entry: there are readings on both sides of it


def changes_at(
    values: np.ndarray,
    life_starts: np.ndarray,
    stops: np.ndarray,
    resumes: np.ndarray,
    life_stops: np.ndarray,
    width: int,
) -> Changes:
    """Compare the rows before each entry, which end at `stops`, with those from `resumes` and with the life's first."""
    when_new = _medians(values, life_starts, np.minimum(life_starts + width, stops))
    before = _medians(values, np.maximum(stops - width, life_starts), stops)
    after = _medians(values, resumes, np.minimum(resumes + width, life_stops))
    clear = CLEAR * _usual_difference(values, width)
    drift = before - when_new
    undone = (before - after) * np.sign(drift)
    is_seen = (stops - life_starts >= 2 * width) & (life_stops - resumes >= width)
    is_worn = (np.abs(drift) > clear) & is_seen[:, None]
    return Changes(is_worn & (undone > np.abs(drift) / 2), is_worn & (undone < np.abs(drift) / 4), is_seen)


def side_of_repair(
    values: np.ndarray, records: Lives, numbers: np.ndarray, stops: np.ndarray, resumes: np.ndarray
) -> Literal["before", "after", "unknown"] | None:
    """Whether rows from the time of a repair, `stops:resumes`, are like those before it or after it.

    None if no repair changes the readings enough to tell. One row from after a repair would teach the model that
    failure looks healthy, so "before" needs every clear case to agree.
    """
    seen = (resumes > stops) & (stops > records.first_rows[numbers]) & (resumes < records.starts[numbers + 1])
    numbers, stops, resumes = numbers[seen], stops[seen], resumes[seen]
    noise = _usual_difference(values, 1) / np.sqrt(2)
    before = _medians(values, np.maximum(stops - 3, records.first_rows[numbers]), stops) / noise
    after = _medians(values, resumes, np.minimum(resumes + 3, records.starts[numbers + 1])) / noise
    change = after - before
    change = np.where(np.abs(change) > CLEAR, change, 0)
    size = (change**2).sum(axis=1)
    clear = size > (2 * CLEAR) ** 2
    if not clear.any():
        return None

    def share_changed(rows: np.ndarray) -> np.ndarray:
        return np.nansum((values[rows] / noise - before) * change, axis=1)[clear] / size[clear]

    if (share_changed(resumes - 1) < 0.5).all():
        return "before"
    return "after" if (share_changed(stops) > 0.5).mean() >= 0.9 else "unknown"


def why_not_run_to_failure(lives: Lives, conditions: int) -> str | None:
    """What speaks against every unit's failing at its last row, or None if the readings bear that out."""
    ends = as_ticks(lives.time[lives.last_rows])
    at_table_end = (ends == ends.max()).sum()
    if len(ends) == 1:
        return "one unit cannot show it"
    if at_table_end > max(SAME_END * len(ends), 2):
        return f"{at_table_end:,} of the {len(ends):,} end at the same time, as in an export of running machines"
    lives = sample(lives, 0, MOST_LIVES)
    healthy = (_share_left_at_end(lives, conditions) > HEALTHY).sum()
    if healthy > max(MOST_HEALTHY * len(lives.units), 1):
        return f"at their last rows, {healthy:,} of {len(lives.units):,} look like others that had long to run"
    return None


def _share_left_at_end(lives: Lives, conditions: int) -> np.ndarray:
    """For each life's last state, the share of life that the other lives had left in states like it."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.model_selection import GroupKFold, cross_val_predict

    values = sensor_residuals(lives, conditions)
    width = min(window_rows(np.median(lives.lengths)), max(int(np.median(lives.lengths)) // CHECKPOINTS, 1))
    first_rows = np.repeat(lives.first_rows, CHECKPOINTS)
    lengths = np.repeat(lives.lengths, CHECKPOINTS)
    share_used = np.tile(np.arange(1, CHECKPOINTS + 1) / CHECKPOINTS, len(lives.units))
    stops = first_rows + np.ceil(share_used * lengths).astype(int)
    now = _medians(values, np.maximum(stops - width, first_rows), stops)
    earlier = _medians(values, np.maximum(stops - 4 * width, first_rows), stops)
    when_new = _medians(values, first_rows, first_rows + np.minimum(2 * width, lengths))
    states = np.nan_to_num(np.hstack([now, now - when_new, now - earlier]))
    forest = ExtraTreesRegressor(20, min_samples_leaf=3, max_features=0.5, random_state=0)
    folds = GroupKFold(min(len(lives.units), 4))
    return cross_val_predict(forest, states, 1 - share_used, groups=first_rows, cv=folds)[share_used == 1]
