import shutil

import pytest
import yaml

from benchmarks.processes import new_project
from deq_rul.fleet.simulator import simulate
from tests.pipelines.runner import kedro

PUMPS = {
    "fleets": ["pumps"],
    "estimators": ["law", "forest"],
    "selection": {"trees": 4},
    "per_fleet": {"pumps": {"data": {"train": "history.csv", "in_service": "in_service.csv"}}},
}


@pytest.fixture(scope="session")
def pumps_project(tmp_path_factory):
    """A project in which `full` has run on a small fleet from files. Tests that write use `fitted` or `unfitted`."""
    folder = new_project(tmp_path_factory.mktemp("pumps"))
    simulate(12, 0).to_csv(folder / "history.csv", index=False)
    simulate(8, 1, in_service=True).to_csv(folder / "in_service.csv", index=False)
    (folder / "conf/local/parameters.yml").write_text(yaml.dump(PUMPS))
    kedro(folder)
    return folder


@pytest.fixture
def fitted(pumps_project, tmp_path):
    return shutil.copytree(pumps_project, tmp_path / "project")


@pytest.fixture
def unfitted(pumps_project, tmp_path):
    return shutil.copytree(pumps_project, tmp_path / "project", ignore=shutil.ignore_patterns("data", "mlruns"))
