"""The default recipe on C-MAPSS over three seeds: error, intervals, risk, robustness and the back-test."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.common import recipe, show, subset
from deq_rul.decisions import policy
from deq_rul.estimators.deq.ensemble import assign_folds
from deq_rul.evaluation import assessment, metrics
from deq_rul.importing.cmapss import SUBSETS
from deq_rul.stages import fit_lives
from deq_rul.studies.robustness import measure_robustness

HORIZON, LEVEL = 125, 0.95


def quantile_boosting(predictor, train, test):
    """MAPIE's conformalized quantile regression on our own tokens, calibrated on a fifth of the engines."""
    featuriser, settings = predictor.manifest.featuriser, predictor.manifest.settings

    def table(histories, stride=1):
        rows = np.arange(0, len(histories.age), stride)
        scored = featuriser.preprocessor.score(histories, rows)
        tokens = featuriser.reader(histories, scored.z[:, featuriser.kept], scored.regime)(rows)
        return tokens.reshape(-1, len(rows)).T, np.minimum(histories.remaining[rows], HORIZON)

    held = assign_folds(train, settings) == 0
    booster = HistGradientBoostingRegressor(loss="quantile", random_state=settings.seed)
    mapie = ConformalizedQuantileRegressor(booster, confidence_level=LEVEL).fit(*table(train.keep_units(~held), 2))
    bounds = mapie.conformalize(*table(train.keep_units(held))).predict_interval(table(test)[0])[1]
    return np.sort(bounds[:, :, 0], axis=1).clip(0, HORIZON).T


def statuses(predictor, test):
    """The share of engines that get a warning with a temperature in Celsius, and in an unseen regime."""
    found = {}
    for column in ("sensor_1", "sensor_2", "sensor_3", "sensor_4", "setting_1"):
        values, index = test.values.copy(), test.columns.index(column)
        values[:, index] = 30 if column == "setting_1" else (values[:, index] - 491.67) / 1.8
        found[f"warned_{column}"] = (predictor.predict(replace(test, values=values))["status"] != "ok").mean()
    return found


def trial(fleet, seed):
    (origin, train, test), settings = subset(fleet), recipe(seed=seed)
    predictor, held_out, curves = fit_lives(train, origin, settings)
    rows, checked = predictor.score(test), assessment.score_held_out(held_out, predictor.manifest.calibration, settings)
    width = np.quantile((checked["rul"] - checked["truth"]).abs(), LEVEL)
    rows["conformal_lower"], rows["conformal_upper"] = (
        (rows["rul"] + side * width).clip(0, HORIZON) for side in (-1, 1)
    )
    rows["mapie_lower"], rows["mapie_upper"] = quantile_boosting(predictor, train, test)
    replay = policy.back_test(checked, 1, 20, 10)
    found = assessment.fleet_metrics(rows, checked, train, HORIZON, LEVEL) | assessment.policy_metrics(replay)
    found |= statuses(predictor, test) | {"failures_in_service": replay["failures"][0]}
    found["unconverged"] = curves["unconverged"].sum() + (~rows["converged"]).sum() + (~checked["converged"]).sum()
    robustness = measure_robustness(predictor, train, test)
    return [table.assign(fleet=fleet, seed=seed) for table in (pd.DataFrame([found]), rows, checked, robustness)]


def risk_errors(title, rows):
    tables = [metrics.reliability(metrics.risk_outcomes(each, HORIZON)) for _, each in rows.groupby("seed")]
    errors = [
        {span: metrics.calibration_error(bins) for span, bins in table.groupby("span")}
        | {"together": metrics.calibration_error(table)}
        for table in tables
    ]
    show(f"Expected calibration error by span, {title}", pd.DataFrame(errors).mean())


def main(seeds):
    trials = [trial(fleet, seed) for seed in seeds for fleet in SUBSETS]
    found, rows, checked, robustness = (pd.concat(tables, ignore_index=True) for tables in zip(*trials, strict=True))
    show("Means over seeds", found.drop(columns="seed").groupby("fleet").mean().T)
    for name in ("rmse", "score", "coverage", "saving_on_fixed_age", "excess_over_perfect"):
        show(f"{name} by seed", found.pivot(index="seed", columns="fleet", values=name))
    print(f"\nRoot of the mean squared error over the subsets: {np.sqrt((found['rmse'] ** 2).mean()):.2f}")
    show("Coverage, pooled", metrics.coverage_table(rows, HORIZON))
    scores = {
        (part, method or "ours"): metrics.interval_score(
            each[f"{method}lower"], each[f"{method}upper"], each["truth"], LEVEL
        )
        for part, each in (("last rows", rows[rows["last"]]), ("all rows", rows))
        for method in ("", "conformal_", "mapie_")
    }
    show("Interval score, pooled", pd.Series(scores).unstack())
    risk_errors("test rows", rows)
    risk_errors("out of fold", checked)
    # As NASA cut its test engines: each training life is stopped where a random test engine was.
    left = rows.loc[rows["last"], "remaining"].to_numpy()
    lives = checked.groupby(["fleet", "seed", "unit"]).ngroup().to_numpy()
    stops = np.random.default_rng(0).choice(left, lives.max() + 1)
    risk_errors("out of fold, stopped like the test engines", checked[checked["remaining"] >= stops[lives]])
    means = robustness.groupby(["corruption", "sensor", "fleet"], sort=False).mean()
    for name in ("rmse", "rmse_rise", "interval_width", "withheld"):
        show(
            f"Corrupted: {name}, worst sensor", means[name].groupby(["corruption", "fleet"], sort=False).max().unstack()
        )
    hits = (means["coverage"] * means["units"]).groupby(["corruption", "sensor"], sort=False).sum() / 707
    show("Corrupted: pooled coverage, worst sensor", hits.groupby("corruption", sort=False).min())


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
