"""Default settings on the suite of thirteen fleets, and past the horizon on Ma et al.'s HUST cells.

python -m benchmarks.suite [SEED ...]
"""

import json
import sys

import numpy as np
import pandas as pd

import deq_rul
from benchmarks.common import on_every_core, show, suite_module

HUST_TEST_CELLS = "1-1 1-2 2-5 3-1 4-5 5-3 6-1 6-2 6-6 6-8 7-5 7-6 8-1 8-5 8-6 8-8 9-4 9-6 10-1 10-4 10-6 10-7"


def scored(name, seed):
    suite, folder = suite_module()
    stored = json.loads((folder / "peers.json").read_text())[name]
    table = pd.read_parquet(folder / f"{name}.parquet")
    answers = suite.product(table, stored["horizon"], {"seed": seed, "compute.progress": False})
    result = {"fleet": name, "seed": seed} | suite.compare(table, stored["horizon"], answers, stored["peers"])
    print(
        {key: value if isinstance(value, str) else round(float(value), 3) for key, value in result.items()}, flush=True
    )
    return result


def uncapped(seed):
    table = pd.read_parquet(suite_module()[1] / "hust_cells.parquet")
    held = table["unit"].isin(HUST_TEST_CELLS.split())
    settings = {"seed": seed, "compute.progress": False}
    model = deq_rul.fit(table[~held], unit="unit", time="time", event="failed", settings=settings)
    test = table[held].drop(columns="failed")
    truth = test.groupby("unit")["time"].transform("max") - test["time"]
    answers = model.predict(test, level=0.9, all_rows=True, uncapped=True)
    return {
        "cells": test["unit"].nunique(),
        "mean_rmse_a_cell": np.sqrt(((answers["uncapped"] - truth) ** 2).groupby(test["unit"]).mean()).mean(),
        "coverage": truth.between(answers["uncapped_lower"], answers["uncapped_upper"]).mean(),
        "withheld": answers["uncapped"].isna().mean(),
    }


def main(seeds):
    suite, folder = suite_module()
    show("Uncapped, on the HUST test cells, by seed", pd.DataFrame(on_every_core(uncapped, zip(seeds)), seeds))
    names = json.loads((folder / "peers.json").read_text())
    results = pd.DataFrame(on_every_core(scored, [(name, seed) for seed in seeds for name in names]))
    means = results.drop(columns="seed").groupby("fleet").mean().sort_values("rmse_ratio")
    print("\nMeans over the seeds")
    suite.show(means.T.to_dict())
    print(f"mean coverage {means['coverage'].mean():.3f}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
