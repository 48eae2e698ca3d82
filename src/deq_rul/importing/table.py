"""A read-only view of a user's DataFrame: its cells as numbers or text, and where each came from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from deq_rul.errors import InputError
from deq_rul.fleet.names import listed
from deq_rul.importing.limits import check_limit
from deq_rul.importing.spelling import parse_numbers

_ORIGIN = "source_line"  # the index's name; its values are the file's number << 32 | the line number
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def mark_origin(
    frame: pd.DataFrame, files: Sequence[Path], lines: Sequence[np.ndarray], unit_from_file: bool
) -> pd.DataFrame:
    frame.index = pd.Index(np.concatenate([n + (i << 32) for i, n in enumerate(lines)]), name=_ORIGIN)
    # One string, because pandas deep-copies attrs in every operation.
    frame.attrs = {"files": "\n".join(map(str, files)), "unit_from_file": unit_from_file}
    return frame


class Table:
    def __init__(self, frame: pd.DataFrame) -> None:
        if not isinstance(frame, pd.DataFrame) or frame.empty:
            raise InputError("The table is empty or is not a DataFrame. Give a row for each reading.")
        check_limit("rows", len(frame), "The table")
        check_limit("columns", frame.shape[1], "The table")
        self.origin, self.rows = frame.index, len(frame)
        self.files: list[str] = frame.attrs["files"].split("\n") if "files" in frame.attrs else []
        header = [str(name) for name in frame.columns.tolist()]
        if len(set(header)) < len(header):
            repeated = sorted({name for name in header if header.count(name) > 1})
            raise InputError(f"Several columns are called {listed(repeated)}. Give each a name of its own.")
        self.columns: dict[str, Any] = {
            str(name): column.values if isinstance(column.dtype, np.dtype) else column.array
            for name, column in frame.items()
        }
        for level in frame.index.names:
            if level not in (None, _ORIGIN):
                self.columns.setdefault(str(level), frame.index.get_level_values(level).values)

    @property
    def source(self) -> str:
        return self.files[0] if len(self.files) == 1 else "The table"

    def where(self, row: int) -> str:
        label = self.origin[row]
        if self.origin.name != _ORIGIN or not self.files:
            return f"row {label}"
        return f"{self.files[label >> 32]}, row {label & 0xFFFFFFFF}"

    def refuse(self, name: str, wrong: np.ndarray, problem: str) -> NoReturn:
        """Raise for the first of the cells marked `wrong`."""
        row = int(wrong.argmax())
        cell = self.columns[name][row]
        shown = "an empty cell" if pd.isna(cell) is True or str(cell) == "" else f"'{str(cell)[:60]}'"
        raise InputError(f"{self.where(row)}, column '{name}': {shown} {problem}")

    def is_numeric(self, name: str) -> bool:
        return self.columns[name].dtype.kind in "fiub"

    def text(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, and the distinct cells as trimmed text, in order of first appearance."""
        column = self.columns[name]
        try:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            nested = np.array([not pd.api.types.is_scalar(cell) for cell in column])
            self.refuse(name, nested, "is not a single value. Give one number or word in each cell.")
        cells = np.array([_as_text(cell) for cell in distinct.tolist()], object)
        if len(set(cells)) < len(cells):
            merged, cells = pd.factorize(cells)
            codes = merged[codes]
        return codes, cells

    def numbers(self, name: str) -> np.ndarray:
        """The column as numbers, NaN where missing. It may be the frame's own memory: never write to it."""
        column = self.columns[name]
        if self.is_numeric(name):
            return column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)
        if column.dtype == object and set(map(type, column)) <= {float, int, type(None)}:
            try:
                return np.asarray(column, float)
            except OverflowError:
                pass  # as text, a huge integer becomes infinite
        codes, cells = self.text(name)
        values, bad = parse_numbers(pa.array(cells, pa.string()))
        if bad.any():
            truth = np.array([TRUTH.get(cell.lower(), np.nan) for cell in cells])
            if np.isnan(truth[bad]).any() or np.isfinite(values).any():
                self.refuse(name, bad[codes], "is not a number. Correct the cell, or empty it.")
            values = truth
        return values[codes]


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell) is True:
        return ""
    return str(cell).removesuffix(".0")
