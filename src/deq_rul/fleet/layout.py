"""What each column of a fleet's table means: as the user says it, and as it was understood."""

from pydantic import BaseModel, ConfigDict

from deq_rul.fleet.names import listed


class Hints(BaseModel):
    """Column names from the user. "none" for unit, time, event or label says that there is no such column."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: str | None = None
    time: str | None = None
    event: str | None = None
    label: str | None = None
    conditions: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()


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
    ignored: dict[str, str] = {}  # column -> reason
    time_unit: str = "cycles"
    calendar: Calendar | None = None
    levels: dict[str, tuple[str, ...]] = {}  # of text conditions, whose codes are positions in these
    unit_from_file: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.conditions + self.sensors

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
