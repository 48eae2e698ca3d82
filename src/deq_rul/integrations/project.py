"""Runs Kedro pipelines for the command line, in any folder."""

import os
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parents[3]
PACKAGE = Path(__file__).parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else CHECKOUT / "conf"  # a wheel has it inside the package


def run_full(fleet: str, parameters: dict[str, Any], env: str | None = None) -> None:
    """Run `full` for one fleet, with outputs under the working folder."""
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))  # which Kedro reads as it is imported
    from kedro.framework.project import configure_project, settings

    configure_project("deq_rul")
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", (*settings.DISABLE_HOOKS_FOR_PLUGINS, "kedro-viz"))
    runtime = {**parameters, "fleets": [fleet]}
    with settings.SESSION_CLASS.create(Path.cwd(), env=env, runtime_params=runtime, conf_source=str(CONF)) as session:
        session.run(pipeline_names=["full"])
