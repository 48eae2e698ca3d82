"""The paper's tables, for any fleet and recipe."""

import numpy as np
import pandas as pd

from deq_rul.evaluation import metrics
from deq_rul.evaluation.published import published
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives

WORST_UNITS = 10


def data_summary(train: Lives, test: Lives, featuriser: Featuriser) -> pd.DataFrame:
    """Table 1."""
    return pd.DataFrame(
        {
            "part": name,
            "units": len(part.units),
            "rows": len(part.age),
            "known_failures": int(part.failed.sum()),
            "shortest": part.lengths.min(),
            "longest": part.lengths.max(),
            "regimes": len(featuriser.preprocessor.scaler.centres),
            "columns": len(part.columns),
            "columns_kept": len(featuriser.kept),
        }
        for name, part in (("train", train), ("test", test))
        if len(part.units)
    )


def dropout_ablation(last: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Table 4."""
    return pd.DataFrame(
        {
            "dropout": name,
            "rmse": metrics.rmse(last[column], last["truth"]),
            "score": metrics.phm_score(last[column], last["truth"], horizon),
        }
        for name, column in (("off", "rul_without_dropout"), ("on", "rul"))
    )


def comparison(found: dict[str, float], origin: FleetInfo) -> pd.DataFrame:
    """Table 3."""
    quoted = published(origin)
    ours = {"method": "This run", "rmse": found["rmse"], "score": found["score"], "source": "measured"}
    return pd.DataFrame([*quoted.to_dict("records"), ours], columns=quoted.columns).astype({"year": "Int64"})


def worst_units(last: pd.DataFrame) -> pd.DataFrame:
    """Section 4.9: the largest errors. A positive one is a late prediction."""
    table = last[["unit", "history_rows", "regime", "truth", "rul", "lower", "upper", "covered"]]
    table = table.assign(error=last["rul"] - last["truth"])
    return table.sort_values("error", key=np.abs, ascending=False).head(WORST_UNITS)


def error_breakdown(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Section 4.9: error over all rows by true RUL, history length and regime."""
    error = rows["rul"] - rows["truth"]
    values = pd.DataFrame({"squared": error**2, "error": error, "covered": rows["covered"]})
    groupings = {
        "true RUL": pd.cut(rows["truth"], np.array(metrics.BANDS) * horizon, right=False),
        "history rows": pd.qcut(rows["history_rows"], 4, duplicates="drop", precision=0),
        "regime": rows["regime"],
    }
    return pd.DataFrame(
        {
            "by": by,
            "group": str(name),
            "rows": len(group),
            "rmse": np.sqrt(group["squared"].mean()),
            "bias": group["error"].mean(),
            "coverage": group["covered"].mean(),
        }
        for by, keys in groupings.items()
        for name, group in values.groupby(keys, observed=True)
    )
