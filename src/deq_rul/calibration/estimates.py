"""Uncalibrated estimates for histories: the network's moments beside each row's particulars."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deq_rul.estimators.deq.sampling import MOMENTS, Sampler
from deq_rul.features.featuriser import Featuriser, Reader
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.lives import Lives

Columns = Mapping[str, Any]  # equal-length arrays by name: a dict or a DataFrame
CHUNK_ROWS = 50_000
SAMPLE_ROWS = 65_536
RECENT_ROWS = 30
TOO_SPARSE = 0.2  # of the information that training rows had


def moments(read: Reader, rows: np.ndarray, sampler: Sampler, horizon: float) -> dict[str, np.ndarray]:
    """The sampler's MOMENTS at `rows`, with times in the fleet's own unit."""
    parts = [sampler(read(rows[first : first + SAMPLE_ROWS])) for first in range(0, len(rows), SAMPLE_ROWS)]
    *times, steps, converged = np.concatenate(parts, 1)
    found = dict(zip(MOMENTS, [*(time * horizon for time in times), steps, converged > 0], strict=True))
    for name in ("rul", "rul_without_dropout"):
        found[name] = found[name].clip(0, horizon)
    return found


def _recently_missing(z: np.ndarray, worth: np.ndarray, rows: np.ndarray, seen: np.ndarray) -> np.ndarray:
    gaps = np.append(0, np.cumsum(np.isnan(z).astype(np.float32) @ worth, dtype=float))
    recent = np.minimum(seen, RECENT_ROWS)
    return (gaps[rows + 1] - gaps[rows + 1 - recent]) / recent


def estimate(
    lives: Lives, featuriser: Featuriser, sampler: Sampler, rows: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Estimates at `rows`, which ascend, or else at each unit's last row."""
    rows = lives.last_rows if rows is None else rows
    unit = np.searchsorted(lives.starts, rows, side="right") - 1
    scored = featuriser.preprocessor.score(lives, rows)
    z, status, seen = scored.z.take(featuriser.kept, 1), scored.status, rows - lives.starts[unit] + 1
    found = moments(featuriser.reader(lives, z, scored.regime), rows, sampler, featuriser.horizon)
    missing = _recently_missing(z, featuriser.health.worth, rows, seen)
    status[(1 - missing < TOO_SPARSE * featuriser.present) & (status == OK)] = "almost no recent readings are usable"
    status[seen < featuriser.settings.rows_to_answer] = "fewer rows than the model's window"
    status[~found["converged"] & (status == OK)] = "the solver did not converge"
    missed = lives.age[lives.starts[:-1]] - featuriser.preprocessor.step  # of the unit's early life
    return {
        "unit": lives.units[unit],
        "cycle": lives.time[rows],
        "age": lives.age[rows],
        "history_rows": seen,
        "lateness": np.clip(missed / (featuriser.settings.baseline * featuriser.horizon), 0, 1)[unit],
        "last": rows == lives.last_rows[unit],
        "regime": scored.regime[rows],
        "missing": missing,
        "status": status,
        "remaining": lives.ends[unit] - lives.age[rows],  # a lower bound unless `failed`
        "failed": lives.failed[unit],
        **found,
    }
