"""The tables that describe a fleet, and a read-only view of one: its cells as numbers or text, and where each was."""

import copy
import logging
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.limits import check_limit
from deq_rul.importing.spelling import TRUTH, parse_numbers

_ORIGIN = "source_line"  # the index's name. Its values are the file's number << _LINE_BITS | the line number
_LINE_BITS = 32
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # ASCII, as East Asian keyboards type it


class Tables(NamedTuple):
    readings: pd.DataFrame  # a row for each asset and time, or for each asset, time and tag
    log: pd.DataFrame | None = None  # a row for each work order or other event
    attributes: pd.DataFrame | None = None  # the asset register: a row for each asset


def mark_origin(
    frame: pd.DataFrame, files: Sequence[str], lines: Sequence[np.ndarray], unit_from_file: bool
) -> pd.DataFrame:
    """Keep each row's file and line in the frame, for later messages."""
    if len(files) == 1 and len(frame) and lines[0][-1] - lines[0][0] + 1 == len(frame):
        frame.index = pd.RangeIndex(lines[0][0], lines[0][-1] + 1, name=_ORIGIN)
    else:
        origins = [numbers.astype(np.int64) + (file << _LINE_BITS) for file, numbers in enumerate(lines)]
        frame.index = pd.Index(np.concatenate(origins), name=_ORIGIN)
    # One string, because pandas deep-copies attrs in every operation.
    frame.attrs = {"files": "\n".join(files), "unit_from_file": unit_from_file}
    return frame


class Table:
    def __init__(self, frame: pd.DataFrame, title: str = "The table") -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{title} is not a DataFrame. Read it first, with pandas for example.")
        check_limit("rows", len(frame), title)
        check_limit("columns", frame.shape[1], title)
        self.rows = len(frame)
        self.files: list[str] = frame.attrs["files"].split("\n") if "files" in frame.attrs else []
        self.source = self.files[0] if len(self.files) == 1 else title
        self.notes: list[tuple[int, str]] = []  # for the user, each with its logging level
        self.positions: np.ndarray | None = None  # each row's place in the frame, if they were rearranged
        self.joined: dict[str, str] = {}  # column -> the other table that it came from
        self._origin = frame.index
        self._text: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.columns: dict[str, Any] = {
            str(name): column.values if isinstance(column.dtype, np.dtype) else column.array
            for name, column in frame.items()
        }
        if len(self.columns) < frame.shape[1]:
            refuse_repeats([str(name) for name in frame.columns], "Several columns are")
        for level in frame.index.names:
            if level not in (None, _ORIGIN):
                self.columns.setdefault(str(level), frame.index.get_level_values(level).values)

    def take(self, rows: np.ndarray) -> Self:
        """A table of some of the rows. It shares this one's notes."""
        part = copy.copy(self)
        part.rows = len(rows)
        part.columns = {name: column[rows] for name, column in self.columns.items()}
        part.positions = rows if self.positions is None else self.positions[rows]
        part._text = {}
        return part

    def with_columns(self, columns: Mapping[str, Any]) -> Self:
        """A table of the same rows with these columns. It shares this one's notes."""
        changed = copy.copy(self)
        changed.columns = dict(columns)
        changed._text = {name: text for name, text in self._text.items() if columns.get(name) is self.columns.get(name)}
        return changed

    def note(self, text: str, level: int = logging.INFO) -> None:
        self.notes.append((level, text))

    @property
    def stem(self) -> str | None:
        """The name of the one file that it came from."""
        return file_stem(self.source) if len(self.files) == 1 else None

    def where(self, row: int) -> str:
        label = self._origin[row if self.positions is None else self.positions[row]]
        if self._origin.name != _ORIGIN or not self.files:
            return f"row {label}"
        file, line = divmod(label, 1 << _LINE_BITS)
        return f"{self.files[file]}, row {line}"

    def refuse(self, name: str, wrong: np.ndarray, problem: str) -> NoReturn:
        """Raise for the first of the cells marked `wrong`."""
        row = int(wrong.argmax())
        cell = self.columns[name][row]
        shown = "an empty cell" if pd.isna(cell) is True or str(cell) == "" else f"'{str(cell)[:60]}'"
        raise InputError(f"{self.joined.get(name) or self.where(row)}, column '{name}': {shown} {problem}")

    def find(self, name: str | None) -> str | None:
        """This table's spelling of a column's name, or None if it lacks the column."""
        return names.find(name, self.columns)

    def require(self, name: str, role: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no {role} column '{name}'. Its columns are {names.listed(self.columns)}. "
                "Add the column, or rename the one that holds it."
            )
        return column

    def is_numeric(self, name: str) -> bool:
        return self.columns[name].dtype.kind in "fiub"

    def text(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, and the distinct cells as plain text, in order of first appearance."""
        if name in self._text:
            return self._text[name]
        try:
            codes, distinct = _factorize(self.columns[name])
        except (TypeError, NotImplementedError):
            nested = np.array([not pd.api.types.is_scalar(cell) for cell in self.columns[name]])
            self.refuse(name, nested, "is not a single value. Give one number or word in each cell.")
        cells = np.array([plain_text(cell) for cell in distinct.tolist()], object)
        if len(set(cells)) < len(cells):
            merged, cells = pd.factorize(cells)
            codes = merged.astype(np.int32)[codes]
        if not self.is_numeric(name):
            self._text[name] = codes, cells
        return codes, cells

    def numbers(self, name: str) -> np.ndarray:
        """The column as numbers, NaN where missing. It may be the frame's own memory: never write to it."""
        column = self.columns[name]
        if self.is_numeric(name):
            return column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)
        if column.dtype == object and set(map(type, column)) <= {float, type(None)}:
            return np.asarray(column, float)
        codes, cells = self.text(name)
        values, is_word, is_garbled = parse_numbers(pa.array(cells, pa.string()))
        if is_garbled.any():
            self.refuse(name, is_garbled[codes], "is not a number. Correct the cell, or empty it.")
        if is_word.any() and np.isnan(values).all():
            values = np.array([TRUTH.get(cell.casefold(), np.nan) for cell in cells])
        if len(unknown := np.flatnonzero(is_word & np.isnan(values))):
            counts = np.bincount(codes)
            self.note(describe_words(name, Counter({cells[code]: int(counts[code]) for code in unknown})))
        return values[codes]


def _factorize(column: Any) -> tuple[np.ndarray, Any]:
    """With 32-bit codes. A categorical's own codes are renumbered, since 64-bit ones would take gigabytes."""
    if not isinstance(column, pd.Categorical):
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return codes.astype(np.int32), distinct
    in_order = pd.unique(column.codes)
    renumbered = np.empty(len(column.categories) + 1, np.int32)  # the last is for the code -1, of missing cells
    renumbered[in_order] = np.arange(len(in_order))
    return renumbered[column.codes], pd.Categorical.from_codes(in_order, dtype=column.dtype)


def level_key(cell: str) -> str:
    """What spellings of one word have in common."""
    return cell.casefold().rstrip(".")


def describe_words(name: str, words: Counter[str]) -> str:
    counts = ", ".join(f"'{word}' {count:,}" for word, count in words.most_common(10))
    return f"Words in column '{name}' are treated as missing: {counts}."


def plain_text(cell: object) -> str:
    """The cell as text, without the differences that nobody can see: kinds of space, and composed accents."""
    if not isinstance(cell, str):
        return "" if pd.isna(cell) is True else str(cell).removesuffix(".0")
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE).translate(_FULL_WIDTH)
    return " ".join(cell.split())


def file_stem(file: str) -> str:
    """The file's name without its format, as `pump_1` for `pump_1.csv.gz`."""
    path = Path(file)
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


def refuse_repeats(given: Sequence[str], what: str) -> None:
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise InputError(f"{what} called {names.listed(repeated)}. Give each a name of its own.")
