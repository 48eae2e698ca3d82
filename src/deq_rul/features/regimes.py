"""Operating regimes, and z-scores within each (the paper's Eq. 20)."""

from typing import Self

import numpy as np
import pandas as pd

from deq_rul.features.kernels import kernel
from deq_rul.features.levels import levels_by_column
from deq_rul.storage import Doubles, Integers, Record, Singles

SAMPLE_ROWS = 20_000
TIGHT = 0.01  # regimes are discrete if this share of the conditions' variance is left within them
ROUNDING = 1e-6  # a spread this small beside a column's size is rounding, not signal
WORTH_REMOVING = 0.05  # share of a sensor's variance that continuous conditions must explain
APART = 0.2  # nearly every row of a discrete regime lies within this share of the way to the next centre
FEWEST_ROWS = 20  # in a regime. A finely rounded continuous column also falls into tight clusters, but some are tiny
SWITCHES_A_LIFE = 4  # wear can take a sensor through its levels once, and only regimes take it back and forth
MOST_MISFIT = 10  # z-scores: one wild reading must not choose the regime
ROWS_A_TERM = 10  # the fewest from which a response to continuous conditions is fitted


@kernel
def _nearest(conditions: np.ndarray, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The closest centre by the conditions present, or -1 where even that one is out of reach."""
    regime = np.empty(len(conditions), np.int64)
    for row in range(len(conditions)):
        best = 0
        least = np.inf
        for k in range(len(centres)):
            distance = 0.0
            for c in range(centres.shape[1]):
                gap = (conditions[row, c] - centres[k, c]) ** 2
                distance += gap if gap == gap else 0.0
            if distance < least:
                best = k
                least = distance
        regime[row] = best if least <= reach[best] ** 2 else -1
    return regime


@kernel
def _standardise(values: np.ndarray, regime: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    z = np.empty_like(values)
    for row in range(len(values)):
        k = regime[row]
        for c in range(values.shape[1]):
            z[row, c] = (values[row, c] - mean[k, c]) / scale[k, c] if k >= 0 else np.nan
    return z


def _centres(points: np.ndarray, most: int, seed: int) -> np.ndarray:
    """k-means with the fewest clusters that are tight and far apart, or one centre if none are."""
    from sklearn.cluster import KMeans

    total = points.var(0).sum() * len(points)
    for count in range(2, min(most, len(np.unique(points, axis=0))) + 1):
        clusters = KMeans(count, n_init=2, random_state=seed).fit(points)
        centres = clusters.cluster_centers_.round(6)  # the last bits depend on the order of threads
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) + np.diag(np.full(count, np.inf))
        offsets = np.linalg.norm(points - centres[clusters.labels_], axis=1)
        apart = np.quantile(offsets / gaps.min(1)[clusters.labels_], 0.99) < APART
        if clusters.inertia_ <= TIGHT * total and apart and np.bincount(clusters.labels_).min() >= FEWEST_ROWS:
            return centres
    return points.mean(0, keepdims=True)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation, outliers clipped. A constant gets a scale that keeps it near 0."""
    values = np.where(np.isnan(values).all(0), 0, values).astype(np.float64)
    low, high = np.nanquantile(values, [0.005, 0.995], axis=0)
    clipped = np.clip(values, low - (high - low) / 2, high + (high - low) / 2)
    mean = np.nanmean(clipped, 0)
    scale = np.nanstd(clipped, 0)
    fallback = np.maximum(np.nanstd(values, 0), 0.02 * np.abs(mean))
    return mean, np.where(scale > ROUNDING * np.abs(mean), scale, np.where(fallback > 0, fallback, 1))


def _switching_sensors(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The columns that sit on a few tight levels, and change level several times a life."""
    sample = pd.DataFrame(values[:SAMPLE_ROWS], dtype=float)
    lives = (starts[:-1] < SAMPLE_ROWS).sum()
    switching = [
        column
        for column, levels in levels_by_column(sample).items()
        if (levels.diff().abs() > 0).sum() > SWITCHES_A_LIFE * lives
        # A coarsely rounded sensor does that too, but it has no spread within a level.
        and sample[column].groupby(levels).nunique().min() > 2
    ]
    return np.array(switching, np.int64)


def _quadratic(points: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(points.shape[1])
    return np.column_stack([np.ones(len(points)), points, points[:, first] * points[:, second]])


class Scaler(Record):
    """Z-scores with the operating point taken out. Condition columns come first."""

    markers: Integers  # the columns that tell regimes apart: the conditions, if there are any
    origin: Doubles  # (markers,)
    unit: Doubles  # (markers,)
    centres: Doubles  # (regimes, markers), in those units
    reach: Doubles  # (regimes,): a row further than this from its centre is in no known regime
    response: Doubles | None  # (quadratic terms, columns): the sensors' response to continuous conditions
    mean: Singles  # (regimes, columns)
    scale: Singles  # (regimes, columns)

    @classmethod
    def fit(cls, values: np.ndarray, starts: np.ndarray, conditions: int, max_regimes: int, seed: int) -> Self:
        """With no conditions given, regimes are still found where they show as jumps in the sensors."""
        markers = np.arange(conditions) if conditions else _switching_sensors(values, starts)
        complete = np.flatnonzero(~np.isnan(values[:, markers]).any(1))
        values = values[np.random.default_rng(seed).permutation(complete)[: 10 * SAMPLE_ROWS]]
        origin, unit = (moment[markers] for moment in _moments(values[:SAMPLE_ROWS]))
        points = (values.take(markers, 1) - origin) / unit
        centres = _centres(points[: SAMPLE_ROWS // 4], max_regimes, seed) if len(markers) else np.zeros((1, 0))
        if not conditions and len(centres) == 1:
            markers, origin, unit, points, centres = (
                each[..., :0] for each in (markers, origin, unit, points, centres)
            )
        regime = _nearest(points, centres, np.full(len(centres), np.inf))
        offsets = np.linalg.norm(points - centres[regime], axis=1)
        response = cls._fit_response(points[:SAMPLE_ROWS], values[:SAMPLE_ROWS]) if len(centres) == 1 else None
        if response is not None:
            values = values - _quadratic(points) @ response
        within = [regime == k for k in range(len(centres))]
        mean, scale = np.stack([_moments(values[rows]) for rows in within], 1)
        reach = np.array([1.5 * np.quantile(offsets[rows], 0.999) + 0.1 for rows in within])
        return cls(
            markers=markers,
            origin=origin,
            unit=unit,
            centres=centres,
            reach=reach,
            response=response,
            mean=mean,
            scale=scale,
        )

    @staticmethod
    def _fit_response(points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        terms = _quadratic(points)
        response = np.zeros((terms.shape[1], values.shape[1]))
        for column in range(points.shape[1], values.shape[1]):
            seen = ~np.isnan(values[:, column])
            readings = values[seen, column].astype(np.float64)
            if len(readings) > ROWS_A_TERM * terms.shape[1]:
                fitted = np.linalg.lstsq(terms[seen], readings - readings.mean(), rcond=1e-6)[0]
                if (terms[seen] @ fitted).var() > WORTH_REMOVING * readings.var() > 0:
                    response[:, column] = fitted
        return response if response.any() else None

    def transform(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Z-scores and each row's regime. Rows in no known regime are NaN and -1."""
        points = (values.take(self.markers, 1) - self.origin) / self.unit
        regime = _nearest(points, self.centres, self.reach)
        if self.response is not None:
            values = (values - _quadratic(points) @ self.response).astype(np.float32)
        if len(self.centres) > 1 and np.isnan(points).any():
            # The conditions that are left may fit several regimes, and then the sensors tell which it is.
            unsure = np.isnan(points).any(1) & (regime >= 0)
            misfits = [
                np.nansum(np.minimum(np.abs(values[unsure] - mean) / scale, MOST_MISFIT), 1)
                for mean, scale in zip(self.mean, self.scale, strict=True)
            ]
            regime[unsure] = np.argmin(misfits, 0)
        return _standardise(values, regime, self.mean, self.scale), regime
