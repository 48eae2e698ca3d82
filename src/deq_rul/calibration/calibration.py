"""The calibrated distribution: each cluster's own quantiles of u, the error over its scale.

The quantiles come from out-of-fold rows by Kaplan-Meier, so rows beyond the horizon and rows of units
that have not failed count as the lower bounds that they are. Intervals at any level, failure
probabilities and service dates are all read from this one table.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.calibration.estimates import Columns
from deq_rul.calibration.mixture import Mixture
from deq_rul.calibration.ruler import Ruler
from deq_rul.config import Settings
from deq_rul.errors import InputError
from deq_rul.fleet.survival import kaplan_meier, mean_life
from deq_rul.storage import Doubles, Record

SPACING = 0.25
LOGITS = np.arange(-48, 49) * SPACING  # the table's probabilities, as log-odds
LOWER_SHARE = 0.35  # of an interval's misses: failing before the lower bound is the costlier surprise
CAP_RAMP = 0.2  # chance of outliving the horizon at which an interval has become one-sided
TAIL = 1.75  # times the logistic that fits the middle: the worst unit in a few hundred is worse than that says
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


def _steadied(quantiles: np.ndarray, variance: float) -> np.ndarray:
    """The quantiles of an error, less an independent noise of this variance.

    Noise moves a quantile outwards by variance / 2 * |f' / f|, to first order. For a logistic density f,
    that ratio is tanh(|log-odds| / 2) / width.
    """
    width = max(np.ptp(np.interp([-1, 1], LOGITS, quantiles)) / 2, 1e-9)
    return quantiles - min(variance / (2 * width), width / 2) * np.tanh(LOGITS / 2)


def _tables(rows: pd.DataFrame, mixture: Mixture, horizon: float, settings: Settings) -> np.ndarray:
    """Each cluster's quantiles, (clusters, LOGITS), without the part of one member's error that the mean cancels."""
    plan, cancelled = settings.uncertainty, 1 - 1 / settings.training.members
    noise = cancelled * (rows["peers"] / rows["scale"]).to_numpy() ** 2
    unit, cluster = pd.factorize(rows["unit"])[0], mixture.memberships(_points(rows, horizon)).argmax(1)
    remaining, failed = rows["remaining"].to_numpy(), rows["failed"].to_numpy()
    u = Ruler.of(rows, horizon, plan.symmetric).u(np.minimum(remaining, horizon))
    exact, known = failed & (remaining < horizon), failed | (remaining >= horizon)
    width = np.ptp(np.quantile(u[exact], [0.25, 0.75])) / math.log(9) if exact.any() else 1
    logistic = TAIL * max(width, 1e-3) * LOGITS

    def among(own: np.ndarray) -> np.ndarray:
        units = len(np.unique(unit[own & exact]))
        return _steadied(_quantiles(u[own], exact[own], units, logistic), noise[own].mean())

    pooled, tables = among(np.ones(len(u), bool)), []
    for own in cluster == np.arange(mixture.pools.shape[1])[:, None]:
        if len(np.unique(unit[own & known])) < plan.min_units / 2:
            tables.append(pooled)
        elif plan.symmetric:
            tables.append(_symmetric_quantiles(u[own & known]))
        else:
            tables.append(among(own))
    return np.maximum.accumulate(tables, axis=1) + 1e-9 * LOGITS


class Calibration(Record):
    horizon: float
    step: float
    units: int  # failed units behind the table: rows of one unit are not independent evidence
    mean_life: float
    symmetric: bool
    mixture: Mixture
    quantiles: Doubles  # (2, clusters, LOGITS): for histories that start new, and for those that start late

    @classmethod
    def fit(
        cls, held_out: pd.DataFrame, horizon: float, step: float, settings: Settings, mixture: Mixture | None = None
    ) -> Self:
        """From `held_out_estimates`. The peers' disagreement joins the scale, as the ensemble's does in use."""
        ends, held_out = held_out[held_out["last"] & ~held_out["cut"]], held_out.dropna(subset="peers")
        held_out = held_out.assign(scale=np.hypot(held_out["scale"], held_out["peers"]))
        plan, real = settings.uncertainty, held_out[~held_out["cut"]]
        unit = pd.factorize(real["unit"])[0]
        mixture = mixture or Mixture.fit(_points(real, horizon), unit, plan.clusters, plan.min_units, settings.seed)
        late = held_out["lateness"] > 0.5
        kinds = [held_out[~late & ~held_out["cut"]], held_out[late]]
        kinds = [rows if rows["unit"].nunique() >= len(ends) / 2 else real for rows in kinds]
        return cls(
            horizon=horizon,
            step=step,
            units=ends["failed"].sum(),
            mean_life=mean_life((ends["age"] + ends["remaining"]).to_numpy(), ends["failed"].to_numpy()),
            symmetric=plan.symmetric,
            mixture=mixture,
            quantiles=np.stack([_tables(rows, mixture, horizon, settings) for rows in kinds]),
        )

    def crossed(self, held_out: pd.DataFrame, settings: Settings) -> Iterator[tuple[pd.DataFrame, Self]]:
        """The out-of-fold rows in groups of units, each with quantiles taken from the other groups.

        These are for single members. The peers have seen the unit, so they get no say.
        """
        held_out = held_out[~held_out["cut"]]
        group = pd.factorize(held_out["unit"])[0] % CROSS_FOLDS
        for index in np.unique(group):
            others = held_out[group != index] if group.any() else held_out
            refitted = self.fit(others.assign(peers=0.0), self.horizon, self.step, settings, self.mixture)
            yield held_out[group == index], refitted.model_copy(update={"units": self.units})

    def distribution(self, estimates: Columns) -> "Distribution":
        shares = self.mixture.memberships(_points(estimates, self.horizon))
        if self.symmetric:
            shares = np.eye(shares.shape[1])[shares.argmax(1)]
        late = np.asarray(estimates["lateness"])[:, None]
        table = np.hstack([shares * (1 - late), shares * late]) @ self.quantiles.reshape(-1, len(LOGITS))
        return Distribution(self, Ruler.of(estimates, self.horizon, self.symmetric), table)


class Distribution:
    """Calibrated distributions of RUL, one for each row."""

    def __init__(self, calibration: Calibration, ruler: Ruler, table: np.ndarray) -> None:
        self.calibration, self.ruler, self.table, self.rows = calibration, ruler, table, np.arange(len(table))

    def quantile(self, probability: np.ndarray | float) -> np.ndarray:
        """Uncapped: a value beyond the horizon means only that it is beyond the horizon."""
        position = np.clip((_logit(probability) - LOGITS[0]) / SPACING, 0, len(LOGITS) - 1.000001)
        knot = position.astype(int)
        below, above = self.table[self.rows, knot], self.table[self.rows, knot + 1]
        return self.ruler.time(below + (position - knot) * (above - below))

    def lower_half(self) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities up to a half, (knots,), and each row's quantiles at them, (rows, knots)."""
        lower = LOGITS <= 0
        return 1 / (1 + np.exp(-LOGITS[lower])), self.ruler.time(self.table[:, lower].T).T

    def _below(self, time: float) -> np.ndarray:
        u = self.ruler.u(time)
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
