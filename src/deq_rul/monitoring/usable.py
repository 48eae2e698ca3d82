"""The rows that say something about health. A blank row is treated exactly as one that is absent."""

from typing import NamedTuple

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.kernels import kernel
from deq_rul.features.preprocessing import Scored
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.clock import information
from deq_rul.monitoring.cross_check import packed

TOO_SPARSE = 0.2  # of the information that training rows had
JUMPED = 0.4  # of a row's information, in two sensors or more: the spike filter held back more than a spike
STRANGE_ROWS = 3  # in a row in no known regime: fewer are bad values of a condition


@kernel
def _jumped(scored: Scored, limits: np.ndarray, kept: np.ndarray, worth: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` had several plausible readings held back as spikes."""
    jumped = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        sensors = 0
        share = 0.0
        for c, column in enumerate(kept):
            plausible = limits[0, column] <= scored.unscreened[row, column] <= limits[1, column]
            if np.isnan(scored.z[row, column]) and plausible and not scored.stuck[i, column]:
                sensors += 1
                share += worth[c]
        jumped[i] = sensors > 1 and share > JUMPED
    return jumped


@kernel
def _strange_regime(regime: np.ndarray, origins: np.ndarray, rows: np.ndarray) -> np.ndarray:
    strange = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        strange[i] = regime[max(row + 1 - STRANGE_ROWS, origins[i]) : row + 1].max() < 0
    return strange


class Usable(NamedTuple):
    """Each life's usable rows. Its first row always stays, and if that is not usable, reads as a new unit's would."""

    lives: Lives
    scored: Scored
    z: np.ndarray  # of the selected columns

    # One value for each wanted row.
    anchors: np.ndarray  # the last row of `lives` at or before it
    firsts: np.ndarray  # the first usable row of its life, or the anchor if there is none
    blank_for: np.ndarray  # time from the anchor to it
    unread: np.ndarray  # no row up to it is usable
    jumped: np.ndarray  # several of its readings are held back as spikes
    odd_conditions: np.ndarray  # it is in no known regime
    strange_regime: np.ndarray  # and so are the rows before it

    def never_read(self, columns: np.ndarray, among: np.ndarray) -> np.ndarray:
        """For each wanted row, the bits `among` these columns that had no reading in range up to it."""
        row_numbers = np.arange(len(self.z))[:, None]
        read_at = np.where(np.isnan(self.scored.z.take(columns, 1)), len(self.z), row_numbers)
        first_read = np.minimum.reduceat(read_at, self.lives.first_rows)[self.lives.owner_of(self.anchors)]
        return among & packed(first_read > self.anchors[:, None])


def usable_rows(lives: Lives, featuriser: Featuriser, rows: np.ndarray) -> Usable:
    preprocessor = featuriser.preprocessor
    scored = preprocessor.score(lives, rows)
    z = scored.z.take(featuriser.kept, 1)
    jumped = _jumped(scored, preprocessor.screen.limits, featuriser.kept, featuriser.health.worth, rows)
    usable = information(z, featuriser.health.worth) >= TOO_SPARSE * featuriser.present
    life = lives.owner_of(rows)
    origins = lives.starts[life]
    odd_conditions = scored.regime[rows] < 0
    strange_regime = _strange_regime(scored.regime, origins, rows)
    if usable.all():
        unread = np.zeros(len(rows), bool)
        return Usable(
            lives, scored, z, rows, origins, np.zeros(len(rows)), unread, jumped, odd_conditions, strange_regime
        )

    keep = usable.copy()
    keep[lives.first_rows] = True
    kept = lives.keep_rows(keep)
    blank_start = ~usable[lives.first_rows]
    scored = scored._replace(z=scored.z[keep], regime=scored.regime[keep], unscreened=scored.unscreened[keep])
    scored.z[kept.first_rows[blank_start]] = np.nan
    z = z[keep]
    z[kept.first_rows[blank_start]] = featuriser.new_z
    anchors = np.cumsum(keep)[rows] - 1
    firsts = kept.starts[life] + blank_start[life]
    blank_for = lives.age[rows] - kept.age[anchors]
    unread = anchors < firsts
    return Usable(
        kept, scored, z, anchors, np.minimum(firsts, anchors), blank_for, unread, jumped, odd_conditions, strange_regime
    )
