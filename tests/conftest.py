import os
import shutil
import subprocess

import pytest
from hypothesis import settings as hypothesis_settings

import deq_rul
from benchmarks.common import BIN
from benchmarks.processes import new_project
from deq_rul.fleet.simulator import simulate

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis_settings.load_profile("seeded")
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(scope="session")
def quick():
    """Settings for a model that need only be roughly right."""
    return {"training.steps": 60, "selection.trees": 8, "compute": {"progress": False, "device": "cpu"}}


@pytest.fixture(scope="session")
def shell():
    """Run a console script of this environment, expecting success unless told otherwise."""

    def run(*command, cwd=None, fails=False, env=None):
        arguments = [BIN / command[0], *map(str, command[1:])]
        done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, env=os.environ | (env or {}))
        assert bool(done.returncode) == fails, done.stderr[-4000:]
        return done

    return run


@pytest.fixture(scope="session")
def demo_project(tmp_path_factory, shell):
    """A project in which `kedro run --pipeline full --env demo` has run. Tests that write use `project`."""
    folder = new_project(tmp_path_factory.mktemp("demo"))
    shell("kedro", "run", "--pipeline", "full", "--env", "demo", cwd=folder)
    return folder


@pytest.fixture
def project(demo_project, tmp_path):
    """A project with no outputs, but with a tracking database, which is slow to create."""
    shutil.copy(demo_project / "mlflow.db", new_project(tmp_path))
    return tmp_path


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """A model like the demo's, fitted without Kedro."""
    folder = tmp_path_factory.mktemp("model")
    settings = {"training.steps": 250, "compute.progress": False}
    deq_rul.fit(simulate(80, 0), name="DEMO", horizon=120, settings=settings).save(folder)
    return folder


@pytest.fixture(scope="session")
def predictor(model_folder):
    return deq_rul.Predictor.load(model_folder)


@pytest.fixture
def in_service():
    return simulate(60, seed=5, in_service=True)


@pytest.fixture
def worn():
    """One unit's history, ending 30 cycles before its failure."""
    return simulate(1, seed=3).iloc[:-30].copy()


@pytest.fixture(scope="session")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=chromium, args=offline)
