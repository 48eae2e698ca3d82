"""Kedro, MLflow and their plug-ins warn about each other, which a user can do nothing about."""

import logging
import warnings


def quieten_libraries() -> None:
    warnings.filterwarnings("ignore", module=r"(kedro|mlflow|pydantic|alembic)")
    warnings.filterwarnings("ignore", "Option '--pipeline' is deprecated")  # both spellings are meant to work
    warnings.filterwarnings("ignore", "One or more dataset names contain '.'")  # of the node that compares fleets
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its errors are raised as well as logged
    with warnings.catch_warnings(record=True):  # MLflow warns about this module's type hints, past every filter
        import kedro_mlflow.mlflow  # noqa: F401
