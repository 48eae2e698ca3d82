"""Resampled lives: fresh ones for every batch, so that the network cannot memorise a unit's noise.

A new life is a real life's trend, moved by differences between similar lives, stretched in time, and given
residuals from the same stage of that life. Some start late, skip rows or lose sensors, which is how the
network learns what such histories are worth.
"""

from typing import NamedTuple

import numpy as np

from deq_rul.config import Resampling
from deq_rul.estimators.deq.examples import Examples
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.kernels import kernel
from deq_rul.features.readings import Readings
from deq_rul.features.trends import GRID, fit_trends

SIMILAR_LIVES = 40  # the most that count as a life's neighbours, and never over half the fleet
PAIRS = 3  # of similar lives, whose differences move a life
# Up to this many health indices, and from this many lives on, lives lie close enough for `resampling.mix` as it is.
FEW_INDICES = 5
MANY_LIVES = 80
NOISE_WINDOW = 0.3  # residuals come from this share of the life around the same stage, since noise grows with wear
MAX_ROWS = 256  # a longer life is drawn on a coarser grid, with noise to match
EXAMPLES_A_LIFE = 16  # more would make a batch's examples too alike, and fewer cost more lives
UNDATED_SHARE = 0.2  # of the late starts: their clock starts late too, as when a meter is fitted to a used machine
WHOLE_LIFE = 0.9  # a failed life that was watched for this share of its length can lend its shape to others


class _Sampling(NamedTuple):
    """When each new life is read. A position runs from 0 to 1 over the real life's rows."""

    first_position: np.ndarray
    position_step: np.ndarray
    first_age: np.ndarray
    age_step: np.ndarray
    noise: np.ndarray  # a factor on the residuals
    starts: np.ndarray  # (lives + 1,)


@kernel
def _read_trends(
    trends: np.ndarray,  # (lives, GRID, indices)
    sampling: _Sampling,
    donor_starts: np.ndarray,  # the first row of the real life that lends its residuals
    donor_lengths: np.ndarray,
    residuals: np.ndarray,
    uniforms: np.ndarray,  # (rows,) in [-1, 1): the size picks a residual, and the sign is its sign
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Health indices with nothing missing, ages, and the real row that lent each residual."""
    starts = sampling.starts
    indices = np.zeros((starts[-1], 2 * trends.shape[2]), np.float32)
    age = np.empty(starts[-1])
    donor_rows = np.empty(starts[-1], np.int64)
    for life in range(len(trends)):
        for i in range(starts[life + 1] - starts[life]):
            row = starts[life] + i
            age[row] = sampling.first_age[life] + i * sampling.age_step[life]
            position = min(sampling.first_position[life] + i * sampling.position_step[life], 1.0)
            knot = min(int(position * (GRID - 1)), GRID - 2)
            share = np.float32(position * (GRID - 1) - knot)
            window_start = min(max(position - NOISE_WINDOW / 2, 0.0), 1 - NOISE_WINDOW)
            offset = int((window_start + abs(uniforms[row]) * NOISE_WINDOW) * donor_lengths[life])
            donor = donor_starts[life] + min(offset, donor_lengths[life] - 1)
            donor_rows[row] = donor
            factor = np.float32(np.copysign(sampling.noise[life], uniforms[row]))
            for c in range(trends.shape[2]):
                before = trends[life, knot, c]
                after = trends[life, knot + 1, c]
                indices[row, c] = before + share * (after - before) + factor * residuals[donor, c]
    return indices, age, donor_rows


def _similar_lives(trends: np.ndarray, spans: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For each whole life, the whole lives most like it in shape and length. Any other is listed only beside itself."""
    from scipy.spatial import KDTree

    count = min(SIMILAR_LIVES, whole.sum() // 2)
    similar = np.tile(np.arange(len(trends))[:, None], max(count, 1))
    if count > 1:
        shape = np.hstack([trends[whole, :: GRID // 4].reshape(whole.sum(), -1), trends[whole, -1]])
        length = np.log(spans[whole])[:, None]
        points = np.hstack([shape / np.sqrt(shape.var(0).sum() + 1e-9), length / (2 * length.std() + 1e-9)])
        similar[whole] = np.flatnonzero(whole)[KDTree(points).query(points, count)[1]]
    return similar


def _lose_readings(z: np.ndarray, starts: np.ndarray, worth: np.ndarray, rng: np.random.Generator) -> None:
    """Blank scattered readings, usually few, and some sensors from some row on. `worth` is each column's."""
    lengths = np.diff(starts)
    lives = len(lengths)
    scattered_share = np.repeat(0.6 * rng.random(lives) ** 3, lengths)[:, None]
    random_bytes = rng.integers(256, size=z.shape, dtype=np.uint8)
    np.putmask(z, random_bytes < (256 * scattered_share).astype(np.uint8), np.nan)

    # Most lives lose about one sensor, likeliest one that matters. One life in five loses many.
    one_sensor = 0.3 / len(worth) + 0.5 * worth**2 / (worth**2).sum()
    chance = np.where(rng.random((lives, 1)) < 0.2, 0.3, one_sensor)
    for life, column in np.argwhere(rng.random((lives, len(worth))) < chance):
        lost_from = max(rng.uniform(-1, 1), 0)  # half of them were never there
        z[starts[life] + int(lost_from * lengths[life]) : starts[life + 1], column] = np.nan


class ResampledLives:
    def __init__(self, readings: Readings, featuriser: Featuriser, settings: Resampling) -> None:
        self.featuriser = featuriser
        self.settings = settings
        self.lives = lives = readings.lives
        self.regime = np.maximum(readings.regime, 0)
        indices = featuriser.indices(readings.z, self.regime, lives.starts)[:, : featuriser.health.count]
        self.unexplained = readings.z - self._z_from(indices, self.regime)

        self.failed = lives.failed
        self.trends = np.empty((len(lives.units), GRID, indices.shape[1]), np.float32)
        self.residuals = np.empty_like(indices)
        for failed in np.unique(self.failed):  # lives that were cut short have shapes of their own
            own = self.failed == failed
            rows = own[lives.owner]
            starts = np.append(0, np.cumsum(lives.lengths[own]))
            self.trends[own], self.residuals[rows] = fit_trends(indices[rows], lives.age[rows], starts)

        self.spans = lives.age[lives.last_rows] - lives.entries + featuriser.step
        unwatched = np.maximum(lives.left, lives.entries - lives.entries.min())
        whole = self.failed & (unwatched <= (1 - WHOLE_LIFE) * self.spans)
        self.similar = _similar_lives(self.trends, self.spans, whole)
        from_few_lives = min(MANY_LIVES / max(whole.sum(), 1), 4) ** 0.5
        self.mix = settings.mix * max(indices.shape[1] / FEW_INDICES, from_few_lives, 1)

    def _z_from(self, indices: np.ndarray, regime: np.ndarray) -> np.ndarray:
        return self.featuriser.health.readings(indices + self.featuriser.new_health, regime)

    def _with_lost_readings(
        self, rng: np.random.Generator, indices: np.ndarray, donor_rows: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """Health estimated again, from readings of which some were lost."""
        regime = self.regime[donor_rows]
        z = self._z_from(indices[:, : self.featuriser.health.count], regime) + self.unexplained.take(donor_rows, 0)
        _lose_readings(z, starts, self.featuriser.health.worth, rng)
        return self.featuriser.indices(z, regime, starts)

    def _new_trends(self, rng: np.random.Generator, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Trends near those of the `real` lives, and the factors on their lengths."""
        count = len(real)
        towards, away = self.similar[real, rng.integers(self.similar.shape[1], size=(2, PAIRS, count))]
        mix = rng.normal(0, self.mix / PAIRS**0.5, (PAIRS, count)).astype(np.float32)
        offset = rng.normal(0, self.settings.offset, (count, 1, self.trends.shape[2])).astype(np.float32)
        move = np.einsum("pl,plgi->lgi", mix, self.trends[towards] - self.trends[away])
        stretch = ((self.spans[towards] / self.spans[away]) ** mix).prod(0)
        return self.trends[real] + move + offset, stretch * rng.lognormal(0, self.settings.stretch, count)

    def _sampling(
        self, rng: np.random.Generator, entries: np.ndarray, rows: np.ndarray
    ) -> tuple[_Sampling, np.ndarray, np.ndarray]:
        """How lives of so many `rows` are read; how many rows each reading stands for; and the age at the last row."""
        count = len(rows)
        step = self.featuriser.step
        late = rng.random(count) < self.settings.late
        skipped = np.floor(late * rng.random(count) * rows)
        watched = np.ceil(self.featuriser.time_scale / step * np.exp(rng.uniform(-2, 0.5, count)))
        shown = np.where(late, np.minimum(rows - skipped, watched), rows)

        stride = np.ceil(shown / MAX_ROWS)
        sparse = rng.random(count) < self.settings.faulty / 2
        rows_apart = stride * np.where(sparse, rng.integers(2, 5, count), 1)
        lengths = np.ceil(shown / rows_apart).astype(np.int64)
        skipped += np.floor(rng.random(count) * (shown - (lengths - 1) * rows_apart))  # so that any row can be read

        undated = late & (rng.random(count) < UNDATED_SHARE)
        first_age = entries + np.where(undated, 0, skipped) * step
        last = np.maximum(rows - 1, 1)
        noise = self.settings.noise / np.sqrt(stride)
        starts = np.append(0, np.cumsum(lengths))
        sampling = _Sampling(skipped / last, rows_apart / last, first_age, rows_apart * step, noise, starts)
        return sampling, stride, first_age + (rows - 1 - skipped) * step

    def draw(self, rng: np.random.Generator, count: int) -> Examples:
        lives = self.lives
        real = rng.integers(len(lives.units), size=max(count // EXAMPLES_A_LIFE, 8))
        trends, stretch = self._new_trends(rng, real)
        rows = np.maximum(np.rint(self.spans[real] * stretch / self.featuriser.step), 1)
        sampling, stride, last_age = self._sampling(rng, lives.entries[real], rows)
        starts = sampling.starts
        uniforms = rng.uniform(-1, 1, starts[-1])
        donors = lives.starts[real], lives.lengths[real]
        indices, age, donor_rows = _read_trends(trends, sampling, *donors, self.residuals, uniforms)
        if faulty := int(self.settings.faulty * len(real)):
            span = slice(starts[faulty])
            indices[span] = self._with_lost_readings(rng, indices[span], donor_rows[span], starts[: faulty + 1])

        # Every moment of running time is equally likely, however long the life.
        running_time = np.cumsum(np.repeat(sampling.age_step, np.diff(starts)))
        picked = np.searchsorted(running_time, (np.arange(count) + rng.random(count)) * (running_time[-1] / count))
        life = np.searchsorted(starts, picked, side="right") - 1
        end = last_age + lives.left[real] * stretch
        remaining = (end[life] - age[picked]) / self.featuriser.horizon
        inputs = self.featuriser.tokens(indices, age, starts, picked, stride)
        return Examples.of(inputs, remaining, self.failed[real][life], rng.permutation(count))
