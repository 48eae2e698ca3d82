"""The calibrated distribution: RUL = location + scale * u, with each cluster's own quantiles of u.

The quantiles come from out-of-fold rows by Kaplan-Meier, so rows beyond the horizon and rows of units
that have not failed count as the lower bounds that they are. Intervals at any level, failure
probabilities and service dates are all read from this one table.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.config import Settings
from deq_rul.errors import InputError
from deq_rul.storage import Doubles, Record
from deq_rul.uncertainty.estimates import Columns
from deq_rul.uncertainty.mixture import Mixture
from deq_rul.uncertainty.survival import kaplan_meier, mean_life

SPACING = 0.25
LOGITS = np.arange(-48, 49) * SPACING  # the table's probabilities, as log-odds
LOWER_SHARE = 0.35  # of an interval's misses: failing before the lower bound is the costlier surprise
CAP_RAMP = 0.2  # chance of outliving the horizon at which an interval has become one-sided
CROSS_FOLDS = 5


def _logit(p: np.ndarray | float) -> np.ndarray:
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return np.log(p / (1 - p))


def _points(estimates: Columns, horizon: float) -> np.ndarray:
    location, scale = np.asarray(estimates["location"]), np.asarray(estimates["scale"])
    return np.column_stack([np.clip(location / horizon, 0, 1.5), np.log(scale / horizon)])


def _quantiles(u: np.ndarray, exact: np.ndarray, units: int, reference: np.ndarray) -> np.ndarray:
    """Quantiles of u at LOGITS. In tails that so few units cannot resolve, they follow `reference`."""
    ordered, survival = kaplan_meier(u, exact)
    floor, at_risk = 0.5 / max(units, 2), np.linspace(1, 0, len(u))
    resolved = (1 - survival >= floor) & (at_risk >= floor)
    if not resolved.any():
        return reference
    logits = _logit(1 - survival[resolved])
    inside = LOGITS.clip(logits[0], logits[-1])
    found = ordered[resolved][np.searchsorted(logits, inside)]
    return found + reference - np.interp(inside, LOGITS, reference)


def _symmetric_quantiles(u: np.ndarray) -> np.ndarray:
    """Eq. 19's factor k at every level, as the quantiles -k and +k."""
    return np.sign(LOGITS) * np.quantile(np.abs(u), np.tanh(np.abs(LOGITS) / 2))


def units_needed(level: float) -> int:
    if not 0 < level < 1:
        raise InputError(f"The confidence level must lie between 0 and 1, such as 0.9, not {level}.")
    return math.ceil(level / (1 - level) - 1e-9)


class Calibration(Record):
    horizon: float
    step: float
    units: int  # failed units behind the table: rows of one unit are not independent evidence
    mean_life: float
    symmetric: bool
    mixture: Mixture
    quantiles: Doubles  # (clusters, LOGITS)

    @classmethod
    def fit(
        cls,
        held_out: pd.DataFrame,
        horizon: float,
        step: float,
        settings: Settings,
        mixture: Mixture | None = None,
    ) -> Self:
        plan, unit, points = (
            settings.uncertainty,
            pd.factorize(held_out["unit"])[0],
            _points(held_out, horizon),
        )
        mixture = mixture or Mixture.fit(points, unit, plan.clusters, plan.min_units, settings.seed)
        cluster = mixture.memberships(points).argmax(1)
        remaining, failed = held_out["remaining"].to_numpy(), held_out["failed"].to_numpy()
        u = ((np.minimum(remaining, horizon) - held_out["location"]) / held_out["scale"]).to_numpy()
        exact, ends = failed & (remaining < horizon), held_out[held_out["last"]]
        lives, failures = (ends["age"] + ends["remaining"]).to_numpy(), ends["failed"].to_numpy()

        width = max(float(np.abs(u[exact]).mean()) / math.log(4), 1e-3) if exact.any() else 1.0
        pooled, table = _quantiles(u, exact, int(failures.sum()), width * LOGITS), []
        for rows in cluster == np.arange(mixture.pools.shape[1])[:, None]:
            if plan.symmetric:
                known = rows & (failed | (remaining >= horizon))
                table.append(_symmetric_quantiles(u[known]) if known.any() else pooled)
            else:
                table.append(_quantiles(u[rows], exact[rows], len(np.unique(unit[rows & exact])), pooled))
        return cls(
            horizon=horizon,
            step=step,
            units=failures.sum(),
            mean_life=mean_life(lives, failures),
            symmetric=plan.symmetric,
            mixture=mixture,
            quantiles=np.maximum.accumulate(table, axis=1) + 1e-9 * LOGITS,
        )

    def crossed(self, held_out: pd.DataFrame, settings: Settings) -> Iterator[tuple[pd.DataFrame, Self]]:
        """The out-of-fold rows in groups of units, each with quantiles taken from the other groups."""
        group = pd.factorize(held_out["unit"])[0] % CROSS_FOLDS
        for index in np.unique(group):
            others = held_out[group != index] if group.any() else held_out
            refitted = self.fit(others, self.horizon, self.step, settings, self.mixture)
            yield held_out[group == index], refitted.model_copy(update={"units": self.units})

    def distribution(self, estimates: Columns) -> "Distribution":
        shares = self.mixture.memberships(_points(estimates, self.horizon))
        if self.symmetric:
            shares = np.eye(shares.shape[1])[shares.argmax(1)]
        return Distribution(self, np.asarray(estimates["location"]), np.asarray(estimates["scale"]), shares)


class Distribution:
    """Calibrated distributions of RUL, one for each row."""

    def __init__(self, calibration: Calibration, location: np.ndarray, scale: np.ndarray, shares: np.ndarray) -> None:
        self.calibration, self.location, self.scale = calibration, location, scale
        self.table, self.rows = shares @ calibration.quantiles, np.arange(len(location))

    def quantile(self, probability: np.ndarray | float) -> np.ndarray:
        """Uncapped: a value beyond the horizon means only that it is beyond the horizon."""
        position = np.clip((_logit(probability) - LOGITS[0]) / SPACING, 0, len(LOGITS) - 1.000001)
        knot = position.astype(int)
        below, above = self.table[self.rows, knot], self.table[self.rows, knot + 1]
        return self.location + self.scale * (below + (position - knot) * (above - below))

    def _below(self, time: float) -> np.ndarray:
        u = (time - self.location) / self.scale
        knot = np.clip((self.table <= u[:, None]).sum(1) - 1, 0, len(LOGITS) - 2)
        below, above = self.table[self.rows, knot], self.table[self.rows, knot + 1]
        return 1 / (1 + np.exp(-LOGITS[knot] - SPACING * np.clip((u - below) / (above - below), 0, 1)))

    def risk(self, span: float) -> np.ndarray:
        """P(RUL <= span). Lives end on a row, so the half step after the span belongs to it."""
        if not 0 <= span <= self.calibration.horizon:
            raise InputError(f"A span must lie between 0 and the horizon, {self.calibration.horizon:g}, not {span:g}.")
        return self._below(span + self.calibration.step / 2)

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Bounds within [0, horizon]. With too few units for this level they are 0 and the horizon."""
        horizon, units = self.calibration.horizon, self.calibration.units
        if units < units_needed(level):
            return np.zeros(len(self.rows)), np.full(len(self.rows), horizon)
        misses, below = 1 - level, np.full(len(self.rows), 0.5)
        if not self.calibration.symmetric:
            misses = 1 - level * (units + 1) / units  # the conformal allowance, counted in units
            # An upper bound at the horizon cannot be missed, so its share of the misses moves below.
            below = np.interp(1 - self._below(horizon), [0, CAP_RAMP], [LOWER_SHARE, 1])
        lower, upper = self.quantile(misses * below), self.quantile(1 - misses * (1 - below))
        return lower.clip(0, horizon), upper.clip(0, horizon)
