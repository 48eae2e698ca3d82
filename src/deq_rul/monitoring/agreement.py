"""Whether a sensor has left the others: its mean residual over windows that end at a row, against training's."""

from typing import Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.monitoring.limits import Limit, noise_variance
from deq_rul.storage import Record, Singles

# In rows, since noise averages out by the row. A fault's age is within a factor of 1.6 of one of them.
LEVEL_WINDOWS = (4, 10, 25, 60, 150, 10**9)
# These are compared with all the life's earlier rows, which cancels whatever offset the unit always had.
CHANGE_WINDOWS = (4, 10, 25, 60)
WINDOWS = np.array([*LEVEL_WINDOWS, *CHANGE_WINDOWS])
LEVELS = len(LEVEL_WINDOWS)
LEAST_LASTING_VARIANCE = 0.05  # of a standardised residual, whose local means have a variance of 1
NORMAL_PEAK = 4.0  # the largest score that normal noise gives one sensor in about a hundred lives
PEAK_QUANTILE = 0.98  # of the lives' largest scores
# Two sensors that only check each other have residuals of nearly one size, whichever is faulty. Both are suspect if
# the smaller is ALIKE in size and the log likelihood ratio is under half of RIVAL, or in any case if they are TWINS.
ALIKE = 0.85
TWINS = 0.97
RIVAL = 9.0


@kernel
def _running_sums(residuals: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    sums[0] = 0
    counts[0] = 0
    for row in range(len(residuals)):
        for c in range(residuals.shape[1]):
            x = residuals[row, c]
            sums[row + 1, c] = sums[row, c] + (x if x == x else np.float32(0))
            counts[row + 1, c] = counts[row, c] + np.float32(x == x)


@kernel
def _window_means(
    sums: np.ndarray, counts: np.ndarray, start: int, stop: int, means: np.ndarray, shares: np.ndarray
) -> None:
    """Fill (windows, sensors) with the mean residuals, and with the share of a row's noise variance left in each."""
    tiny = np.float32(1e-9)  # an empty window then has a mean of 0 and no weight
    for w in range(len(WINDOWS)):
        first = max(stop - WINDOWS[w], start)
        for c in range(sums.shape[1]):
            share = np.float32(1) / (counts[stop, c] - counts[first, c] + tiny)
            means[w, c] = (sums[stop, c] - sums[first, c]) * share
            shares[w, c] = share
        if w >= LEVELS:
            for c in range(sums.shape[1]):
                share = np.float32(1) / (counts[first, c] - counts[start, c] + tiny)
                means[w, c] -= (sums[first, c] - sums[start, c]) * share
                shares[w, c] += share


@kernel
def window_means(residuals: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_window_means` at each of ascending `rows`: two arrays of (rows, windows, sensors)."""
    means, shares = np.empty((2, len(rows), len(WINDOWS), residuals.shape[1]), np.float32)
    sums, counts = np.empty((2, np.diff(starts).max() + 1, residuals.shape[1]), np.float32)
    i = 0
    for life in range(len(starts) - 1):
        _running_sums(residuals[starts[life] : starts[life + 1]], sums, counts)
        while i < len(rows) and rows[i] < starts[life + 1]:
            _window_means(sums, counts, 0, rows[i] + 1 - starts[life], means[i], shares[i])
            i += 1
    return means, shares


@kernel
def _disagreement(
    residuals: np.ndarray,
    starts: np.ndarray,
    firsts: np.ndarray,
    rows: np.ndarray,
    lasting: np.ndarray,
    noise: np.ndarray,
    alarm: float,
) -> tuple[np.ndarray, np.ndarray]:
    sensors = residuals.shape[1]
    largest = np.empty(len(rows))
    suspects = np.zeros(len(rows), np.int64)
    means, shares, squares = np.empty((3, len(WINDOWS), sensors), np.float32)
    peaks = np.empty(sensors, np.float32)
    sums, counts = np.empty((2, np.diff(starts).max() + 1, sensors), np.float32)
    i = 0
    for life in range(len(starts) - 1):
        _running_sums(residuals[starts[life] : starts[life + 1]], sums, counts)
        while i < len(rows) and rows[i] < starts[life + 1]:
            _window_means(sums, counts, firsts[i] - starts[life], rows[i] + 1 - starts[life], means, shares)
            peaks[:] = 0
            for w in range(len(WINDOWS)):
                for c in range(sensors):
                    squares[w, c] = means[w, c] ** 2 / (lasting[w, c] + noise[c] * shares[w, c])
                    peaks[c] = squares[w, c] if squares[w, c] > peaks[c] else peaks[c]
            largest[i] = np.sqrt(peaks.max())
            if largest[i] > alarm:
                w = squares.argmax() // sensors
                suspects[i] = _suspects(means[w], squares[w])
            i += 1
    return largest, suspects


@kernel
def _suspects(means: np.ndarray, squares: np.ndarray) -> int:
    """A bit for the sensor with the largest standardised residual, which is the likeliest fault, and for its rivals.

    A sensor that strays as far in training, and so has a low score, is no suspect.
    """
    sizes = np.abs(means) * (squares > squares.max() / 4)
    bits = 0
    largest = sizes.max()
    for c, size in enumerate(sizes):
        if size > TWINS * largest or (size > ALIKE * largest and largest**2 - size**2 < RIVAL):
            bits |= 1 << c
    return bits


class Agreement(Record):
    """A window's mean residual has the variance `lasting + noise / rows`. Its score is in those deviations."""

    lasting: Singles  # (windows, sensors)
    noise: Singles  # (sensors,)
    limit: Limit = Limit()  # on the largest score

    @classmethod
    def unknown(cls, sensors: int) -> Self:
        return cls(lasting=np.ones((len(WINDOWS), sensors)), noise=np.ones(sensors))

    @classmethod
    def fit(
        cls, residuals: np.ndarray, starts: np.ndarray, rows: np.ndarray, weights: np.ndarray, apart: np.ndarray
    ) -> Self:
        """From out-of-fold residuals, at weighted `rows` that include every life. The sensors `apart` never score."""
        noise = noise_variance(residuals, starts) + 1
        means, shares = window_means(residuals, starts, rows)
        information = (shares <= 2) / (1 + noise * shares) ** 2
        excess = (information * (means**2 - noise * shares)).sum(0) / (information.sum(0) + 1e-9)
        lasting = np.maximum(excess, LEAST_LASTING_VARIANCE)

        # What a sensor does in training lives, as one that alone shows a failure coming does, is no fault.
        scores = np.sqrt(means**2 / (lasting + noise * shares)).max(1)
        peaks = np.maximum.reduceat(scores, np.searchsorted(rows, starts[:-1]))
        tails = np.maximum(np.quantile(peaks, PEAK_QUANTILE, axis=0) / NORMAL_PEAK, 1)
        tails[apart] = 1e9
        limit = Limit.fit((scores / tails).max(1), weights, len(starts) - 1, least=NORMAL_PEAK)
        return cls(lasting=lasting * tails**2, noise=noise * tails**2, limit=limit)

    def check(
        self, residuals: np.ndarray, starts: np.ndarray, firsts: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From `firsts` to ascending `rows`: the largest score, and if it raises the alarm, a bit for each suspect."""
        return _disagreement(residuals, starts, firsts, rows, self.lasting, self.noise, self.limit.alarm)

    def scores(self, residuals: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean residuals and their signed scores, each (rows, windows, sensors)."""
        means, shares = window_means(residuals, starts, rows)
        return means, means / np.sqrt(self.lasting + self.noise * shares)
