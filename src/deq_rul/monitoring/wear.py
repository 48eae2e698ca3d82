"""What a life's wear says about the life: where it starts, and whether it fits its age and the training lives."""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.features.screening import UNLIMITED
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.limits import Limit, noise_variance
from deq_rul.storage import Doubles, Record

WINDOW = 12  # rows over which wear is averaged, which cuts its noise to under a third
LASTING_ROWS = 3  # a fall in wear that lasts this long is no spike
HEAD_ROWS = 5  # the first rows, which have too little past for the spike filter, are judged by the five after them
MOST_DISTANCE = 6.0  # deviations of noise that one sensor adds to a first row's distance: it is the row that is judged
LEAST_FALL = 0.1  # of the wear from new to failure: a smaller recovery is not a renewal
LEAST_SCORE = 2.0  # no limit is under this many deviations of noise, or spreads, whatever training shows
LEAST_DIP = 4.0  # likewise
LEAST_HEAD_DISTANCE = 2.5  # likewise
NOT_RENEWED = 0.95  # of the training lives. The others may hold a renewal that nobody logged
RENEWAL_MARGIN = 2.5  # on the evidence of a fall that those lives reach: more than this is taken for such a renewal
FEWEST_RENEWALS = 3  # from which estimators can learn
AGE_BINS = 12
RISING = 0.75  # of the failed lives, as when half of them show wear and the rest rise or fall by chance
LEAST_NOISE = 0.01  # z-scores: that of a constant
HIGH = 0.9  # the quantile of wear at each age that, less the median, is its spread


class Trace(NamedTuple):
    """An entry for each row."""

    level: np.ndarray  # recent mean wear
    recovery: np.ndarray  # how far that is below the wear early in the life
    dip: np.ndarray  # how far the last one or two rows are below those before, as the deviation of a single row
    fall: np.ndarray  # the same for a longer stretch, less LEAST_FALL: the evidence of a renewal
    begun: np.ndarray  # the row of the latest renewal, or else the life's first


@kernel
def _best_fall(
    sums: np.ndarray, earliest: int, count: int, shortest: int, longest: int, least: float
) -> tuple[float, int]:
    """The best score of a fall in the mean beyond `least`, and its onset. `sums` are cumulative, up to `count`."""
    best = 0.0
    onset = 0
    for split in range(max(count - longest, earliest + LASTING_ROWS), count - shortest + 1):
        before = min(split - earliest, WINDOW)
        after = count - split
        fall = (sums[split] - sums[split - before]) / before - (sums[count] - sums[split]) / after - least
        score = fall / np.sqrt(1 / before + 1 / after) if fall > 0 else 0.0
        if score > best:
            best = score
            onset = split
    return best, onset


@kernel
def _trace(wear: np.ndarray, starts: np.ndarray, alarm: float) -> Trace:
    """A fall past the `alarm` is a renewal, and the trace starts again from its onset."""
    level = np.full(len(wear), np.nan)
    recovery, dip, fall = np.zeros((3, len(wear)))
    begun, read_rows = np.empty((2, len(wear)), np.int64)
    sums = np.zeros(len(wear) + 1)
    for life in range(len(starts) - 1):
        count = 0  # of the life's rows with a reading
        first = 0  # of those, the first since the latest renewal
        for row in range(starts[life], starts[life + 1]):
            if not np.isnan(wear[row]):
                read_rows[count] = row
                sums[count + 1] = sums[count] + wear[row]
                count += 1
                # Bad first rows are no sign of an earlier life.
                earliest = first + HEAD_ROWS
                dip[row], _ = _best_fall(sums, earliest, count, 1, LASTING_ROWS - 1, 0.0)
                fall[row], onset = _best_fall(sums, earliest, count, 1, WINDOW, LEAST_FALL)
                if count - onset < LASTING_ROWS:
                    fall[row] = 0
                elif fall[row] > alarm:
                    first = onset
                    dip[row] = 0
            begun[row] = read_rows[first] if first else starts[life]
            if count:
                recent = min(count - first, WINDOW)
                level[row] = (sums[count] - sums[count - recent]) / recent
                early = first + HEAD_ROWS
                if count - recent >= early + WINDOW:
                    recovery[row] = (sums[early + WINDOW] - sums[early]) / WINDOW - level[row]
    return Trace(level, recovery, dip, fall, begun)


@kernel
def _head_distances(z: np.ndarray, first: int, noise: np.ndarray) -> np.ndarray:
    """How far each of the HEAD_ROWS from `first` lies from the median of as many after them, in noise deviations."""
    squares, counts = np.zeros((2, HEAD_ROWS))
    for c in range(z.shape[1]):
        typical = np.nanmedian(z[first + HEAD_ROWS : first + 2 * HEAD_ROWS, c])
        for i in range(HEAD_ROWS):
            distance = (z[first + i, c] - typical) / noise[c]
            if not np.isnan(distance):
                squares[i] += min(abs(distance), MOST_DISTANCE) ** 2
                counts[i] += 1
    return np.sqrt(squares / np.maximum(counts, 1))


@kernel
def _sound_starts(z: np.ndarray, firsts: np.ndarray, rows: np.ndarray, noise: np.ndarray, alarm: float) -> np.ndarray:
    sound = firsts.copy()
    judged = -1
    start = 0
    for i, first in enumerate(firsts):
        if rows[i] + 1 - first >= 2 * HEAD_ROWS:
            if first != judged:
                judged = start = first
                for bad in np.flatnonzero(_head_distances(z, first, noise) > alarm):
                    start = first + bad + 1
            sound[i] = start
    return sound


def _follows_wear(level: np.ndarray, lives: Lives) -> bool:
    """Whether the gauge rises in the second half of most failed lives. If not, it may follow only the weather."""
    rose = level[lives.last_rows] > level[(lives.first_rows + lives.last_rows) // 2]
    return bool(rose[lives.failed].sum() >= RISING * lives.failed.sum())


class Wear(Record):
    noise: Doubles  # (sensors,): from row to row
    head: Limit = Limit()  # on a first row's distance from those after it
    fall: Limit = Limit()
    dip: Limit = Limit()
    recovery: Limit = Limit()
    ages: Doubles = np.zeros(1)
    median: Doubles = np.zeros(1)  # of wear, at those ages
    spread: Doubles = np.array([UNLIMITED])
    excess: Limit = Limit()  # on wear above the median for its age, in spreads
    renewals_seen: bool = False  # training lives held renewals, so the estimators know what follows one
    floor: float = -UNLIMITED  # training says nothing about a unit with less wear

    @classmethod
    def fit(cls, z: np.ndarray, wear: np.ndarray, lives: Lives, only_ends: bool) -> Self:
        """From out-of-fold `wear`. `only_ends`: the lives were seen only as they failed."""
        starts = lives.starts
        age = lives.age
        count = len(lives.units)
        weights = 1 / lives.lengths[lives.owner]
        noise = np.sqrt(noise_variance(z, starts)) + LEAST_NOISE
        wear_noise = np.sqrt(noise_variance(wear, starts)) + LEAST_NOISE
        with_head = lives.first_rows[lives.lengths >= 2 * HEAD_ROWS]
        heads = np.array([_head_distances(z, first, noise).max() for first in with_head])
        head = Limit.fit(heads, np.ones(len(heads)), len(heads), LEAST_HEAD_DISTANCE)

        unbroken = _trace(wear, starts, np.inf)
        if not (only_ends or _follows_wear(unbroken.level, lives)):
            return cls(noise=noise, head=head)
        with_fall = int((lives.lengths >= HEAD_ROWS + 2 * LASTING_ROWS).sum())
        with_recovery = int((lives.lengths >= HEAD_ROWS + 2 * WINDOW).sum())
        # A renewal is remembered, so it is a life's largest evidence that has to stay under the limit.
        peaks = np.maximum.reduceat(unbroken.fall, starts[:-1])
        peaks = np.minimum(peaks, RENEWAL_MARGIN * np.quantile(peaks, NOT_RENEWED))
        fall = Limit.fit(peaks, np.ones(count), with_fall, LEAST_SCORE * wear_noise)

        trace = _trace(wear, starts, fall.alarm)
        level = np.nan_to_num(trace.level)
        order = np.array_split(np.argsort(age, kind="stable"), min(AGE_BINS, len(age)))
        ages = np.array([age[rows].mean() for rows in order])
        median, high = np.array([np.quantile(level[rows], [0.5, HIGH]) for rows in order]).T
        spread = np.maximum.accumulate(high - median) + 1e-3
        excess = (level - np.interp(age, ages, median)) / np.interp(age, ages, spread)
        typical = np.median(level)
        floor = typical - Limit.fit(typical - level, weights, count, least=2 * LEAST_FALL).alarm
        if only_ends:  # a unit has to look further gone than nearly all of training's did when they were first seen
            at_entry = level[np.minimum(starts[:-1] + LASTING_ROWS, starts[1:]) - 1]
            floor = np.quantile(at_entry, HIGH)
        return cls(
            noise=noise,
            head=head,
            fall=fall,
            dip=Limit.fit(trace.dip, weights, with_fall, LEAST_DIP * wear_noise),
            recovery=Limit.fit(trace.recovery, weights, with_recovery, wear_noise),
            ages=ages,
            median=median,
            spread=spread,
            excess=Limit.fit(excess, weights, count, LEAST_SCORE),
            floor=floor,
            renewals_seen=int(np.count_nonzero(trace.begun[starts[1:] - 1] > starts[:-1])) >= FEWEST_RENEWALS,
        )

    def follow(self, wear: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> Trace:
        return Trace._make(each[rows] for each in _trace(wear, starts, self.fall.alarm))

    def sound_starts(self, z: np.ndarray, begun: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, the row after any bad ones with which its life had `begun`."""
        return _sound_starts(z, begun, rows, self.noise, self.head.alarm)

    def excess_at(self, age: np.ndarray, level: np.ndarray) -> np.ndarray:
        return (level - np.interp(age, self.ages, self.median)) / np.interp(age, self.ages, self.spread)
