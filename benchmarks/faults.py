"""Faults in service: coverage, missed failures and withheld answers under each corruption; false alarms; drift.

python -m benchmarks.faults [--quick] [FLEET ...]    where a fleet is FD001 to FD004, simulated, or suite

With --quick the network is the only estimator, and only the sensors that say most about health are corrupted.
"""

import json
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import need, recipe, show, subset
from deq_rul import stages
from deq_rul.fleet.simulator import simulate
from deq_rul.importing.convert import to_lives
from deq_rul.importing.sources import Source, ingest
from deq_rul.importing.tables import Tables
from deq_rul.monitoring.corruptions import Corrupted, Corruptions
from deq_rul.monitoring.drift import measure_drift
from deq_rul.monitoring.monitor import Monitor
from deq_rul.studies.robustness import robustness_table, score_last_rows

FLEETS = ("FD001", "FD002", "FD003", "FD004", "simulated", "suite")
LAST_ROWS = (20, 40, 80)  # of each life, that a model is trained on
DRIFT_SHIFTS = (0.25, 0.5, 1, 2, 4)  # in the sensor's standard deviations
DRIFT_ROWS = 40
DRIFT_UNITS = 20
DRIFT_TRIALS = 10
QUICK_SENSORS = 3


def load(name):
    if name != "simulated":
        return subset(name)
    return ingest(Source(name=name), simulate(100, seed=1), simulate(200, seed=2, in_service=True))


def with_monitor(model, monitor):
    return replace(model, manifest=model.manifest.model_copy(update={"monitor": monitor}))


def worst_by_corruption(table):
    """The worst sensor's figure in each column."""
    table = table.assign(answered=1 - table["withheld"] / table["units"], noted=table["noted"] / table["units"])
    worst = {"rmse": "max", "coverage_answered": "min", "answered": "min", "missed": "max"}
    means = {"near_failure": "max", "noted": "mean", "interval_width": "mean"}
    return table.groupby("corruption", sort=False).agg(worst | means)


def corruptions_of(model, test, quick):
    featuriser = model.featuriser
    cases = Corruptions(test, featuriser, seed=0)
    if quick:
        by_worth = featuriser.kept[np.argsort(-featuriser.health.worth)]
        cases.sensors = cases.wearing = [column for column in by_worth if column in cases.wearing][:QUICK_SENSORS]
    return cases


def corruption_figures(model, train, cases):
    test = cases.clean
    score = partial(score_last_rows, model)
    tables = [robustness_table(model, cases, score)]
    others = {"clean, with no sensor checks": with_monitor(model, Monitor.of(model.featuriser))}
    for rows in LAST_ROWS:
        ends = train.keep_rows(train.remaining < rows)
        others[f"trained on the last {rows} rows"] = stages.fit_lives(ends, model.fleet, model.settings).model
    for name, other in others.items():
        tables.append(robustness_table(other, [Corrupted(name, "", test)], partial(score_last_rows, other)))
    return worst_by_corruption(pd.concat(tables))


def drift_figures(model, cases):
    """The share of trials, each on a sample of units, in which drift is reported."""
    rng = np.random.default_rng(0)
    featuriser = model.featuriser
    ignoring = with_monitor(model, Monitor.of(featuriser))
    test = cases.clean

    def error(lives):
        rows = score_last_rows(ignoring, lives)
        return np.sqrt(((rows["rul"] - rows["truth"]) ** 2).mean())

    def reported(lives, trials):
        samples = (lives.keep_units(rng.permutation(len(lives.units)) < DRIFT_UNITS) for _ in range(trials))
        return [measure_drift(model.monitor, featuriser, sample).drifted for sample in samples]

    clean_error = error(test)
    shifted = []
    for column in cases.wearing:
        where = (cases.rows_after < DRIFT_ROWS)[:, None] & (np.arange(len(test.columns)) == column)
        for sign in (1, -1):
            shifts = ((where * sign * size * cases.deviation).astype(np.float32) for size in DRIFT_SHIFTS)
            fleets = (replace(test, values=test.values + shift) for shift in shifts)
            if (least := next((lives for lives in fleets if error(lives) >= 2 * clean_error), None)) is not None:
                shifted += reported(least, DRIFT_TRIALS)
    trials = {
        "least shift that doubles the error": shifted,
        "clean": reported(test, 4 * DRIFT_TRIALS),
        "clean and young": reported(test.keep_rows(cases.position < 30), 4 * DRIFT_TRIALS),
        "clean and near failure": reported(test.keep_units(test.left < 40), 4 * DRIFT_TRIALS),
    }
    return pd.DataFrame({name: {"trials": len(each), "reported": np.mean(each)} for name, each in trials.items()}).T


def suite_warnings(table, horizon):
    """Out of three folds by machine, at every row. Shares of units are those of a unit met at a random row."""
    machine = pd.factorize(table["unit"].str.split("_life").str[0])[0]
    fold = np.random.default_rng(0).permutation(machine.max() + 1)[machine] % 3
    settings = recipe(horizon=horizon)
    parts = []
    for held in (fold == number for number in range(3)):
        fleet, train, _ = ingest(Source(name="fleet", unit="unit", time="time", event="failed"), table[~held])
        test = to_lives(Tables(table[held]), fleet.layout, purpose="score")
        preprocessor, labelled = stages.preprocess(train, fleet, settings.preprocessing, horizon, seed=0)
        featuriser, monitor, _ = stages.select_features(
            train, preprocessor, labelled, settings.selection, settings.inputs, seed=0
        )
        checked = monitor.check(test, featuriser, np.arange(len(test.age)), np.zeros(len(test.age)))
        withheld = checked.status != "ok"
        noted = withheld | (checked.notes != "")
        parts.append(pd.DataFrame({"withheld": withheld, "noted": noted, "weight": 1 / test.lengths[test.owner]}))
    rows = pd.concat(parts)
    return {
        "rows withheld": rows["withheld"].mean(),
        "units withheld": np.average(rows["withheld"], weights=rows["weight"]),
        "units withheld or noted": np.average(rows["noted"], weights=rows["weight"]),
    }


def main(names, quick):
    for name in names:
        if name == "suite":
            folder = need("RUL_FLEETS") / "suite"
            fleets = json.loads((folder / "peers.json").read_text())
            shares = {
                fleet: suite_warnings(pd.read_parquet(folder / f"{fleet}.parquet"), stored["horizon"])
                for fleet, stored in fleets.items()
            }
            show("Warnings on real fleets", pd.DataFrame(shares).T)
        else:
            fleet, train, test = load(name)
            model = stages.fit_lives(train, fleet, recipe(estimators=["network"]) if quick else recipe()).model
            cases = corruptions_of(model, test, quick)
            show(f"{name}: corruptions", corruption_figures(model, train, cases))
            show(f"{name}: drift", drift_figures(model, cases))


if __name__ == "__main__":
    main([name for name in sys.argv[1:] if name != "--quick"] or FLEETS, "--quick" in sys.argv)
