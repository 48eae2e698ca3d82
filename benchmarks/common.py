"""Data, recipes and timing that the benchmarks share. Nothing here needs Kedro or MLflow."""

import importlib.util
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from deq_rul import stages
from deq_rul.config import Settings
from deq_rul.estimators.base import Setup
from deq_rul.fleet.folds import draw_folds
from deq_rul.importing.sources import Source, load_fleet
from deq_rul.parallel import run_jobs

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def need(variable):
    if not os.environ.get(variable):
        print(f"Skipped: set {variable} to the data (see docs/performance.md).")
        sys.exit(0)
    return Path(os.environ[variable]).resolve()


def subset(name):
    """The description, training and test lives of a C-MAPSS subset."""
    need("CMAPSS_SOURCE")
    return load_fleet(Source(name=name))


def recipe(name="default", **changes):
    published = yaml.safe_load((ROOT / "conf/paper/parameters.yml").read_text()) if name == "paper" else {}
    return Settings.parse(published, {"horizon": 125, "compute.progress": False}, changes)


def featurised(fleet, train, settings):
    """What the training stage is given: the readings, with their folds, and the setup."""
    seed = settings.seed
    train = draw_folds(train, settings.training.folds, settings.training.members, seed)
    prepared = stages.preprocess(train, fleet, settings.preprocessing, settings.horizon, seed)
    featuriser, _, _ = stages.select_features(train, *prepared, settings.selection, settings.inputs, seed)
    return featuriser.read(train), Setup(featuriser, settings, settings.uncertainty.passes)


def as_frame(lives):
    table = pd.DataFrame(lives.values.astype(float), columns=lives.columns)
    table.insert(0, "unit", lives.units[lives.owner])
    table.insert(1, "cycle", lives.time)
    return table


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(*command, cwd=None):
    """A console script of this environment, from a cold start. Returns what it printed."""
    done = subprocess.run([BIN / command[0], *map(str, command[1:])], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return done.stdout


def spread(values, unit=""):
    return f"{np.median(values):.3g}{unit} ({np.min(values):.3g} to {np.max(values):.3g})"


def compare(title, ours, theirs, rounds=5):
    """Time both in turn. Each returns the seconds that it took for the same work."""
    ours(), theirs()
    mine, baseline = np.array([(ours(), theirs()) for _ in range(rounds)]).T
    ratio = spread(baseline / mine, "x")
    print(f"{title}: {ratio}; ours {spread(1000 * mine, ' ms')}, baseline {spread(1000 * baseline, ' ms')}", flush=True)
    return float(np.median(mine)), float(np.median(baseline))


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def suite_module():
    """The scorer and peers that come with the suite of fleets, and the folder of its tables."""
    folder = need("RUL_FLEETS") / "suite"
    specification = importlib.util.spec_from_file_location("suite", folder / "suite.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module, folder


def on_every_core(function, cases):
    """`function(*case)` for each case, in order, with a core for each at a time."""
    return run_jobs([partial(function, *case) for case in cases], scheduler=None)
