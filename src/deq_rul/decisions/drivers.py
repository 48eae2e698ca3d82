"""Which sensors drive a prediction, by occlusion: how much longer would the unit have, had this
sensor stayed where it was when the unit was new?"""

import numpy as np
import pandas as pd

from deq_rul.calibration.estimates import CHUNK_ROWS, moments
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives

NAMED = 3
NEGLIGIBLE = 0.002  # of the horizon


def _effects(lives: Lives, featuriser: Featuriser, sampler: Sampler) -> np.ndarray:
    last, first = lives.last_rows, lives.starts[:-1]
    scored = featuriser.preprocessor.score(lives, last)
    z = scored.z.take(featuriser.kept, 1)
    young = (lives.age <= featuriser.settings.baseline * featuriser.horizon)[:, None] & ~np.isnan(z)
    counts = np.add.reduceat(young, first, dtype=np.int64)
    own = np.add.reduceat(np.where(young, z, 0), first) / np.maximum(counts, 1)
    when_new = np.where(counts > 0, own, featuriser.fresh)

    def rul_with(column: int | None) -> np.ndarray:
        held = z.copy()
        if column is not None:
            held[:, column] = np.where(np.isnan(z[:, column]), np.nan, np.repeat(when_new[:, column], lives.lengths))
        return moments(featuriser.reader(lives, held, scored.regime), last, sampler, featuriser.horizon)["rul"]

    return np.column_stack([rul_with(column) for column in range(z.shape[1])]) - rul_with(None)[:, None]


def sensor_effects(lives: Lives, featuriser: Featuriser, sampler: Sampler, names: dict[str, str]) -> pd.DataFrame:
    """Units by sensors: the RUL that each sensor's drift has taken off, as of the unit's last row."""
    effects = np.concatenate([_effects(part, featuriser, sampler) for part in lives.chunks(CHUNK_ROWS)])
    return pd.DataFrame(effects, lives.units, [names.get(column, column) for column in featuriser.columns])


def name_drivers(effects: pd.DataFrame, horizon: float) -> pd.Series:
    """For each unit, the sensors that have taken off the most, as text."""
    values, columns = effects.to_numpy(), effects.columns.tolist()
    return pd.Series(
        [
            "; ".join(f"{columns[c]}: {-row[c]:.3g}" for c in order if row[c] > NEGLIGIBLE * horizon)
            for row, order in zip(values, np.argsort(-values, axis=1)[:, :NAMED], strict=True)
        ],
        effects.index,
    )
