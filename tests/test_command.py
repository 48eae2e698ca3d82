import io
import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import deq_rul
from benchmarks.processes import new_project, served
from deq_rul.assessment import CHUNK_ROWS
from deq_rul.command import main
from deq_rul.fleet.simulator import simulate
from deq_rul.integrations.store import tracking_uri
from deq_rul.spreadsheet import guarded, unguarded, write_csv
from tests.pipelines.results import runs
from tests.pipelines.runner import kedro, run

COSTS = ("--lead-time", 10, "--failure-cost", 5)


def invoke(*arguments, fails=False):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(done.exit_code) == fails, done.output
    return done.stderr if fails else done.stdout


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"unit": str}, keep_default_na=False, na_values=[""])


def test_the_command_kedro_and_python_give_the_same_model(shell, tmp_path):
    project = new_project(tmp_path)
    history = simulate(12, 0).rename(columns={"unit": "Pump", "cycle": "Hours"})
    history.to_csv(project / "history.csv", index=False)
    options = ("--name", "pumps", "--unit", "pump", "--set", "training.steps=30")
    done = shell("deq-rul", "fit", "history.csv", *options, cwd=project)
    assert "Hours" in done.stderr and "pumps: training" in done.stderr
    assert not any(word in done.stderr.lower() for word in ("warn", "mlflow", "kedro", "\r", "%|"))
    for part in ("from age alone", "network: out-of-fold RMSE", "weight", "few failures", "The sensors add"):
        assert part in done.stdout
    manifest = project / "data/06_models/pumps/model.json"
    by_command = manifest.read_text()

    own = {"data": {"train": "history.csv", "unit": "pump"}, "training": {"steps": 30}}
    (project / "conf/local/parameters.yml").write_text(yaml.dump({"fleets": ["pumps"], "per_fleet": {"pumps": own}}))
    manifest.unlink()
    assert "warn" not in kedro(project, "--pipeline", "full").lower()
    assert manifest.read_text() == by_command

    deq_rul.fit(history, name="pumps", unit="pump", settings={"training.steps": 30}).save(project / "by_python")
    assert (project / "by_python/model.json").read_text() == by_command


def test_a_plant_goes_from_its_export_to_a_plan_an_audit_and_the_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readings = simulate(16, 0)
    number = pd.factorize(readings.pop("unit"))[0]
    readings.insert(0, "asset", [f"{each // 2:03}" for each in number])
    day = readings.groupby("asset").cumcount() + 2 * (number % 2)
    readings["cycle"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    readings = readings.rename(columns={"cycle": "date"})
    ends = readings.groupby(number).tail(1)
    log = pd.DataFrame({"asset": ends["asset"], "date": ends["date"] + pd.Timedelta("1D"), "kind": "seal"})
    register = pd.DataFrame({"asset": readings["asset"].unique(), "maker": ["a", "b"] * 4})
    for name, table in {"export": readings, "orders": log, "assets": register}.items():
        table.to_csv(f"{name}.csv", index=False)
    tables = ("export.csv", "--log", "orders.csv", "--attributes", "assets.csv")

    (tmp_path / "layout.yml").write_text(invoke("inspect", *tables, "--failure", "seal"))
    quick = ("--set", "estimators=[law,forest]")
    assert "16 failures" in run(tmp_path, "deq-rul", "fit", *tables, "--layout", "layout.yml", "--name", "p", *quick)
    model = tmp_path / "data/06_models/p"
    given = (model, *tables, "--as-of", "2024-10-01")
    predicted = read(invoke("predict", *given, "--risk", "2W", "--uncapped"))
    assert sorted(predicted["unit"]) == sorted(register["asset"]) and {"risk_14", "uncapped"} <= set(predicted)
    invoke("plan", *given, *COSTS, "--capacity", 1, "--period", "1W", "-o", "plan.csv", "--report")
    assert {"order_by", "due", "reason"} <= set(pd.read_csv("plan.csv")) and (tmp_path / "plan.html").exists()
    forecast = read(invoke("forecast", *given, "--within", 30, "--within", "8W"))
    assert list(forecast) == ["within", "expected", "lower", "upper"] and forecast["expected"].is_monotonic_increasing
    audit = json.loads(run(tmp_path, "deq-rul", "audit", model, *tables, "--since", "2024-03-01", *COSTS))
    assert runs(tmp_path)[0].data.metrics["audit.caught"] == audit["caught"] > 0

    def records(table):
        return json.loads(table.rename(columns=str.upper).to_json(orient="records", date_format="iso"))

    params = {"as_of": "2024-10-01", "risk": ["2W"], "uncapped": True, "attributes": records(register)}
    request = {"dataframe_records": records(readings), "log": records(log), "params": params}
    with served(model) as (post, _):
        answers = pd.DataFrame(json.loads(post(json.dumps(request).encode()))["predictions"])
    columns = ["unit", "rul", "lower", "upper", "risk_14", "uncapped", "status"]
    assert_frame_equal(answers[columns], predicted[columns], check_dtype=False)


def test_predict_and_evaluate_match_python(shell, predictor, model_folder, tmp_path):
    in_service = simulate(CHUNK_ROWS // 100, seed=5, in_service=True)
    assert len(in_service) > CHUNK_ROWS  # so that it is printed in parts
    in_service = in_service.replace({"unit": {"sim-1": "007", "sim-2": "7", "sim-3": "NA", "sim-4": "Zoë"}})
    in_service.to_csv(tmp_path / "units.csv", index=False)
    command = ("deq-rul", "predict", model_folder, tmp_path / "units.csv", "--all-rows", "--level", 0.8)
    done = shell(*command, env={"PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"})
    printed = read(done.stdout)
    printed["notes"] = printed["notes"].fillna("")
    assert_frame_equal(printed, predictor.predict(in_service, all_rows=True, level=0.8), check_dtype=False)
    assert "deq_rul.command" in done.stderr
    assert not any(f" {name}" in done.stderr for name in ("kedro", "mlflow", "sklearn"))

    few = in_service.head(2000)
    few.to_csv(tmp_path / "few.csv", index=False)
    expected = {name: value if value == value else None for name, value in predictor.evaluate(few).items()}
    assert json.loads(invoke("evaluate", model_folder, tmp_path / "few.csv")) == expected


def test_the_version_is_printed_without_loading_any_heavy_library(shell):
    done = shell("deq-rul", "--version", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.startswith("deq-rul, version ") and " pandas" not in done.stderr


def test_a_bad_cell_gets_one_plain_message(model_folder, tmp_path):
    table = simulate(6, 0).astype({"flow": object})
    table.loc[40, "flow"] = "1..2"
    table.to_csv(tmp_path / "bad.csv", index=False)
    for message in (
        invoke("predict", model_folder, tmp_path / "bad.csv", fails=True),
        run(tmp_path, "deq-rul", "fit", "bad.csv", "--name", "bad", fails=True).removeprefix("bad: ingestion\n"),
    ):
        assert all(part in message for part in ("bad.csv", "42", "flow")) and len(message.splitlines()) == 1


@pytest.mark.parametrize("option", ["--report", "-o"])
def test_an_output_never_overwrites_an_input(model_folder, worn, tmp_path, option):
    worn.to_csv(file := tmp_path / "a.csv", index=False)
    before = file.read_text()
    assert "one of the inputs" in invoke("plan", model_folder, file, *COSTS, option, file, fails=True)
    assert file.read_text() == before


def test_formulas_are_guarded_and_numbers_are_not():
    table = pd.DataFrame({"unit": ["=1+1", "@x", "-7", " +A1", "a=b"], "=value": -1.5})
    write_csv(table, written := io.StringIO())
    rows = [f"{unit},-1.5" for unit in ("'=1+1", "'@x", "-7", "' +A1", "a=b")]
    assert written.getvalue().splitlines() == ["unit,'=value", *rows]
    assert_frame_equal(unguarded(guarded(table)), table)


def test_the_registered_model_predicts(demo_project, in_service, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(demo_project))
    answers = mlflow.pyfunc.load_model("models:/DEMO/1").predict(in_service, {"spans": [30.0], "level": 0.9})
    expected = deq_rul.Predictor.load(demo_project / "data/06_models/DEMO").predict(in_service, spans=[30], level=0.9)
    assert_frame_equal(answers.astype(expected.dtypes), expected)


def test_the_server_over_http(model_folder, predictor, in_service):
    units = in_service.drop(columns=["rul", "flow"]).head(1500).replace({"unit": {"sim-1": "007"}})
    units.loc[units["unit"] == "sim-2", ["temperature", "pressure", "vibration", "speed", "current", "torque"]] = None
    units.loc[5, "speed"] = None
    expected = predictor.predict(units, level=0.9)

    def body(frame, **extra):
        return json.dumps({"dataframe_split": frame.to_dict("split"), **extra}).encode()

    def table(answer):
        return pd.DataFrame(json.loads(answer, parse_constant=pytest.fail)["predictions"])

    with served(model_folder) as (post, server), ThreadPoolExecutor(8) as pool:
        (answer,) = set(pool.map(post, [body(units.rename(columns=str.title), params={"level": 0.9})] * 16))
        assert_frame_equal(table(answer), expected, check_dtype=False)
        backwards = units.iloc[::-1]
        assert table(post(body(backwards, params={"all_rows": True})))["cycle"].tolist() == backwards["cycle"].tolist()
        bad = {
            "cycle": body(units.drop(columns="cycle")),
            "between 0 and 1": body(units, params={"level": 2.0}),
            "params.levels": body(units, params={"levels": 0.9}),
            "pressure": body(units.assign(pressure=["1..2", *units["pressure"][1:]])),
            "JSON": b"{",
            "not a table": b'{"dataframe_split": 3}',
        }
        for cause, request in bad.items():
            with pytest.raises(urllib.error.HTTPError) as refused:
                post(request)
            assert refused.value.code == 400 and cause in json.loads(refused.value.read())["message"]
        (port,) = {each.laddr.port for each in server.net_connections() if each.status == "LISTEN"}
        csv = units[units["unit"] == "007"].to_csv(index=False).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations?risk=30", csv, {"Content-Type": "text/csv"}
        )
        by_csv = table(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read())
        assert by_csv["unit"].tolist() == ["007"] and "risk_30" in by_csv
    assert not server.is_running()
