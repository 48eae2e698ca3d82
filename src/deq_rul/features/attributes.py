"""Attributes, the text or numbers that are fixed for a life, as columns of numbers."""

from collections import Counter
from typing import Self

import numpy as np

from deq_rul.fleet.lives import Lives
from deq_rul.storage import Record

MOST_LEVELS = 32  # of one attribute. Rarer values share the code of the average life


def _spelled_alike(values: np.ndarray) -> list[str]:
    return [str(value).casefold() for value in values]


class Category(Record):
    """A text attribute: a column for each common value, less that value's share of the training lives."""

    shares: dict[str, float]
    seen: tuple[str, ...]

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        counts = Counter(_spelled_alike(values))
        common = [(level, count) for level, count in counts.most_common(MOST_LEVELS) if 1 < count < len(values)]
        return cls(shares={level: count / len(values) for level, count in common}, seen=tuple(counts))

    @property
    def width(self) -> int:
        return len(self.shares)

    def encode(self, values: np.ndarray) -> np.ndarray:
        matches = np.array(_spelled_alike(values), object)[:, None] == np.array(list(self.shares), object)
        return (matches - np.array(list(self.shares.values()))) * matches.any(1, keepdims=True)

    def unseen(self, values: np.ndarray) -> np.ndarray:
        seen = set(self.seen)
        return np.array([value not in seen for value in _spelled_alike(values)], bool)


class Quantity(Record):
    """A numeric attribute: its z-score, held within the range of training."""

    mean: float
    deviation: float
    low: float
    high: float
    ever_missing: bool

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        missing = not np.isfinite(values).all()
        return cls(
            mean=known.mean(), deviation=known.std() or 1, low=known.min(), high=known.max(), ever_missing=missing
        )

    @property
    def width(self) -> int:
        return 1

    def encode(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values.clip(self.low, self.high) - self.mean) / self.deviation)[:, None]

    def unseen(self, values: np.ndarray) -> np.ndarray:
        """A value within one deviation of the training range is like those that were seen."""
        outside = np.abs(values - values.clip(self.low, self.high)) > self.deviation * (self.high > self.low)
        return np.where(np.isnan(values), not self.ever_missing, outside)


class AttributeCoding(Record):
    """A value that is unseen or missing is coded as the average life's, which is zero."""

    codings: dict[str, Category | Quantity] = {}

    @classmethod
    def fit(cls, lives: Lives) -> Self:
        kinds = {name: Category if values.dtype == object else Quantity for name, values in lives.attributes.items()}
        return cls(codings={name: kind.fit(lives.attributes[name]) for name, kind in kinds.items()})

    @property
    def width(self) -> int:
        return sum(coding.width for coding in self.codings.values())

    def _values(self, lives: Lives, name: str) -> np.ndarray:
        absent = np.array([""], object) if isinstance(self.codings[name], Category) else np.array([np.nan])
        return lives.attributes.get(name, absent.repeat(len(lives.units)))

    def encode(self, lives: Lives) -> np.ndarray:
        """(lives, width)."""
        columns = [coding.encode(self._values(lives, name)) for name, coding in self.codings.items()]
        return np.hstack([np.zeros((len(lives.units), 0)), *columns])

    def unseen(self, lives: Lives) -> dict[str, np.ndarray]:
        """For each attribute, the lives with a value unlike any in training."""
        return {name: coding.unseen(self._values(lives, name)) for name, coding in self.codings.items()}
