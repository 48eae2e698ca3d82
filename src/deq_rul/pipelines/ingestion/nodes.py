import pandas as pd

from deq_rul.fleet.folds import draw_folds
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.importing import sources
from deq_rul.integrations.parameters import Data


def ingest(
    readings: pd.DataFrame | None,
    test_readings: pd.DataFrame | None,
    data: Data,
    folds: int,
    members: int,
    seed: int,
    log: pd.DataFrame | None = None,
    attributes: pd.DataFrame | None = None,
) -> tuple[FleetInfo, Lives, Lives]:
    fleet, train, test = sources.ingest(data, readings, test_readings, log, attributes)
    return fleet, draw_folds(train, folds, members, seed), test
