"""Times the Python calls on one folder of inputs, and prints the seconds as JSON.

It uses only what every release has, so `interfaces` can run it on another checkout too.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

import deq_rul

TERMS = {"lead_time": 20, "failure_cost": 10}


def seconds(work, patience=0.5):
    """The median of the repeats that fit in `patience` seconds, after one run to warm up."""
    work()
    times = []
    while sum(times) < patience:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return sorted(times)[len(times) // 2]


def main(folder, model):
    history = pd.read_parquet(folder / "history.parquet")
    units = pd.read_parquet(folder / "units.parquet")
    one = units[units["unit"] == units["unit"].value_counts().index[0]].head(200)
    predictor = deq_rul.Predictor.load(model)
    calls = {
        "fit": lambda: deq_rul.fit(history, event="none", settings={"compute.progress": False}),
        "predict, one history": lambda: predictor.predict(one),
        "predict": lambda: predictor.predict(units),
        "predict(all_rows=True)": lambda: predictor.predict(units, all_rows=True),
        "evaluate": lambda: predictor.evaluate(units),
        "explain": lambda: predictor.explain(units),
        "plan": lambda: predictor.plan(units, **TERMS),
    }
    if len(history) > 10_000:  # a large fit is timed from the command line
        del calls["fit"]
    if hasattr(predictor, "forecast"):
        calls["forecast"] = lambda: predictor.forecast(units, within=30)
        calls["drift"] = lambda: predictor.drift(units)
        calls["audit"] = lambda: predictor.audit(units, since=30, **TERMS)
    print(json.dumps({name: seconds(call) for name, call in calls.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
