"""Each way in, timed as a user meets it: Kedro, the command line, Python and the server.

    python -m benchmarks.interfaces [SECTION ...] [--against CHECKOUT]

Sections are python, command and server; Kedro always runs, since it fits the models. With `--against`, another
checkout of the project is timed in turn, in this environment.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import calls
from benchmarks.common import ROOT, as_frame, run, seconds, subset
from benchmarks.peer import Peer
from benchmarks.processes import new_project, peak_memory, served
from deq_rul.fleet.simulator import simulate

MODEL = "data/06_models/FD002"
UNITS = {"tiny": 5, "usual": 200, "ten times": 2000}  # in service: FD002's test engines, repeated as needed
TERMS = ("--lead-time", 20, "--failure-cost", 10)
CLIENTS = 8
SERVING_SECONDS = 10


def write_inputs(folder):
    """For each size, histories to fit on (300, 3,000 and 30,000 rows), and labelled units in service."""
    test = subset("FD002")[2]
    engines = as_frame(test).round(4).assign(rul=test.remaining)
    copies = pd.concat(engines.assign(unit=engines["unit"] + f"-{copy}") for copy in range(8))
    histories = {
        "tiny": simulate(15, 0).query("cycle % 10 == 0"),
        "usual": simulate(15, 0),
        "ten times": simulate(150, 0),
    }
    for size, count in UNITS.items():
        (folder / size).mkdir()
        units = copies[pd.factorize(copies["unit"])[0] < count].reset_index(drop=True)
        for name, table in (("history", histories[size]), ("units", units)):
            table.to_parquet(folder / size / f"{name}.parquet")
            table.to_csv(folder / size / f"{name}.csv", index=False)


def time_kedro(project, inputs):
    took, peak = peak_memory("kedro", "run", "--pipeline", "full", cwd=project)
    print(f"kedro run peaks at {peak:.1f} GB with its workers", flush=True)
    yield "kedro run --pipeline full", "C-MAPSS", took


def time_python(project, inputs):
    for size in UNITS:
        printed = run("python", "-P", calls.__file__, inputs / size, project / MODEL)
        yield from ((name, size, took) for name, took in json.loads(printed).items())


def time_command(project, inputs):
    model = project / MODEL
    known = run("deq-rul", "--help")
    yield "deq-rul --help", "", seconds(lambda: run("deq-rul", "--help"))
    for size in UNITS:
        history, units = inputs / size / "history.csv", inputs / size / "units.csv"
        commands = {
            "fit": (history, "--name", "timed", "--event", "none"),
            "inspect": (history, "--event", "none"),
            "predict": (model, units),
            "evaluate": (model, units),
            "plan": (model, units, *TERMS, "--report"),
            "forecast": (model, units, "--within", 30),
            "audit": (model, units, "--since", 30, *TERMS),
        }
        for name, arguments in commands.items():
            if f"  {name} " in known:
                with tempfile.TemporaryDirectory() as empty:
                    took = seconds(lambda name=name, arguments=arguments: run("deq-rul", name, *arguments, cwd=empty))
                yield f"deq-rul {name}", size, took


def time_server(project, inputs):
    units = pd.read_parquet(inputs / "usual/units.parquet").drop(columns="rul")
    history = units[units["unit"] == units["unit"].value_counts().index[0]].head(200)
    body = json.dumps({"dataframe_split": history.to_dict("split", index=False)}).encode()
    began = time.perf_counter()
    with served(project / MODEL) as (post, _), ThreadPoolExecutor(CLIENTS) as pool:
        expected = post(body)
        ready = time.perf_counter()

        def client(_):
            answered = 0
            while time.perf_counter() < ready + SERVING_SECONDS:
                assert post(body) == expected
                answered += 1
            return answered

        answered = sum(pool.map(client, range(CLIENTS)))
    yield "server, until its first answer", "", ready - began
    yield f"server, an answer with {CLIENTS} clients", "", SERVING_SECONDS / answered


def time_peer(inputs):
    peer = Peer(as_frame(subset("FD002")[1]), 125)
    for size in UNITS:
        history = pd.read_parquet(inputs / size / "history.parquet")
        units = pd.read_parquet(inputs / size / "units.parquet").drop(columns="rul")
        if size != "ten times":
            yield "fit", size, calls.seconds(lambda history=history: Peer(history, 125))
        yield "predict(all_rows=True)", size, calls.seconds(lambda units=units: peer.predict(units))


@contextmanager
def importing_from(checkout):
    with patch.dict(os.environ, PYTHONPATH=str(checkout / "src")):
        yield


def main():
    sections = {"python": time_python, "command": time_command, "server": time_server}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    checkouts = {"seconds": ROOT} | ({"against": options.against.resolve()} if options.against else {})
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        write_inputs(inputs)
        projects = {label: new_project(inputs / label, checkout) for label, checkout in checkouts.items()}
        for section in [time_kedro, *(sections[name] for name in options.sections or sections)]:
            for label, checkout in checkouts.items():
                with importing_from(checkout):
                    rows += [(label, *timed) for timed in section(projects[label], inputs)]
        rows += [("LightGBM", *timed) for timed in time_peer(inputs)]
    table = pd.DataFrame(rows, columns=["label", "what", "input", "seconds"])
    table = table.pivot_table("seconds", ["what", "input"], "label")
    if options.against:
        table["times faster"] = table["against"] / table["seconds"]
    print(table.to_string(float_format=lambda value: np.format_float_positional(value, 3, fractional=False), na_rep=""))


if __name__ == "__main__":
    main()
