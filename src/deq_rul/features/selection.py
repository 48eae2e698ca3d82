"""Which columns say anything about RUL (the paper's section 4.2)."""

from typing import Any

import numpy as np
import pandas as pd

from deq_rul.config import Selection
from deq_rul.features.preprocessing import AGE, LABEL
from deq_rul.parallel import free_cores


def _eliminate(forest: Any, x: np.ndarray, y: np.ndarray, threshold: float) -> np.ndarray:
    """Refit without the weakest column for as long as it is under the threshold."""
    importance = np.zeros(x.shape[1])
    kept = np.flatnonzero(x.std(0) > 0)
    while True:
        importance[kept] = forest.fit(x[:, kept], y).feature_importances_
        if len(kept) == 1 or importance[kept].min() >= threshold:
            return importance
        kept = np.delete(kept, importance[kept].argmin())


def rank_columns(table: pd.DataFrame, settings: Selection, seed: int) -> pd.DataFrame:
    """`column`, `importance` (shares that sum to about 1) and `kept`, in the table's order."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.feature_selection import mutual_info_regression

    features = table.drop(columns=LABEL)
    x = features.to_numpy()
    y = table[LABEL].to_numpy()
    rows = min(settings.rows, len(y))
    forest = RandomForestRegressor(settings.trees, max_samples=rows, n_jobs=free_cores(), random_state=seed)
    if settings.method == "forest":
        importance = forest.fit(x, y).feature_importances_
    elif settings.method == "elimination":
        importance = _eliminate(forest, x, y, settings.threshold)
    else:
        sample = np.random.default_rng(seed).permutation(len(y))[:rows]
        information = mutual_info_regression(x[sample], y[sample], random_state=seed) * (x.std(0) > 0)
        importance = information / max(information.sum(), 1e-12)
    kept = importance >= settings.threshold
    kept[np.where(features.columns == AGE, -1, importance).argmax()] = True  # at least one sensor
    return pd.DataFrame({"column": features.columns, "importance": importance, "kept": kept})
