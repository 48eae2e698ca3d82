"""Kedro's configuration, with a section of parameters and a set of input tables for each fleet."""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from kedro.config import OmegaConfigLoader
from kedro.framework import project
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl

from deq_rul.config import merge
from deq_rul.integrations import parameters

_PACKAGED = Path(__file__).parents[1] / "conf"  # in a wheel; a checkout keeps it at the root
CONF_SOURCE = str(_PACKAGED) if _PACKAGED.is_dir() else "conf"
LOADER_ARGUMENTS: dict[str, Any] = {
    "base_env": "base",
    "default_run_env": "base" if _PACKAGED.is_dir() else "local",
    "config_patterns": {"mlflow": ["mlflow*"]},
    "merge_strategy": {"parameters": "soft", "mlflow": "soft"},
}

DATASETS = "deq_rul.integrations.datasets"
FLEET_TABLE = f"{DATASETS}.FleetTable"


class FleetConfigLoader(OmegaConfigLoader):
    """Pipelines are registered with no context, so the newest loader tells them which fleets there are."""

    newest: ClassVar["FleetConfigLoader | None"] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        FleetConfigLoader.newest = self
        project.pipelines.configure("deq_rul.pipeline_registry")

    @cached_property
    def _written(self) -> dict[str, Any]:
        return super().__getitem__("parameters")

    @cached_property
    def fleets(self) -> dict[str, dict[str, Any]]:
        """Each fleet's parameters, which nodes in its namespace get as `params:<fleet>.<key>`."""
        return parameters.resolve(self._written, self.runtime_params)

    def command_line(self, fleet: str) -> dict[str, Any]:
        """The fleet's parameters that were given for this run alone."""
        return parameters.for_fleet(merge(self.runtime_params), fleet)

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "parameters":
            return self._written | self.fleets
        if key == "catalog":
            return copy.deepcopy(self._catalog)
        return super().__getitem__(key)

    def lacks(self, fleet: str, table: str) -> bool:
        """Whether the fleet's `log` or `attributes` would be read from its `data` parameters, which name none."""
        entry = self._catalog.get(f"{fleet}.{table}", {})
        return entry.get("type") == FLEET_TABLE and not entry["data"][table]

    @cached_property
    def _catalog(self) -> dict[str, Any]:
        """A FleetTable becomes an entry for each fleet, with the fleet's `data`. The user's own entries win."""
        tables: dict[str, Any] = {}
        others = {}
        for name, entry in super().__getitem__("catalog").items():
            kind = entry.get("type") if isinstance(entry, dict) else None
            if kind == FLEET_TABLE:
                tables |= {
                    name.format(fleet=fleet): entry | {"data": own["data"]} for fleet, own in self.fleets.items()
                }
            elif name.endswith("_figure") and str(kind).endswith("MatplotlibDataset"):
                others[name] = entry | {"type": f"{DATASETS}.Png"}  # the stock one cannot load it for the archive
            else:
                others[name] = entry
        return tables | others


def current_loader() -> FleetConfigLoader:
    """A command with no session, such as `kedro registry list`, has made none."""
    newest = FleetConfigLoader.newest
    return FleetConfigLoader(CONF_SOURCE, **LOADER_ARGUMENTS) if newest is None else newest


def configured_fleets() -> list[str]:
    return list(current_loader().fleets)


class ParameterHooks:
    @hook_impl(tryfirst=True)
    def after_context_created(self, context: KedroContext) -> None:
        """Stop at a misspelt key before anything is written."""
        loader = current_loader()
        inputs = {name for pipeline in project.pipelines.values() for name in pipeline.inputs()}
        if "parameters" in inputs:  # a node that takes them all may read any
            return
        for fleet, own in loader.fleets.items():
            keys = [name.removeprefix("params:").removeprefix(f"{fleet}.") for name in inputs if "params:" in name]
            known = {*parameters.FleetParameters.model_fields, "studies", *(key.partition(".")[0] for key in keys)}
            parameters.refuse_misspellings(sorted(set(own) - known), loader.command_line(fleet))
