"""Files to one table, with every row's file and line kept for later messages."""

import bz2
import gzip
import logging
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.limits import check_limit
from deq_rul.importing.nasa import true_rul
from deq_rul.importing.sheets import Sheet, read_delimited, read_workbook
from deq_rul.importing.spelling import TRUTH, parse_numbers, with_decimal_points
from deq_rul.importing.tables import describe_words, file_stem, mark_origin, plain_text, refuse_repeats

logger = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LARGE_BYTES = 200_000_000  # from here on, columns take their final, compact types as they are read
COMPRESSION_RATIO = 5  # about what gzip makes of a table of readings

File = Path | zipfile.Path


@dataclass(frozen=True)
class _Part:
    """One file's columns, each in chunks that need not share a type."""

    columns: dict[str, list[pa.Array]]
    lines: np.ndarray


def read_table(paths: Sequence[Path | zipfile.Path], unit: str | None = None) -> pd.DataFrame:
    """Read files, folders and zips as one table. `unit` names the unit column, if it is known.

    Where a folder or several files have no unit column, each file is a unit, named by its stem.
    """
    files = [file for path in paths for file in _files_in(path)]
    if not files:
        raise InputError("No file was given. Name a table, or a folder with a file for each unit.")
    check_limit("files", len(files), "The input")
    check_limit("bytes", sum(map(_size, files)), "The input")
    unpacked = sum(_size(file) * (COMPRESSION_RATIO if file.suffix.lower() in COMPRESSED else 1) for file in files)
    parts = []
    rows = 0
    separators: dict[str, str] = {}
    for file in files:
        parts.append(_read(file, unit, unpacked > LARGE_BYTES, separators))
        rows += len(parts[-1].lines)
        check_limit("rows", rows, "The input")
    frame = _stack(parts)
    unit_column = names.find(unit, list(frame)) or next(iter(names.matching(names.UNIT, frame)), None)
    is_folder = isinstance(paths[0], Path) and paths[0].is_dir()
    unit_from_file = not unit_column and (len(files) > 1 or is_folder)
    if unit_from_file:
        stems = [file_stem(file.name) for file in files]
        refuse_repeats(stems, "The units are named after their files, and several files are")
        owner = np.repeat(np.arange(len(files)), [len(part.lines) for part in parts])
        frame.insert(0, unit or "unit", pd.Categorical.from_codes(owner, stems))
    answers = _answers_beside(files[0]) if len(files) == 1 else None
    if answers and unit_column and not names.matching(names.LABEL, frame):
        frame["rul"] = true_rul(frame, unit_column, answers.read_text("utf-8-sig", "replace"), str(answers))
    return mark_origin(frame, [str(file) for file in files], [part.lines for part in parts], unit_from_file)


def _files_in(path: File) -> list[File]:
    path = Path(path) if isinstance(path, str) else path
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    inside: list[File]
    if path.is_dir():
        inside = sorted(path.iterdir(), key=str)
    elif isinstance(path, Path) and path.suffix.lower() == ".zip":
        with _reading(path):
            archive = zipfile.ZipFile(path)
        inside = [zipfile.Path(archive, member) for member in sorted(archive.namelist())]
        if len(inside) == 1:
            return inside
    else:
        return [path]
    tables = [file for file in inside if _format(file) in WORKBOOKS + PARQUET + TEXT]
    tables = [file for file in tables if not file.name.lower().startswith((".", "~$", "readme", "rul_"))]
    if not tables:
        raise InputError(f"{path} holds no CSV, TSV, Excel or Parquet file. Name the folder that does.")
    return tables


def _format(file: File) -> str:
    name = file.stem if file.suffix.lower() in COMPRESSED else file.name
    return Path(name).suffix.lower()


def _size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def _answers_beside(file: File) -> File | None:
    """The file `RUL_X` that goes with `test_X`, if there is one."""
    stem = file_stem(file.name).lower()
    if "test" not in stem:
        return None
    wanted = stem.replace("test", "rul", 1)
    folder = cast(File, file.parent)
    return next((other for other in folder.iterdir() if other.stem.lower() == wanted), None)


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{file} changes its encoding part of the way in. Save it as 'CSV UTF-8'.") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(f"{file} cannot be read ({error}). Check the file, or export it again.") from None


def _read(file: File, unit: str | None, is_large: bool, separators: dict[str, str]) -> _Part:
    decompress = COMPRESSED.get(file.suffix.lower(), lambda stream: stream)
    with _reading(file), file.open("rb") as raw, decompress(raw) as stream:
        if _format(file) in PARQUET:
            return _from_parquet(stream, str(file), unit)
        if _format(file) in WORKBOOKS:
            check_limit("Excel bytes", _size(file), file)
            return _from_sheet(read_workbook(stream, str(file)), str(file), unit, is_large)
        return _from_sheet(read_delimited(stream, str(file), _size(file), separators), str(file), unit, is_large)


def _from_parquet(stream: IO[bytes], source: str, unit: str | None) -> _Part:
    import pyarrow.parquet as pq

    schema = pq.read_schema(stream)
    check_limit("columns", len(schema), source)
    refuse_repeats(schema.names, f"Several columns of {source} are")
    text = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    with pq.ParquetFile(stream, read_dictionary=text) as file:
        rows = file.metadata.num_rows
        check_limit("rows", rows, source)
        is_large = rows * len(schema) * 8 > LARGE_BYTES
        columns: dict[str, list[pa.Array]] = {name: [] for name in schema.names}
        for name in schema.names:
            for chunk in file.read([name]).column(0).chunks:
                narrow = is_large and chunk.type == pa.float64() and name != unit
                columns[name].append(_narrowed(chunk.to_numpy(False), name) if narrow else chunk)
    return _Part(columns, np.arange(1, rows + 1, dtype=np.int32))


def _from_sheet(sheet: Sheet, source: str, unit: str | None, is_large: bool) -> _Part:
    header = [plain_text(name) or f"Unnamed: {i}" for i, name in enumerate(sheet.names)]
    refuse_repeats(header, f"Several columns of {source} are")
    as_typed = {names.find(unit, header), *filter(names.is_identifier, header)}
    columns: dict[str, list[pa.Array]] = {name: [] for name in header}
    words: dict[str, Counter[str]] = {name: Counter() for name in header}
    lines = [np.empty(0, np.int32)]
    rows = 0
    for block, line_numbers in sheet.blocks:
        if not (keep := _data_rows(block)).all():
            block = [text.filter(keep) for text in block]
        lines.append(line_numbers[keep])
        rows += len(lines[-1])
        check_limit("rows", rows, source)
        for name, text in zip(header, block, strict=True):
            if name in as_typed:
                columns[name].append(text.dictionary_encode())
            elif is_large:
                columns[name].append(_compact(text, name, sheet.decimal_comma, words[name]))
            else:
                columns[name].append(_typed(text, sheet.decimal_comma))
    for name in header:
        if words[name]:
            logger.info("%s", describe_words(name, words[name]))
    return _Part(columns, np.concatenate(lines))


def _data_rows(block: list[pa.Array]) -> np.ndarray:
    """False for the empty rows, and for a row of totals below the others."""
    keep = np.zeros(len(block[0]), bool)
    for text in block:
        keep |= pc.not_equal(pc.utf8_trim_whitespace(text), "").to_numpy(False)
        if keep.all():
            break
    if keep.any():
        last = np.flatnonzero(keep)[-1]
        keep[last] = names.key(block[0][last].as_py()) not in ("total", "totals", "grandtotal", "sum")
    return keep


def _typed(text: pa.Array, decimal_comma: bool) -> pa.Array:
    """Numbers, if every cell is one or is missing and none is a name such as `007`. Otherwise text."""
    encoded = text.dictionary_encode()
    cells = with_decimal_points(encoded.dictionary) if decimal_comma else encoded.dictionary
    values, is_word, is_garbled = parse_numbers(cells)
    are_whole = np.array_equal(values, np.trunc(values)) and np.abs(values).max(initial=0) < 2**53
    padded = pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py() if are_whole else False
    if is_word.any() or is_garbled.any() or padded:
        return pa.DictionaryArray.from_arrays(encoded.indices, cells)
    return pa.array(values.astype(np.int64) if are_whole else values).take(encoded.indices)


def _compact(text: pa.Array, name: str, decimal_comma: bool, words: Counter[str]) -> pa.Array:
    """As `_typed`, but never text that is mostly fractions or timestamps: as text, those would fill the memory."""
    sample = _typed(text[:: max(len(text) // 1000, 1)], decimal_comma)
    if pa.types.is_dictionary(sample.type):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us"))
        sample = pa.array(parse_numbers(sample.dictionary).values)
    if names.matching(names.VALUE, [name]) or (sample.to_numpy(False) % 1 > 0).any():
        values, is_word, is_garbled = parse_numbers(with_decimal_points(text) if decimal_comma else text)
        states = text.filter(is_word).to_pylist()
        # Words that are more than a gap, such as a tag's `Running`, are read later, and so must stay.
        if not is_garbled.any() and not any(word.lower() in TRUTH for word in set(states)):
            words.update(states)
            return _narrowed(values, name)
    return _typed(text, decimal_comma)


def _narrowed(values: np.ndarray, name: str) -> pa.Array:
    """Float32, which the readings end up as anyway, unless the column may be a clock or a countdown."""
    head = values[:1000]
    is_steady = max((head[1:] > head[:-1]).sum(), (head[1:] < head[:-1]).sum()) > 0.8 * len(head)
    is_named = names.matching(names.TIME, [name]) or names.matching(names.LABEL, [name])
    needs_precision = is_steady or is_named or (np.abs(values) > 2**24).any()
    return pa.array(values).cast(pa.float64() if needs_precision else pa.float32())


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
        chunks = [chunk for part in parts for chunk in part.columns.pop(name, None) or [pa.nulls(len(part.lines))]]
        columns[name] = _joined(chunks)
        del chunks
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def _joined(chunks: list[pa.Array]) -> pd.Series:
    types = {chunk.type for chunk in chunks} - {pa.null()} or {pa.float64()}
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types) and len(types) > 1:
        types = {pa.float64()}
    if len(types) == 1 and not pa.types.is_dictionary(*types):
        return pa.chunked_array([chunk.cast(*types, safe=False) for chunk in chunks]).to_pandas()
    encoded = [chunk.cast(pa.string()).dictionary_encode() for chunk in chunks]
    return pa.chunked_array(encoded).to_pandas()
