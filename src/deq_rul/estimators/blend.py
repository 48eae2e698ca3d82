"""The blend: a weighted mixture of the estimators, with weights earned out of fold (stacking; Breiman, 1996)."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.estimators.base import Estimates
from deq_rul.estimators.registry import estimator_class
from deq_rul.fleet.survival import censoring_weights
from deq_rul.storage import Record

BOOTSTRAPS = 100
LEAST_WEIGHT = 0.05  # an estimator with less changes the error by a fraction of a per cent, and is dropped
LEAST_CONFIDENCE = 0.8  # that the sensors beat age alone. Below it the blend falls back to the lifetime law
FEW_FAILURES = 10  # with fewer, finding no gain from the sensors says little about them


def _error_products(errors: np.ndarray, weights: np.ndarray, asset: np.ndarray) -> np.ndarray:
    """(assets, estimators, estimators): G, such that w' G w is an asset's squared error under the weights w."""
    products = [[np.bincount(asset, weights * first * second) for second in errors.T] for first in errors.T]
    return np.array(products).transpose(2, 0, 1)


def best_weights(products: np.ndarray) -> np.ndarray:
    """The w >= 0 that sum to 1 and minimise w' G w. It is a multiple of the v >= 0 that minimises v' G v + (1 - sum v)^2."""
    from scipy.optimize import nnls

    count = len(products)
    squared_errors = products.diagonal() + 1e-12 * products.trace() + 1e-300
    regular = products + np.diag(squared_errors * (1 + 1e-9) - products.diagonal())  # two estimators may agree exactly
    root = np.linalg.cholesky(regular / squared_errors.min()).T
    solution = nnls(np.vstack([root, np.ones(count)]), np.append(np.zeros(count), 1))[0]
    return solution / solution.sum()


def _stack(products: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best weights, averaged over Bayesian bootstraps of the assets (Rubin, 1981), without the negligible ones."""
    resampled = np.tensordot(rng.exponential(size=(BOOTSTRAPS, len(products))), products, 1)
    weights = np.mean([best_weights(each) for each in resampled], 0)
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return (weights / weights.sum()).round(6)


def _confidence_in_sensors(products: np.ndarray, on_age: np.ndarray, rng: np.random.Generator) -> float:
    """The share of bootstraps in which the blend beats those `on_age`, with each asset left out of its own weights."""
    group = np.argsort(np.argsort(-products.trace(axis1=1, axis2=2), kind="stable")) % 10
    gains = np.zeros(len(products))
    for held in np.unique(group):
        others = products[group != held].sum(0)
        blend = best_weights(others)
        age_alone = np.zeros(len(blend))
        age_alone[on_age] = best_weights(others[on_age][:, on_age])
        own = products[group == held]
        gains[group == held] = own @ age_alone @ age_alone - own @ blend @ blend
    return float((rng.exponential(size=(10 * BOOTSTRAPS, len(gains))) @ gains > 0).mean())


def _mixture(
    weights: Mapping[str, float], means: list[np.ndarray], deviations: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a mixture, in which the estimators' disagreement counts."""
    shares = np.array(list(weights.values()))[:, None] / sum(weights.values())
    mean = (shares * means).sum(0)
    return mean, np.sqrt((shares * (np.square(deviations) + np.square(means - mean))).sum(0))


class Blend(Record):
    weights: dict[str, float]  # up to the horizon, for the estimators that earned one
    uncapped_weights: dict[str, float] = {}  # past the horizon. Empty if no estimator sees that far
    errors: dict[str, float] = {}  # each estimator's out-of-fold RMSE
    uses_sensors: bool = True
    verdict: str = ""

    @classmethod
    def fit(cls, rows: pd.DataFrame, estimates: Mapping[str, Estimates], horizon: float, seed: int) -> Self:
        """From out-of-fold `estimates` at `rows`, which have `asset`, `unit`, `remaining` and `failed`."""
        rng = np.random.default_rng(seed)
        names = list(estimates)
        asset = pd.factorize(rows["asset"])[0]
        remaining = rows["remaining"].to_numpy()
        failed = rows["failed"].to_numpy()
        row_weights = censoring_weights(remaining, failed, horizon)
        errors = np.column_stack([each.rul - np.minimum(remaining, horizon) for each in estimates.values()])
        products = _error_products(errors, row_weights, asset)

        on_age = np.array([not estimator_class(name).uses_sensors for name in names])
        allowed = np.ones(len(names), bool)
        if on_age.any() and not on_age.all() and _confidence_in_sensors(products, on_age, rng) < LEAST_CONFIDENCE:
            allowed = on_age
        weights = np.zeros(len(names))
        weights[allowed] = _stack(products[:, allowed][:, :, allowed], rng)
        uses_sensors = bool(weights[~on_age].any())

        far_sighted = {
            n: estimates[n] for n, ok in zip(names, allowed, strict=True) if ok and estimates[n].uncapped is not None
        }
        return cls(
            weights={name: weight for name, weight in zip(names, weights, strict=True) if weight},
            uncapped_weights=_uncapped_weights(far_sighted, remaining, failed, asset, horizon, rng),
            errors=dict(zip(names, np.sqrt(products.sum(0).diagonal() / (row_weights.sum() or 1)), strict=True)),
            uses_sensors=uses_sensors,
            verdict=_verdict(uses_sensors, on_age, rows.loc[failed, "unit"].nunique()),
        )

    @property
    def members(self) -> list[str]:
        """The estimators that a model needs to keep."""
        return list(self.weights | self.uncapped_weights)

    def capped(self, estimates_of: Callable[[str], Estimates]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of the capped RUL. Only estimators with a weight are asked."""
        parts = [estimates_of(name) for name in self.weights]
        return _mixture(self.weights, [part.rul for part in parts], [part.deviation for part in parts])

    def uncapped(self, estimates_of: Callable[[str], Estimates]) -> tuple[np.ndarray, np.ndarray]:
        """The centre and deviation of the whole remaining life."""
        parts = [estimates_of(name) for name in self.uncapped_weights]
        centres = [np.asarray(part.uncapped) for part in parts]
        return _mixture(self.uncapped_weights, centres, [np.asarray(part.uncapped_deviation) for part in parts])

    def table(self) -> pd.DataFrame:
        """Each estimator's out-of-fold RMSE, and its weights up to and past the horizon."""
        columns = {"rmse": self.errors, "weight": self.weights, "uncapped_weight": self.uncapped_weights}
        table = pd.DataFrame(columns, dtype=float).reindex(list(self.errors | self.weights))
        return table.fillna({"weight": 0, "uncapped_weight": 0}).rename_axis("estimator").reset_index()


def _uncapped_weights(
    estimates: Mapping[str, Estimates],
    remaining: np.ndarray,
    failed: np.ndarray,
    asset: np.ndarray,
    horizon: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Weights on the whole remaining life. A censored row counts only against an estimate that it outlived."""
    if not estimates:
        return {}
    errors = np.column_stack(
        [np.minimum(each.uncapped, 2 * remaining.max()) - remaining for each in estimates.values()]
    )
    errors = np.where(failed[:, None], errors, np.minimum(errors, 0))
    weights = _stack(_error_products(errors, np.ones(len(errors)), asset), rng)
    return {name: weight for name, weight in zip(estimates, weights, strict=True) if weight}


def _verdict(uses_sensors: bool, on_age: np.ndarray, failures: int) -> str:
    if on_age.all() or not on_age.any():
        return "No estimator on the sensors was compared with one on age alone."
    if uses_sensors:
        return "The sensors add to what age alone tells."
    if failures < FEW_FAILURES:
        return (
            f"{failures} failures do not show that the sensors add anything to age, so the lifetime law answers alone."
        )
    return "The sensors add nothing to age, so the lifetime law answers alone."
