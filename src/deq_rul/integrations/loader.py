"""Kedro's parameters, resolved into each fleet's settings and data source."""

import re
from pathlib import Path
from typing import Any, ClassVar

from kedro.config import OmegaConfigLoader
from kedro.framework import project

from deq_rul.config import Settings, merge, validated
from deq_rul.errors import InputError
from deq_rul.importing.sources import Source
from deq_rul.studies.variants import Study

_PACKAGED = Path(__file__).with_name("conf")  # in a wheel; a checkout keeps it at the root
CONF_SOURCE = str(_PACKAGED) if _PACKAGED.is_dir() else "conf"
LOADER_ARGUMENTS: dict[str, Any] = {
    "base_env": "base",
    "default_run_env": "base" if _PACKAGED.is_dir() else "local",
    "config_patterns": {"mlflow": ["mlflow*"]},
    "merge_strategy": {"parameters": "soft", "mlflow": "soft"},
}


def resolve(parameters: dict[str, Any], runtime: dict[str, Any]) -> dict[str, Any]:
    """Layer the shared settings, each fleet's own and the command line's, and validate them all."""
    shared, own = dict(parameters), ("fleets", "per_fleet", "studies", "run_studies")
    fleets, per_fleet, studies, chosen = (shared.pop(key, None) for key in own)
    fleets, chosen = ([names] if isinstance(names, str) else names for names in (fleets, chosen))
    overrides = {key: value for key, value in merge(runtime).items() if key not in own}
    if not fleets:
        raise InputError("The parameter `fleets` must list at least one fleet.")
    resolved: dict[str, Any] = {"fleets": fleets, "settings": {}, "sources": {}}
    for fleet in fleets:
        if not isinstance(fleet, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", fleet):
            raise InputError(f"'{fleet}' cannot name a fleet. Start with a letter, then use letters, digits, _ and -.")
        layers = merge(shared, (per_fleet or {}).get(fleet, {}), overrides)
        source = validated(Source, layers.pop("data", {}) | {"name": fleet})
        resolved["sources"][fleet] = source.model_dump(mode="json")
        resolved["settings"][fleet] = Settings.parse(layers).model_dump(mode="json")
    if unknown := set(chosen or ()) - set(studies or {}):
        raise InputError(f"run_studies names {', '.join(sorted(unknown))}, which `studies` does not define.")
    resolved["chosen_studies"] = {
        name: validated(Study, studies[name]).model_dump() for name in chosen or studies or {}
    }
    return resolved


class FleetConfigLoader(OmegaConfigLoader):
    """Pipelines are registered with no context, so the newest loader tells them which fleets there are."""

    newest: ClassVar["FleetConfigLoader | None"] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        FleetConfigLoader.newest = self
        project.pipelines.configure("deq_rul.pipeline_registry")

    def __getitem__(self, key: str) -> dict[str, Any]:
        found = super().__getitem__(key)
        return resolve(found, self.runtime_params) if key == "parameters" else found


def configured_fleets() -> list[str]:
    if (loader := FleetConfigLoader.newest) is None:  # a command with no session, such as `kedro registry list`
        loader = FleetConfigLoader(CONF_SOURCE, **LOADER_ARGUMENTS)
    return list(loader["parameters"]["fleets"])
