"""Error and interval metrics on scored rows: `rul`, `lower` and `upper` beside the capped `truth`.

Rows whose truth is censored are not simply dropped: the others stand in for them, by inverse probability of
censoring weights (Graf et al., 1999).
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deq_rul.calibration.outlook import Outlook
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.survival import censoring_weights, known_labels

PHM_HORIZON = 125  # the PHM08 score is defined in cycles, against this horizon
BANDS = (0, 0.2, 0.4, 0.8, np.inf)  # of RUL, in horizons
LEVELS = (0.8, 0.9, 0.95)
RISK_SPANS = (0.08, 0.24, 0.48)  # in horizons: 10, 30 and 60 cycles for C-MAPSS
IN_DOUBT = (0.02, 0.98)  # risks outside this range are nearly always right, and would flatter the calibration error


def score_rows(outlook: Outlook, level: float) -> pd.DataFrame:
    """Answers beside the truth, with hits at the standard levels and the risks of failure.

    Declining to answer must never flatter. A withheld answer is scored as half the horizon, and is not covered.
    """
    horizon = outlook.calibration.horizon
    remaining = outlook.rows["remaining"]
    known = known_labels(remaining, outlook.rows["failed"], horizon)
    truth = np.where(known, np.minimum(remaining, horizon), np.nan)
    answers = {nominal: outlook.answers(nominal) for nominal in {level, *LEVELS}}

    def covered(nominal: float) -> np.ndarray:
        return outlook.answered & (answers[nominal]["lower"] <= truth) & (truth <= answers[nominal]["upper"])

    columns = outlook.rows | answers[level]
    columns["rul"] = np.where(outlook.answered, columns["rul"], horizon / 2)
    columns["truth"] = truth
    columns["covered"] = covered(level)
    columns |= {f"covered_{nominal:.0%}": covered(nominal) for nominal in LEVELS}
    columns |= {f"risk_{share}": outlook.distribution.risk(share * horizon) for share in RISK_SPANS}
    return pd.DataFrame(columns)


def one_row_a_unit(rows: pd.DataFrame, step: float, seed: int) -> pd.DataFrame:
    """Where histories run to the ends of their lives, a last row is no test, and `last` moves to a random row."""
    if rows.groupby("unit", sort=False)["remaining"].min().median() > step:
        return rows
    drawn = rows["unit"].sample(frac=1, random_state=seed).drop_duplicates()
    return rows.assign(last=rows.index.isin(drawn.index))


def weighted(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """The rows whose outcome up to the horizon is known, each with the `weight` that makes up for the others."""
    weights = censoring_weights(rows["remaining"].to_numpy(), rows["failed"].to_numpy(), horizon)
    return rows.assign(weight=weights)[weights > 0]


def mean(values: ArrayLike, rows: pd.DataFrame) -> float:
    """Of a value for each of the `weighted` rows. NaN if there are none."""
    return float(np.average(np.asarray(values, float), weights=rows["weight"])) if len(rows) else np.nan


def rmse(predicted: pd.Series | np.ndarray, rows: pd.DataFrame) -> float:
    return float(np.sqrt(mean((predicted - rows["truth"]) ** 2, rows)))


def phm_score(predicted: pd.Series, rows: pd.DataFrame, horizon: float) -> float:
    """The PHM08 score (Saxena et al., 2008): a sum that punishes late predictions more than early ones."""
    late = (predicted - rows["truth"]).to_numpy() * PHM_HORIZON / horizon
    return len(rows) * mean(np.expm1(np.where(late < 0, -late / 13, late / 10)), rows)


def interval_score(rows: pd.DataFrame, level: float) -> float:
    """Winkler's score: the width, plus 2 / (1 - level) times any miss."""
    miss = np.maximum(rows["lower"] - rows["truth"], 0) + np.maximum(rows["truth"] - rows["upper"], 0)
    return mean(rows["upper"] - rows["lower"] + 2 / (1 - level) * miss, rows)


def dropout_coverage(rows: pd.DataFrame, deviations: float) -> float:
    """Coverage of the network's mean plus or minus the spread of its dropout passes. NaN without the network."""
    if "spread" not in rows:
        return np.nan
    return mean((rows["rul_with_dropout"] - rows["truth"]).abs() <= deviations * rows["spread"], rows)


def accuracy(rows: pd.DataFrame, horizon: float, level: float) -> dict[str, float]:
    known = weighted(rows, horizon)
    return {
        "rmse": rmse(known["rul"], known),
        "coverage": mean(known["covered"], known),
        "interval_width": mean(known["upper"] - known["lower"], known),
        "interval_score": interval_score(known, level),
        "withheld": int((rows["status"] != OK).sum()),
    }


def last_and_all_rows(rows: pd.DataFrame, horizon: float, level: float) -> dict[str, float]:
    """Names that end in `_all_rows` are for every row. Plain names are for the rows marked `last`, one a unit."""
    last = rows[rows["last"]]
    known = weighted(last, horizon)
    failed = weighted(last, np.inf)
    return {
        **{f"{name}_all_rows": value for name, value in accuracy(rows, horizon, level).items()},
        "units": len(known),
        **accuracy(last, horizon, level),
        "score": phm_score(known["rul"], known, horizon),
        "rmse_uncapped": rmse(failed["rul"], failed.assign(truth=failed["remaining"])),
    }


def coverage_table(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Coverage before and after calibration: the paper's Table 5, and by band of predicted RUL."""
    edges = np.array(BANDS) * horizon
    names = [f"predicted {low:g} to {min(high, horizon):g}" for low, high in itertools.pairwise(edges)]
    band = pd.cut(rows["rul"], edges, right=False, labels=names)
    groups = [
        ("last rows", rows[rows["last"]]),
        ("all rows", rows),
        ("predicted below the cap", rows[~rows["rul_at_least"]]),
        *rows.groupby(band, observed=True),
    ]
    return pd.DataFrame({"rows": name, **_coverages(weighted(group, horizon))} for name, group in groups)


def _coverages(known: pd.DataFrame) -> dict[str, float]:
    return {
        "count": len(known),
        "dropout_1_sigma": dropout_coverage(known, 1),
        "dropout_1.96_sigma": dropout_coverage(known, 1.96),
        **{f"calibrated_{level:.0%}": mean(known[f"covered_{level:.0%}"], known) for level in LEVELS},
        "width": mean(known["upper"] - known["lower"], known),
        "units": known["unit"].nunique(),
    }


class JudgedCoverage(NamedTuple):
    low: float
    high: float
    too_low: bool
    verdict: str


def judge_coverage(coverage: float, level: float, units: int) -> JudgedCoverage:
    """Against the range that a right interval's coverage stays in 95% of the time.

    The rows of one unit miss together, so the range is the binomial one for the number of units.
    """
    from scipy.stats import binom

    if not units:
        return JudgedCoverage(0, 1, False, "not known")
    low, high = np.array(binom.interval(0.95, units, level)) / units
    verdict = "too low" if coverage < low else "cautious" if coverage > high else "on target"
    return JudgedCoverage(low, high, coverage < low, verdict)


def risk_outcomes(rows: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Each risk of failing within a `span`, beside whether it `happened`, with a weight for censoring."""
    answered = rows[rows["status"] == OK]
    parts = []
    for share in RISK_SPANS:
        span = share * horizon
        just_past = span * (1 + 1e-9)
        known = weighted(answered[["remaining", "failed", f"risk_{share}"]], just_past)
        outcomes = {"span": span, "risk": known[f"risk_{share}"], "happened": known["remaining"] < just_past}
        parts.append(pd.DataFrame(outcomes | {"weight": known["weight"]}))
    return pd.concat(parts, ignore_index=True)


def reliability(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Predicted against observed frequency, in tenths, for the risks that are in doubt."""
    doubtful = outcomes[outcomes["risk"].between(*IN_DOUBT)]
    tenth = (doubtful["risk"] * 10).astype(int).rename("tenth")
    bins = (
        (span, tenth, mean(rows["risk"], rows), mean(rows["happened"], rows), len(rows))
        for (span, tenth), rows in doubtful.groupby(["span", tenth])
    )
    return pd.DataFrame(bins, columns=["span", "tenth", "predicted", "observed", "count"])


def calibration_error(table: pd.DataFrame) -> float:
    """The expected calibration error of one or more `reliability` tables, pooled bin by bin."""
    excess = (table["predicted"] - table["observed"]) * table["count"]
    return float(excess.groupby([table["span"], table["tenth"]]).sum().abs().sum() / max(table["count"].sum(), 1))


def brier_score(outcomes: pd.DataFrame) -> float:
    return mean((outcomes["risk"] - outcomes["happened"]) ** 2, outcomes)
