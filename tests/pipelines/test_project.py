"""The Kedro project, run as users run it."""

import json
import os
import shutil
import signal
import subprocess

import mlflow
import pandas as pd
import pytest
import yaml
from scipy import stats

from benchmarks.common import BIN, ROOT

KEYS = {"rmse", "score", "coverage", "coverage_uncalibrated", "interval_width", "interval_score", "parameters"}
KEYS |= {"train_seconds", "solver_iterations", "unconverged"}


def measured(folder, fleet="DEMO"):
    return json.loads((folder / f"data/08_reporting/{fleet}/metrics.json").read_text())


def client(folder):
    return mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")


def runs(folder, query=""):
    return client(folder).search_runs([client(folder).get_experiment_by_name("deq-rul").experiment_id], query)


def test_the_demo_writes_what_users_rely_on(demo_project):
    found, predictions = measured(demo_project), pd.read_csv(demo_project / "data/07_model_output/DEMO/predictions.csv")
    assert set(found) >= KEYS and found["simulated"] and found["unconverged"] == 0
    assert found["rmse"] < 0.6 * found["rmse_age_only"] and found["saving_on_fixed_age"] > 0.1
    assert list(predictions)[:5] == ["unit", "cycle", "rul", "lower", "upper"] and len(predictions) == 40
    assert ((predictions["rul"] - predictions["truth"]) ** 2).mean() ** 0.5 == pytest.approx(found["rmse"])
    assert pd.read_csv(demo_project / "data/08_reporting/summary.csv")["fleet"].tolist() == ["DEMO"]


def test_mlflow_has_a_parent_and_a_child_for_the_fleet(demo_project):
    (child, parent), store = runs(demo_project), client(demo_project)
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id and child.info.run_name == "DEMO (simulated)"
    assert {child.info.status, parent.info.status} == {"FINISHED"}
    assert set(child.data.metrics) >= KEYS and child.data.params["training.steps"] == "250"
    assert len(store.get_metric_history(child.info.run_id, "training_residual")) == 25
    logged = {each.path for folder in ("tables", None) for each in store.list_artifacts(child.info.run_id, folder)}
    assert {"tables/coverage.csv", "units.png", "reliability.png"} <= logged
    assert "report.html" in {each.path for each in store.list_artifacts(parent.info.run_id)}


def test_each_stage_runs_alone_and_gives_the_same_model(demo_project, project, shell):
    for stage in (
        "ingestion",
        "preprocessing",
        "feature_selection",
        "training",
        "mc_inference",
        "calibration",
        "reporting",
    ):
        shell("kedro", "run", "--pipeline", stage, "--env", "demo", cwd=project)
    for output in ("06_models/DEMO/model.json", "07_model_output/DEMO/predictions.csv"):
        assert (project / "data" / output).read_bytes() == (demo_project / "data" / output).read_bytes()


def test_a_killed_run_leaves_the_last_results_whole(demo_project, project):
    shutil.copytree(demo_project / "data", project / "data")
    kept = [path for path in (project / "data").glob("0[678]*/**/*") if path.is_file()]
    before, command = (
        [path.read_bytes() for path in kept],
        [BIN / "kedro", "run", "--env", "demo", "--params", "seed=7"],
    )
    with subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if "Completed node: DEMO.select_features" in line)
        running.send_signal(signal.SIGKILL)
    assert len(kept) > 10 and [path.read_bytes() for path in kept] == before


def test_an_unknown_parameter_stops_the_run(project, shell):
    done = shell("kedro", "run", "--env", "demo", "--params", "training.stepz=3", cwd=project, fails=True)
    assert "training.stepz" in done.stderr + done.stdout and not (project / "data").exists()


def test_the_paper_recipe_runs_through_the_same_nodes(project, shell):
    settings = yaml.safe_load((ROOT / "conf/paper/parameters.yml").read_text())
    settings["training"]["epochs"], settings["selection"]["trees"] = 2, 5
    settings |= {"fleets": ["A", "B"], "data": {"simulated_units": 25}}
    (project / "conf/paper/parameters.yml").write_text(yaml.dump(settings))
    shell("kedro", "run", "--env", "paper", "--namespaces", "B", cwd=project)
    assert measured(project, "B")["members"] == 1 and measured(project, "B")["unconverged"] == 0
    assert pd.read_csv(project / "data/08_reporting/B/dropout.csv")["dropout"].tolist() == ["off", "on"]
    assert not (project / "data/06_models/A").exists()


def test_a_study_ranks_and_logs_its_variants(project, shell):
    study = {
        "seeds": [0, 1],
        "variants": {"untrained": {"training.steps": 1}},
        "grid": {"network.explicit_steps": [None, 1]},
    }
    settings = {"fleets": ["A"], "data": {"simulated_units": 25}, "training": {"steps": 60}, "studies": {"mine": study}}
    (project / "conf/local/parameters.yml").write_text(yaml.dump(settings))
    shell("kedro", "run", "--pipeline", "study", "--params", "run_studies=mine", cwd=project)
    table, solvers = (pd.read_csv(project / f"data/08_reporting/A/{name}.csv") for name in ("studies", "solvers"))
    assert (
        table["variant"].iloc[-1] == "untrained"
        and table["rank"].tolist() == [1, 2, 3]
        and (table["rmse_spread"] > 0).all()
    )
    assert {run.info.run_name for run in runs(project, "tags.study = 'mine'")} == set(table["variant"])
    assert len(solvers) == 4 and solvers["largest_error"].max() < 1e-3 and not solvers["unconverged"].any()


def test_kedro_viz_has_layers_fleets_and_previews(demo_project, shell):
    script = """
import json, pathlib, socket, threading, requests, uvicorn
from kedro_viz.api.apps import create_api_app_from_project
from kedro_viz.server import load_and_populate_data
load_and_populate_data(pathlib.Path.cwd(), env="demo")
listening = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(create_api_app_from_project(pathlib.Path.cwd()), access_log=False))
threading.Thread(target=server.run, args=[[listening]], daemon=True).start()
get = lambda path: requests.get(f"http://127.0.0.1:{listening.getsockname()[1]}/api/{path}", timeout=60).json()
main = get("main")
data = {node["name"]: get(f"nodes/{node['id']}") for node in main["nodes"] if node["type"] == "data"}
previewed = [name for name in data if data[name].get("preview")]
print(json.dumps([main["layers"], list(main["modular_pipelines"]), previewed]))
"""
    layers, namespaces, previewed = json.loads(shell("python", "-c", script, cwd=demo_project).stdout.splitlines()[-1])
    assert (layers[0], layers[-1]) == ("intermediate", "reporting") and "DEMO" in namespaces
    assert {"DEMO.train", "DEMO.metrics", "DEMO.units_figure", "DEMO.predictions"} <= set(previewed)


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
    found = measured(project, "FD001")
    assert found["units"] == 100 and found["rmse"] < 10.06 and found["unconverged"] == 0
    # Of 100 engines, true 95% intervals cover fewer than this in under 1% of fleets.
    assert round(100 * found["coverage"]) >= stats.binom.ppf(0.01, 100, 0.95) and found["coverage_all_rows"] >= 0.94
