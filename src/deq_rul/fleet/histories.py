"""A fleet's histories as flat arrays: the form that every stage works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Histories:
    """Rows of several units, each unit's rows together and in order of age."""

    units: np.ndarray  # (units,) names, as an object array of str
    starts: np.ndarray  # (units + 1,) int64: unit i owns rows starts[i]:starts[i + 1]
    left: np.ndarray  # (units,) float64: time from the last row to failure, NaN if not known
    age: np.ndarray  # (rows,) float64: running time since new, rising strictly within a unit
    time: np.ndarray  # (rows,) as the user gave it, numbers or datetime64: only ever written back
    values: np.ndarray  # (rows, columns) float32, C order, NaN where missing
    columns: tuple[str, ...]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def last_rows(self) -> np.ndarray:
        return self.starts[1:] - 1

    @property
    def owner(self) -> np.ndarray:
        """The number of the unit that each row belongs to."""
        return np.repeat(np.arange(len(self.units)), self.lengths)

    @property
    def failed(self) -> np.ndarray:
        """Units whose time of failure is known. The others are censored."""
        return ~np.isnan(self.left)

    @property
    def ends(self) -> np.ndarray:
        """Each unit's age at failure, or at its last row if it is censored."""
        return self.age[self.last_rows] + np.nan_to_num(self.left)

    @property
    def remaining(self) -> np.ndarray:
        """Each row's uncapped RUL. For a censored unit it is a lower bound."""
        return np.repeat(self.ends, self.lengths) - self.age

    def keep_rows(self, keep: np.ndarray) -> Self:
        """Only the rows where `keep` is true. Failure times stay put, and emptied units go."""
        counts = np.add.reduceat(keep, self.starts[:-1], dtype=np.int64)
        present = counts > 0
        starts = np.concatenate([[0], np.cumsum(counts[present])])
        age = self.age[keep]
        left = (self.age[self.last_rows] + self.left)[present] - age[starts[1:] - 1]
        return replace(
            self,
            units=self.units[present],
            starts=starts,
            left=left,
            age=age,
            time=self.time[keep],
            values=self.values[keep],
        )

    def keep_units(self, keep: np.ndarray) -> Self:
        return self.keep_rows(np.repeat(keep, self.lengths))

    def chunks(self, rows: int) -> Iterator[Self]:
        """Views of whole units, about `rows` rows each."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // rows, prepend=-1)).tolist()
        for first, stop in zip(cuts, [*cuts[1:], len(self.units)], strict=True):
            span = slice(self.starts[first], self.starts[stop])
            yield replace(
                self,
                units=self.units[first:stop],
                starts=self.starts[first : stop + 1] - self.starts[first],
                left=self.left[first:stop],
                age=self.age[span],
                time=self.time[span],
                values=self.values[span],
            )
