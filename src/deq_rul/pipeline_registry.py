"""Every folder of `pipelines/` is a pipeline. Those that work on a fleet are repeated in a namespace for each."""

import pkgutil
from importlib import import_module

from kedro.io.core import is_parameter
from kedro.pipeline import Pipeline

from deq_rul import pipelines
from deq_rul.integrations.loader import configured_fleets, current_loader
from deq_rul.integrations.namespaces import STAGES
from deq_rul.pipelines import ingestion
from deq_rul.pipelines.ingestion.pipeline import OPTIONAL_TABLES
from deq_rul.pipelines.reporting import compare_fleets

SHIPPED = (*STAGES, "prediction", "plan", "forecast", "audit", "drift", "robustness", "study")


def _for_fleet(template: Pipeline, name: str, fleet: str) -> Pipeline:
    """Nodes are named `<fleet>.<pipeline>.<node>`, and datasets and parameters `<fleet>.<name>`."""
    if name == "ingestion":  # without the tables that the fleet lacks, which would only crowd the graph
        tables = [table for table in OPTIONAL_TABLES if not current_loader().lacks(fleet, table)]
        template = ingestion.create_pipeline(tables)
    return Pipeline(Pipeline(template, namespace=name, prefix_datasets_with_namespace=False), namespace=fleet)


def register_pipelines() -> dict[str, Pipeline]:
    # Not Kedro's find_pipelines, which looks only for a folder with the requested name, and `full` has none.
    folders = [module.name for module in pkgutil.iter_modules(pipelines.__path__) if module.ispkg]
    templates = {name: import_module(f"{pipelines.__name__}.{name}").create_pipeline() for name in folders}
    of_a_fleet = {dataset for name in SHIPPED for dataset in templates[name].datasets() if not is_parameter(dataset)}
    fleets = configured_fleets()
    registered = dict(templates)
    for name, template in templates.items():
        if template.inputs() & of_a_fleet:
            registered[name] = Pipeline([_for_fleet(template, name, fleet) for fleet in fleets])
    registered["reporting"] += compare_fleets(fleets)
    registered["study"] += registered["ingestion"]
    full = Pipeline([registered[stage] for stage in STAGES])
    return {"__default__": full, "full": full, **registered}
