"""Times Python calls on one folder of inputs. It reads a call's name from each line, and prints its seconds.

It uses only what every release has, so `interfaces` can run it on another checkout too.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import deq_rul

TERMS = {"lead_time": 20, "failure_cost": 10}
NEWER = ("forecast", "drift", "audit")  # than the first release
NAMES = ("fit", "predict, one history", "predict", "predict(all_rows=True)", "evaluate", "explain", "plan", *NEWER)


def seconds(work, patience=0.3):
    """The median of the repeats that fit in `patience` seconds."""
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
        "forecast": lambda: predictor.forecast(units, within=30),
        "drift": lambda: predictor.drift(units),
        "audit": lambda: predictor.audit(units, since=30, **TERMS),
    }
    for name in map(str.strip, sys.stdin):
        known = name not in NEWER or hasattr(predictor, name)
        print(seconds(calls[name]) if known else "nan", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
