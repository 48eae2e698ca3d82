"""Estimates as users see them: a number with its interval, or the reason why there is none."""

import math

import numpy as np

from deq_rul.calibration.calibration import Distribution
from deq_rul.calibration.estimates import Columns
from deq_rul.features.preprocessing import OK

ANSWER = ("unit", "cycle", "rul", "lower", "upper", "rul_at_least", "upper_at_least", "missing", "status")
AT_HORIZON = 0.975  # an expected capped RUL this close to the horizon is reported as "at least" it


def rounded(times: np.ndarray, horizon: float) -> np.ndarray:
    """To six figures of the horizon, which is finer than any model and coarser than rounding error."""
    return times.round(5 - math.floor(math.log10(horizon)))


def answers(estimates: Columns, distribution: Distribution, level: float) -> dict[str, np.ndarray]:
    horizon, status = distribution.calibration.horizon, np.asarray(estimates["status"])
    rul, trusted = np.asarray(estimates["rul"]), status == OK
    rul = np.where(trusted, np.where(rul >= AT_HORIZON * horizon, horizon, rul), np.nan)
    lower, upper = distribution.interval(level)
    lower = np.where(trusted, np.minimum(lower, rul), 0)
    upper = np.where(trusted, np.maximum(upper, rul), horizon)
    shown = np.stack([rul, lower, upper])
    capped = shown >= horizon
    shown = np.where(capped, horizon, rounded(shown, horizon))
    unit, cycle, missing = (np.asarray(estimates[name]) for name in ("unit", "cycle", "missing"))
    return dict(zip(ANSWER, (unit, cycle, *shown, capped[0], capped[2], missing.round(3), status), strict=True))
