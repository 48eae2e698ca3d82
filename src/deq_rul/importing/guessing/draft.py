"""A layout in the making: the keys that the user gave stand, and the others are open to proposal."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Hints, Layout, LogLayout
from deq_rul.importing.tables import Table

ROLES = ("unit", "asset", "tag", "value", "quality", "time", "time_of_day", "age", "event", "kind", "end", "label")
# `inspect` prints all of these, so a file that has them is whole, and a role that it leaves out is meant to be empty.
_WHOLE_FILE = {"unit", "time", "event", "conditions", "sensors", "attributes"}
_FOLLOW_FROM_OTHERS = {"calendar", "time_unit", "age_kind", "levels", "log", "register_unit", "unit_from_file"}


class Draft:
    def __init__(self, hints: Hints) -> None:
        keys = _read_layout_file(hints.layout) if hints.layout else {}
        self.log_keys: dict[str, Any] = keys.pop("log", None) or {}
        self.given = set(keys)
        if self.given >= _WHOLE_FILE:
            self.given |= Layout.model_fields.keys() - _FOLLOW_FROM_OTHERS
        for key in ("unit", "time", "event", "label", "threshold", "age", "every"):
            if (value := getattr(hints, key)) is not None:
                keys[key] = value
                self.given.add(key)
        if hints.conditions is not None:
            keys["conditions"] = [name for name in hints.conditions if name.lower() != "none"]
            self.given.add("conditions")
        self.layout = _validated(Layout, keys, hints.layout)
        if self.log_keys:
            partial_log = {"time": ""} | self.log_keys if isinstance(self.log_keys, dict) else self.log_keys
            log = _validated(LogLayout, partial_log, hints.layout)
            self.log_keys = {key: getattr(log, key) for key in self.log_keys}
        self.to_ignore = list(hints.ignore)
        self.overrule(
            failure=_moved(self.layout.failure, hints.failure, hints.renewal),
            renewal=_moved(self.layout.renewal, hints.renewal, hints.failure),
            neither=_moved(self.layout.neither, (), hints.failure + hints.renewal),
            every=None if str(self.layout.every).lower() == "none" else self.layout.every,
        )

    def is_open(self, key: str) -> bool:
        return key not in self.given

    def propose(self, **keys: Any) -> None:
        """Set those of the keys that the user did not give."""
        self.overrule(**{key: value for key, value in keys.items() if self.is_open(key)})

    def overrule(self, **keys: Any) -> None:
        self.layout = self.layout.model_copy(update=keys)

    def ignore(self, name: str, reason: str) -> None:
        self.overrule(ignored=self.layout.ignored | {name: reason})

    def free(self, table: Table) -> list[str]:
        """The table's columns that have no role yet."""
        taken = {*(getattr(self.layout, role) for role in ROLES), *self.layout.ignored, *self.layout.conditions}
        return [name for name in table.columns if name not in taken]

    def resolve(self, table: Table, *roles: str) -> None:
        """Give the user's names for these roles the table's spelling."""
        for role in roles:
            name = getattr(self.layout, role)
            if isinstance(name, str):
                is_none = name.lower() == "none" and table.find(name) is None
                self.overrule(**{role: None if is_none else spelled(table, name, role)})
        taken = [getattr(self.layout, role) for role in ROLES if role != "age"]
        taken = [*filter(None, taken), *self.layout.conditions, *self.layout.ignored]
        if twice := {name for name in taken if taken.count(name) > 1}:
            raise InputError(f"{names.listed(twice)} is named for two roles. Give each column one.")

    def leave_out_requested(self, table: Table, is_last_chance: bool) -> None:
        """Names to ignore may be a long table's tags or the register's columns, which come to light later."""
        for name in list(self.to_ignore):
            if table.find(name) or is_last_chance:
                self.ignore(spelled(table, name, "ignore"), "left out on request")
                self.to_ignore.remove(name)


def spelled(table: Table, name: str, role: str) -> str:
    if (column := table.find(name)) is None:
        key = f"--{role}" if role in ("condition", *Hints.model_fields) else f"the layout's `{role}`"
        raise InputError(f"{table.source} has no column '{name}'. Give {key} one of {names.listed(table.columns)}.")
    return column


def _moved(kinds: tuple[str, ...], added: tuple[str, ...], removed: tuple[str, ...]) -> tuple[str, ...]:
    """Flags overrule the layout file."""
    if both := set(added) & set(removed):
        raise InputError(f"{names.listed(both)} is given as a failure and as a renewal. Choose one.")
    return tuple(dict.fromkeys([*(kind for kind in kinds if kind not in removed), *added]))


def _read_layout_file(path: Path) -> dict[str, Any]:
    import yaml

    try:
        keys = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The layout {path} cannot be read: {error}") from None
    if not isinstance(keys, dict):
        raise InputError(f"{path} is not a layout. Write one with `deq-rul inspect`, and edit that.")
    return keys


def _validated(model: type[BaseModel], keys: Any, path: Path | None) -> Any:
    try:
        return model.model_validate(keys)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"The layout {path} is invalid. {faults}. See docs/files.md.") from None
