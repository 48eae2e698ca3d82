"""Time and memory at 1 and 10 times FD004's size, and predicting for 10 million rows."""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import as_frame, subset
from benchmarks.interfaces import peak_memory


def write_copies(frame, copies, path):
    with pq.ParquetWriter(path, pa.Schema.from_pandas(frame, preserve_index=False)) as writer:
        for copy in range(copies):
            writer.write_table(
                pa.Table.from_pandas(frame.assign(unit=frame["unit"] + f"-{copy}"), preserve_index=False)
            )


def main():
    frame = as_frame(subset("FD004")[1])
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "fleet.parquet")
        for copies in (1, 10):
            write_copies(frame, copies, table)
            took, peak = peak_memory("deq-rul", "fit", table, "--name", "big", "--horizon", "125", cwd=scratch)
            print(f"fit, {copies * len(frame):,} rows: {took:.0f} s, {peak:.2f} GB", flush=True)
        copies = -(-10_000_000 // len(frame))
        write_copies(frame, copies, table)
        for flags in ((), ("--all-rows",)):
            took, peak = peak_memory("deq-rul", "predict", "data/06_models/big", table, *flags, cwd=scratch)
            print(f"predict {' '.join(flags)}, {copies * len(frame):,} rows: {took:.0f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
