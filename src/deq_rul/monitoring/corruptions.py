"""What goes wrong with real records, applied to clean ones. docs/faults.md describes each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.cross_check import watched_columns

RECENT_SHARE = 0.24  # of the horizon: 30 rows for C-MAPSS
SHIFT_SHARE = 0.32  # likewise, for how long a sensor has read wrong
GAPS = (0.04, 0.16, 0.48, 0.8)  # in horizons
SHIFTS = (0.35, 0.75, 1.5, 4.0)  # in the sensor's standard deviations within a regime, wear included
SWAPS = (0.16, 0.48, None)  # in horizons, for how long
TIME_FACTORS = (1 / 24, 0.5, 2, 24)
STRIDES = (2, 5, 10)
OVERHAULS = (0.008, 0.016, 0.032, 0.16, 0.48)  # in horizons, how long ago at most
FIRST_ROW_ERRORS = (3, 10, 1000)  # in standard deviations
YOUNG_SHARE = 0.16  # of the horizon: the rows from which a sensor that shows no wear is drawn
TELLING_SENSORS = 4  # those that follow RUL most closely, of which each in turn is the only one to show wear
REVERSED = (4, 2, 1)  # one sensor in so many moves the other way


class Corrupted(NamedTuple):
    corruption: str
    sensor: str  # or "" where it is not one sensor's
    lives: Lives  # each with its true remaining life, in training's unit of time


class Corruptions:
    def __init__(self, clean: Lives, featuriser: Featuriser, seed: int) -> None:
        self.clean = clean
        self.featuriser = featuriser
        self.rng = np.random.default_rng(seed)
        preprocessor = featuriser.preprocessor
        self.z, regime = preprocessor.scaler.transform(clean.values)
        self.deviation = preprocessor.scaler.scale[regime]
        self.sensors = watched_columns(featuriser)
        self.is_sensor = np.arange(len(clean.columns)) >= preprocessor.conditions
        self.wearing = [column for column in featuriser.kept if column in self.sensors]
        self.position = np.arange(len(clean.age)) - clean.starts[clean.owner]
        self.rows_after = clean.lengths[clean.owner] - 1 - self.position

    def __iter__(self) -> Iterator[Corrupted]:
        """The clean lives come first."""
        yield Corrupted("clean", "", self.clean)
        yield from chain(self.noise(), self.lost_sensors(), self.silences(), self.shifts(), self.swaps())
        yield from chain(self.clocks(), self.starts(), self.new_modes())

    def _rows(self, horizons: float) -> int:
        return max(round(horizons * self.featuriser.horizon / self.featuriser.step), 1)

    def _with(self, where: np.ndarray, values: np.ndarray | float) -> Lives:
        return replace(self.clean, values=np.where(where, values, self.clean.values).astype(np.float32))

    def _only(self, column: int) -> np.ndarray:
        return np.arange(len(self.clean.columns)) == column

    def noise(self) -> Iterator[Corrupted]:
        clean = self.clean
        shape = clean.values.shape
        last = self.rows_after == 0
        spiked = clean.values + 10 * self.deviation * self.rng.choice([-1, 1], shape)
        where = (self.rng.random(shape) < 0.01) & self.is_sensor
        yield Corrupted("1% of values spiked by 10 sigma", "", self._with(where, spiked))
        yield Corrupted("10% of values missing", "", self._with(self.rng.random(shape) < 0.1, np.nan))
        yield Corrupted("30% of rows skipped", "", clean.keep_rows((self.rng.random(shape[0]) >= 0.3) | last))
        for column in [*np.flatnonzero(~self.is_sensor), *self.sensors]:
            name = clean.columns[column]
            wild = clean.values + 1000 * np.nanstd(clean.values[:, column])
            yield Corrupted(
                "one wild value in the last row", name, self._with(last[:, None] & self._only(column), wild)
            )

    def lost_sensors(self) -> Iterator[Corrupted]:
        clean = self.clean
        half_way = clean.lengths[clean.owner] // 2
        frozen = clean.values[clean.starts[clean.owner] + np.minimum(self.position, half_way)]
        for column in self.sensors:
            name = clean.columns[column]
            yield Corrupted("one sensor stuck from half-way", name, self._with(self._only(column), frozen))
            yield Corrupted("one sensor absent", name, self._with(self._only(column), np.nan))

    def silences(self) -> Iterator[Corrupted]:
        """Every life keeps its first row."""
        last = self.rows_after == 0
        for rows in map(self._rows, GAPS):
            silent = (self.rows_after <= rows) & (self.position > 0)
            blank = self._with(silent[:, None], np.nan)
            held = self.clean.values[np.maximum.accumulate(np.where(silent, 0, np.arange(len(silent))))]
            yield Corrupted(f"the last reading repeated {rows + 1} times", "", self._with(silent[:, None], held))
            yield Corrupted(f"a gap of {rows} rows, then an empty row", "", blank.keep_rows(~silent | last))
            for after in (1, self._rows(RECENT_SHARE / 2), self._rows(RECENT_SHARE * 1.3)):
                skipped = (self.rows_after >= after) & (self.rows_after < after + rows) & (self.position > 0)
                yield Corrupted(f"a gap of {rows} rows, then {after} read", "", self.clean.keep_rows(~skipped))
            yield Corrupted(
                f"the last {rows} rows blank", "", self._with((silent & (self.rows_after < rows))[:, None], np.nan)
            )

    def shifts(self) -> Iterator[Corrupted]:
        """Half of the units read high, and half low."""
        clean = self.clean
        rows = self._rows(SHIFT_SHARE)
        sign = np.where(clean.owner % 2, 1, -1)
        shapes = {
            f"stepped by {{}} sigma {rows} rows ago": self.rows_after < rows,
            f"drifted by {{}} sigma over {2 * rows} rows": np.maximum(1 - self.rows_after / (2 * rows), 0),
        }
        for text, shape in shapes.items():
            for size in SHIFTS:
                shifted = clean.values + size * (sign * shape)[:, None] * self.deviation
                for column in self.sensors:
                    lives = self._with(self._only(column), shifted)
                    yield Corrupted(f"one sensor {text.format(size)}", clean.columns[column], lives)

    def swaps(self) -> Iterator[Corrupted]:
        """Each sensor in use with the next, as if the two had one scale."""
        clean = self.clean
        for one, other in pairwise(self.wearing):
            z = self.z.copy()
            z[:, [one, other]] = z[:, [other, one]]
            swapped = clean.values + (z - self.z) * self.deviation
            for horizons in SWAPS:
                rows = self._rows(horizons) if horizons else len(clean.age)
                where = (self.rows_after < rows)[:, None] & (self._only(one) | self._only(other))
                when = f"{rows} rows ago" if horizons else "throughout"
                names = f"{clean.columns[one]} and {clean.columns[other]}"
                yield Corrupted(f"two sensors swapped {when}", names, self._with(where, swapped))

    def clocks(self) -> Iterator[Corrupted]:
        clean = self.clean
        for factor in TIME_FACTORS:
            yield Corrupted(f"time multiplied by {factor:.2g}", "", replace(clean, age=clean.age * factor))
        for stride in STRIDES:
            yield Corrupted(f"one row in {stride}", "", clean.keep_rows(self.rows_after % stride == 0))
        rows = self._rows(RECENT_SHARE)
        yield Corrupted(f"only the last {rows} rows", "", clean.keep_rows(self.rows_after < rows))
        for shown in (max(rows // 3, 1), rows, 2 * rows):
            recent = clean.keep_rows(self.rows_after < shown)
            unrecorded = (recent.entries - clean.entries)[recent.owner]
            yield Corrupted(f"the last {shown} rows, aged as if new", "", replace(recent, age=recent.age - unrecorded))

    def starts(self) -> Iterator[Corrupted]:
        clean = self.clean
        for size in FIRST_ROW_ERRORS:
            wrong = clean.values + size * self.deviation * self.rng.choice([-1, 1], clean.values.shape)
            where = (self.position <= clean.owner % 2)[:, None] & self.is_sensor
            yield Corrupted(f"the first one or two rows out by {size} sigma", "", self._with(where, wrong))
        # Each unit follows one of the most worn, with the clock running on.
        worn = np.flatnonzero(clean.failed & (clean.left <= np.quantile(clean.left, 0.25)))
        if len(worn):
            for rows in map(self._rows, OVERHAULS):
                young = clean.keep_rows(self.position < rows)
                lives = _joined(clean, self.rng.choice(worn, len(young.units)), young, self.featuriser.step)
                yield Corrupted(f"an overhaul {rows} rows ago", "", lives)

    def new_modes(self) -> Iterator[Corrupted]:
        """Failures that move the sensors as training's did not."""
        clean = self.clean
        young = np.minimum(clean.lengths, self._rows(YOUNG_SHARE))[clean.owner]
        as_new = self.z[clean.starts[clean.owner] + self.rng.integers(young)]
        unworn = clean.values + (as_new - self.z) * self.deviation
        remaining = np.minimum(clean.remaining, self.featuriser.horizon)
        trend = np.abs((remaining - remaining.mean()) @ np.nan_to_num(self.z[:, self.wearing]))
        for column in np.array(self.wearing, np.int64)[np.argsort(-trend)[:TELLING_SENSORS]]:
            lives = self._with(self.is_sensor & ~self._only(column), unworn)
            yield Corrupted("wear that only one sensor shows", clean.columns[column], lives)
        new_z = np.zeros(len(clean.columns))
        new_z[self.featuriser.kept] = self.featuriser.new_z
        mirrored = clean.values + 2 * (new_z - self.z) * self.deviation
        for stride in REVERSED:
            where = np.isin(np.arange(len(clean.columns)), self.wearing[::stride])
            yield Corrupted(f"wear reversed in one sensor in {stride}", "", self._with(where, mirrored))


def _joined(earlier: Lives, chosen: np.ndarray, later: Lives, step: float) -> Lives:
    """Each of the `later` lives, behind the rows of the `chosen` one of the `earlier` lives."""
    before = earlier.stretches(earlier.starts[chosen], earlier.starts[chosen + 1])
    clock = before.age[before.last_rows] + step - later.entries
    order = np.argsort(np.concatenate([before.owner, later.owner]), kind="stable")
    age = np.concatenate([before.age, later.age + clock[later.owner]])[order]
    values = np.concatenate([before.values, later.values])[order]
    return replace(
        later, starts=before.starts + later.starts, age=age, time=age, position=np.arange(len(age)), values=values
    )
