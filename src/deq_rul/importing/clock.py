"""Dates and timestamps, however they are spelled."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import SECONDS, Layout, seconds_in
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.tables import Table

DAY = SECONDS["days"]
_DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}[./-]\d\d?[./-]\d|\d{{4}}-\d\d$|\d{{8}}T\d|{_DAY_AND_MONTH}"
    rf"|(\w+,? )?(\d\d?[ .-]*{_MONTH}\w*|{_MONTH}\w*\.? \d\d?)[ ,.-]+\d\d",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_ZONE_NAME = r" ([A-Z]{3,4})$"
_ZONE_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|([+-])(\d\d):?(\d\d)?)$")
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "BST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
    **{"JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_UNITS = {
    "cycles": "cycles?",
    "hours": "hours?|hrs?|h|hourmeter",
    "days": "days?|d",
    "weeks": "weeks?",
    "months": "months?",
    "minutes": "minutes?|min",
    "seconds": "seconds?|secs?|s",
    "km": "km",
    "miles": "miles",
}
UNNAMED_UNIT = "time units"


class Instants(NamedTuple):
    stamps: np.ndarray  # datetime64, in UTC where the input has offsets
    day_first: bool | None


def as_ticks(times: np.ndarray) -> np.ndarray:
    """Times as float64: numbers as they are, and dates as seconds since 1970."""
    if times.dtype.kind == "M":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return times.astype(float)


def ticks_per_age(layout: Layout) -> float:
    return layout.calendar.seconds if layout.calendar else 1.0


def span_ticks(span: str | float | None, layout: Layout) -> float:
    """A span in the layout, such as `every`, as ticks. With dates, a bare number is in the fleet's unit of time."""
    if not isinstance(span, str):
        return (span or 0.0) * ticks_per_age(layout)
    return seconds_in(span) if layout.calendar else layout.span(span)


def period_starts(ticks: np.ndarray, period: float) -> np.ndarray:
    """The start of the period that each time lies in. Periods are fixed, whatever rows a table has."""
    return np.floor(ticks / period + 1e-9) * period if period else ticks


def unit_in_name(name: str) -> str:
    units = [unit for word in names.words(name) for unit, form in _UNITS.items() if re.fullmatch(form, word)]
    return units[-1] if units else UNNAMED_UNIT


def _mostly(table: Table, name: str, test: Callable[[str], object]) -> bool:
    if table.is_numeric(name):
        return False
    column = table.columns[name]
    sample = column[:: max(table.rows // 200, 1)]
    cells = [cell for cell in map(str, sample) if re.search(r"\d", cell)]
    if not cells and table.rows > len(sample):  # a sparse column, such as a date on the rows of failures alone
        cells = [str(cell) for cell in column[pd.notna(column) & (column != "")][:200]]
    return sum(bool(test(cell.strip())) for cell in cells) > len(cells) / 2


def holds_dates(table: Table, name: str) -> bool:
    return table.columns[name].dtype.kind == "M" or _mostly(table, name, _DATE.match)


def holds_instants(table: Table, name: str) -> bool:
    """Dates, also as numbers."""
    return _from_numbers(table.numbers(name), name) is not None if table.is_numeric(name) else holds_dates(table, name)


def holds_times_of_day(table: Table, name: str) -> bool:
    return _mostly(table, name, _TIME_OF_DAY.fullmatch)


def utc_offset(table: Table, name: str) -> float | None:
    """The seconds by which the column's first timestamp is ahead of UTC, or None if it has no zone."""
    cell = table.columns[name][0]
    if isinstance(cell, pd.Timestamp):
        return None if (offset := cell.utcoffset()) is None else offset.total_seconds()
    if match := _ZONE_OFFSET.search(re.sub(_ZONE_NAME, _as_offset, str(cell).strip())):
        sign, hours, minutes = match.groups("0")
        return (-1 if sign == "-" else 1) * (int(hours) * SECONDS["hours"] + int(minutes) * SECONDS["minutes"])
    return None


def read_times(table: Table, layout: Layout) -> np.ndarray:
    """The time column: datetime64 if the layout has a calendar, and else numbers."""
    name = table.require(str(layout.time), "time")
    if layout.calendar is None:
        times = table.numbers(name)
        if not (valid := (times >= 0) & (times < 1e18)).all():
            table.refuse(name, ~valid, "is not a running time. Give every row its time since new, 0 or more.")
        are_whole = not table.is_numeric(name) and (times % 1 == 0).all()
        return times.astype(np.int64) if are_whole else times
    instants = read_instants(table, name, table.find(layout.time_of_day), layout.day_first)
    if instants is None:
        table.refuse(name, np.ones(1, bool), "is not a date, and the model was fitted on dates. Give dates.")
    return instants.stamps


def read_optional_ticks(table: Table, name: str, layout: Layout, day_first: bool | None) -> np.ndarray:
    """Another column of times like the readings' own, as ticks, with NaN for an empty cell."""
    if layout.calendar is None:
        return table.numbers(name).astype(float)
    if (instants := read_instants(table, name, day_first=day_first, may_be_empty=True)) is not None:
        return as_ticks(instants.stamps)
    if (filled := ~np.isnan(table.numbers(name))).any():
        table.refuse(name, filled, "is not a date, as the readings' times are. Write it as 2024-01-31.")
    return np.full(table.rows, np.nan)


def read_instants(
    table: Table, name: str, time_of_day: str | None = None, day_first: bool | None = None, may_be_empty: bool = False
) -> Instants | None:
    """The column as points in time, or None if it holds plain running time.

    `time_of_day` is a column that completes dates which have none. `day_first` settles dates such as
    01/02/2024 where the column itself does not.
    """
    if table.columns[name].dtype.kind == "M":
        stamps = pd.DatetimeIndex(table.columns[name], copy=False)
    elif holds_dates(table, name):
        stamps, day_first = _from_text(table, name, day_first)
    elif (stamps := _from_numbers(table.numbers(name), name)) is None:
        return None
    if stamps.hasnans:
        wrong = stamps.isna()
        if may_be_empty:
            codes, cells = table.text(name)
            wrong = wrong & np.array([cell.lower() not in MISSING for cell in cells])[codes]
        if wrong.any():
            table.refuse(name, wrong, "is not a date. Write it as 2024-01-31 or 2024-01-31 14:30.")
    if time_of_day and (stamps == stamps.normalize()).all():
        stamps = stamps + _since_midnight(table, time_of_day)
    return Instants((stamps.tz_convert(None) if stamps.tz else stamps).to_numpy(), day_first)


def _since_midnight(table: Table, name: str) -> pd.TimedeltaIndex:
    codes, cells = table.text(name)
    on_one_day = [f"1970-01-01 {cell}" if _TIME_OF_DAY.fullmatch(cell) else "" for cell in cells]
    times = pd.to_datetime(on_one_day, format="mixed", errors="coerce")
    if times.hasnans:
        table.refuse(name, times.isna()[codes], "is not a time of day. Write it as 14:30 or 14:30:05.")
    return (times - pd.Timestamp(0)).as_unit("us")[codes]


def _from_numbers(values: np.ndarray, name: str) -> pd.DatetimeIndex | None:
    """Unix time from 1989 on, and in a column named as a date also 20240131 and spreadsheet day numbers."""
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 6e8 * scale < low <= high < 4.2e9 * scale and unit_in_name(name) != "cycles":
            return pd.to_datetime(values, unit=unit)
    if re.search("date|stamp", names.key(name)) or names.matching(names.INSTALLED, [name]):
        if 19_000_000 < low <= high < 22_000_000:
            return pd.to_datetime(values, format="%Y%m%d", errors="coerce")
        if 20_000 < low <= high < 80_000:
            return pd.to_datetime(values, unit="D", origin="1899-12-30").round("s")
    return None


def _as_offset(zone: re.Match[str]) -> str:
    return f"{_ZONE_HOURS[zone[1]]:+03}:00" if zone[1] in _ZONE_HOURS else ""


def _from_text(table: Table, name: str, day_first: bool | None) -> tuple[pd.DatetimeIndex, bool | None]:
    codes, cells = table.text(name)
    text = pd.Series(cells, dtype="str")
    if (zoned := text.str.contains(r":\d\d(?: [AP]M)? [A-Z]{3,4}$")).any():
        text[zoned] = text[zoned].str.replace(_ZONE_NAME, _as_offset, regex=True)
    if (local := text.str.match(_DAY_AND_MONTH)).any():
        day_first = _is_day_first(text[local], day_first, f"{table.source}, column '{name}'")
        text[local] = _year_first(text[local], day_first is not False)
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if others := [i for i in np.flatnonzero(stamps.isna()) if _DATE.match(text[i])]:
        stamps[others] = pd.to_datetime(text[others], format="mixed", utc=True, errors="coerce")
    return pd.DatetimeIndex(stamps.dt.tz_convert(None))[codes], day_first


def _is_day_first(dates: pd.Series, expected: bool | None, source: str) -> bool | None:
    """As the dates show it, or else as `expected`."""
    parts = dates.str.extract(_DAY_AND_MONTH)
    first = parts[0].astype(int)
    second = parts[2].astype(int)
    if first.max() > 12 or second.max() > 12:
        return bool((first > 12).sum() >= (second > 12).sum())
    if expected is None and (parts[1] == ".").all():
        return True
    if expected is None and (first != second).any():
        raise InputError(
            f"{source}: '{dates[first != second].iloc[0]}' may have the day or the month first. Pass --layout a file "
            "with the line `day_first: true` or `day_first: false`, or write dates as 2024-01-31."
        )
    return expected


def _year_first(dates: pd.Series, day_first: bool) -> pd.Series:
    parts = dates.str.extract(_DAY_AND_MONTH)
    day = parts[0 if day_first else 2].str.zfill(2)
    month = parts[2 if day_first else 0].str.zfill(2)
    year = parts[3].where(parts[3].str.len() == 4, np.where(parts[3] < "69", "20", "19") + parts[3])
    rewritten = year + "-" + month + "-" + day + dates.str.replace(_DAY_AND_MONTH, "", regex=True)
    return rewritten.where(month <= "12", "")  # a lenient parser would swap the day and the month
