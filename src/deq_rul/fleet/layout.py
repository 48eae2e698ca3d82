"""What each column of a fleet's table means: as the user says it, and as it was understood."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict

from deq_rul.errors import InputError
from deq_rul.fleet.names import listed


def _as_words(given: Any) -> Any:
    several = given if isinstance(given, list | tuple) else [given]
    return [str(word) for word in several]


Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]


class Hints(BaseModel):
    """Column names from the user. "none" for unit, time, event or label says that there is no such column."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: str | None = None
    time: str | None = None
    event: str | None = None
    label: str | None = None
    conditions: tuple[str, ...] | None = None
    ignore: Words = ()
    failure: Words = ()  # the kinds of log entry, or the values of the event column, that are failures
    renewal: Words = ()  # those that are planned renewals
    threshold: str | None = None  # such as "capacity<=0.88"
    age: str | None = None  # the column with an hour meter, an install date or a running flag
    every: str | float | None = None  # the span that rows are summarised over, such as "1D"
    layout: Path | None = None  # a layout file, which is taken as it is


class Calendar(BaseModel):
    """How timestamps become ages."""

    model_config = ConfigDict(frozen=True)

    seconds: float  # in one unit of time
    step: float  # the usual time between rows, in that unit: a unit's age at its first row
    day_first: bool | None = None  # of the training dates, where they showed it


class Layout(BaseModel):
    """Stored in the model, so that prediction reads files as training did."""

    model_config = ConfigDict(frozen=True)

    unit: str | None = None
    time: str | None = None
    time_of_day: str | None = None  # beside a time column of bare dates
    event: str | None = None
    label: str | None = None  # true RUL
    conditions: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # fixed for a life
    ignored: dict[str, str] = {}  # column -> reason
    time_unit: str = "cycles"
    calendar: Calendar | None = None
    levels: dict[str, tuple[str, ...]] = {}  # of text conditions, whose codes are positions in these
    unit_from_file: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.conditions + self.sensors

    def span(self, value: float | str) -> float:
        """A length of time such as 14, "14" or "2W", in the fleet's unit of time."""
        try:
            return float(value)
        except ValueError:
            if self.calendar is None:
                raise InputError(f"'{value}' is not a number. Give it in {self.time_unit}.") from None
        return pd.Timedelta(value).total_seconds() / self.calendar.seconds

    def after(self, times: np.ndarray, spans: np.ndarray | float) -> np.ndarray:
        """The times that lie `spans` later. A span that is not finite gives NaN or NaT."""
        spans = np.where(np.isfinite(spans), spans, np.nan)
        if self.calendar is None:
            return times + spans
        return times + np.round(spans * self.calendar.seconds).astype("timedelta64[s]")

    def between(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The spans from `earlier` to `later`."""
        if self.calendar is None:
            return np.asarray(later - earlier, float)
        return (later - earlier) / np.timedelta64(1, "s") / self.calendar.seconds

    def instant(self, value: Any) -> Any:
        """A moment as the user typed it, as a time like those of `Lives.time`."""
        return float(value) if self.calendar is None else pd.Timestamp(value).to_datetime64()

    def to_yaml(self) -> str:
        import yaml

        return yaml.safe_dump(self.model_dump(mode="json", exclude_defaults=True), sort_keys=False)

    def describe(self) -> str:
        ends = "by the label" if self.label else "every unit fails at its last row"
        clock = " and ".join(filter(None, (self.time, self.time_of_day)))
        lines = [
            ("unit", "a file each" if self.unit_from_file else self.unit or "none: the table is one unit"),
            ("time", f"{clock or 'row order'}, in {self.time_unit}"),
            ("event", self.event or f"none: {ends}"),
            ("label", self.label or "none"),
            ("conditions", listed(self.conditions) or "none"),
            ("sensors", listed(self.sensors)),
            *(("ignored", f"'{name}': {reason}") for name, reason in self.ignored.items()),
        ]
        return "\n".join(f"{role:<11}{meaning}" for role, meaning in lines)
