"""The blend: a mixture of the estimators, with weights earned out of fold."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.estimators.base import Estimates
from deq_rul.estimators.registry import estimator_class
from deq_rul.estimators.stacking import censored_error_products, confidence_in_gain, error_products, stack
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.survival import censoring_weights
from deq_rul.storage import Record

# The confidence that the sensors beat age alone, below which the blend falls back to the lifetime law. Sensors that
# follow a trend are presumed to help, and sensors that are noise from row to row are presumed not to.
NEEDED_WITH_TRENDS = 0.2
NEEDED_WITHOUT_TRENDS = 0.999
CLEAR_GAIN = 0.9  # the confidence from which the gain is stated as a fact
FEW_FAILURES = 10  # with fewer, finding no gain says little about the sensors
NOT_COMPARED = "No estimator on the sensors was compared with one on age alone."


def _mixture(weights: Mapping[str, float], means: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a mixture, from (estimators, rows). The estimators' disagreement counts."""
    shares = np.array(list(weights.values()))[:, None] / sum(weights.values())
    mean = (shares * means).sum(0)
    return mean, np.sqrt((shares * (deviations**2 + (means - mean) ** 2)).sum(0))


def _earned(names: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    return {name: weight for name, weight in zip(names.tolist(), weights, strict=True) if weight}


def _verdict(confidence: float | None, uses_sensors: bool, failures: int) -> str:
    if confidence is None:
        return NOT_COMPARED
    if uses_sensors and confidence >= CLEAR_GAIN:
        return "The sensors add to what age alone tells."
    if uses_sensors:
        return f"The sensors may add to what age alone tells, but {failures} failures do not show it clearly."
    if failures < FEW_FAILURES:
        return f"With {failures} failures the sensors add nothing to age yet, so the lifetime law answers alone."
    return "The sensors add nothing to age, so the lifetime law answers alone."


class Blend(Record):
    weights: dict[str, float]  # up to the horizon, for the estimators that earned one
    uncapped_weights: dict[str, float] = {}  # past the horizon. Empty if no estimator sees that far
    errors: dict[str, float] = {}  # each estimator's out-of-fold RMSE, weighted for censoring
    uses_sensors: bool = True
    verdict: str = NOT_COMPARED

    @classmethod
    def fit(cls, rows: pd.DataFrame, estimates: Mapping[str, Estimates], featuriser: Featuriser, seed: int) -> Self:
        """From out-of-fold `estimates` at `rows`, which have `asset`, `unit`, `remaining` and `failed`."""
        rng = np.random.default_rng(seed)
        horizon = featuriser.horizon
        names = np.array(list(estimates))
        asset = pd.factorize(rows["asset"])[0]
        remaining = rows["remaining"].to_numpy() / horizon
        failed = rows["failed"].to_numpy()
        failures = rows.loc[failed, "unit"].nunique()
        rul = np.column_stack([each.rul for each in estimates.values()]) / horizon
        deviation = np.column_stack([each.deviation for each in estimates.values()]) / horizon
        products = censored_error_products(rul, deviation, remaining, failed, asset)

        on_age = np.array([not estimator_class(name).uses_sensors for name in estimates])
        confidence = confidence_in_gain(products, on_age) if on_age.any() and not on_age.all() else None
        needed = NEEDED_WITH_TRENDS if featuriser.has_trends else NEEDED_WITHOUT_TRENDS
        allowed = on_age | (confidence is None or confidence >= needed)
        weights = _earned(names[allowed], stack(products[:, allowed][:, :, allowed], failures, rng))
        uses_sensors = any(name in weights for name in names[~on_age])

        uncapped_weights = {}
        far_sighted = names[allowed & [each.uncapped is not None for each in estimates.values()]]
        if len(far_sighted):
            uncapped = np.column_stack([np.asarray(estimates[name].uncapped) for name in far_sighted]) / horizon
            errors = np.minimum(uncapped, 2 * remaining.max()) - remaining[:, None]
            errors[~failed] = np.minimum(errors[~failed], 0)  # a censored row counts only against what it outlived
            uncapped_weights = _earned(far_sighted, stack(error_products(errors, asset), failures, rng))

        row_weights = censoring_weights(remaining, failed, 1)
        squared_errors = row_weights @ (rul - np.minimum(remaining, 1)[:, None]) ** 2 / (row_weights.sum() or 1)
        return cls(
            weights=weights,
            uncapped_weights=uncapped_weights,
            errors=dict(zip(estimates, horizon * np.sqrt(squared_errors), strict=True)),
            uses_sensors=uses_sensors,
            verdict=_verdict(confidence, uses_sensors, failures),
        )

    @property
    def members(self) -> list[str]:
        """The estimators that a model needs to keep."""
        return list(self.weights | self.uncapped_weights)

    def capped(self, estimates_of: Callable[[str], Estimates]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of the capped RUL. Only estimators with a weight are asked."""
        parts = [estimates_of(name) for name in self.weights]
        means = np.array([part.rul for part in parts])
        return _mixture(self.weights, means, np.array([part.deviation for part in parts]))

    def uncapped(self, estimates_of: Callable[[str], Estimates]) -> tuple[np.ndarray, np.ndarray]:
        """The centre and deviation of the whole remaining life."""
        parts = [estimates_of(name) for name in self.uncapped_weights]
        centres = np.array([part.uncapped for part in parts])
        return _mixture(self.uncapped_weights, centres, np.array([part.uncapped_deviation for part in parts]))

    def table(self) -> pd.DataFrame:
        """Each estimator's out-of-fold RMSE, and its weights up to and past the horizon."""
        columns = {"rmse": self.errors, "weight": self.weights, "uncapped_weight": self.uncapped_weights}
        table = pd.DataFrame(columns, dtype=float).reindex(list(self.errors | self.weights))
        return table.fillna({"weight": 0, "uncapped_weight": 0}).rename_axis("estimator").reset_index()
