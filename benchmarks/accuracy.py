"""The default recipe on C-MAPSS over three seeds: error, intervals, risk and the back-test.

python -m benchmarks.accuracy [SEED ...]
"""

import sys

import numpy as np
import pandas as pd
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.common import on_every_core, recipe, show, subset
from deq_rul import Predictor, stages
from deq_rul.evaluation import metrics
from deq_rul.importing.cmapss import SUBSETS
from deq_rul.reporting import results

HORIZON = 125
LEVEL = 0.95


def quantile_boosting(featuriser, train, test, seed):
    """MAPIE's conformalized quantile regression on our own tokens, calibrated on a fifth of the engines."""

    def table(lives, stride=1):
        rows = np.arange(0, len(lives.age), stride)
        tokens = featuriser.network_inputs(featuriser.read(lives))(rows)
        return tokens.reshape(-1, len(rows)).T, np.minimum(lives.remaining[rows], HORIZON)

    held = train.folds == 0
    booster = HistGradientBoostingRegressor(loss="quantile", random_state=seed)
    mapie = ConformalizedQuantileRegressor(booster, confidence_level=LEVEL).fit(*table(train.keep_units(~held), 2))
    bounds = mapie.conformalize(*table(train.keep_units(held))).predict_interval(table(test)[0])[1]
    return np.sort(bounds[:, :, 0], axis=1).clip(0, HORIZON).T


def trial(name, seed):
    fleet, train, test = subset(name)
    settings = recipe(seed=seed)
    maintenance = settings.maintenance
    model, train, trained, held_out, curves = stages.fit_lives(train, fleet, settings)
    out_of_fold, rows, _ = results.score(held_out, test, model, maintenance)
    replay = results.back_test(out_of_fold, model, maintenance)
    measured = results.measure(rows, out_of_fold, replay, curves, train, trained, model, maintenance)

    only_network = settings.changed({"estimators": ["network"]})
    alone = stages.calibrate(train, fleet, model.featuriser, model.monitor, trained, held_out, only_network)
    measured["rmse_network_alone"] = Predictor(alone).evaluate(test)["rmse"]
    measured["network_weight"] = model.blend.weights.get("network", 0)
    measured["failures_in_service"] = replay["failures"][0]
    measured["with_notes"] = (rows.loc[rows["last"], "notes"] != "").mean()

    width = np.quantile((out_of_fold["rul"] - out_of_fold["truth"]).abs(), LEVEL)
    rows["conformal_lower"] = (rows["rul"] - width).clip(0, HORIZON)
    rows["conformal_upper"] = (rows["rul"] + width).clip(0, HORIZON)
    rows["mapie_lower"], rows["mapie_upper"] = quantile_boosting(model.featuriser, train, test, seed)
    return [table.assign(fleet=name, seed=seed) for table in (pd.DataFrame([measured]), rows, out_of_fold)]


def risk_errors(title, rows):
    tables = [metrics.reliability(metrics.risk_outcomes(each, HORIZON)) for _, each in rows.groupby("seed")]
    errors = [
        {span: metrics.calibration_error(bins) for span, bins in table.groupby("span")}
        | {"together": metrics.calibration_error(table)}
        for table in tables
    ]
    show(f"Expected calibration error by span, {title}", pd.DataFrame(errors).mean())


def interval_score(rows, method):
    bounds = {side: rows[f"{method}{side}"] for side in ("lower", "upper")}
    return metrics.interval_score(metrics.weighted(rows.assign(**bounds), HORIZON), LEVEL)


def main(seeds):
    trials = on_every_core(trial, [(fleet, seed) for seed in seeds for fleet in SUBSETS])
    measured, rows, out_of_fold = (pd.concat(tables, ignore_index=True) for tables in zip(*trials, strict=True))
    show("Means over seeds", measured.drop(columns="seed").groupby("fleet").mean(numeric_only=True).T)
    for name in ("rmse", "coverage", "saving_on_fixed_age"):
        show(f"{name} by seed", measured.pivot(index="seed", columns="fleet", values=name))
    show("Root of the mean squared error", np.sqrt((measured[["rmse", "rmse_network_alone"]] ** 2).mean()))
    show("Coverage, pooled", metrics.coverage_table(rows, HORIZON))
    scores = {
        (part, method or "ours"): interval_score(each, method)
        for part, each in (("last rows", rows[rows["last"]]), ("all rows", rows))
        for method in ("", "conformal_", "mapie_")
    }
    show("Interval score, pooled", pd.Series(scores).unstack())
    risk_errors("test rows", rows)
    risk_errors("out of fold", out_of_fold)
    # As NASA cut its test engines: each training life is stopped where a random test engine was.
    left = rows.loc[rows["last"], "remaining"].to_numpy()
    lives = out_of_fold.groupby(["fleet", "seed", "unit"]).ngroup().to_numpy()
    stops = np.random.default_rng(0).choice(left, lives.max() + 1)
    risk_errors("out of fold, stopped like the test engines", out_of_fold[out_of_fold["remaining"] >= stops[lives]])


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
