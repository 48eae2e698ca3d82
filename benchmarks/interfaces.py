"""Each way in, timed as a user meets it: Kedro, the command line, Python and the server.

    python -m benchmarks.interfaces [SECTION ...] [--against CHECKOUT] [--rounds N]

Sections are python, command and server; Kedro always runs, since it fits the models. With `--against`, another
checkout of the project is timed in this environment. The two take turns at every measurement, so that a machine whose
speed wanders slows both alike.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import calls
from benchmarks.common import BIN, ROOT, as_frame, run, seconds, subset
from benchmarks.peer import Peer
from benchmarks.processes import new_project, peak_memory, served
from deq_rul.fleet.simulator import simulate

MODEL = "data/06_models/FD002"
UNITS = {"tiny": 5, "usual": 200, "ten times": 2000}  # in service: FD002's test engines, repeated as needed
TERMS = ("--lead-time", 20, "--failure-cost", 10)
CLIENTS = 8
SERVING_SECONDS = 2
BRIEF_ROUNDS = 4  # of a brief measurement, for each round of the others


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


def time_kedro(project, inputs, rounds):
    for _ in range(rounds):
        took, peak = peak_memory("kedro", "run", "--pipeline", "full", cwd=project)
        print(f"{project.name}: kedro run took {took:.0f} s, and at most {peak:.1f} GB with its workers", flush=True)
        yield "kedro run --pipeline full", "C-MAPSS", took


def time_python(project, inputs, rounds):
    for size in UNITS:
        command = [BIN / "python", "-P", calls.__file__, inputs / size, project / MODEL]
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as timer:
            # A large fit is timed from the command line.
            for name in (name for name in calls.NAMES if (name, size) != ("fit", "ten times")):
                brief = size != "ten times" and name != "fit"
                for number in range(1 + rounds * (BRIEF_ROUNDS if brief else 1)):
                    print(name, file=timer.stdin, flush=True)
                    took = float(timer.stdout.readline())
                    yield name, size, took if number else np.nan  # the first warms up


def time_command(project, inputs, rounds):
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
        for name, arguments in [*commands.items()] * rounds:
            with tempfile.TemporaryDirectory() as empty:
                took = (
                    seconds(partial(run, "deq-rul", name, *arguments, cwd=empty)) if f"  {name} " in known else np.nan
                )
            yield f"deq-rul {name}", size, took


def time_server(project, inputs, rounds):
    units = pd.read_parquet(inputs / "usual/units.parquet").drop(columns="rul")
    history = units[units["unit"] == units["unit"].value_counts().index[0]].head(200)
    body = json.dumps({"dataframe_split": history.to_dict("split", index=False)}).encode()
    began = time.perf_counter()
    with served(project / MODEL) as (post, _), ThreadPoolExecutor(CLIENTS) as pool:
        expected = post(body)
        yield "server, until its first answer", "", time.perf_counter() - began

        def client(until):
            answered = 0
            while time.perf_counter() < until:
                assert post(body) == expected
                answered += 1
            return answered

        for _ in range(rounds * BRIEF_ROUNDS):
            began = time.perf_counter()
            answered = sum(pool.map(client, [began + SERVING_SECONDS] * CLIENTS))
            yield f"server, an answer with {CLIENTS} clients", "", (time.perf_counter() - began) / answered


def time_peer(inputs):
    peer = Peer(as_frame(subset("FD002")[1]), 125)
    for size in UNITS:
        history = pd.read_parquet(inputs / size / "history.parquet")
        units = pd.read_parquet(inputs / size / "units.parquet").drop(columns="rul")
        if size != "ten times":
            yield "fit", size, calls.seconds(lambda history=history: Peer(history, 125))
        yield "predict(all_rows=True)", size, calls.seconds(lambda units=units: peer.predict(units))


def importing_from(checkout, measurements):
    """The measurements, with any process that they start importing from the checkout."""
    while True:
        with patch.dict(os.environ, PYTHONPATH=str(checkout / "src")):
            measured = next(measurements, None)
        if measured is None:
            return
        yield measured


def main():
    sections = {"python": time_python, "command": time_command, "server": time_server}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    checkouts = {"seconds": ROOT} | ({"against": options.against.resolve()} if options.against else {})
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        write_inputs(inputs)
        projects = {label: new_project(inputs / label, checkout) for label, checkout in checkouts.items()}
        for section in [time_kedro, *(sections[name] for name in options.sections or sections)]:
            streams = [
                importing_from(checkout, section(projects[label], inputs, options.rounds))
                for label, checkout in checkouts.items()
            ]
            for turn in zip(*streams, strict=True):
                times = {label: took for label, (_, _, took) in zip(checkouts, turn, strict=True)}
                rows.append({"what": turn[0][0], "input": turn[0][1], **times})
        rows += [{"what": what, "input": size, "LightGBM": took} for what, size, took in time_peer(inputs)]
    table = pd.DataFrame(rows)
    if options.against:
        table["times faster"] = table["against"] / table["seconds"]
    table = table.groupby(["what", "input"]).median()
    print(table.to_string(float_format=lambda value: np.format_float_positional(value, 3, fractional=False), na_rep=""))


if __name__ == "__main__":
    main()
