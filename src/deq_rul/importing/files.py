"""Files to one table, with every row's file and line kept for later messages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.limits import check_limit
from deq_rul.importing.nasa import is_nasa, read_nasa, with_answers
from deq_rul.importing.sheets import Sheet, read_delimited, read_excel, read_head
from deq_rul.importing.spelling import parse_numbers, with_decimal_points
from deq_rul.importing.table import mark_origin

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
LARGE_BYTES = 200_000_000  # from here on, readings are held as float32 from the start


@dataclass(frozen=True)
class _Part:
    """One file's columns, each in chunks that need not share a type."""

    columns: dict[str, list[pa.Array]]
    lines: np.ndarray


def read_table(paths: Sequence[Path], unit: str | None = None) -> pd.DataFrame:
    """Read files and folders as one table. `unit` names the unit column, if it is known.

    Where a folder or several files have no unit column, each file is a unit, named by its stem.
    """
    files = [file for path in paths for file in _files_in(Path(path))]
    if not files:
        raise InputError("No file was given. Name a table, or a folder with a file for each unit.")
    check_limit("files", len(files), "The input")
    size = sum(file.stat().st_size for file in files)
    check_limit("bytes", size, "The input")
    parts, rows = [], 0
    for file in files:
        parts.append(_read(file, unit, large=size > LARGE_BYTES))
        rows += len(parts[-1].lines)
        check_limit("rows", rows, "The input")
    frame = _stack(parts)
    has_unit = names.find(unit, list(frame)) or names.matching(names.UNIT, frame)
    by_file = not has_unit and (len(files) > 1 or Path(paths[0]).is_dir())
    if by_file:
        stems = [file.stem for file in files]
        _refuse_repeats(stems, "The units are named after their files, and several files are")
        owner = np.repeat(np.arange(len(files)), [len(part.lines) for part in parts])
        frame.insert(0, unit or "unit", pd.Categorical.from_codes(owner, stems))
    return mark_origin(frame, files, [part.lines for part in parts], by_file)


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    tables = [file for file in sorted(path.iterdir()) if file.suffix.lower() in EXCEL + PARQUET + TEXT]
    tables = [file for file in tables if not file.name.lower().startswith((".", "~$", "readme", "rul_fd"))]
    if not tables:
        raise InputError(f"{path} holds no CSV, TSV, Excel or Parquet file. Name the folder that does.")
    return tables


def _read(path: Path, unit: str | None, large: bool) -> _Part:
    try:
        if path.suffix.lower() in PARQUET:
            part = _from_parquet(path, unit)
        elif path.suffix.lower() in EXCEL:
            part = _from_sheet(read_excel(path), path, unit, large)
        elif is_nasa(head := read_head(path)):
            frame = with_answers(read_nasa(path), path)
            part = _Part({name: [_as_arrow(frame[name])] for name in frame}, frame.index.to_numpy())
        else:
            part = _from_sheet(read_delimited(path, head), path, unit, large)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', Excel or Parquet.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the file, or export it again.") from None
    if not len(part.lines):
        raise InputError(f"{path} has column names and no rows. Export it again, or leave it out.")
    return part


def _as_arrow(column: pd.Series) -> pa.Array:
    return pa.array(column.to_numpy() if column.dtype.kind in "if" else list(map(str, column)))


def _from_parquet(path: Path, unit: str | None) -> _Part:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        rows, header = file.metadata.num_rows, file.schema_arrow.names
        check_limit("rows", rows, path)
        check_limit("columns", len(header), path)
        _refuse_repeats(header, f"Several columns of {path} are")
        columns: dict[str, list[pa.Array]] = {name: [] for name in header}
        for name in header:
            for chunk in file.read([name]).column(0).chunks:
                narrow = chunk.type == pa.float64() and rows * len(header) * 8 > LARGE_BYTES and name != unit
                columns[name].append(_narrowed(chunk.to_numpy(False), name) if narrow else chunk)
    return _Part(columns, np.arange(1, rows + 1))


def _from_sheet(sheet: Sheet, path: Path, unit: str | None, large: bool) -> _Part:
    header = [name or f"Unnamed: {i}" for i, name in enumerate(sheet.names)]
    _refuse_repeats(header, f"Several columns of {path} are")
    as_typed = {names.find(unit, header), *filter(names.is_identifier, header)}
    columns: dict[str, list[pa.Array]] = {name: [] for name in header}
    lines, rows = [np.empty(0, np.int64)], 0
    for block, numbers in sheet.blocks:
        if not (keep := _data_rows(block, len(numbers))).all():
            block, numbers = [text.filter(keep) for text in block], numbers[keep]
        lines.append(numbers)
        check_limit("rows", rows := rows + len(numbers), path)
        for name, text in zip(header, block, strict=False):
            chunk = text if name in as_typed else _typed(text, name, sheet.decimal_comma, large)
            columns[name].append(chunk)
            # Many small chunks share pages across columns, and those are never handed back to the system.
            if len(lines) % 32 == 1 and all(other.type == chunk.type for other in columns[name][-32:]):
                columns[name][-32:] = [pa.concat_arrays(columns[name][-32:], pa.system_memory_pool())]
    return _Part(columns, np.concatenate(lines))


def _data_rows(block: list[pa.Array], rows: int) -> np.ndarray:
    """False for the empty rows, and for a row of totals below the others."""
    keep = np.zeros(rows, bool)
    for text in block:
        keep |= pc.not_equal(pc.utf8_trim_whitespace(text), "").to_numpy(False)
        if keep.all():
            break
    if keep.any():
        last = np.flatnonzero(keep)[-1]
        keep[last] = names.key(block[0][last].as_py()) not in ("total", "totals", "grandtotal", "sum")
    return keep


def _typed(text: pa.Array, name: str, decimal_comma: bool, large: bool) -> pa.Array:
    """Numbers, if every cell is one or is missing and none is a name such as `007`."""
    text = with_decimal_points(text) if decimal_comma else text
    values, bad = parse_numbers(text)
    whole = np.array_equal(values, np.trunc(values)) and np.abs(values).max(initial=0) < 2**53
    if bad.any() or (whole and values[pc.starts_with(text, "0").to_numpy(False)].any()):
        return text
    if whole:
        return pa.array(values).cast(pa.int64())
    return _narrowed(values, name) if large else pa.array(values)


def _narrowed(values: np.ndarray, name: str) -> pa.Array:
    """Float32, which the readings end up as anyway, unless the column may be a clock or a countdown."""
    head = values[:1000]
    steady = max((head[1:] > head[:-1]).sum(), (head[1:] < head[:-1]).sum()) > 0.8 * len(head)
    named = names.matching(names.TIME, [name]) or names.matching(names.LABEL, [name])
    exact = steady or named or (np.abs(values) > 2**24).any()
    return pa.array(values).cast(pa.float64() if exact else pa.float32())


def _stack(parts: list[_Part]) -> pd.DataFrame:
    """The parts below one another. Chunks are let go column by column, to keep the peak of memory low."""
    header = list(parts[0].columns)
    for part in parts[1:]:
        for name in list(part.columns):
            known = names.find(name, header)
            if known is None or (known != name and known in part.columns):
                header.append(name)
            elif known != name:
                part.columns[known] = part.columns.pop(name)
    check_limit("columns", len(header), "The input")
    columns = {}
    for name in header:
        chunks = [c for part in parts for c in part.columns.pop(name, None) or [pa.nulls(len(part.lines))]]
        columns[name] = _joined(chunks)
        if len(columns[name]) > 1_000_000:
            pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def _joined(chunks: list[pa.Array]) -> pd.Series:
    types = {chunk.type for chunk in chunks} - {pa.null()} or {pa.float64()}
    if len(types) > 1:
        numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types)
        types = {pa.float64() if numeric else pa.string()}
    column = pa.chunked_array([chunk.cast(*types, safe=False) for chunk in chunks])
    return (column.dictionary_encode() if column.type == pa.string() else column).to_pandas()


def _refuse_repeats(found: list[str], what: str) -> None:
    if repeated := [name for name, count in Counter(found).items() if count > 1]:
        raise InputError(f"{what} called {names.listed(repeated)}. Give each a name of its own.")
