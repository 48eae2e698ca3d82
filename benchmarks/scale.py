"""Time and memory on large inputs.

    python -m benchmarks.scale [wide] [long]

wide: fitting at 1 and 10 times FD004's size, and predicting for 10 million rows.
long: fitting a three-year, hourly, long-format CSV export of 100 assets and 20 tags (53 million rows), with its log.
"""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.common import as_frame, subset
from benchmarks.processes import peak_memory
from deq_rul.fleet.plant import NOMINAL, simulate_plant

ASSETS = 100
DAYS = 1096
TAGS = 20


def measure(title, *command, cwd):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    took, peak = peak_memory("deq-rul", *command, cwd=cwd)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{title}: {took:.0f} s, {cpu:.0f} s of CPU, {peak:.2f} GB", flush=True)


def write_copies(frame, copies, path):
    with pq.ParquetWriter(path, pa.Schema.from_pandas(frame, preserve_index=False)) as writer:
        for copy in range(copies):
            writer.write_table(
                pa.Table.from_pandas(frame.assign(unit=frame["unit"] + f"-{copy}"), preserve_index=False)
            )


def wide(scratch):
    frame = as_frame(subset("FD004")[1])
    table = scratch / "fleet.parquet"
    for copies in (1, 10):
        write_copies(frame, copies, table)
        measure(f"fit, {copies * len(frame):,} rows", "fit", table, "--name", "big", "--horizon", "125", cwd=scratch)
    copies = -(-10_000_000 // len(frame))
    write_copies(frame, copies, table)
    for flags in ((), ("--all-rows",)):
        title = f"predict {' '.join(flags)}, {copies * len(frame):,} rows"
        measure(title, "predict", "data/06_models/big", table, *flags, cwd=scratch)


def write_long_export(folder):
    """Each tag is a mix of the simulated plant's daily sensors, with hourly noise. Gives the number of rows."""
    plant = simulate_plant(ASSETS, DAYS)
    plant.work_orders.to_csv(folder / "work_orders.csv", index=False)
    rng = np.random.default_rng(0)
    mixes = rng.normal(size=(len(NOMINAL), TAGS))
    hours = pd.date_range(plant.historian["timestamp"].min(), periods=24 * DAYS, freq="h", unit="s")
    tags = pa.array([f"tag_{i:02}" for i in range(TAGS)]).take(np.tile(np.arange(TAGS), len(hours)))
    schema = pa.schema(
        {"timestamp": pa.timestamp("s"), "asset": pa.string(), "tag": pa.string(), "value": pa.float64()}
    )
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(folder / "historian.csv", schema, write_options=options) as writer:
        for asset, days in plant.historian.groupby("asset"):
            values = np.repeat(days[[*NOMINAL]].to_numpy() @ mixes, 24, axis=0)
            values = (values + rng.normal(0, 0.3, values.shape)).round(3).ravel()
            writer.write_table(pa.table([hours.repeat(TAGS), pa.repeat(asset, len(values)), tags, values], schema))
    return ASSETS * len(tags)


def long(scratch):
    rows = write_long_export(scratch)
    tables = ("historian.csv", "--log", "work_orders.csv")
    kinds = ("--failure", "bearing", "--failure", "seal")
    measure(f"fit, {rows:,} long rows", "fit", *tables, *kinds, "--name", "plant", cwd=scratch)
    terms = ("--lead-time", "14", "--failure-cost", "10")
    measure(f"plan, {rows:,} long rows", "plan", "data/06_models/plant", *tables, *terms, cwd=scratch)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("wide", "long"):
        with tempfile.TemporaryDirectory() as folder:
            {"wide": wide, "long": long}[name](Path(folder))
