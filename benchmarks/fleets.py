"""Users' own fleets, through the command line: batteries, filters, and FD002 exported and censored."""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import as_frame, need, recipe, run, show, subset
from deq_rul import Predictor
from deq_rul.stages import fit_lives


def fit_and_evaluate(folder, train, test, horizon, seed, *flags):
    run("deq-rul", "fit", train, "--name", "fleet", "--horizon", horizon, "--set", f"seed={seed}", *flags, cwd=folder)
    found = json.loads(run("deq-rul", "evaluate", "data/06_models/fleet", test, cwd=folder))
    return found | {
        "out_of_fold": json.loads((folder / "data/08_reporting/fleet/metrics.json").read_text())["rmse_all_rows"]
    }


def batteries(folder, seed):
    with zipfile.ZipFile(need("RUL_FLEETS") / "batteries.zip") as archive:
        for index, name in enumerate(sorted(archive.namelist())):
            archive.extract(name, folder / ("train" if index % 4 else "test"))
    return {"batteries": fit_and_evaluate(folder, "train", "test", 365, seed)}


def filters(folder, seed):
    with zipfile.ZipFile(need("RUL_FLEETS") / "filters.zip") as archive:
        train, test = (pd.read_csv(archive.open(f"{part}_Data_CSV.csv")) for part in ("Train", "Test"))
    columns = ["Data_No", "Time", "Differential_pressure", "Flow_rate", "Dust_feed", "RUL"]
    train.rename(columns={"RUL": "Dust_feed", "Dust_feed": "RUL"})[columns].to_csv(folder / "train.csv", index=False)
    test[columns].to_csv(folder / "test.csv", index=False)
    return {
        "filters": fit_and_evaluate(folder, "train.csv", "test.csv", 75.4, seed, "--unit", "Data_No", "--time", "Time")
    }


def exported(folder, seed):
    fleet, train, test = subset("FD002")
    rng = np.random.default_rng(seed)
    gain, offset, order = rng.uniform(0.2, 5, 24), rng.uniform(-50, 50, 24), rng.permutation(24)
    for name, lives in (("train", train), ("test", test)):
        table = pd.DataFrame((lives.values * gain + offset)[:, order]).add_prefix("Tag ")
        table["Flights"], table["Engine"] = lives.time, "ESN " + lives.units[lives.owner]
        (table.assign(RUL=lives.remaining) if name == "test" else table).to_csv(folder / f"{name}.csv", index=False)
    return {
        "FD002 built in": Predictor(fit_lives(train, fleet, recipe(seed=seed)).model).evaluate(test),
        "FD002 exported": fit_and_evaluate(
            folder, "train.csv", "test.csv", 125, seed, "--unit", "Engine", "--time", "Flights"
        ),
    }


def censored(folder, seed):
    _, train, test = subset("FD002")
    rng = np.random.default_rng(seed)
    stopped = rng.permutation(len(train.units)) < 0.7 * len(train.units)
    kept = np.where(stopped, rng.integers(1, train.lengths), train.lengths)
    table = as_frame(train).assign(failed=(~stopped[train.owner]).astype(int))[train.age <= kept[train.owner]]
    as_frame(test).assign(rul=test.remaining).to_csv(folder / "test.csv", index=False)
    ways = {"as censored": table, "dropped": table[table["failed"] == 1], "called failed": table.drop(columns="failed")}
    results = {}
    for way, frame in ways.items():
        frame.to_csv(folder / "train.csv", index=False)
        flags = () if "failed" in frame else ("--event", "none")
        results[f"FD002, 70% stopped, {way}"] = fit_and_evaluate(folder, "train.csv", "test.csv", 125, seed, *flags)
    return results


def main(names):
    rows = []
    for case in (batteries, filters, exported, censored):
        for seed in range(3 if not names or case.__name__ in names else 0):
            with tempfile.TemporaryDirectory() as scratch:
                rows += [found | {"case": name} for name, found in case(Path(scratch), seed).items()]
    columns = ["rmse", "coverage", "rmse_all_rows", "coverage_all_rows", "withheld_all_rows", "out_of_fold"]
    table = pd.DataFrame(rows).set_index("case").reindex(columns=columns)
    show("Each seed", table)
    show("Means", table.groupby("case", sort=False).mean())


if __name__ == "__main__":
    main(sys.argv[1:])
