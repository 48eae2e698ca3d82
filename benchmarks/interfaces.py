"""Each way in, timed as a user meets it: Kedro, the command line, Python and the server."""

import json
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import deq_rul
from benchmarks.common import as_frame, run, seconds, spread, subset
from benchmarks.networks import Case
from benchmarks.processes import new_project, peak_memory, served
from deq_rul.importing.cmapss import SUBSETS


def kedro(project, runs=3):
    times, peaks = zip(
        *(peak_memory("kedro", "run", "--pipeline", "full", cwd=project) for _ in range(runs)), strict=True
    )
    # FD001's step is charged for every subset. The others' are slower, and erratic so early in training.
    step = Case("paper", "FD001", warm_up=100).baseline_step()
    steps = sum(Case("paper", fleet, warm_up=1).total_steps() for fleet in SUBSETS)
    projected = min(step() for _ in range(3)) * steps
    print(f"kedro run, four subsets: {spread(times, ' s')}, at most {max(peaks):.2f} GB with its workers")
    print(f"  against the baseline's projected {projected:.0f} s: {spread(projected / np.array(times), 'x')}")


def python(model, frame):
    predictor = deq_rul.Predictor.load(model)
    long_enough = frame[frame.groupby("unit")["cycle"].transform("max") >= 200].query("cycle <= 200")
    one, count = long_enough.head(200).copy(), 4000
    many = long_enough.iloc[np.arange(200 * count) % len(long_enough)].assign(
        unit=np.repeat(np.arange(count), 200).astype(str)
    )
    predictor.predict(one)
    latency = np.array(timeit.repeat(lambda: predictor.predict(one), number=100, repeat=9)) * 10
    rate = count / np.array(timeit.repeat(lambda: predictor.predict(many), number=1, repeat=7))
    print(f"Python: one 200-row history {spread(latency, ' ms')}; a batch {spread(rate / 1000, ' thousand a second')}")
    return one


def command_line(model, table):
    pairs = [
        (
            seconds(lambda: run("deq-rul", "predict", model, table)),
            seconds(lambda: run("python", "-c", "import torch, pandas")),
        )
        for _ in range(7)
    ]
    ours, imports = np.array(pairs).T
    print(f"deq-rul predict, 100 units: {spread(ours, ' s')}, {spread(ours / imports, 'x')} importing torch and pandas")
    cold = f"import deq_rul, pandas; deq_rul.Predictor.load({str(model)!r}).predict(pandas.read_csv({str(table)!r}))"
    print(f"Python from cold, 100 units: {seconds(lambda: run('python', '-c', cold)):.2g} s")
    plan = ("deq-rul", "plan", model, table, "--lead-time", 20, "--failure-cost", 10)
    print(f"deq-rul plan, 100 units: {seconds(lambda: run(*plan)):.2g} s")
    print(f"deq-rul --help: {seconds(lambda: run('deq-rul', '--help')):.2g} s")


def server(model, history, clients=8, duration=60):
    body = json.dumps({"dataframe_split": history.to_dict("split", index=False)}).encode()
    began = time.perf_counter()
    with served(model) as (post, process), ThreadPoolExecutor(clients) as pool:
        expected, ready = post(body), time.perf_counter()

        def client():
            answered = 0
            while time.perf_counter() < ready + duration:
                assert post(body) == expected
                answered += 1
            return answered

        running, memory = [pool.submit(client) for _ in range(clients)], []
        for _ in range(6):
            time.sleep(duration / 6)
            memory.append(round(sum(each.memory_info().rss for each in process.children(recursive=True)) / 1e6))
        answered = sum(each.result() for each in running)
    print(
        f"server: ready in {ready - began:.0f} s; {clients} clients, "
        f"{answered} answers in {duration} s, no error; MB {memory}"
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        project = new_project(Path(scratch))
        frames = {fleet: as_frame(subset(fleet)[2]) for fleet in ("FD001", "FD004")}
        kedro(project)
        frames["FD001"].round(4).to_csv(project / "units.csv", index=False)
        history = python(project / "data/06_models/FD004", frames["FD004"])
        command_line(project / "data/06_models/FD001", project / "units.csv")
        server(project / "data/06_models/FD004", history)


if __name__ == "__main__":
    main()
