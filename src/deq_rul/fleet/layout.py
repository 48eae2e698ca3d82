"""What a fleet's tables mean: as the user says it, and as it was understood. docs/files.md explains each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, NonNegativeFloat, PositiveFloat

from deq_rul.errors import InputError
from deq_rul.fleet.names import listed

SECONDS = {"weeks": 604_800.0, "days": 86_400.0, "hours": 3_600.0, "minutes": 60.0, "seconds": 1.0}
_SECONDS_BY_SPELLING = {
    "w|wks?|weeks?": SECONDS["weeks"],
    "d|days?": SECONDS["days"],
    "h|hrs?|hours?": SECONDS["hours"],
    "mins?|minutes?": SECONDS["minutes"],
    "s|secs?|seconds?": SECONDS["seconds"],
    "ms": 1e-3,
    "mo|months?": 365.25 / 12 * SECONDS["days"],
    "y|yrs?|years?": 365.25 * SECONDS["days"],
}


def seconds_in(span: str) -> float:
    """The length of a span with a unit, such as "2W" or "90 min". A bare "m" could be minutes or months."""
    for spelling, seconds in _SECONDS_BY_SPELLING.items():
        if match := re.fullmatch(rf"(\d+\.?\d*|\.\d+)? ?({spelling})", span.strip().lower()):
            return float(match[1] or 1) * seconds
    raise InputError(f"'{span}' is not a length of time. Give a number, or one with a unit: 30min, 6h, 14D, 2W, 3mo.")


def _as_words(given: Any) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    return [str(word) for word in several if word is not None]


def _as_number_if_one(given: Any) -> Any:
    return float(given) if isinstance(given, str) and re.fullmatch(r"\d+\.?\d*|\.\d+", given) else given


Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
NumberOrText = Annotated[NonNegativeFloat | str | None, BeforeValidator(_as_number_if_one)]
AgeKind = Literal["meter", "reset_meter", "installed", "running"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Hints(_Frozen):
    """What the user says with flags. "none" says that there is no such column."""

    unit: str | None = None
    time: str | None = None
    event: str | None = None
    label: str | None = None
    conditions: Words | None = None
    ignore: Words = ()
    failure: Words = ()  # the kinds of log entry, or the values of the event column, that are failures
    renewal: Words = ()  # those that are planned renewals
    threshold: str | None = None  # such as "capacity<=0.88"
    age: NumberOrText = None  # the column with an hour meter, an install date or a running flag
    every: NumberOrText = None  # the span that rows are summarised over, such as "1D"
    layout: Path | None = None  # a layout file. Only the keys that it lacks are proposed


class Calendar(_Frozen):
    """How timestamps become ages."""

    seconds: PositiveFloat  # that pass in one unit of age, at the fleet's usual duty
    step: NonNegativeFloat  # the usual age between readings, and so a new unit's age at its first
    row_seconds: NonNegativeFloat = 0  # that a reading covers from its timestamp on: a day, for a daily mean
    starts_new: bool = True  # whether a history in service is taken to begin with a new unit


class LogLayout(_Frozen):
    """The maintenance log's columns, and how its entries are used."""

    unit: str | None = None
    time: str
    until: str | None = None  # when the work ended
    kinds: Words = ()  # the columns that say what an entry is
    day_first: bool | None = None
    same_repair: NumberOrText = None  # failures and renewals this close together are one
    inputs: dict[str, str] = {}  # sensor -> the kind of entry that it gives the time since
    memory: NumberOrText = None  # how long before its record an asset with no such entry is taken to have had one


class Layout(_Frozen):
    """Stored in the model, so that prediction reads tables as training did."""

    # Whose rows they are
    unit: str | None = None
    unit_from_file: bool = False
    restarts: bool = False  # a new life begins wherever the time starts again
    asset: str | None = None  # the machine, where each unit is one of its lives
    register_unit: str | None = None  # the register's unit column

    # Long tables
    tag: str | None = None
    tag_separator: str | None = None  # between the unit and the tag itself, as in `P-101.temp`
    value: str | None = None
    quality: str | None = None
    staggered: bool = False  # the tags have timestamps of their own

    # Time
    time: str | None = None
    time_of_day: str | None = None  # beside a time column of bare dates
    day_first: bool | None = None
    time_unit: str = "cycles"
    calendar: Calendar | None = None
    every: NumberOrText = None  # 0 summarises the rows that share a time
    regime_widths: dict[str, PositiveFloat] = {}  # condition -> the most that it differs within one regime
    age: NumberOrText = None  # a column, or every unit's age at its first row
    age_kind: AgeKind | None = None
    age_from_new: bool = True  # false where the meter or install date goes back past renewals that nobody logged

    # How lives end
    event: str | None = None
    fails_at: Literal["first", "last"] = "last"  # which of several rows in a run of failure marks
    runs_on: bool = False  # the asset is back in service after an event
    kind: str | None = None  # the column with the kind of failure
    end: str | None = None  # the column with the time of each unit's end
    label: str | None = None  # true RUL
    threshold: str | None = None
    log: LogLayout | None = None
    failure: Words = ()
    renewal: Words = ()
    neither: Words = ()
    repair_day: Literal["before", "after", "unknown"] = "unknown"  # when the readings of that day were taken

    # Inputs
    conditions: Words = ()
    sensors: Words = ()
    spreads: dict[str, str] = {}  # sensor -> the column whose standard deviation it is, within summarised rows
    attributes: Words = ()  # fixed for a life
    levels: dict[str, Words] = {}  # of text conditions, whose codes are positions in these, and of text attributes
    ignored: dict[str, str] = {}  # column -> reason
    registered: dict[str, dict[str, str | float]] = {}  # attribute -> asset -> its value in the training register

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of `Lives.values`."""
        return self.conditions + self.sensors

    @property
    def measured(self) -> tuple[str, ...]:
        """The sensors that are read, rather than worked out from other columns or the log."""
        derived = self.spreads | self.log.inputs if self.log else self.spreads
        return tuple(name for name in self.sensors if name not in derived) if derived else self.sensors

    @property
    def reading_columns(self) -> tuple[str, ...]:
        """Every column that is used if readings in service have it."""
        age = self.age if isinstance(self.age, str) else None
        event = self.event if self.runs_on else None
        roles = (self.unit, self.time, self.time_of_day, self.tag, self.value, self.quality, age, event)
        return tuple(dict.fromkeys([*filter(None, roles), *self.conditions, *self.measured, *self.attributes]))

    def span(self, value: float | str) -> float:
        """A length of time such as 14, "14" or "2W", in the fleet's unit of time."""
        try:
            return float(value)
        except ValueError:
            seconds = seconds_in(str(value))
        if self.calendar:
            return seconds / self.calendar.seconds
        if self.time_unit in SECONDS:
            return seconds / SECONDS[self.time_unit]
        raise InputError(f"This fleet's time is in {self.time_unit}, so '{value}' has no length. Give a number.")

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
        try:
            if self.calendar is None:
                moment = float(value)
            elif isinstance(value, str | int | float):
                moment = pd.to_datetime(str(value), format="ISO8601").to_datetime64()
            else:
                moment = pd.Timestamp(value).to_datetime64()
        except (TypeError, ValueError):
            moment = np.nan
        if not np.isfinite(moment):
            form = (
                "a date, as in 2024-01-31 or '2024-01-31 14:30'" if self.calendar else f"a number of {self.time_unit}"
            )
            raise InputError(f"'{value}' is not a time of this fleet. Give {form}.")
        return moment

    def to_yaml(self) -> str:
        """The layout file, which `--layout` takes back."""
        import yaml

        keys = self.model_dump(mode="json", exclude_defaults=True)
        always = self.model_dump(mode="json", include={"unit", "time", "event", "conditions", "sensors", "attributes"})
        in_order = {key: (always | keys)[key] for key in type(self).model_fields if key in always | keys}

        class Dumper(yaml.SafeDumper):
            """Lists on one line, and mappings a key to a line."""

        Dumper.add_representer(list, lambda out, items: out.represent_sequence("tag:yaml.org,2002:seq", items, True))
        return yaml.dump(in_order, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110)

    def describe(self) -> str:
        clock = " and ".join(filter(None, (self.time, self.time_of_day)))
        lines = [
            ("unit", self._describe_unit()),
            ("asset", self.asset),
            ("long table", self.tag and f"'{self.value}' for each '{self.tag}'"),
            ("time", f"{clock or 'row order'}, in {self.time_unit}"),
            ("age", self.age_kind and f"from '{self.age}' ({self.age_kind.replace('_', ' ')})"),
            ("rows", None if self.every is None else f"summarised every {self.every or 'time'}"),
            ("event", self._describe_event()),
            ("end", self.end),
            ("label", self.label or "none"),
            ("conditions", listed(self.conditions) or "none"),
            ("sensors", listed(self.sensors)),
            ("attributes", listed(self.attributes)),
            *(("ignored", f"'{name}': {reason}") for name, reason in self.ignored.items()),
        ]
        return "\n".join(f"{role:<11}{meaning}" for role, meaning in lines if meaning)

    def _describe_unit(self) -> str:
        if self.restarts:
            return f"{self.unit or 'none'}: a new life wherever the time starts again"
        return "a file each" if self.unit_from_file else self.unit or "none: the table is one unit"

    def _describe_event(self) -> str:
        sources = [self.event, self.log and "the log", self.threshold]
        if any(sources):
            return ", ".join(str(source) for source in sources if source)
        return "none: by the label" if self.label else "none: every unit fails at its last row"
