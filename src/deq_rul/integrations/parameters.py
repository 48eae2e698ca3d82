"""Kedro's parameters, layered and validated for each fleet. Nothing here needs Kedro."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt
from pydantic_core import to_jsonable_python

from deq_rul.config import OpenShare, Settings, merge, validated
from deq_rul.errors import InputError
from deq_rul.importing.sources import Source
from deq_rul.storage import Record
from deq_rul.studies.variants import Study

PROJECT_KEYS = ("fleets", "per_fleet", "studies", "run_studies")
FLEET_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
MISSPELLING = 0.8  # difflib's similarity, from which an unused key is taken for a misspelt setting

Span = float | str  # in the fleet's unit of time, or with a unit of its own, such as "2W"


def _listed(given: Any) -> Any:
    return given if given is None or isinstance(given, list | tuple) else [given]


class Data(Source):
    as_of: float | str | None = None  # the moment that the pipelines for units in service answer for


class Plan(Record):
    """A lead time or a failure cost may name an attribute. Null takes that of `maintenance`."""

    lead_time: Span | None = None
    failure_cost: float | str | None = None
    capacity: PositiveInt | None = None
    period: Span | None = None


class Forecast(Record):
    within: Annotated[tuple[Span, ...] | None, BeforeValidator(_listed)] = None
    level: OpenShare = 0.9
    by: str | None = None


class Audit(Record):
    since: float | str | None = None
    against: Path | None = None  # the folder of a second model, to compare with


class FleetParameters(Settings):
    """The settings of the fit, with those that only the pipelines have."""

    data: Data
    plan: Plan = Plan()
    forecast: Forecast = Forecast()
    audit: Audit = Audit()


def leaves(nested: Any, prefix: str = "") -> dict[str, Any]:
    """JSON values by dotted key, such as `training.steps`."""
    value = to_jsonable_python(nested)
    if not isinstance(value, dict):
        return {prefix: value}
    parts = (leaves(item, f"{prefix}.{key}" if prefix else key) for key, item in value.items())
    return {key: item for part in parts for key, item in part.items()}


def fleet_names(parameters: Mapping[str, Any]) -> list[str]:
    fleets = _listed(parameters.get("fleets"))
    if not fleets:
        raise InputError("The parameter `fleets` must list at least one fleet.")
    for fleet in fleets:
        if not isinstance(fleet, str) or not FLEET_NAME.fullmatch(fleet):
            raise InputError(f"'{fleet}' cannot name a fleet. Start with a letter, then use letters, digits, _ and -.")
    return list(dict.fromkeys(fleets))


def for_fleet(parameters: Mapping[str, Any], fleet: str) -> dict[str, Any]:
    """The shared keys, with the fleet's own over them."""
    shared = {key: value for key, value in parameters.items() if key not in PROJECT_KEYS}
    return merge(shared, (parameters.get("per_fleet") or {}).get(fleet) or {})


def _chosen_studies(parameters: Mapping[str, Any]) -> dict[str, Any]:
    studies = parameters.get("studies") or {}
    chosen = _listed(parameters.get("run_studies")) or list(studies)
    if unknown := set(chosen) - set(studies):
        raise InputError(f"run_studies names {', '.join(sorted(unknown))}, which `studies` does not define.")
    return {name: validated(Study, studies[name]).model_dump() for name in chosen}


def parse_fleet(layers: Mapping[str, Any]) -> FleetParameters:
    return validated(FleetParameters, {key: layers[key] for key in FleetParameters.model_fields if key in layers})


def resolve(parameters: Mapping[str, Any], command_line: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each fleet, every setting with its value, and the user's own parameters as they are."""
    studies = _chosen_studies(parameters)
    resolved = {}
    for fleet in fleet_names(parameters):
        layers = merge(for_fleet(parameters, fleet), for_fleet(merge(command_line), fleet), {"data.name": fleet})
        resolved[fleet] = layers | parse_fleet(layers).model_dump(mode="json") | {"studies": studies}
    return resolved


def refuse_misspellings(unused: Iterable[str], command_line: Mapping[str, Any]) -> None:
    """`unused` are keys that are no setting and that no node reads. A file may hold those that resemble no setting."""
    defaults = FleetParameters(data=Data(name=""))
    settings = [*PROJECT_KEYS, *FleetParameters.model_fields, *leaves(defaults)]
    by_last_word = {key.rpartition(".")[2]: key for key in reversed(settings)}
    for key in unused:
        if similar := difflib.get_close_matches(key, by_last_word, 1, MISSPELLING):
            raise InputError(f"`{key}` is not a setting, and no node reads it. Is it `{by_last_word[similar[0]]}`?")
        if key in command_line:
            raise InputError(f"`{key}` is not a setting, and no node reads it. See docs/configuration.md.")
