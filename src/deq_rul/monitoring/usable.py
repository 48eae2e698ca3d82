"""The rows that say something about health. A blank row is treated exactly as one that is absent."""

from typing import NamedTuple

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.kernels import kernel
from deq_rul.features.preprocessing import Scored
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.bits import packed

TOO_SPARSE = 0.2  # of the information that training rows had
JUMPED = 0.25  # of a row's information, in two sensors or more: the spike filter held back more than a spike
MOSTLY = 0.5
STRANGE_ROWS = 3  # in a row in no known regime: fewer are bad values of a condition


@kernel
def _information(z: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """The total `worth` of the readings that each row has."""
    present = np.zeros(len(z))
    for row in range(len(z)):
        for c in range(z.shape[1]):
            present[row] += worth[c] * (z[row, c] == z[row, c])
    return present


@kernel
def _jumped(
    z: np.ndarray,
    unscreened: np.ndarray,
    stuck: np.ndarray,
    limits: np.ndarray,
    kept: np.ndarray,
    worth: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Which of `rows` had several plausible readings held back as spikes."""
    jumped = np.zeros(len(rows), np.bool_)
    for i, row in enumerate(rows):
        sensors = 0
        share = 0.0
        for c, column in enumerate(kept):
            if not np.isnan(z[row, column]) or stuck[i, column]:
                continue
            if limits[0, column] <= unscreened[row, column] <= limits[1, column]:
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
    present: np.ndarray  # each row's share of the information on health

    # One value for each wanted row.
    life: np.ndarray
    anchors: np.ndarray  # the last row of `lives` at or before it
    firsts: np.ndarray  # the first usable row of its life, or the anchor if there is none
    unread: np.ndarray  # no row up to it is usable
    jumped: np.ndarray  # several of its readings are held back as spikes
    odd_conditions: np.ndarray  # it is in no known regime
    strange_regime: np.ndarray  # and so are the rows before it

    # One value for each of those that jumped.
    jumped_z: np.ndarray  # unscreened, for all columns
    jumped_regime: np.ndarray

    def never_read(self, columns: np.ndarray) -> np.ndarray:
        """For each wanted row, a bit for each of these columns that has had no plausible reading up to it."""
        row_numbers = np.arange(len(self.z))[:, None]
        read_at = np.where(np.isnan(self.scored.z.take(columns, 1)), len(self.z), row_numbers)
        first_read = np.minimum.reduceat(read_at, self.lives.first_rows)[self.life]
        return packed(first_read > self.anchors[:, None])


def usable_rows(lives: Lives, featuriser: Featuriser, rows: np.ndarray) -> Usable:
    preprocessor = featuriser.preprocessor
    worth = featuriser.health.worth
    scored = preprocessor.score(lives, rows)
    z = scored.z.take(featuriser.kept, 1)
    life = lives.owner_of(rows)
    limits = preprocessor.screen.limits
    jumped = _jumped(scored.z, scored.unscreened, scored.stuck, limits, featuriser.kept, worth, rows)
    every_row = Usable(
        lives,
        scored,
        z,
        present=_information(z, worth),
        life=life,
        anchors=rows,
        firsts=lives.starts[life],
        unread=np.zeros(len(rows), bool),
        jumped=jumped,
        odd_conditions=scored.regime[rows] < 0,
        strange_regime=_strange_regime(scored.regime, lives.starts[life], rows),
        jumped_z=scored.unscreened[rows[jumped]],
        jumped_regime=scored.regime[rows[jumped]],
    )
    usable = every_row.present >= TOO_SPARSE * featuriser.present
    lively = worth * ~preprocessor.screen.steady[featuriser.kept]
    if MOSTLY < lively.sum() < 1 - 1e-3:  # steady columns look the same when all readings freeze, so they prove nothing
        usable &= _information(z, lively) >= TOO_SPARSE * featuriser.present * lively.sum()
    return every_row if usable.all() else _keep_rows(every_row, usable, featuriser.new_z)


def _keep_rows(every_row: Usable, usable: np.ndarray, new_z: np.ndarray) -> Usable:
    keep = usable.copy()
    keep[every_row.lives.first_rows] = True
    lives = every_row.lives.keep_rows(keep)
    blank_start = ~usable[every_row.lives.first_rows]
    scored = every_row.scored
    scored = scored._replace(z=scored.z[keep], regime=scored.regime[keep], unscreened=scored.unscreened[keep])
    scored.z[lives.first_rows[blank_start]] = np.nan
    z = every_row.z[keep]
    z[lives.first_rows[blank_start]] = new_z
    anchors = np.cumsum(keep)[every_row.anchors] - 1
    firsts = (lives.first_rows + blank_start)[every_row.life]
    return every_row._replace(
        lives=lives,
        scored=scored,
        z=z,
        present=every_row.present[keep],
        anchors=anchors,
        firsts=np.minimum(firsts, anchors),
        unread=anchors < firsts,
    )
