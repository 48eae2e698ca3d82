"""A fleet's lives as flat arrays: the form that every stage works on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

FAILED, RENEWED, RUNNING = "failed", "renewed", "running"
NO_FOLD = -1


@dataclass(frozen=True)
class Lives:
    """A life is one run of an asset, from new or renewed to its failure, its planned renewal or today.

    Each life has at least one row. Its rows lie together, in order of age.
    """

    # One value for each life. Text is held in object arrays.
    units: np.ndarray  # its name, which no other life has
    assets: np.ndarray  # the machine that it is a life of
    outcome: np.ndarray  # FAILED, or censored as RENEWED or RUNNING
    kinds: np.ndarray  # the kind of failure, or ""
    left: np.ndarray  # float64: time from its last row to its end. A running life ends now
    age_known: np.ndarray  # bool: false where ages count from the first row, and the life began earlier
    folds: np.ndarray  # int64: the fold in which it is held out, or NO_FOLD
    starts: np.ndarray  # (lives + 1,) int64: life i owns rows starts[i]:starts[i + 1]

    # One value for each row.
    age: np.ndarray  # float64: running time since new, rising strictly within a life
    time: np.ndarray  # as the user gave it: numbers or datetime64
    position: np.ndarray  # int64: the row of the user's table, or the last of those that it summarises
    values: np.ndarray  # (rows, columns) float32, C order, NaN where missing

    columns: tuple[str, ...]
    # One value for each life: text with "" for missing, or float64 with NaN.
    attributes: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        units: np.ndarray,
        starts: np.ndarray,
        age: np.ndarray,
        values: np.ndarray,
        columns: tuple[str, ...],
        **given: Any,
    ) -> Self:
        """Lives with any other fields `given`. By default each is its own asset, and fails at its last row."""
        count = len(units)
        defaults: dict[str, Any] = {
            "assets": units,
            "outcome": np.full(count, FAILED, object),
            "kinds": np.full(count, "", object),
            "left": np.zeros(count),
            "age_known": np.ones(count, bool),
            "folds": np.full(count, NO_FOLD),
            "time": age,
            "position": np.arange(len(age)),
        }
        return cls(units=units, starts=starts, age=age, values=values, columns=columns, **(defaults | given))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def first_rows(self) -> np.ndarray:
        return self.starts[:-1]

    @property
    def last_rows(self) -> np.ndarray:
        return self.starts[1:] - 1

    @property
    def owner(self) -> np.ndarray:
        """The number of the life that each row belongs to."""
        return np.repeat(np.arange(len(self.units)), self.lengths)

    @property
    def failed(self) -> np.ndarray:
        """The lives that ended in failure. The others are censored."""
        return self.outcome == FAILED

    @property
    def entries(self) -> np.ndarray:
        """Each life's age at its first row."""
        return self.age[self.first_rows]

    @property
    def ends(self) -> np.ndarray:
        """Each life's age at its end."""
        return self.age[self.last_rows] + self.left

    @property
    def remaining(self) -> np.ndarray:
        """Each row's uncapped RUL. In a censored life it is a lower bound."""
        return np.repeat(self.ends, self.lengths) - self.age

    def owner_of(self, rows: np.ndarray) -> np.ndarray:
        """`owner[rows]`, without the cost of all the other rows."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def _select(self, lives: np.ndarray | slice, rows: np.ndarray | slice, lengths: np.ndarray) -> Self:
        return replace(
            self,
            units=self.units[lives],
            assets=self.assets[lives],
            outcome=self.outcome[lives],
            kinds=self.kinds[lives],
            left=self.left[lives],
            age_known=self.age_known[lives],
            folds=self.folds[lives],
            attributes={name: values[lives] for name, values in self.attributes.items()},
            starts=np.append(0, np.cumsum(lengths)),
            age=self.age[rows],
            time=self.time[rows],
            position=self.position[rows],
            values=self.values[rows],
        )

    def keep_rows(self, keep: np.ndarray) -> Self:
        """Only the rows where `keep` is true. Each life's end stays put, and emptied lives go."""
        counts = np.bincount(self.owner[keep], minlength=len(self.units))
        present = counts > 0
        kept = self._select(present, keep, counts[present])
        return replace(kept, left=self.ends[present] - kept.age[kept.last_rows])

    def keep_units(self, keep: np.ndarray) -> Self:
        """Only the lives where `keep` is true."""
        return self._select(keep, np.repeat(keep, self.lengths), self.lengths[keep])

    def stretches(self, first_rows: np.ndarray, stops: np.ndarray) -> Self:
        """A life for each range of rows, `first_rows[i]:stops[i]`. Ranges may overlap, and names then repeat."""
        lengths = stops - first_rows
        offsets = first_rows - (np.cumsum(lengths) - lengths)
        rows = np.arange(lengths.sum()) + np.repeat(offsets, lengths)
        sources = self.owner_of(first_rows)
        return replace(self._select(sources, rows, lengths), left=self.ends[sources] - self.age[stops - 1])

    def chunks(self, rows: int) -> Iterator[Self]:
        """Views of whole lives, about `rows` rows each."""
        cuts = np.flatnonzero(np.diff(self.first_rows // rows, prepend=-1)).tolist()
        lengths = self.lengths
        for first, stop in zip(cuts, [*cuts[1:], len(self.units)], strict=False):
            lives = slice(first, stop)
            yield self._select(lives, slice(self.starts[first], self.starts[stop]), lengths[lives])
