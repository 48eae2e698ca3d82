"""Nothing mixed and nothing lost: stale stages, kills, full disks and runs at once."""

import shutil
import signal
import sqlite3
from functools import partial

import pandas as pd
import pytest

import deq_rul
from deq_rul.fleet.simulator import simulate
from tests.pipelines.results import artifacts, client, manifest, measured, runs
from tests.pipelines.runner import BYTES_BEFORE_THE_FAULT, Running, cut_short, kedro, refuse_writes, run

FIT = ("deq-rul", "fit", "--set", "estimators=law", "--set", "selection.trees=4")


def files(folder, pattern):
    return {path: path.read_bytes() for path in folder.glob(pattern) if path.is_file() and path.name[0] != "."}


@pytest.mark.parametrize("other", [simulate(12, 0).iloc[:, ::-1], simulate(13, 0)], ids=["column order", "a unit"])
def test_a_stage_refuses_outputs_from_other_data(fitted, other):
    model = manifest(fitted)
    other.to_csv(fitted / "history.csv", index=False)
    kedro(fitted, "--pipeline", "ingestion")
    message = kedro(fitted, "--pipeline", "calibration", fails=True)
    assert "Rerun preprocessing" in message and len(message.splitlines()) == 1
    assert manifest(fitted) == model


def test_a_stage_refuses_outputs_from_other_settings_but_not_from_the_same_again(fitted):
    message = kedro(fitted, "--pipeline", "calibration", "--params", "training.steps=9", fails=True)
    assert "training.steps=None, not 9" in message and "Rerun training" in message
    kedro(fitted, "--pipeline", "ingestion")
    kedro(fitted, "--pipeline", "calibration", "--params", "uncertainty.level=0.8,compute.progress=false")
    assert manifest(fitted)["settings"]["uncertainty"]["level"] == 0.8
    assert "Rerun reporting" in kedro(fitted, "--nodes", "pumps.reporting.explain", fails=True)
    parameters = fitted / "conf/local/parameters.yml"
    parameters.write_text(parameters.read_text() + "preprocessing: {screen: false}\n")
    assert "Rerun preprocessing" in kedro(fitted, "--pipeline", "training", fails=True)


def test_later_stages_keep_what_earlier_ones_were_given_and_mlflow_records_it(fitted):
    before = manifest(fitted)
    kedro(fitted, "--pipelines", "ingestion,preprocessing", "--params", "seed=7,horizon=90")
    kedro(fitted, "--pipelines", "feature_selection,training,mc_inference,calibration")
    kedro(fitted, "--pipeline", "reporting", "--params", "maintenance.failure_cost=5")
    assert manifest(fitted)["settings"]["seed"] == 7 and measured(fitted)["failure_cost"] == 5
    recorded = runs(fitted, "tags.fleet = 'pumps'")[0].data.params
    assert (recorded["seed"], recorded["horizon"], recorded["maintenance.failure_cost"]) == ("7", "90.0", "5.0")
    assert len({each.info.run_name for each in runs(fitted)}) == len(runs(fitted)) == 8

    (replaced,) = (fitted / "data/06_models/pumps/replaced").iterdir()
    assert deq_rul.Predictor.load(replaced).horizon == before["calibration"]["horizon"] != 90


# Each kind of file, with a run that writes it and a later stage that must not use what that run left.
WRITES = [
    ("ingest.json", "ingestion", None),
    ("train.parquet", "ingestion", "preprocessing"),
    ("featuriser.json", "feature_selection", "training"),
    ("importances.csv", "feature_selection", "training"),
    ("estimators.safetensors", "training", "mc_inference"),
    (".safetensors", "calibration", "reporting"),
    ("model.json", "calibration", "reporting"),
]


@pytest.mark.parametrize(("name", "stage", "later"), WRITES, ids=[name for name, *_ in WRITES])
def test_a_kill_in_the_middle_of_a_write_tears_nothing(fitted, name, stage, later):
    before = files(fitted / "data", f"**/*{name}") | files(fitted / "data", "06_models/**/*")
    changed = "uncertainty.level=0.8"
    kill = partial(cut_short, name, kill=True)
    done = Running(fitted, "kedro", "run", "--pipeline", stage, "--params", changed, prepare=kill).wait()
    assert done.status == -signal.SIGXFSZ, done.output
    (torn,) = (fitted / "data").glob(f"**/.*{name}")
    assert torn.stat().st_size == BYTES_BEFORE_THE_FAULT
    assert {path: path.read_bytes() for path in before} == before
    if later:
        assert f"Rerun {stage}" in kedro(fitted, "--pipeline", later, fails=True)


def test_kills_while_reporting_and_tracking_leave_a_folder_that_fits(fitted):
    before = files(fitted / "data", "08_reporting/**/*.png") | files(fitted / "data", "08_reporting/**/*.html")
    (fitted / "mlflow.db").unlink()
    for name, chosen in [
        ("mlflow.db", "--pipelines=ingestion"),
        ("report.html", "--nodes=compare_fleets"),
        ("units.png", "--nodes=pumps.reporting.draw"),
        ("MLmodel", "--pipelines=calibration"),
    ]:
        done = Running(fitted, "kedro", "run", chosen, prepare=partial(cut_short, name, kill=True)).wait()
        assert done.status == -signal.SIGXFSZ, done.output
        assert {path: path.read_bytes() for path in before} == before
    kedro(fitted)
    assert len(client(fitted).search_model_versions()) == 1


def test_a_database_that_an_earlier_release_left_half_made_is_made_again(unfitted):
    (unfitted / "mlflow.db").unlink()
    with sqlite3.connect(unfitted / "mlflow.db") as database:
        database.executescript("CREATE TABLE experiments (name); CREATE TABLE _alembic_tmp_runs (name)")
    kedro(unfitted, "--pipeline", "ingestion")
    assert len(runs(unfitted)) == 2


def test_fits_at_once_do_not_mix_and_each_fleet_keeps_its_report(tmp_path):
    for name, units in (("few", 8), ("more", 11)):
        simulate(units, 0).to_csv(tmp_path / f"{name}.csv", index=False)
    jobs = [("few.csv", "pumps"), ("more.csv", "pumps"), ("few.csv", "fans")]
    running = [Running(tmp_path, *FIT, file, "--name", fleet) for file, fleet in jobs]
    done = [each.wait() for each in running]
    assert [each.status for each in done] == [0, 0, 0], done
    assert "from 8 failures" in done[0].output and "from 11 failures" in done[1].output
    assert "Another run is working on pumps" in done[0].output + done[1].output

    models = tmp_path / "data/06_models/pumps"
    kept = [deq_rul.Predictor.load(folder).model for folder in (models, *models.glob("replaced/*"))]
    assert sorted(model.calibration.failures for model in kept) == [8, 11]
    assert measured(tmp_path)["failures"] == kept[0].calibration.failures
    assert sorted(pd.read_csv(tmp_path / "data/08_reporting/summary.csv")["fleet"]) == ["fans", "pumps"]
    assert all((tmp_path / f"data/08_reporting/{fleet}/report.html").exists() for fleet in ("fans", "pumps"))
    assert len(client(tmp_path).search_model_versions()) == 3


def test_a_moved_project_keeps_its_runs_wherever_it_goes(pumps_project, fitted):
    moved = fitted.rename(fitted.with_name("plant%20a b?c#é"))
    before = files(pumps_project / "mlruns", "**/*")
    kedro(moved, "--pipeline", "calibration")
    assert [path.name for path in moved.parent.iterdir()] == [moved.name]
    assert files(pumps_project / "mlruns", "**/*") == before
    assert all(each.info.artifact_uri.startswith(moved.as_uri()) for each in runs(moved))
    assert "units.png" in artifacts(moved, runs(moved, "tags.fleet = 'pumps'")[-1])
    assert all(client(moved).get_model_version_download_uri("pumps", n).startswith(moved.as_uri()) for n in (1, 2))


def test_ordinary_failures_get_a_few_lines_with_the_cause(fitted, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    shutil.copy(fitted / "history.csv", empty)
    full_disk = partial(cut_short, "train.parquet", kill=False)
    messages = [
        (
            "Read-only",
            run(empty, *FIT, "history.csv", "--name", "a", fails=True, prepare=partial(refuse_writes, empty)),
        ),
        ("Read-only", kedro(fitted, fails=True, prepare=partial(refuse_writes, fitted / "data"))),
        ("File too large", kedro(fitted, fails=True, prepare=full_disk)),
        ("training.stepz", kedro(fitted, "--params", "training.stepz=3", fails=True)),
        ("`training.steps`", kedro(fitted, "--params", "steps=3", fails=True)),
        ("`colour`", kedro(fitted, "--params", "colour=red", fails=True)),
    ]
    history = fitted / "history.csv"
    history.write_text(history.read_text().replace("\nsim-2,5,", "\nsim-2,five,"))
    messages.append(("five", kedro(fitted, fails=True)))
    for cause, message in messages:
        progress, _, error = message.partition("Error: ")
        assert cause in error and len(error.splitlines()) <= 3 and "Traceback" not in progress, message
    assert runs(fitted)[0].info.status == "FAILED"
