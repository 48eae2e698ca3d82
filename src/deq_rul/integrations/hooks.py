"""After a run, its stored outputs go to MLflow: one child run a fleet under kedro-mlflow's run."""

import os
from typing import Any

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.pipeline import Pipeline
from omegaconf import OmegaConf

from deq_rul.config import merge
from deq_rul.integrations import tracking
from deq_rul.integrations.datasets import Csv, Png


class TrackingHooks:
    @hook_impl(tryfirst=True)  # before kedro-mlflow reads its settings
    def after_context_created(self, context: KedroContext) -> None:
        loader, root = context.config_loader, context.project_path
        embedded = {
            "server.mlflow_tracking_uri": f"sqlite:///{(root / 'mlflow.db').as_posix()}",
            "tracking.experiment.create_experiment_kwargs.artifact_location": str(root / "mlruns"),
        }
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            loader["mlflow"] = OmegaConf.to_container(OmegaConf.merge(merge(embedded), loader["mlflow"]))

    @hook_impl(tryfirst=True)  # before kedro-mlflow ends the parent run
    def after_pipeline_run(self, pipeline: Pipeline, catalog: Any) -> None:
        if (parent := tracking.active_run()) is None:
            return
        written = pipeline.all_outputs()
        for fleet in sorted({name.partition(".")[0] for name in written if "." in name}):
            own = {name.partition(".")[2]: name for name in written if name.startswith(f"{fleet}.")}
            files = [dataset.path for name in own.values() if isinstance(dataset := catalog[name], Csv | Png)]
            if not files and "model" not in own:
                continue
            loaded = {name: catalog.load(own[name]) for name in ("metrics", "curves", "studies_table") if name in own}
            model = catalog[own["model"]].path if "model" in own else None
            tracking.log_fleet(parent, fleet, catalog.load(f"params:settings.{fleet}"), files, model, **loaded)
        tracking.log_files(parent, [catalog[name].path for name in ("summary", "report") if name in written])
