import pytest
import yaml

from deq_rul.fleet.layout import Hints
from deq_rul.fleet.plant import simulate_plant
from deq_rul.importing.convert import to_lives
from deq_rul.importing.proposal import propose_layout
from deq_rul.importing.tables import Tables


@pytest.fixture(scope="session")
def plant():
    return simulate_plant(pumps=8, days=900)


@pytest.fixture
def imported(tmp_path):
    """Propose a layout and read the training lives. `keys` go into a layout file."""

    def run(readings, log=None, attributes=None, keys=None, **hints):
        if keys:
            hints["layout"] = tmp_path / "layout.yml"
            hints["layout"].write_text(keys if isinstance(keys, str) else yaml.safe_dump(keys))
        tables = Tables(readings, log, attributes)
        layout = propose_layout(tables, Hints(**hints))
        return layout, to_lives(tables, layout, purpose="train")

    return run
