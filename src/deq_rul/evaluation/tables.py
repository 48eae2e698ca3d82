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
    """Table 4, for the network alone. It has no rows without the network."""
    rows = [
        (dropout, metrics.rmse(last[column], last), metrics.phm_score(last[column], last, horizon))
        for dropout, column in (("off", "rul_without_dropout"), ("on", "rul_with_dropout"))
        if column in last
    ]
    return pd.DataFrame(rows, columns=["dropout", "rmse", "score"])


def comparison(measured: dict[str, float], fleet: FleetInfo) -> pd.DataFrame:
    """Table 3."""
    quoted = published(fleet)
    ours = {"method": "This run", "rmse": measured["rmse"], "score": measured["score"], "source": "measured"}
    return pd.DataFrame([*quoted.to_dict("records"), ours], columns=quoted.columns).astype({"year": "Int64"})


def worst_units(last: pd.DataFrame) -> pd.DataFrame:
    """Section 4.9: the largest errors. A positive one is a late prediction."""
    table = last[["unit", "history_rows", "regime", "truth", "rul", "lower", "upper", "covered"]]
    table = table.assign(error=last["rul"] - last["truth"])
    return table.sort_values("error", key=np.abs, ascending=False).head(WORST_UNITS)


def error_breakdown(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Section 4.9: error over the weighted rows by true RUL, history length and regime."""
    values = rows[["rul", "truth", "covered", "weight"]]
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
            "rmse": metrics.rmse(group["rul"], group),
            "bias": metrics.mean(group["rul"] - group["truth"], group),
            "coverage": metrics.mean(group["covered"], group),
        }
        for by, keys in groupings.items()
        for name, group in values.groupby(keys, observed=True)
    )
