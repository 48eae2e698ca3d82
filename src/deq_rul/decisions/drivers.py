"""The sensors behind a prediction, in words."""

import numpy as np
import pandas as pd

NAMED = 3
NEGLIGIBLE = 0.002  # of the horizon


def name_drivers(effects: pd.DataFrame, horizon: float) -> pd.Series:
    """For each unit, the sensors whose drift has taken the most RUL off, with the amounts that `explain` gives."""
    taken_off = effects.to_numpy()
    sensors = effects.columns.tolist()
    largest = np.argsort(-taken_off, axis=1)[:, :NAMED]
    names = [
        "; ".join(f"{sensors[column]}: {row[column]:.3g}" for column in columns if row[column] > NEGLIGIBLE * horizon)
        for row, columns in zip(taken_off, largest, strict=True)
    ]
    return pd.Series(names, effects.index)
