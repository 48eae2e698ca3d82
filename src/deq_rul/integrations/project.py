"""Runs Kedro pipelines for the command line, in any folder."""

import json
import logging
from pathlib import Path
from typing import Any, cast

from kedro.framework.project import configure_project
from kedro.framework.session import KedroSession

from deq_rul.integrations.loader import CONF_SOURCE


def run_full(fleet: str, parameters: dict[str, Any], env: str | None = None) -> dict[str, Any]:
    """Run `full` for one fleet, with outputs under the working folder, and return its metrics."""
    configure_project("deq_rul")
    ours = logging.StreamHandler()
    ours.addFilter(logging.Filter("deq_rul"))
    logging.basicConfig(handlers=[ours], format="%(message)s", force=True)  # in place of Kedro's
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    checkout = Path(__file__).parents[2]
    conf = str(checkout / CONF_SOURCE)  # unchanged if it is already absolute, as in a wheel
    runtime = {**parameters, "fleets": [fleet]}
    with KedroSession.create(Path.cwd(), env=env, runtime_params=runtime, conf_source=conf) as session:
        cast(KedroSession, session).run(pipeline_names=["full"])
    return dict(json.loads(Path("data/08_reporting", fleet, "metrics.json").read_bytes()))
