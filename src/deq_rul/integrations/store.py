"""The MLflow store inside a project: `mlflow.db`, with artifacts in `mlruns/`."""

import os
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from filelock import FileLock

from deq_rul.storage import replacing

EXPERIMENT = "deq-rul"  # as in conf/base/mlflow.yml
DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"
ARTIFACT_COLUMNS = {"runs": "artifact_uri", "logged_models": "artifact_location", "model_versions": "storage_location"}


def tracking_uri(root: Path) -> str:
    return f"sqlite:///{quote((root / DATABASE).as_posix(), safe='/: ')}"


def exists(root: Path) -> bool:
    """Whether runs from this folder have anywhere to go already."""
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or (root / DATABASE).exists()


def _is_whole(database: Path) -> bool:
    """MLflow adds its default experiment once it has made every table. A database without one holds nothing."""
    if not database.exists():
        return False
    with closing(sqlite3.connect(database)) as connection:
        has_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        return bool(has_table and connection.execute("SELECT 1 FROM experiments").fetchone())


def _create(database: Path) -> None:
    """MLflow's migrations are not one transaction, so they run in memory, and only the result is written."""
    import mlflow

    in_memory = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(in_memory, uri=True)) as built:
        mlflow.MlflowClient(f"sqlite:///{in_memory}&uri=true")
        with replacing(database) as scratch:
            scratch.write_bytes(built.serialize())


def _follow_a_move(database: Path, experiment: str, artifacts: Path) -> None:
    """MLflow stores absolute paths. Point them at this folder, if the project was renamed or copied."""
    here = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        row = connection.execute("SELECT artifact_location FROM experiments WHERE name = ?", [experiment]).fetchone()
        before = row[0]
        if before == here or not (before.startswith("file:") and before.endswith(f"/{ARTIFACTS}")):
            return
        connection.execute("UPDATE experiments SET artifact_location = ? WHERE name = ?", [here, experiment])
        for table, column in ARTIFACT_COLUMNS.items():
            for (stored,) in connection.execute(f"SELECT {column} FROM {table} WHERE {column} NOTNULL").fetchall():
                moved = here + stored.removeprefix(before)
                if stored.startswith(before) and Path(url2pathname(urlparse(moved).path)).exists():
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", [moved, stored])


def prepare(root: Path, experiment: str, artifact_location: str | None = None, tags: Any = None) -> None:
    """Make sure that the database and the experiment exist, whatever other runs are doing or were killed doing."""
    import mlflow

    database = root / DATABASE
    with FileLock(root / f"{DATABASE}.lock"):
        if not _is_whole(database):
            _create(database)
        client = mlflow.MlflowClient(tracking_uri(root))
        if client.get_experiment_by_name(experiment) is None:
            client.create_experiment(experiment, artifact_location or (root / ARTIFACTS).as_uri(), tags)
        elif artifact_location is None:
            _follow_a_move(database, experiment, root / ARTIFACTS)


def open_experiment(root: Path) -> str:
    """Point MLflow at MLFLOW_TRACKING_URI, or else at the folder's store, and return the experiment's id."""
    import mlflow

    if not os.environ.get("MLFLOW_TRACKING_URI"):
        prepare(root, EXPERIMENT)
        mlflow.set_tracking_uri(tracking_uri(root))
    return mlflow.set_experiment(EXPERIMENT).experiment_id
