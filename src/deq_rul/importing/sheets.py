"""Tables of typed text, from delimited files and Excel: finding the header and splitting the rows."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from deq_rul.errors import InputError
from deq_rul.importing.limits import check_limit
from deq_rul.importing.spelling import MISSING

log = logging.getLogger(__name__)

HEAD_ROWS = 100
_NUMERIC = re.compile(r"[+−-]?[\d.,]*\d([eE][+-]?\d+)?")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Arrow's threads let go of a row handler late. If theirs is the last reference, that can abort Python's exit.
_IN_USE: deque[object] = deque(maxlen=16)


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    blocks: Iterator[tuple[list[pa.Array], np.ndarray]]  # columns of text, and their rows' line numbers
    decimal_comma: bool = False


def read_head(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig") as file:
        return list(islice(iter(lambda: file.readline(1 << 20), ""), HEAD_ROWS))


def read_delimited(path: Path, head: list[str]) -> Sheet:
    splits = {mark: [_split(line, mark) for line in head] for mark in "\t;|,"}
    separator = max(splits, key=lambda mark: _regularity(splits[mark]))
    rows = splits[separator]
    names, first = _find_header(rows, path)
    # Some exports end the data rows with a separator, and not the header.
    if (row := next(filter(any, rows[first:]), None)) and not any(row[len(names) :] + names[len(row) :]):
        names = (names + [""] * len(row))[: len(row)]
    comma = separator != "," and _has_decimal_commas(rows[first:], separator, path)
    return Sheet(names, _blocks(path, separator, len(names), first), comma)


def read_excel(path: Path) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    check_limit("Excel bytes", path.stat().st_size, path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
            sheets = sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height * sheet.width)
            cells = sheets[0].to_python(skip_empty_area=False) if sheets else []
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    if len(sheets) > 1:
        log.warning("%s has %d sheets. Only the largest, '%s', is read.", path, len(sheets), sheets[0].name)
    rows = [[str(c).removesuffix(".0") if isinstance(c, float) else str(c).strip() for c in r] for r in cells]
    names, first = _find_header(rows[:HEAD_ROWS], path)
    columns = [pa.array(column, pa.string()) for column in zip(*rows[first:], strict=True)]
    return Sheet(names, iter([(columns, np.arange(first, len(rows)) + 1)]))


def _split(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _find_header(rows: list[list[str]], path: Path) -> tuple[list[str], int]:
    """The column names, and the number of lines above the data."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError(f"{path} is empty. Give a table with a header and a row for each reading.")
    numeric = [[bool(_NUMERIC.fullmatch(cell)) for cell in row] for row in rows] + [[], []]
    widest = max(filled)
    at = next(i for i, count in enumerate(filled) if count >= widest - 1 and count > widest / 2)
    if at + 1 < len(rows) and filled[at + 1] > filled[at] and not any(numeric[at + 1]):
        at += 1  # that was a row of group names
    check_limit("columns", len(rows[at]), path)
    if any(numeric[at]) and (numeric[at] == numeric[at + 1] or all(numeric[at])):
        raise InputError(f"{path}, line {at + 1} holds data, not column names. Add a header row above it.")
    below = rows[at + 1] if at + 1 < len(rows) else []
    over_numbers = [cell for cell, number in zip(below, numeric[at + 2], strict=False) if number]
    if any(c == "-" or c.lower() not in MISSING for c in over_numbers) and not any(c[:1].isdigit() for c in below):
        log.info("%s, line %d is taken for a row of units, and skipped.", path, at + 2)
        return rows[at], at + 2
    return rows[at], at + 1


def _has_decimal_commas(rows: list[list[str]], separator: str, path: Path) -> bool:
    numbers = [cell for row in rows for cell in row if _NUMERIC.fullmatch(cell)]
    clear = [re.sub(r"[^.,]", "", cell) for cell in numbers if not _EITHER_MARK.fullmatch(cell)]
    marks = Counter(found[-1] for found in clear if found and found.count(found[-1]) == 1)
    doubtful = next((cell for cell in numbers if "," in cell), None)
    if not marks and doubtful and separator != ";":
        raise InputError(f"{path}: the comma in '{doubtful}' may mark decimals or thousands. Use points only.")
    return marks[","] > marks["."] if marks else doubtful is not None


def _blocks(path: Path, separator: str, width: int, first: int) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{separator}")[:1] in ("", "#"):
            skipped.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(i) for i in range(width)]
    options = (
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=first, block_size=4 << 20, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    _IN_USE.append(options)
    line = first + 1
    try:
        with pyarrow.csv.open_csv(path, *options) as reader:
            for batch in reader:
                lines = np.arange(line, line + len(batch) + len(skipped))
                lines = lines[~np.isin(lines, skipped)][: len(batch)]
                if len(lines):
                    line = lines[-1] + 1
                    yield batch.columns, lines
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"{path}, line {ragged[0].number} has {ragged[0].actual_columns} cells and the header has "
                f"{width}. If the file was cut off, get a whole copy; otherwise correct that line."
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not re.search("Empty CSV|Could not skip", str(error)):  # a header with nothing below it
            raise
