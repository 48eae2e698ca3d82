"""What the checks have to say about each row: a wider interval, a note, or a reason to give no answer."""

from collections.abc import Callable

import numpy as np

from deq_rul.features.preprocessing import OK

MOST_RISK = 0.9  # short of certainty, so that the interval still holds what the estimators say
MOST_DOUBT = 12.0  # which widens nearly any interval to the whole horizon


def _texts(text: str | Callable[..., str], values: np.ndarray | None, where: np.ndarray) -> np.ndarray | str:
    """`text`, or `text(value)` for each row, worked out once for each distinct value."""
    if isinstance(text, str):
        return text
    assert values is not None
    distinct, which = np.unique(values[where], return_inverse=True)
    return np.array([text(value) for value in distinct], object)[which]


class Findings:
    def __init__(self, rows: int) -> None:
        self.doubt = np.ones(rows)
        self.least_risk = np.zeros(rows)
        self.renewal_chance = np.zeros(rows)
        self.answered = np.ones(rows, bool)
        self.status = np.full(rows, OK, object)
        self.notes = np.full(rows, "", object)

    def widen(self, doubt: np.ndarray) -> None:
        """The largest doubt counts, since one fault often trips several checks."""
        self.doubt = np.minimum(np.fmax(self.doubt, doubt), MOST_DOUBT)

    def allow_for(self, risk: np.ndarray) -> None:
        """A risk of failure within the horizon that the estimators cannot see."""
        self.least_risk = np.minimum(np.fmax(self.least_risk, risk), MOST_RISK)

    def note(self, where: np.ndarray, text: str | Callable[..., str], values: np.ndarray | None = None) -> None:
        if np.count_nonzero(where):
            earlier = self.notes[where]
            self.notes[where] = np.where(earlier == "", "", earlier + "; ") + _texts(text, values, where)

    def withhold(self, where: np.ndarray, text: str | Callable[..., str], values: np.ndarray | None = None) -> None:
        """A row keeps the first reason that it is given."""
        if np.count_nonzero(where):
            where = where & self.answered
            self.status[where] = _texts(text, values, where)
            self.answered[where] = False
