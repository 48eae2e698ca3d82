import io
import json
import urllib.error
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
import yaml
from deq_rul.calibration.estimates import CHUNK_ROWS
from pandas.testing import assert_frame_equal

import deq_rul
from benchmarks.interfaces import served
from deq_rul.fleet.simulator import simulate
from deq_rul.spreadsheet import write_csv


def test_the_command_kedro_and_python_give_the_same_model(shell, project):
    history = simulate(25, 0).rename(columns={"unit": "Pump", "cycle": "Hours"})
    history.to_csv(project / "history.csv", index=False)
    history.query("Hours < 90").to_csv(project / "in_service.csv", index=False)
    done = shell(
        "deq-rul", "fit", "history.csv", "--name", "pumps", "--unit", "pump", "--set", "training.steps=60", cwd=project
    )
    assert "Hours" in done.stderr and "out-of-fold" in done.stdout and "from age alone" in done.stdout
    by_command = (project / "data/06_models/pumps/model.json").read_text()

    data = {"train": "history.csv", "unit": "pump", "in_service": "in_service.csv"}
    local = {"fleets": ["pumps"], "per_fleet": {"pumps": {"data": data, "training": {"steps": 60}}}}
    (project / "conf/local/parameters.yml").write_text(yaml.dump(local))
    (project / "data/06_models/pumps/model.json").unlink()
    shell("kedro", "run", "--pipelines", "full,prediction,robustness", cwd=project)
    assert (project / "data/06_models/pumps/model.json").read_text() == by_command
    assert len(pd.read_csv(project / "data/07_model_output/pumps/in_service.csv")) == 25
    robustness = pd.read_csv(project / "data/08_reporting/pumps/robustness.csv")
    assert robustness["corruption"].nunique() == 8 and (robustness["units"] == 25).all()

    deq_rul.fit(history, name="pumps", unit="pump", settings={"training.steps": 60}).save(project / "by_python")
    assert (project / "by_python/model.json").read_text() == by_command


def test_predict_and_evaluate_match_python(shell, predictor, model_folder, tmp_path):
    in_service = simulate(450, seed=5, in_service=True)
    assert len(in_service) > CHUNK_ROWS  # so that it is printed in parts
    in_service = in_service.replace({"unit": {"sim-1": "007", "sim-2": "7", "sim-3": "NA", "sim-4": "Zoë"}})
    in_service.to_csv(tmp_path / "units.csv", index=False)
    command = ("deq-rul", "predict", model_folder, tmp_path / "units.csv", "--all-rows", "--level", 0.8)
    printed = shell(*command, env={"PYTHONIOENCODING": "ascii"}).stdout
    found = pd.read_csv(io.StringIO(printed), keep_default_na=False, na_values=[""])
    assert_frame_equal(found, predictor.predict(in_service, all_rows=True, level=0.8))
    assert json.loads(shell("deq-rul", "evaluate", model_folder, tmp_path / "units.csv").stdout) == predictor.evaluate(
        in_service
    )


def test_predict_and_help_load_neither_kedro_nor_mlflow(shell, model_folder, worn, tmp_path):
    worn.to_csv(tmp_path / "unit.csv", index=False)
    for arguments in (["--help"], ["predict", model_folder, tmp_path / "unit.csv"]):
        imported = shell("deq-rul", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "deq_rul.command" in imported and not any(
            f" {name}" in imported for name in ("kedro", "mlflow", "sklearn")
        )


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_a_bad_cell_gets_one_plain_message(shell, model_folder, project, command):
    table = simulate(6, 0).astype({"flow": object})
    table.loc[40, "flow"] = "1..2"
    table.to_csv(project / "bad.csv", index=False)
    arguments = ["bad.csv", "--name", "bad"] if command == "fit" else [model_folder, "bad.csv"]
    message = shell("deq-rul", command, *arguments, cwd=project, fails=True).stderr
    assert all(part in message for part in ("bad.csv", "42", "flow")) and len(message.splitlines()) == 1


def test_a_report_never_overwrites_an_input(shell, model_folder, worn, tmp_path):
    worn.to_csv(tmp_path / "a.csv", index=False)
    before, terms = (tmp_path / "a.csv").read_text(), ("--lead-time", 5, "--failure-cost", 5)
    shell("deq-rul", "plan", model_folder, *terms, "--report", "a.csv", "a.csv", cwd=tmp_path, fails=True)
    assert (tmp_path / "a.csv").read_text() == before


def test_formulas_are_guarded_and_numbers_are_not():
    written = io.StringIO()
    write_csv(pd.DataFrame({"unit": ["=1+1", "@x", "-7", " +A1", "a=b"], "value": -1.5}), written)
    assert written.getvalue().splitlines()[1:] == [f"{unit},-1.5" for unit in ("'=1+1", "'@x", "-7", "' +A1", "a=b")]


def test_the_registered_model_predicts(demo_project, predictor, in_service, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{demo_project}/mlflow.db")
    model = mlflow.pyfunc.load_model("models:/DEMO/1")
    assert model.predict(in_service)["rul"].tolist() == predictor.predict(in_service)["rul"].tolist()


def test_the_server_over_http(model_folder, predictor, in_service):
    units = in_service.drop(columns=["rul", "flow"]).head(1500)
    units.loc[units["unit"] == "sim-2", "temperature"] -= 460
    units.loc[5, "speed"] = None

    def body(frame, **extra):
        return json.dumps({"dataframe_records": json.loads(frame.to_json(orient="records")), **extra}).encode()

    with served(model_folder) as (post, server), ThreadPoolExecutor(8) as pool:
        (answer,) = set(pool.map(post, [body(units, params={"level": 0.9})] * 16))
        found = pd.DataFrame(json.loads(answer, parse_constant=pytest.fail)["predictions"])
        assert_frame_equal(found, predictor.predict(units, level=0.9), check_dtype=False)
        assert found["rul"].isna().sum() == 1
        bad = {
            "cycle": body(units.drop(columns="cycle")),
            "disagree": body(pd.concat([units, units.head(1).assign(speed=1.0)])),
            "between 0 and 1": body(units, params={"level": 2.0}),
            "pressure": body(units.assign(pressure="high")),
            "JSON": b"{",
        }
        for cause, request in bad.items():
            with pytest.raises(urllib.error.HTTPError) as refused:
                post(request)
            assert refused.value.code == 400 and cause in json.loads(refused.value.read())["message"]
        children = server.children(recursive=True)
    assert children and not any(child.is_running() and child.status() != "zombie" for child in children)
