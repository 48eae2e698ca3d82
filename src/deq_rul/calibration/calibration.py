"""Calibration: the quantiles of the blend's scaled error, for each cluster of predictions (the paper's section 3.2).

Rows beyond the horizon and rows of censored lives count as the lower bounds that they are.
"""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from deq_rul.calibration.curves import LOG_ODDS, LOG_OFFSET, Curves, ErrorScale
from deq_rul.calibration.distribution import Distribution
from deq_rul.calibration.mixture import Mixture
from deq_rul.calibration.quantiles import error_quantiles, symmetric_quantiles
from deq_rul.config import Uncertainty
from deq_rul.fleet.logistic import LEAST_SCALE, matching_logistic
from deq_rul.fleet.survival import known_labels
from deq_rul.storage import Doubles, Record

Columns = Mapping[str, Any]  # equal-length arrays by name: a dict or a DataFrame
Moments = tuple[np.ndarray, np.ndarray]  # a mean and a standard deviation for each row
STARTS = ("new", "late", "undated")  # how a history starts: each has its own quantiles
AT_HORIZON = 0.995  # a mean this close to the horizon cannot be told from it
FAR_KNEE = 1000  # in horizons: past the horizon, errors are measured in the logarithm throughout
LOGISTIC_DEVIATION = np.pi / np.sqrt(3)
EMPIRICAL_FAILURES = 19  # from here on, the prior weighs no more than the misses of a 95% interval


def _near_scale(capped: Moments, doubt: np.ndarray, horizon: float, symmetric: bool) -> ErrorScale:
    mean, deviation = capped
    location, scale = matching_logistic(mean / horizon, deviation / horizon)
    if symmetric:  # a knee far below zero leaves time linear
        return ErrorScale(mean, doubt * scale * horizon, offset=1e6 * horizon, knee=0)
    return ErrorScale(location * horizon, doubt * scale * horizon, LOG_OFFSET * horizon, knee=horizon)


def _far_scale(uncapped: Moments, doubt: np.ndarray, horizon: float) -> ErrorScale:
    centre, deviation = uncapped
    scale = np.maximum(deviation / LOGISTIC_DEVIATION, LEAST_SCALE * horizon)
    return ErrorScale(centre, doubt * scale, LOG_OFFSET * horizon, FAR_KNEE * horizon)


def _cluster_points(scale: ErrorScale, horizon: float) -> np.ndarray:
    return np.column_stack([np.clip(scale.location / horizon, 0, 1.5), np.log(scale.scale / horizon)])


def _start_shares(rows: Columns) -> np.ndarray:
    """(rows, STARTS), each row summing to 1."""
    dated = np.asarray(rows["age_known"])
    lateness = np.asarray(rows["lateness"])
    return np.column_stack([dated * (1 - lateness), dated * lateness, ~dated])


def _count(life: np.ndarray) -> int:
    """How many lives these rows are from."""
    return int(np.count_nonzero(np.bincount(life)))


def _evidence(life: np.ndarray, exact: np.ndarray) -> float:
    """The independent observations that rows are worth: one for each life's exact rows, and at most one a life."""
    return min(_count(life[exact]) / exact.mean(), _count(life)) if exact.any() else _count(life)


class Calibration(Record):
    horizon: float
    step: float
    failures: int  # behind the quantiles
    reach: float  # the longest remaining life that training saw, and no less than the horizon
    at_horizon: float = AT_HORIZON
    symmetric: bool
    mixture: Mixture
    quantiles: Doubles  # (STARTS, clusters, LOG_ODDS), up to the horizon
    far_quantiles: Doubles | None = None  # (STARTS, LOG_ODDS), past it

    @classmethod
    def fit(
        cls,
        rows: pd.DataFrame,
        capped: Moments,
        uncapped: Moments | None,
        horizon: float,
        step: float,
        settings: Uncertainty,
        seed: int,
    ) -> Self:
        """From the blend's moments at out-of-fold `rows`, of which those that are `cut` come from shortened copies."""
        remaining = rows["remaining"].to_numpy()
        failed = rows["failed"].to_numpy()
        doubt = rows["doubt"].to_numpy()
        real = ~rows["cut"].to_numpy()
        life = pd.factorize(rows["unit"])[0]

        def failures_among(own: np.ndarray) -> int:
            return _count(life[own & failed])

        start = _start_shares(rows).argmax(1)
        groups = [(start == 0) & real, start == 1, start == 2]
        groups = [own if 2 * failures_among(own) >= failures_among(real) and own.any() else real for own in groups]

        near = _near_scale(capped, doubt, horizon, settings.symmetric)
        points = _cluster_points(near, horizon)
        mixture = Mixture.fit(
            points[real], np.where(failed, life, -1)[real], settings.clusters, settings.min_units, seed
        )
        cluster = mixture.memberships(points).argmax(1)
        errors = near.error(np.minimum(remaining, horizon))
        exact = failed & (remaining < horizon)
        known = known_labels(remaining, failed, horizon)

        def near_quantiles(group: np.ndarray, number: int) -> np.ndarray:
            own = group & (cluster == number)
            if 2 * failures_among(own) < settings.min_units:
                own = group
            if settings.symmetric and failures_among(real) >= EMPIRICAL_FAILURES and (own & known).any():
                return symmetric_quantiles(errors[own & known])
            return error_quantiles(errors[own], exact[own], _evidence(life[own], exact[own]))

        far_quantiles: Any = None
        if uncapped is not None:
            far_errors = _far_scale(uncapped, doubt, horizon).error(remaining)
            far_quantiles = [
                error_quantiles(far_errors[own], failed[own], _evidence(life[own], failed[own])) for own in groups
            ]
        return cls(
            horizon=horizon,
            step=step,
            failures=failures_among(real),
            reach=horizon if uncapped is None else max(remaining.max(), horizon),
            symmetric=settings.symmetric,
            mixture=mixture,
            quantiles=np.array([[near_quantiles(own, number) for number in range(mixture.clusters)] for own in groups]),
            far_quantiles=far_quantiles,
        )

    @property
    def interval_kind(self) -> str:
        """What the intervals rest on."""
        return "empirical" if self.failures >= EMPIRICAL_FAILURES else "few failures"

    def distribution(self, rows: Columns, capped: Moments, uncapped: Callable[[], Moments]) -> Distribution:
        """`rows` have `lateness`, `age_known`, `doubt`, `least_risk`, `renewal_chance` and `elapsed`."""
        doubt = np.asarray(rows["doubt"])
        scale = _near_scale(capped, doubt, self.horizon, self.symmetric)
        clusters = self.mixture.memberships(_cluster_points(scale._replace(scale=scale.scale / doubt), self.horizon))
        if self.symmetric:
            clusters = np.eye(self.mixture.clusters)[clusters.argmax(1)]
        starts = _start_shares(rows)
        shares = (starts[:, :, None] * clusters[:, None]).reshape(len(doubt), -1)
        near = Curves(scale, shares @ self.quantiles.reshape(-1, len(LOG_ODDS)))
        renewal_chance = np.asarray(rows["renewal_chance"])
        near.allow_for_failure(np.asarray(rows["least_risk"]), self.horizon)
        near.allow_for_renewal(renewal_chance, self.reach)

        def far() -> Curves:
            if self.far_quantiles is None:
                return near
            curves = Curves(_far_scale(uncapped(), doubt, self.horizon), starts @ self.far_quantiles)
            curves.allow_for_renewal(renewal_chance, self.reach)
            return curves

        return Distribution(capped[0], near, far, np.asarray(rows["elapsed"]), self.horizon, self.step, self.reach)
