"""Whether each row can be answered, and from which readings."""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import OK
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import Lives
from deq_rul.storage import Record

RECENT_ROWS = 30
TOO_SPARSE = 0.2  # of the information that training rows had


class Checked(NamedTuple):
    """The readings that can be used, and an entry in each array for every row that was asked about."""

    readings: Readings
    anchors: np.ndarray  # the row of `readings` to estimate from
    elapsed: np.ndarray  # time from the anchor to the moment asked about
    doubt: np.ndarray  # a factor on the distribution's scale, 1 or more
    status: np.ndarray  # OK, or why there is no answer
    missing: np.ndarray  # the share of recent information that was missing or set aside
    notes: np.ndarray  # what was set aside and why, or ""


class Monitor(Record):
    @classmethod
    def fit(cls, lives: Lives, featuriser: Featuriser) -> Self:
        return cls()

    @classmethod
    def of(cls, featuriser: Featuriser) -> Self:
        """From the fitted features alone."""
        return cls()

    def check(self, lives: Lives, featuriser: Featuriser, rows: np.ndarray, waited: np.ndarray) -> Checked:
        scored = featuriser.preprocessor.score(lives, rows)
        z = scored.z.take(featuriser.kept, 1)
        gaps = np.append(0, np.cumsum(np.isnan(z).astype(np.float32) @ featuriser.health.worth, dtype=float))
        recent = np.minimum(rows - lives.starts[lives.owner_of(rows)] + 1, RECENT_ROWS)
        missing = (gaps[rows + 1] - gaps[rows + 1 - recent]) / recent
        status = scored.status
        status[(1 - missing < TOO_SPARSE * featuriser.present) & (status == OK)] = (
            "almost no recent readings are usable"
        )
        notes = np.full(len(rows), "", object)
        return Checked(Readings(lives, z, scored.regime), rows, waited, np.ones(len(rows)), status, missing, notes)
