"""What a run prints: its progress and its result, and nothing about other libraries."""

import logging
from pathlib import Path
from typing import Any

import click
import pandas as pd
from kedro.framework.hooks import hook_impl
from kedro.io import CatalogProtocol
from kedro.pipeline import Node, Pipeline

from deq_rul.integrations.datasets import stored_file
from deq_rul.integrations.loader import configured_fleets
from deq_rul.integrations.namespaces import fleet_of, stage_of

logger = logging.getLogger(__name__)


def _place(catalog: CatalogProtocol, name: str) -> str:
    """Where a dataset is stored, as briefly as will find it from here."""
    if (file := stored_file(catalog[name])) is None:
        return f"the catalog's {name}"
    filesystem, path = file
    return filesystem.unstrip_protocol(str(path)).removeprefix("file://").removeprefix(f"{Path.cwd().as_posix()}/")


def describe_fit(metrics: dict[str, Any], estimators: pd.DataFrame, model: str, report: str) -> str:
    number = {name: float("nan") if value is None else value for name, value in metrics.items()}
    simulated = " (simulated)" if metrics["simulated"] else ""
    lines = [
        f"{metrics['fleet']}{simulated}, over all rows of the {metrics['scored_on']}:",
        f"  horizon   {number['horizon']:g} (a RUL this long means 'at least')",
        f"  RMSE      {number['rmse_all_rows']:.4g}, against {number['rmse_age_only_all_rows']:.4g} from age alone",
        f"  coverage  {number['coverage_all_rows']:.1%} for {number['level']:.0%} intervals"
        f" of mean width {number['interval_width_all_rows']:.4g}",
        f"  intervals {metrics['interval_kind']}, from {metrics['failures']} failures",
        f"  blend     {metrics['verdict']}",
        *(
            f"            {row.estimator}: out-of-fold RMSE {row.rmse:.4g}, weight {row.weight:.0%}"
            for row in estimators.itertuples()
        ),
        f"  model     {model}",
        f"  report    {report}",
    ]
    return "\n".join(lines)


class ConsoleHooks:
    def __init__(self) -> None:
        self._begun: set[str] = set()

    @hook_impl
    def before_pipeline_run(self) -> None:
        self._begun.clear()

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        step = f"{fleet_of(node)}: {stage_of(node)}" if stage_of(node) else node.name.replace("_", " ")
        if step not in self._begun:
            self._begun.add(step)
            logger.info(step)

    @hook_impl(trylast=True)
    def after_pipeline_run(self, pipeline: Pipeline, catalog: CatalogProtocol) -> None:
        for fleet in configured_fleets():
            if f"{fleet}.report" in pipeline.all_outputs():
                metrics = catalog.load(f"{fleet}.metrics")
                estimators = catalog.load(f"{fleet}.estimators_table")
                places = [_place(catalog, f"{fleet}.{name}") for name in ("model", "report")]
                click.echo(describe_fit(metrics, estimators, *places))
        for name in sorted(pipeline.outputs()):
            if not name.endswith(".report"):
                logger.info("Wrote %s", _place(catalog, name))
