"""Long tables, with a row for each asset, time and tag, as wide ones with a column for each tag."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.importing.clock import as_ticks, period_starts, read_times, span_ticks
from deq_rul.importing.limits import check_limit
from deq_rul.importing.ordering import unit_codes
from deq_rul.importing.spelling import TRUTH
from deq_rul.importing.tables import Table, level_key

BATCH_ROWS = 2_000_000  # whole assets are pivoted this many rows at a time, which bounds the memory
_BAD_QUALITY = "bad|uncertain|questionable|invalid|error|fail(ed|ure)?"


def split_tags(table: Table, layout: Layout) -> Table:
    """The table with tags such as `P-101.temp` parted into the unit and the tag itself, if the layout has such."""
    if not layout.tag_separator or table.find(layout.unit):
        return table
    if (tag := table.find(layout.tag)) is None:
        return _stack_units(table, str(layout.unit), layout.tag_separator)
    codes, cells = table.text(tag)
    units, _, tags = zip(*(cell.rpartition(layout.tag_separator) for cell in cells), strict=True)
    parts = {str(layout.unit): pd.Categorical(units)[codes], tag: pd.Categorical(tags)[codes]}
    return table.with_columns(table.columns | parts)


def _stack_units(table: Table, unit: str, separator: str) -> Table:
    """A table with a column for each unit and tag, as one with the units below one another."""
    parts = {name: name.rpartition(separator) for name in table.columns if separator in name}
    units = list(dict.fromkeys(part[0] for part in parts.values()))
    if not units:
        return table
    columns = {unit: pd.Categorical(units).repeat(table.rows)}
    for name, (owner, _, tag) in parts.items():
        stacked = columns.setdefault(tag, np.full(len(units) * table.rows, np.nan))
        stacked.reshape(len(units), table.rows)[units.index(owner)] = table.numbers(name)
    shared = table.with_columns({name: column for name, column in table.columns.items() if name not in parts})
    repeated = shared.take(np.tile(np.arange(table.rows), len(units)))
    # Before a unit was installed and after it was removed, its columns are empty.
    is_read = np.any([~np.isnan(values) for name, values in columns.items() if name != unit], axis=0)
    return repeated.with_columns(repeated.columns | columns).take(np.flatnonzero(is_read))


def find_long_columns(table: Table, layout: Layout) -> tuple[str, str] | None:
    """The table's tag and value columns, if it is long. A model reads either shape, whichever it was fitted on."""
    if layout.tag and (tag := table.find(layout.tag)):
        return tag, table.require(str(layout.value), "value")
    if not layout.measured or layout.time is None or any(map(table.find, layout.measured)):
        return None
    tags = names.matching(names.TAG, table.columns)
    values = names.matching(names.VALUE, table.columns)
    return (tags[0], values[0]) if tags and values and tags[0] != values[0] else None


def widen(table: Table, layout: Layout, unit: str | None, tag: str, value: str, until: float = np.inf) -> Table:
    """A row for each asset and time up to `until`. Staggered tags are first averaged over each period of `every`.

    A row's other columns come from the latest of the rows that it is made of.
    """
    tag_codes, tags = _tags(table, tag)
    values = _values(table, value, tag_codes, table.find(layout.quality))
    units, _ = unit_codes(table, unit)
    times = read_times(table, layout)
    period = span_ticks(layout.every, layout) if layout.staggered else 0.0
    latest_rows = []
    blocks = []
    cells = 0
    for rows in _batches(units):
        ticks = as_ticks(times[rows])
        if until < np.inf:
            rows = rows[ticks <= until]
            ticks = ticks[ticks <= until]
        keys = {"unit": units[rows], "period": period_starts(ticks, period), "tag": tag_codes[rows]}
        by_time = np.argsort(ticks, kind="stable") if period else np.arange(len(rows))
        means = _mean_by(keys, values[rows], by_time)
        begins_row = np.ones(len(means), bool)
        begins_row[1:] = (np.diff(means["unit"]) != 0) | (np.diff(means["period"]) != 0)
        cells += int(begins_row.sum()) * len(tags)
        check_limit("cells as a wide table", cells, f"{table.source}, unless --every summarises it,")
        block = np.full((len(tags), begins_row.sum()), np.nan, np.float32)
        block[means["tag"], np.cumsum(begins_row) - 1] = means["value_mean"]
        blocks.append(block)
        latest_rows.append(rows[by_time[np.maximum.reduceat(means["rank_max"].to_numpy(), np.flatnonzero(begins_row))]])
    others = {name: column for name, column in table.columns.items() if name not in (tag, value)}
    wide = table.with_columns(others).take(np.concatenate(latest_rows))
    by_tag = {name: np.concatenate([block[code] for block in blocks]) for code, name in enumerate(tags)}
    for name in [layout.age, *layout.conditions]:
        # Historians record a state only when it changes.
        if name in by_tag and (name != layout.age or layout.age_kind == "running"):
            by_tag[name] = pd.Series(by_tag[name]).groupby(unit_codes(wide, unit)[0]).ffill().to_numpy()
    return wide.with_columns(by_tag | wide.columns)


def _tags(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's code, and the tags. Those that are spellings of one word are one."""
    codes, cells = table.text(name)
    if (cells == "").any():
        table.refuse(name, (cells == "")[codes], "names no tag. Fill it in, or remove the row.")
    check_limit("columns", len(cells), f"{table.source}, with a column for each '{name}',")
    merged, distinct = pd.factorize(np.array([level_key(cell) for cell in cells], object))
    counts = np.bincount(codes) if len(distinct) < len(cells) else np.ones(len(cells))
    tags = [cells[np.argmax((merged == code) * counts)] for code in range(len(distinct))]
    return codes if len(tags) == len(cells) else merged[codes], tags


def _values(table: Table, name: str, tag_codes: np.ndarray, quality: str | None) -> np.ndarray:
    values = table.numbers(name)
    if not table.is_numeric(name):
        # A tag with no numbers may be a state, such as `Running` and `Stopped`.
        codes, cells = table.text(name)
        has_numbers = np.bincount(tag_codes, np.isfinite(values)) > 0
        states = np.array([TRUTH.get(cell.casefold(), np.nan) for cell in cells])
        values = np.where(has_numbers[tag_codes], values, states[codes])
    if quality:
        codes, cells = table.text(quality)
        if (is_bad := np.array([names.has_word(_BAD_QUALITY, cell) for cell in cells])[codes]).any():
            table.note(f"{is_bad.sum():,} values of bad quality are treated as missing.")
            values = np.where(is_bad, np.nan, values)
    return values


def _batches(units: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of a few whole units at a time."""
    batch_of_unit = np.cumsum(np.bincount(units)) // BATCH_ROWS
    batch_of_row = batch_of_unit.astype(np.uint8)[units]
    for batch in np.unique(batch_of_unit):
        yield np.flatnonzero(batch_of_row == batch)


def _mean_by(keys: dict[str, np.ndarray], values: np.ndarray, by_time: np.ndarray) -> pd.DataFrame:
    """For each combination of the keys, in order: the mean value, and the latest row's place in `by_time`."""
    rank = np.empty(len(values), np.int64)
    rank[by_time] = np.arange(len(values))
    cells = pa.table({**keys, "value": pa.array(values, mask=~np.isfinite(values)), "rank": rank})
    means = cells.group_by(list(keys), use_threads=False).aggregate([("value", "mean"), ("rank", "max")]).to_pandas()
    return means.take(np.lexsort((means["period"], means["unit"])))
