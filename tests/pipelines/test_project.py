"""The Kedro project, run as users run it."""

import json
import os
import re
import subprocess

import pandas as pd
import pytest
import yaml
from scipy import stats

from benchmarks.common import BIN, ROOT
from deq_rul.integrations.namespaces import STAGES
from tests.pipelines.results import artifacts, client, manifest, measured, runs
from tests.pipelines.runner import kedro

KEYS = {"rmse", "score", "coverage", "coverage_uncalibrated", "interval_width", "interval_score", "parameters"}
KEYS |= {"train_seconds", "solver_iterations", "unconverged"}


def test_the_demo_writes_what_users_rely_on(demo_project):
    metrics = measured(demo_project, "DEMO")
    assert set(metrics) >= KEYS and metrics["simulated"] and metrics["unconverged"] == 0
    assert metrics["rmse"] < 0.6 * metrics["rmse_age_only"] and metrics["saving_on_fixed_age"] > 0.1
    predictions = pd.read_csv(demo_project / "data/07_model_output/DEMO/predictions.csv")
    assert list(predictions)[:5] == ["unit", "cycle", "rul", "lower", "upper"] and len(predictions) == 40
    assert ((predictions["rul"] - predictions["truth"]) ** 2).mean() ** 0.5 == pytest.approx(metrics["rmse"])
    assert pd.read_csv(demo_project / "data/08_reporting/summary.csv")["fleet"].tolist() == ["DEMO"]


def test_mlflow_has_a_parent_and_a_child_for_the_fleet(demo_project):
    child, parent = runs(demo_project)
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert child.info.run_name.startswith("DEMO (simulated): full demo")
    assert {child.info.status, parent.info.status} == {"FINISHED"}
    assert set(child.data.metrics) >= KEYS and child.data.params["training.steps"] == "250"
    blend = manifest(demo_project, "DEMO")["blend"]
    for name, error in blend["errors"].items():
        assert child.data.metrics[f"out_of_fold_rmse.{name}"] == pytest.approx(error)
        assert child.data.metrics[f"weight.{name}"] == pytest.approx(blend["weights"].get(name, 0))
    assert (child.data.tags["verdict"], child.data.tags["interval_kind"]) == (blend["verdict"], "empirical")
    assert len(client(demo_project).get_metric_history(child.info.run_id, "training_residual")) > 1
    assert {"tables/coverage.csv", "units.png", "reliability.png", "report.html"} <= artifacts(demo_project, child)
    assert "report.html" in artifacts(demo_project, parent)
    table = (demo_project / "mlruns" / child.info.run_id / "artifacts/tables/coverage.csv").read_text()
    assert not re.search(r"[1-9]\d{6}", table)


def test_each_stage_runs_alone_and_gives_the_same_model(pumps_project, unfitted):
    for stage in STAGES:
        kedro(unfitted, "--pipeline", stage)
    for output in ("06_models/pumps/model.json", "07_model_output/pumps/predictions.csv"):
        assert (unfitted / "data" / output).read_bytes() == (pumps_project / "data" / output).read_bytes()


def test_the_pipelines_for_units_in_service_write_and_track_their_results(fitted):
    whole_lives = "data.in_service=history.csv,data.as_of=150,audit.since=100,forecast.within=30,plan.lead_time=10"
    kedro(fitted, "--pipelines", "prediction,plan,forecast,drift", "--params", whole_lives)
    kedro(fitted, "--pipelines", "audit", "--params", "data.in_service=history.csv,audit.since=100")
    reports = fitted / "data/08_reporting/pumps"
    predicted = pd.read_csv(fitted / "data/07_model_output/pumps/in_service.csv")
    assert predicted["cycle"].max() == 150
    assert sorted(pd.read_csv(reports / "plan.csv")["unit"]) == sorted(predicted["unit"])
    assert pd.read_csv(reports / "forecast.csv")["within"].tolist() == [30]
    audited, planned = runs(fitted, "tags.fleet = 'pumps'")[:2]
    assert audited.data.metrics["audit.caught"] == json.loads((reports / "audit.json").read_text())["caught"]
    assert planned.data.tags["drift.summary"] == json.loads((reports / "drift.json").read_text())["summary"]
    assert {"plan_report.html", "tables/drift.csv"} <= artifacts(fitted, planned)


def test_the_paper_recipe_runs_through_the_same_nodes(project):
    settings = yaml.safe_load((ROOT / "conf/paper/parameters.yml").read_text())
    settings["training"]["epochs"] = 1
    settings["selection"]["trees"] = 5
    settings |= {"fleets": ["A", "B"], "data": {"simulated_units": 15}}
    (project / "conf/paper/parameters.yml").write_text(yaml.dump(settings))
    kedro(project, "--env", "paper", "--namespaces", "B", "--params", "uncertainty.passes=4")
    assert measured(project, "B")["members"] == 1 and measured(project, "B")["unconverged"] == 0
    assert pd.read_csv(project / "data/08_reporting/B/dropout.csv")["dropout"].tolist() == ["off", "on"]
    assert not (project / "data/06_models/A").exists()


def test_a_study_ranks_and_logs_its_variants(unfitted):
    study = {"seeds": [0, 1], "variants": {"age alone": {"estimators": ["law"]}}, "grid": {"inputs.slopes": [True]}}
    (unfitted / "conf/local/parameters_mine.yml").write_text(yaml.dump({"studies": {"mine": study}}))
    kedro(unfitted, "--pipeline", "study", "--params", "run_studies=mine,training.steps=30")
    table = pd.read_csv(unfitted / "data/08_reporting/pumps/studies.csv")
    assert table["variant"].iloc[-1] == "age alone" and table["rank"].tolist() == [1, 2]
    assert (table["rmse_spread"] > 0).all()
    assert {run.info.run_name for run in runs(unfitted, "tags.study = 'mine'")} == set(table["variant"])
    solvers = pd.read_csv(unfitted / "data/08_reporting/pumps/solvers.csv")
    assert len(solvers) == 4 and solvers["largest_error"].max() < 1e-3 and not solvers["unconverged"].any()


VIZ = """
import json, pathlib, socket, threading, urllib.request, uvicorn
from kedro_viz.api.apps import create_api_app_from_project
from kedro_viz.server import load_and_populate_data
load_and_populate_data(pathlib.Path.cwd())
listening = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(create_api_app_from_project(pathlib.Path.cwd()), access_log=False))
threading.Thread(target=server.run, args=[[listening]], daemon=True).start()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
get = lambda path: json.load(opener.open(f"http://127.0.0.1:{listening.getsockname()[1]}/api/{path}", timeout=60))
main = get("main")
data = [node for node in main["nodes"] if node["type"] == "data"]
previewed = [node["name"] for node in data if get(f"nodes/{node['id']}").get("preview")]
print(json.dumps([main["layers"], main["modular_pipelines"], previewed]))
"""


def test_kedro_viz_opens_on_a_few_nodes_and_a_fleet_expands_into_the_stages(fitted, shell):
    layers, groups, previewed = json.loads(shell("python", "-c", VIZ, cwd=fitted).stdout.splitlines()[-1])
    assert (layers[0], layers[-1]) == ("raw", "reporting")
    assert len([child for child in groups["__root__"]["children"] if child["type"] != "parameters"]) <= 10
    inside = {child["id"] for child in groups["pumps"]["children"] if child["type"] == "modularPipeline"}
    assert inside == {f"pumps.{stage}" for stage in STAGES}
    assert {"pumps.train", "pumps.metrics", "pumps.units_figure", "pumps.predictions"} <= set(previewed)


def test_one_command_opens_mlflow_on_the_fleets_unfolded(fitted, browser):
    command = [BIN / "deq-rul", "compare", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, cwd=fitted, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page(viewport={"width": 1900, "height": 900})
            page.goto(server.stdout.readline().strip(), timeout=90_000)
            page.get_by_text("pumps: full").wait_for(timeout=90_000)
            page.get_by_text("rmse_age_only").first.wait_for()
            page.close()
        finally:
            server.terminate()


@pytest.mark.parametrize("name", ["tour", "equilibrium"])
def test_the_notebooks_run(demo_project, name):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=demo_project, kernel_name="python3")
    assert (
        sum("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])) >= 2
    )


@pytest.mark.skipif(not os.environ.get("CMAPSS_SOURCE"), reason="set CMAPSS_SOURCE to NASA's data")
def test_fd001_beats_the_paper(project, shell):
    source = {"CMAPSS_SOURCE": str(ROOT / os.environ["CMAPSS_SOURCE"])}
    shell("kedro", "run", "--pipeline", "full", "--namespaces", "FD001", cwd=project, env=source)
    metrics = measured(project, "FD001")
    assert metrics["units"] == 100 and metrics["rmse"] < 10.06 and metrics["unconverged"] == 0
    # Of 100 engines, true 95% intervals cover fewer than this in under 1% of fleets.
    assert round(100 * metrics["coverage"]) >= stats.binom.ppf(0.01, 100, 0.95) and metrics["coverage_all_rows"] >= 0.94
