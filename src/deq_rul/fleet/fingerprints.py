"""Recognising a life that was trained on, without storing its readings."""

import numpy as np
import pandas as pd

from deq_rul.fleet.lives import Lives


def _row_hashes(lives: Lives, rows: np.ndarray) -> np.ndarray:
    """Of the asset, the time and the readings. A name alone would not do: many files number their units from 1."""
    time = lives.time[rows]
    time = time.astype("datetime64[ms]").astype(np.int64) if time.dtype.kind == "M" else time.astype(float)
    table = pd.DataFrame(np.sort(np.nan_to_num(lives.values[rows]), 1))  # in any order of the columns
    table = table.assign(asset=lives.assets[lives.owner_of(rows)], time=time)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def fingerprints(lives: Lives) -> np.ndarray:
    """Hashes of each life's first and last row."""
    return np.unique(_row_hashes(lives, np.union1d(lives.first_rows, lives.last_rows)))


def has_fingerprint(lives: Lives, known: np.ndarray) -> np.ndarray:
    """The lives with a row among those `known`."""
    return np.logical_or.reduceat(np.isin(_row_hashes(lives, np.arange(len(lives.age))), known), lives.first_rows)
