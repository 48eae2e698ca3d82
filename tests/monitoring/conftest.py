import numpy as np
import pytest

from deq_rul import stages
from deq_rul.config import Settings
from deq_rul.fleet.simulator import simulate
from deq_rul.importing.convert import to_lives
from deq_rul.importing.sources import Source, ingest
from deq_rul.importing.tables import Tables


class Watch:
    """A fleet's features and monitor, with no estimator."""

    def __init__(self, table, horizon=120):
        settings = Settings.parse({"selection.trees": 8})
        self.fleet, self.train, _ = ingest(Source(name="fleet", event="none"), table)
        preprocessor, labelled = stages.preprocess(self.train, self.fleet, settings.preprocessing, horizon, 0)
        self.featuriser, self.monitor, _ = stages.select_features(
            self.train, preprocessor, labelled, settings.selection, settings.inputs, 0
        )

    def lives(self, table):
        return to_lives(Tables(table.drop(columns="rul", errors="ignore")), self.fleet.layout, purpose="predict")

    def check(self, table, all_rows=False, waited=0.0):
        lives = self.lives(table)
        rows = np.arange(len(lives.age)) if all_rows else lives.last_rows
        return self.monitor.check(lives, self.featuriser, rows, np.full(len(rows), waited))


@pytest.fixture(scope="session")
def watch_over():
    return Watch


@pytest.fixture(scope="session")
def watch():
    return Watch(simulate(80, 0))
