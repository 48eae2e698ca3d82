"""Tables of typed text, from delimited files and workbooks: finding the header and splitting the rows."""

import csv
import io
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from deq_rul.errors import InputError
from deq_rul.importing import nasa
from deq_rul.importing.limits import check_limit
from deq_rul.importing.spelling import MISSING

logger = logging.getLogger(__name__)

HEAD_BYTES = 1 << 20  # the encoding is judged from this much
HEAD_ROWS = 100  # and the separator, the header and the decimal mark from this many lines
BLOCK_BYTES = 16 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ["\t", ";", "|", ",", " "]
_NUMERIC = re.compile(r"[+−-]?[\d.,]*\d([eE][+-]?\d+)?")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Arrow's threads let go of a row handler late. If theirs is the last reference, that can abort Python's exit.
_IN_USE: deque[object] = deque(maxlen=16)

Block = tuple[list[pa.Array], np.ndarray]  # columns of text, and their rows' line numbers


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    blocks: Iterator[Block]
    decimal_comma: bool = False


def read_delimited(stream: IO[bytes], source: str, size: int, separators: dict[str, str]) -> Sheet:
    """`size` is the file's length in bytes, by which one with far too many rows is refused before it is read.

    `separators` remembers those of earlier files by their first lines, which saves time on a folder of many.
    """
    import clevercsv

    encoding, head = _read_head(stream, source)
    if not any(line.strip() for line in head):
        raise InputError(f"{source} is empty. Give a table with a header and a row for each reading.")
    longest_line = max(len(line.encode(encoding)) for line in head) + 2
    check_limit("rows", size // longest_line, source)
    lines = [re.sub(" +", " ", line).strip(" ") for line in head if line.strip()]
    if lines[0] not in separators:
        dialect = clevercsv.Sniffer().detect("\n".join(lines), SEPARATORS, method="consistency")
        separators[lines[0]] = (dialect and dialect.delimiter) or ","
    separator = separators[lines[0]]
    rows = [_split(line, separator) for line in head]
    names, first = _find_header(rows, source)
    if separator == " ":
        stream = _with_tabs(stream, encoding, source, is_nasa=first == 0)
        return Sheet(names, _blocks(stream, source, "utf_8", "\t", len(names), first))
    # Some exports end the data rows with a separator, and not the header.
    if (row := next(filter(any, rows[first:]), None)) and not any(row[len(names) :] + names[len(row) :]):
        names = (names + [""] * len(row))[: len(row)]
    decimal_comma = _has_decimal_commas(rows[first:], separator)
    return Sheet(names, _blocks(stream, source, encoding, separator, len(names), first), decimal_comma)


def read_workbook(stream: IO[bytes], source: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
            sheets = sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height * sheet.width)
            cells = sheets[0].to_python(skip_empty_area=False) if sheets else []
    except CalamineError as error:
        raise InputError(f"{source} cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    if not cells:
        raise InputError(f"{source} is empty. Give a table with a header and a row for each reading.")
    if len(sheets) > 1:
        logger.warning("%s has %d sheets. Only the largest, '%s', is read.", source, len(sheets), sheets[0].name)
    typed_as_text = [[cell.strip() for cell in row if isinstance(cell, str)] for row in cells]
    decimal_comma = _has_decimal_commas(typed_as_text, separator="")
    mark = "," if decimal_comma else "."
    rows = [[_cell_text(cell, mark) for cell in row] for row in cells]
    names, first = _find_header(rows[:HEAD_ROWS], source)
    columns = [pa.array(column, pa.string()) for column in zip(*rows[first:], strict=True)]
    blocks = [(columns, np.arange(first, len(rows)) + 1)] if columns else []
    return Sheet(names, iter(blocks), decimal_comma)


def _cell_text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal_mark)
    return str(cell).strip()


def _read_head(stream: IO[bytes], source: str) -> tuple[str, list[str]]:
    """The encoding, and the first lines."""
    from charset_normalizer import from_bytes

    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if is_cut := len(head) == HEAD_BYTES:
        head = head.rstrip(bytes(range(128, 256)))  # never half a character
    text = from_bytes(head, cp_isolation=ENCODINGS, threshold=10, enable_fallback=False).best()
    if text is None:
        raise InputError(f"{source} is not text. Save it as 'CSV UTF-8', Excel or Parquet.")
    lines = re.split("\r\n?|\n", str(text).replace("\0", ""), maxsplit=HEAD_ROWS)
    return text.encoding, lines[:-1] if is_cut or len(lines) > HEAD_ROWS else lines


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _with_tabs(stream: IO[bytes], encoding: str, source: str, is_nasa: bool) -> IO[bytes]:
    """Text that is set out with runs of spaces, which Arrow cannot split, with a tab for each run outside quotes."""
    lines = stream.read().decode(encoding).splitlines(keepends=True)
    if is_nasa:
        nasa.refuse_if_cut_off(lines, source)
    rows = (re.findall(r'"[^"]*"|\S+', line) if '"' in line else line.split() for line in lines)
    return io.BytesIO("\n".join(map("\t".join, rows)).encode())


def _find_header(rows: list[list[str]], source: str) -> tuple[list[str], int]:
    """The column names, and the number of lines above the data."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError(f"{source} is empty. Give a table with a header and a row for each reading.")
    numeric = [[bool(_NUMERIC.fullmatch(cell)) for cell in row] for row in rows] + [[], []]
    widest = max(filled)
    # The header may lack a name over an index. Titles and notes above it are narrower still.
    line = next(i for i, count in enumerate(filled) if count >= widest - 1 and count > widest / 2)
    while filled[line] < widest and (fuller := _fuller_header(rows, filled, line)):
        line = fuller
    header = rows[line]
    check_limit("columns", len(header), source)
    if any(numeric[line]) and (numeric[line] == numeric[line + 1] or sum(numeric[line]) == filled[line]):
        if filled[line] == len(nasa.COLUMNS):
            return [*nasa.COLUMNS, *header[len(nasa.COLUMNS) :]], line
        raise InputError(f"{source}, line {line + 1} holds data, not column names. Add a header row above it.")
    below = rows[line + 1] if line + 1 < len(rows) else []
    over_numbers = [cell for cell, is_number in zip(below, numeric[line + 2], strict=False) if is_number]
    names_units = any(cell == "-" or cell.lower() not in MISSING for cell in over_numbers)
    if names_units and not _holds_data(below, rows[line + 2 :]):
        logger.info("%s, line %d is taken for a row of units, and skipped.", source, line + 2)
        return header, line + 2
    return header, line + 1


def _fuller_header(rows: list[list[str]], filled: list[int], line: int) -> int | None:
    """The line of names below `line`, where that one only holds group names or details of the export."""
    fuller = next(i for i in range(line, len(rows)) if filled[i] == max(filled))
    starts_like_a_number = any(re.match(r"[+−-]?[.,]?\d", cell) for cell in rows[fuller])
    return None if starts_like_a_number or len(rows[line]) == max(filled) < 3 else fuller


def _holds_data(row: list[str], later_rows: list[list[str]]) -> bool:
    """Whether a row has a number or a date, or a name that a later row repeats. A row of units has none of these."""
    if any(re.match(r"[+−-]?\d(?!/\D)", cell) for cell in row):
        return True
    repeated = (cell for later in later_rows for cell, other in zip(row, later, strict=False) if cell == other)
    return any(cell.lower() not in MISSING for cell in repeated)


def _has_decimal_commas(rows: list[list[str]], separator: str) -> bool:
    """Whether most of the numbers that show their decimal mark have a comma. `1,234` does not show it."""
    numbers = [cell for row in rows for cell in row if _NUMERIC.fullmatch(cell)]
    marks = [re.sub(r"[^.,]", "", cell) for cell in numbers if not _EITHER_MARK.fullmatch(cell)]
    votes = Counter(used[-1] for used in marks if used and used.count(used[-1]) == 1)
    if votes:
        return votes[","] > votes["."]
    return separator == ";" and any("," in cell for cell in numbers)


def _blocks(stream: IO[bytes], source: str, encoding: str, separator: str, width: int, first: int) -> Iterator[Block]:
    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a`{separator}")[:1] in ("", "#"):
            skipped.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(i) for i in range(width)]
    options = (
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=first, block_size=BLOCK_BYTES, use_threads=False, encoding=encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    _IN_USE.append(options)
    line = first + 1
    try:
        with pyarrow.csv.open_csv(stream, *options) as reader:
            for batch in reader:
                lines = np.arange(line, line + len(batch) + len(skipped), dtype=np.int32)
                lines = lines[~np.isin(lines, skipped)][: len(batch)]
                if len(lines):
                    line = lines[-1] + 1
                    yield batch.columns, lines
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"{source}, line {ragged[0].number} has {ragged[0].actual_columns} cells and the header has "
                f"{width}. If the file was cut off, get a whole copy; otherwise correct that line."
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not re.search("Empty CSV|Could not skip", str(error)):  # a header with nothing below it
            raise
