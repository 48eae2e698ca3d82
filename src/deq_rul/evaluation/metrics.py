"""Error and interval metrics on scored rows: `rul`, `lower` and `upper` beside the capped `truth`."""

import itertools

import numpy as np
import pandas as pd

from deq_rul.calibration.answers import answers
from deq_rul.calibration.calibration import Calibration
from deq_rul.features.preprocessing import OK

PHM_HORIZON = 125  # the score and the bands are defined in cycles, against this horizon
BANDS = (0, 0.2, 0.4, 0.8, np.inf)  # of predicted RUL, in horizons
LEVELS = (0.8, 0.9, 0.95)
RISK_SPANS = (0.08, 0.24, 0.48)  # in horizons: 10, 30 and 60 cycles for C-MAPSS
UNCERTAIN = (0.02, 0.98)


def rmse(predicted: pd.Series | np.ndarray, truth: pd.Series | np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def phm_score(predicted: pd.Series, truth: pd.Series, horizon: float) -> float:
    """The PHM08 score (Saxena et al., 2008), which punishes late predictions more than early ones."""
    late = (predicted - truth).to_numpy() * PHM_HORIZON / horizon
    return float(np.expm1(np.where(late < 0, -late / 13, late / 10)).sum())


def interval_score(lower: pd.Series, upper: pd.Series, truth: pd.Series, level: float) -> float:
    """Winkler's score: the width, plus 2 / (1 - level) times any miss."""
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - level) * miss))


def score_rows(estimates: pd.DataFrame, calibration: Calibration, level: float) -> pd.DataFrame:
    """Answers beside the truth, with hits at the standard levels and the failure probabilities.

    A withheld answer is scored as half the horizon, so that declining to answer never flatters.
    """
    horizon, distribution = calibration.horizon, calibration.distribution(estimates)
    rows = estimates.assign(**answers(estimates, distribution, level))
    rows["rul"] = rows["rul"].fillna(horizon / 2)
    known = rows["failed"] | (rows["remaining"] >= horizon)
    rows["truth"] = truth = rows["remaining"].clip(upper=horizon).where(known)
    rows["covered"] = truth.between(rows["lower"], rows["upper"])
    for nominal in LEVELS:
        bounds = answers(estimates, distribution, nominal)
        rows[f"covered_{nominal:.0%}"] = (bounds["lower"] <= truth) & (truth <= bounds["upper"])
    for span in RISK_SPANS:
        rows[f"risk_{span}"] = distribution.risk(span * horizon)
    return rows


def dropout_coverage(rows: pd.DataFrame, k: float) -> float:
    """Coverage of the mean plus or minus k standard deviations of the dropout passes."""
    return float(((rows["rul"] - rows["truth"]).abs() <= k * rows["spread"]).mean())


def accuracy(rows: pd.DataFrame, level: float) -> dict[str, float]:
    return {
        "rmse": rmse(rows["rul"], rows["truth"]),
        "coverage": float(rows["covered"].mean()),
        "interval_width": float((rows["upper"] - rows["lower"]).mean()),
        "interval_score": interval_score(rows["lower"], rows["upper"], rows["truth"], level),
        "withheld": int((rows["status"] != OK).sum()),
    }


def last_and_all_rows(rows: pd.DataFrame, horizon: float, level: float) -> dict[str, float]:
    """Plain names are for each unit's last row. Names ending in `_all_rows` are for every row."""
    rows = rows.dropna(subset="truth")
    last = rows[rows["last"]]
    failed = last[last["failed"]]
    return {
        "units": len(last),
        **accuracy(last, level),
        "score": phm_score(last["rul"], last["truth"], horizon),
        "rmse_uncapped": rmse(failed["rul"], failed["remaining"]),
        **{f"{name}_all_rows": value for name, value in accuracy(rows, level).items()},
    }


def coverage_table(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Coverage before and after calibration: the paper's Table 5, and by band of predicted RUL."""
    edges = np.array(BANDS) * horizon
    names = [f"predicted {low:g} to {min(high, horizon):g}" for low, high in itertools.pairwise(edges)]
    band = pd.cut(rows["rul"], edges, right=False, labels=names)
    groups = {
        "last rows": rows[rows["last"]],
        "all rows": rows,
        "predicted below the cap": rows[~rows["rul_at_least"]],
    }
    return pd.DataFrame(
        {
            "rows": name,
            "count": len(group),
            "dropout_1_sigma": dropout_coverage(group, 1),
            "dropout_1.96_sigma": dropout_coverage(group, 1.96),
            **{f"calibrated_{level:.0%}": group[f"covered_{level:.0%}"].mean() for level in LEVELS},
            "width": (group["upper"] - group["lower"]).mean(),
        }
        for name, group in [*groups.items(), *rows.groupby(band, observed=True)]
    )


def risk_outcomes(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Each failure probability (`span`, `risk`) beside what happened, where that is known."""
    parts = []
    for share in RISK_SPANS:
        span = share * horizon
        within = rows["remaining"] <= span * (1 + 1e-9)
        part = pd.DataFrame({"span": span, "risk": rows[f"risk_{share}"], "happened": within})
        parts.append(part[(rows["failed"] | ~within) & (rows["status"] == OK)])
    return pd.concat(parts)


def reliability(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Predicted against observed frequency, in tenths, for the probabilities that are in doubt."""
    doubtful = outcomes[outcomes["risk"].between(*UNCERTAIN)]
    bins = doubtful.groupby(["span", (doubtful["risk"] * 10).astype(int).rename("tenth")])
    return bins.agg(predicted=("risk", "mean"), observed=("happened", "mean"), count=("risk", "size")).reset_index()


def calibration_error(table: pd.DataFrame) -> float:
    """The expected calibration error of one or more `reliability` tables, pooled bin by bin."""
    excess = (table["predicted"] - table["observed"]) * table["count"]
    return float(excess.groupby([table["span"], table["tenth"]]).sum().abs().sum() / max(table["count"].sum(), 1))


def brier_score(outcomes: pd.DataFrame) -> float:
    return float(((outcomes["risk"] - outcomes["happened"]) ** 2).mean())
