"""What `runner.py` imports once, before it forks."""

import gc
import os
from importlib import import_module
from pathlib import Path

gc.disable()
os.environ["KEDRO_LOGGING_CONFIG"] = str(Path(__file__).parents[2] / "conf/logging.yml")
os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # a fork would wait at its exit for idle workers
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in (
    *(
        "deq_rul.settings",
        "deq_rul.pipeline_registry",
        "kedro.framework.cli.project",
        "kedro_viz.integrations.kedro.hooks",
    ),
    *("mlflow.store.tracking.sqlalchemy_store", "sklearn.ensemble", "matplotlib.pyplot"),
):
    import_module(name)
gc.freeze()
gc.enable()
