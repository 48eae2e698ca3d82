"""Rows with their distribution, and the answers that users see: a number with its interval, or why there is none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.distribution import Distribution
from deq_rul.features.preprocessing import OK

ANSWER = (
    *("unit", "cycle", "rul", "lower", "upper", "rul_at_least", "upper_at_least"),
    *("missing", "status", "notes", "interval_kind"),
)


def rounded(times: np.ndarray, horizon: float) -> np.ndarray:
    """To five figures of the horizon, which is finer than any model."""
    return times.round(4 - math.floor(math.log10(horizon)))


class Outlook(NamedTuple):
    rows: dict[str, np.ndarray]  # the particulars of `Assessment`, and any estimator's details
    distribution: Distribution
    calibration: Calibration

    @property
    def answered(self) -> np.ndarray:
        return self.rows["status"] == OK

    def _shown(self, times: np.ndarray) -> np.ndarray:
        """Rounded, and exactly the horizon from there on."""
        horizon = self.calibration.horizon
        return np.where(times >= horizon, horizon, np.minimum(rounded(times, horizon), horizon))

    def answers(self, level: float, spans: Sequence[float] = (), uncapped: bool = False) -> dict[str, np.ndarray]:
        """The columns of `predict`. An interval is widened, where it must be, to hold the mean."""
        horizon = self.calibration.horizon
        answered = self.answered
        rul = self.distribution.rul
        rul = self._shown(np.where(rul >= self.calibration.at_horizon * horizon, horizon, rul))
        lower, upper = self.distribution.interval(level)
        columns = {
            "rul": np.where(answered, rul, np.nan),
            "lower": np.where(answered, np.minimum(self._shown(lower), rul), 0),
            "upper": np.where(answered, np.maximum(self._shown(upper), rul), horizon),
            "missing": self.rows["missing"].round(3),
            "interval_kind": np.full(len(rul), self.calibration.interval_kind, object),
        }
        columns |= {f"{name}_at_least": columns[name] >= horizon for name in ("rul", "upper")}
        columns = {name: columns[name] if name in columns else self.rows[name] for name in ANSWER}
        for span in spans:
            columns[f"risk_{span:g}"] = np.where(answered, self.distribution.risk(span).round(4), np.nan)
        if uncapped:
            mean = np.maximum(rounded(self.distribution.uncapped, horizon), rul)
            lower, upper = (rounded(bound, horizon) for bound in self.distribution.interval(level, capped=False))
            lower = np.where(columns["lower"] < horizon, columns["lower"], np.fmin(np.maximum(lower, horizon), mean))
            columns["uncapped"] = np.where(answered, mean, np.nan)
            columns["uncapped_lower"] = np.where(answered, lower, 0)
            columns["uncapped_upper"] = np.where(answered, np.fmax(np.maximum(upper, columns["upper"]), mean), np.inf)
        return columns
