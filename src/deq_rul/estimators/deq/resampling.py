"""Resampled lives: fresh ones for every batch, so that the network cannot memorise a unit's noise.

A new life is a real unit's trend, nudged by differences between similar units, stretched in time,
and given residuals from the same stage of that unit's life. Some start late, skip rows or lose
sensors, which is how the network learns what such histories are worth.
"""

import numpy as np

from deq_rul.config import Resampling
from deq_rul.estimators.deq.examples import Examples
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.kernels import kernel
from deq_rul.features.trends import GRID, fit_trends
from deq_rul.fleet.lives import Lives

NEIGHBOURS = 40
PAIRS = 3  # of similar units, whose differences nudge a life
FEW_INDICES = 5
MANY_LIVES = 80
NOISE_WINDOW = 0.3  # residuals come from this share of the life around the same stage
MAX_ROWS = 256  # a longer life is drawn on a coarser grid, with noise to match
EXAMPLES_A_LIFE = 16
# Units are often taken out because of their wear, and then "no failure yet" flatters them. Drawing them
# less often did better on held-out units, whether they were stopped by age or by share of life.
FAILED_TO_CENSORED = (5, 2)
UNDATED = 0.2  # of the late starts


@kernel
def _trace(
    trends: np.ndarray,  # (lives, GRID, indices)
    plan: np.ndarray,  # (lives, 5): first position, position step, first age, age step, noise factor
    starts: np.ndarray,
    donors: np.ndarray,  # (lives, 2): the first row and the row count of the unit that lends its noise
    residuals: np.ndarray,
    dice: np.ndarray,  # (rows,) uniform in [-1, 1)
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    indices = np.zeros((starts[-1], 2 * trends.shape[2]), np.float32)
    age, source = np.empty(starts[-1]), np.empty(starts[-1], np.int64)
    for life in range(len(trends)):
        for i in range(starts[life + 1] - starts[life]):
            row, position = starts[life] + i, min(plan[life, 0] + i * plan[life, 1], 1.0)
            age[row] = plan[life, 2] + i * plan[life, 3]
            knot = min(int(position * (GRID - 1)), GRID - 2)
            share = np.float32(position * (GRID - 1) - knot)
            low = min(max(position - NOISE_WINDOW / 2, 0.0), 1 - NOISE_WINDOW)
            lent = int((low + abs(dice[row]) * NOISE_WINDOW) * donors[life, 1])
            source[row] = lent = donors[life, 0] + min(lent, donors[life, 1] - 1)
            factor = np.float32(np.copysign(plan[life, 4], dice[row]))
            for c in range(trends.shape[2]):
                before, after = trends[life, knot, c], trends[life, knot + 1, c]
                indices[row, c] = before + share * (after - before) + factor * residuals[lent, c]
    return indices, age, source


def _similar(trends: np.ndarray, spans: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For each whole life, the whole lives most like it. Any other is listed only beside itself."""
    from scipy.spatial import KDTree

    count = min(NEIGHBOURS, whole.sum() // 2)
    similar = np.tile(np.arange(len(trends))[:, None], max(count, 1))
    if count > 1:
        shape = np.hstack([trends[whole, :: GRID // 4].reshape(whole.sum(), -1), trends[whole, -1]])
        length = np.log(spans[whole])[:, None]
        points = np.hstack([shape / np.sqrt(shape.var(0).sum() + 1e-9), length / (2 * length.std() + 1e-9)])
        similar[whole] = np.flatnonzero(whole)[KDTree(points).query(points, count)[1]]
    return similar


class ResampledLives:
    def __init__(self, lives: Lives, featuriser: Featuriser, settings: Resampling) -> None:
        self.featuriser, self.settings, self.step = featuriser, settings, featuriser.preprocessor.step
        scored = featuriser.preprocessor.score(lives, lives.last_rows)
        z, self.regime = scored.z[:, featuriser.kept], np.maximum(scored.regime, 0)
        indices = featuriser.indices(z, self.regime, lives.starts)[:, : featuriser.health.count]
        self.trends = np.empty((len(lives.units), GRID, indices.shape[1]), np.float32)
        self.residuals = np.empty_like(indices)
        for fate in np.unique(lives.failed):  # lives that were cut short have shapes of their own
            units, rows = lives.failed == fate, lives.failed[lives.owner] == fate
            starts = np.append(0, np.cumsum(lives.lengths[units]))
            self.trends[units], self.residuals[rows] = fit_trends(indices[rows], lives.age[rows], starts)
        tickets = np.where(lives.failed, *FAILED_TO_CENSORED)
        self.lottery = np.repeat(np.arange(len(tickets)), tickets // np.gcd.reduce(tickets))
        self.unexplained = z - self._readings(indices, self.regime)
        self.donors = np.column_stack([lives.starts[:-1], lives.lengths])
        self.first = lives.age[lives.starts[:-1]]
        self.spans = lives.age[lives.last_rows] - self.first + self.step
        self.left, self.failed = np.nan_to_num(lives.left), lives.failed
        whole = self.failed & (np.maximum(self.left, self.first - self.first.min()) <= 0.1 * self.spans)
        self.similar = _similar(self.trends, self.spans, whole)
        # More indices, or fewer lives, leave more room between the units.
        self.sparseness = max(indices.shape[1] / FEW_INDICES, min(MANY_LIVES / max(whole.sum(), 1), 4) ** 0.5, 1)

    def _readings(self, indices: np.ndarray, regime: np.ndarray) -> np.ndarray:
        return self.featuriser.health.readings(indices + self.featuriser.origin, regime)

    def _lose_sensors(
        self, rng: np.random.Generator, indices: np.ndarray, source: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """Health estimated again, with scattered readings lost and some sensors lost from some row on."""
        regime, lengths = self.regime[source], np.diff(starts)
        z = self._readings(indices[:, : self.featuriser.health.count], regime) + self.unexplained.take(source, 0)
        lives, columns = len(lengths), z.shape[1]
        scattered = np.repeat(0.6 * rng.random(lives) ** 3, lengths)[:, None]
        np.putmask(z, rng.integers(256, size=z.shape, dtype=np.uint8) < (256 * scattered).astype(np.uint8), np.nan)
        reliance = self.featuriser.health.worth**2  # the sensors that matter most get the most practice
        chance = np.where(rng.random((lives, 1)) < 0.2, 0.3, 0.3 / columns + 0.5 * reliance / reliance.sum())
        dying = rng.random((lives, columns)) < chance
        for life, column in np.argwhere(dying):
            z[starts[life] + int(max(rng.uniform(-1, 1), 0) * lengths[life]) : starts[life + 1], column] = np.nan
        return self.featuriser.indices(z, regime, starts)

    def _nudged(self, rng: np.random.Generator, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New trends near those of `unit`, and the factors on their lengths of life."""
        lives, count = len(unit), self.trends.shape[2]
        towards, away = self.similar[unit, rng.integers(self.similar.shape[1], size=(2, PAIRS, lives))]
        mix = rng.normal(0, self.settings.mix * self.sparseness / PAIRS**0.5, (PAIRS, lives)).astype(np.float32)
        offset = rng.normal(0, self.settings.offset, (lives, 1, count)).astype(np.float32)
        nudge = np.einsum("pl,plgi->lgi", mix, self.trends[towards] - self.trends[away])
        stretch = ((self.spans[towards] / self.spans[away]) ** mix).prod(0)
        return self.trends[unit] + nudge + offset, stretch * rng.lognormal(0, self.settings.stretch, lives)

    def draw(self, rng: np.random.Generator, count: int) -> Examples:
        settings, horizon, lives = self.settings, self.featuriser.horizon, max(count // EXAMPLES_A_LIFE, 8)
        unit = self.lottery[rng.integers(len(self.lottery), size=lives)]
        trends, stretch = self._nudged(rng, unit)
        rows = np.maximum(np.rint(self.spans[unit] * stretch / self.step), 1)

        late = rng.random(lives) < settings.late
        skipped = np.floor(late * rng.random(lives) * rows)
        watched = np.ceil(horizon / self.step * np.exp(rng.uniform(-2, 0.5, lives)))
        shown = np.where(late, np.minimum(rows - skipped, watched), rows)
        stride = np.ceil(shown / MAX_ROWS)
        sparse = np.where(rng.random(lives) < settings.faulty / 2, rng.integers(2, 5, lives), 1)
        jump = stride * sparse
        lengths = np.ceil(shown / jump).astype(np.int64)
        skipped += np.floor(rng.random(lives) * (shown - (lengths - 1) * jump))
        starts = np.concatenate([[0], np.cumsum(lengths)])

        # In a few late starts the clock starts late too, as when a meter is fitted to a used machine.
        unrecorded = skipped * (late & (rng.random(lives) < UNDATED))
        first_age = self.first[unit] + (skipped - unrecorded) * self.step
        last, noise = np.maximum(rows - 1, 1), settings.noise / np.sqrt(stride)
        plan = np.column_stack([skipped / last, jump / last, first_age, jump * self.step, noise])
        dice = rng.uniform(-1, 1, starts[-1])
        indices, age, source = _trace(trends, plan, starts, self.donors[unit], self.residuals, dice)
        if faulty := int(settings.faulty * lives):
            span = slice(starts[faulty])
            indices[span] = self._lose_sensors(rng, indices[span], source[span], starts[: faulty + 1])

        # Every moment of running time is equally likely, however long the life.
        reach = np.cumsum(np.repeat(jump, lengths))
        picked = np.searchsorted(reach, (np.arange(count) + rng.random(count)) * (reach[-1] / count))
        life = np.searchsorted(starts, picked, side="right") - 1
        end = first_age + (rows - 1 - skipped) * self.step + self.left[unit] * stretch
        inputs = self.featuriser.tokens(indices, age, starts, picked, stride)
        remaining = (end[life] - age[picked]) / horizon
        return Examples.of(inputs, remaining, self.failed[unit][life], rng.permutation(count))
