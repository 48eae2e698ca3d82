"""Other inputs and outputs by configuration alone, and what earlier releases stored."""

import dataclasses
import json
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

import deq_rul
from benchmarks.common import ROOT
from deq_rul.errors import InputError
from deq_rul.fleet.lives import Lives
from deq_rul.integrations.store import tracking_uri
from tests.pipelines.results import artifacts, manifest, runs
from tests.pipelines.runner import kedro

DUMMY_KEYS = {"key": "test", "secret": "test"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """A SeaweedFS server on loopback with an empty bucket `plant`: its credentials, and a file system on it."""
    s3fs = pytest.importorskip("s3fs")
    if shutil.which("weed") is None:
        pytest.skip("needs SeaweedFS's `weed` on PATH")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    keys = [{"accessKey": DUMMY_KEYS["key"], "secretKey": DUMMY_KEYS["secret"]}]
    (folder := tmp_path / "s3").mkdir()
    identities = [{"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}]
    (folder / "keys.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.port.iceberg=0"]
    options += ["-dir=.", "-s3.config=keys.json", "-master.volumeSizeLimitMB=32", "-volume.minFreeSpace=0"]
    command = ["weed", "server", *options, *(f"-{name}={port}" for name, port in ports.items())]
    credentials = DUMMY_KEYS | {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}"}
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0:
                        break
                time.sleep(0.2)
            filesystem = s3fs.S3FileSystem(use_listings_cache=False, **credentials)
            filesystem.mkdir("plant")
            yield credentials, filesystem
        finally:
            server.kill()


def configure(folder, **files):
    for name, content in files.items():
        (folder / f"conf/local/{name}.yml").write_text(yaml.dump(content))


def test_a_fleet_is_fitted_from_sql_and_written_to_s3(pumps_project, unfitted, s3):
    credentials, filesystem = s3
    with sqlite3.connect(unfitted / "plant.db") as database:
        for table in ("history", "in_service"):
            pd.read_csv(unfitted / f"{table}.csv").to_sql(table, database, index=False)
            (unfitted / f"{table}.csv").unlink()
    sql = {"type": "pandas.SQLTableDataset", "credentials": "plant"}
    configure(
        unfitted,
        parameters={"fleets": ["pumps"], "estimators": ["law", "forest"], "selection": {"trees": 4}},
        catalog={
            "pumps.readings": sql | {"table_name": "history"},
            "pumps.in_service_readings": sql | {"table_name": "in_service"},
        },
        credentials={"plant": {"con": "sqlite:///plant.db"}, "s3": credentials},
        globals={"data": "s3://plant/rul", "credentials": "s3"},
    )
    assert "s3://plant/rul/06_models/pumps" in kedro(unfitted)
    stored = json.loads(filesystem.cat_file("plant/rul/06_models/pumps/model.json"))
    assert stored["weights"] == manifest(pumps_project)["weights"]
    assert "units.png" in artifacts(unfitted, runs(unfitted, "tags.fleet = 'pumps'")[0])

    kedro(unfitted, "--pipelines", "calibration,prediction", "--params", "uncertainty.level=0.8")
    with filesystem.open("plant/rul/07_model_output/pumps/in_service.csv") as predictions:
        assert pd.read_csv(predictions)["rul"].notna().sum() == 8
    keys = filesystem.find("plant")
    assert {"plant/rul/08_reporting/report.html", "plant/rul/08_reporting/pumps/units.png"} <= set(keys)
    assert sum("/replaced/" in key for key in keys) == 2 and not any("/." in key for key in keys)
    assert not (unfitted / "s3:").exists() and not (unfitted / "data/06_models").exists()


def test_stock_datasets_and_ours_are_written_and_tracked(fitted):
    catalog = {
        "pumps.coverage_table": {"type": "pandas.SQLTableDataset", "table_name": "coverage", "credentials": "plant"},
        "pumps.units_figure": {"type": "matplotlib.MatplotlibDataset", "filepath": "mine/units.png"},
        "pumps.metrics": {"type": "json.JSONDataset", "filepath": "mine/metrics.json"},
        "pumps.predictions": {"type": "deq_rul.integrations.datasets.Csv", "filepath": "mine/predictions.csv"},
        "pumps.worst_units_table": {
            "type": "deq_rul.integrations.datasets.Atomic",
            "dataset": "pandas.ExcelDataset",
            "filepath": "mine/worst.xlsx",
            "versioned": True,
        },
        "pumps.error_breakdown_table": {
            "type": "kedro_mlflow.io.artifacts.MlflowArtifactDataset",
            "dataset": {"type": "pandas.CSVDataset", "filepath": "mine/errors.csv"},
        },
    }
    configure(fitted, catalog=catalog, credentials={"plant": {"con": "sqlite:///plant.db"}})
    kedro(fitted, "--pipeline", "reporting", "--runner", "ThreadRunner")
    assert len(pd.read_csv(fitted / "mine/predictions.csv")) == 12
    assert len(list(fitted.glob("mine/worst.xlsx/*/worst.xlsx"))) == 1
    child, parent = runs(fitted)[:2]
    assert {"tables/coverage.csv", "tables/worst_units.csv", "units.png"} <= artifacts(fitted, child)
    assert "errors.csv" in artifacts(fitted, parent) and "rmse" in child.data.metrics


@pytest.mark.parametrize("keep", [[True, True, True], [False, False, False]])
def test_lives_come_back_as_they_were_saved(tmp_path, keep):
    from deq_rul.integrations.datasets import LivesFile

    lives = Lives.of(
        np.array(["7", "007", "NA"], object),
        np.array([0, 2, 3, 5]),
        np.array([1.0, 2, 1, 4, 6]),
        np.array([[1, np.nan]] * 5, np.float32),
        ("unit", "(age"),
        time=np.datetime64("2024-01-01", "s") + np.arange(5),
        kinds=np.array(["seal", "", ""], object),
        folds=np.array([0, 1, -1]),
        attributes={"maker": np.array(["", "b", "a"], object), "size": np.array([1, np.nan, 3])},
    ).keep_units(np.array(keep))
    dataset = LivesFile(filepath=str(tmp_path / "lives.parquet"))
    dataset.save(lives)
    np.testing.assert_equal(dataclasses.asdict(dataset.load()), dataclasses.asdict(lives))


def test_a_model_that_the_last_release_registered_still_predicts(unfitted, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(unfitted))
    stored = ROOT / "tests/models/format_1"
    units = pd.read_csv(stored / "units.csv")
    options = ParamSchema([ParamSpec("level", "double", 0.95), ParamSpec("all_rows", "boolean", False)])
    signature = ModelSignature(Schema([ColSpec(AnyType(), name) for name in units]), params=options)
    saved = unfitted / "saved"
    mlflow.pyfunc.save_model(saved, "deq_rul.serving", str(stored), signature=signature, pip_requirements=[])
    mlflow.register_model(saved.as_uri(), "old")
    answers = mlflow.pyfunc.load_model("models:/old/1").predict(units)
    horizon = deq_rul.Predictor.load(stored).horizon
    assert answers["rul"].tolist() == pytest.approx(pd.read_csv(stored / "expected.csv")["rul"], abs=0.01 * horizon)


def test_unity_catalog_is_given_a_whole_name():
    from deq_rul.integrations.tracking import check_model_name

    check_model_name("plant.rul.pumps", "databricks-uc")
    check_model_name("pumps", "sqlite:///mlflow.db")
    with pytest.raises(InputError, match="registry_prefix"):
        check_model_name("pumps", "databricks-uc")
