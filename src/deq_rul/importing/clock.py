"""Dates and timestamps, however they are spelled, as seconds."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deq_rul.fleet import names
from deq_rul.importing.table import Table

SECONDS = {"weeks": 604_800.0, "days": 86_400.0, "hours": 3_600.0, "minutes": 60.0, "seconds": 1.0}
_DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}[./-]\d\d?[./-]\d|\d{{4}}-\d\d$|\d{{8}}T\d|{_DAY_AND_MONTH}"
    rf"|(\w+,? )?(\d\d?[ .-]*{_MONTH}\w*|{_MONTH}\w*\.? \d\d?)[ ,.-]+\d\d",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_UNITS = {
    "cycles": "cycles?",
    "hours": "hours?|hrs?|h",
    "days": "days?|d",
    "weeks": "weeks?",
    "months": "months?",
    "minutes": "minutes?|min",
    "seconds": "seconds?|secs?|s",
    "km": "km",
    "miles": "miles",
}


@dataclass(frozen=True)
class Instants:
    stamps: np.ndarray  # datetime64, in UTC where the input has offsets
    day_first: bool | None = None

    @property
    def seconds(self) -> np.ndarray:
        return (self.stamps - self.stamps.min()) / np.timedelta64(1, "s")


def unit_in_name(name: str) -> str:
    found = [unit for word in names.words(name) for unit, form in _UNITS.items() if re.fullmatch(form, word)]
    return found[-1] if found else "time units"


def _mostly(table: Table, name: str, test: Callable[[str], object]) -> bool:
    if table.is_numeric(name):
        return False
    sample = [str(cell).strip() for cell in table.columns[name][:: max(table.rows // 200, 1)]]
    sample = [cell for cell in sample if re.search(r"\d", cell)]
    return sum(bool(test(cell)) for cell in sample) > len(sample) / 2


def holds_dates(table: Table, name: str) -> bool:
    return table.columns[name].dtype.kind == "M" or _mostly(table, name, _DATE.match)


def holds_instants(table: Table, name: str) -> bool:
    """Dates, also as numbers."""
    return _from_numbers(table.numbers(name), name) is not None if table.is_numeric(name) else holds_dates(table, name)


def holds_times_of_day(table: Table, name: str) -> bool:
    return _mostly(table, name, _TIME_OF_DAY.fullmatch)


def _since_midnight(table: Table, name: str) -> pd.TimedeltaIndex:
    codes, cells = table.text(name)
    times = pd.to_datetime(
        [f"1970-01-01 {cell}" if _TIME_OF_DAY.fullmatch(cell) else "" for cell in cells],
        format="mixed",
        errors="coerce",
    )
    if times.hasnans:
        table.refuse(name, times.isna()[codes], "is not a time of day. Write it as 14:30 or 14:30:05.")
    return (times - pd.Timestamp(0)).as_unit("us")[codes]


def read_instants(
    table: Table, name: str, time_of_day: str | None = None, day_first: bool | None = None
) -> Instants | None:
    """The column as points in time, or None if it holds plain running time.

    `time_of_day` is a column that completes dates which have none. `day_first` settles dates such as
    01/02/2024 where the column itself does not.
    """
    if table.columns[name].dtype.kind == "M":
        stamps = pd.DatetimeIndex(table.columns[name])
    elif holds_dates(table, name):
        stamps, day_first = _from_text(table, name, day_first)
    elif (stamps := _from_numbers(table.numbers(name), name)) is None:
        return None
    if stamps.hasnans:
        table.refuse(name, stamps.isna(), "is not a date. Write it as 2024-01-31 or 2024-01-31 14:30.")
    if time_of_day and (stamps == stamps.normalize()).all():
        stamps = stamps + _since_midnight(table, time_of_day)
    return Instants((stamps.tz_convert(None) if stamps.tz else stamps).to_numpy(), day_first)


def _from_numbers(values: np.ndarray, name: str) -> pd.DatetimeIndex | None:
    """Unix time from 1989 on, and in a column named as a date also 20240131 and spreadsheet day numbers."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 6e8 * scale < low <= high < 4.2e9 * scale and unit_in_name(name) != "cycles":
            return pd.to_datetime(values, unit=unit)
    if re.search("date|stamp", names.key(name)):
        if 19_000_000 < low <= high < 22_000_000:
            return pd.to_datetime(values, format="%Y%m%d", errors="coerce")
        if 20_000 < low <= high < 80_000:
            return pd.to_datetime(values, unit="D", origin="1899-12-30").round("s")
    return None


def _from_text(table: Table, name: str, day_first: bool | None) -> tuple[pd.DatetimeIndex, bool | None]:
    codes, cells = table.text(name)
    text = pd.Series(cells, dtype="str")
    if (local := text.str.match(_DAY_AND_MONTH)).any():
        parts = text[local].str.extract(_DAY_AND_MONTH)
        first, second = parts[0].astype(int), parts[2].astype(int)
        if first.max() > 12 or second.max() > 12:
            day_first = bool((first > 12).sum() >= (second > 12).sum())
        elif (parts[1] == ".").all():
            day_first = True
        elif day_first is None and (first != second).any():
            doubtful = np.isin(codes, parts.index[first != second])
            table.refuse(name, doubtful, "may have the day or the month first. Write dates as 2024-01-31.")
        day, month = (second, first) if day_first is False else (first, second)
        year = parts[3].where(parts[3].str.len() == 4, np.where(parts[3] < "69", "20", "19") + parts[3])
        rest = text[local].str.replace(_DAY_AND_MONTH, "", regex=True)
        text[local] = year + "-" + month.map("{:02}".format) + "-" + day.map("{:02}".format) + rest
        text[month.index[month > 12]] = ""  # the lenient parser below would swap day and month
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if len(others := [i for i in np.flatnonzero(stamps.isna()) if _DATE.match(text[i])]):
        stamps[others] = pd.to_datetime(text[others], format="mixed", utc=True, errors="coerce")
    return pd.DatetimeIndex(stamps)[codes], day_first
