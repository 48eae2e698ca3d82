"""A fleet's training and test histories, from files, NASA's archive or the simulator."""

import logging
import os
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from deq_rul.errors import InputError
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.layout import Hints, Layout
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.simulator import simulate
from deq_rul.importing import cmapss
from deq_rul.importing.convert import to_lives
from deq_rul.importing.files import read_table
from deq_rul.importing.proposal import understand

log = logging.getLogger(__name__)

Paths = Annotated[tuple[Path, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)]


class Source(Hints):
    """The `data` settings of a fleet: its files, and the names of their columns."""

    name: str
    train: Paths = ()
    test: Paths = ()
    in_service: Paths = ()
    simulated_units: PositiveInt | None = None
    raw_folder: Path = Path("data/01_raw")
    addresses: tuple[str, ...] = ()
    timeout: PositiveFloat = 30


def _tables(source: Source) -> tuple[FleetInfo, pd.DataFrame, pd.DataFrame | None]:
    if source.train:
        train, test = read_table(source.train, source.unit), None
        layout = understand(train, source)
        if source.test:
            test = read_table(source.test, layout.unit)
        return FleetInfo(name=source.name, kind="files", layout=layout), train, test
    if units := source.simulated_units:
        train, test = simulate(units, seed=0), simulate(max(units // 2, 1), seed=0, in_service=True)
        return FleetInfo(name=source.name, kind="simulated", layout=understand(train, source)), train, test
    if source.name not in cmapss.SUBSETS:
        raise InputError(f"Fleet {source.name} has no data. Set per_fleet.{source.name}.data.train to its files.")
    given = os.environ.get("CMAPSS_SOURCE") or None
    train, test = cmapss.load_subset(source.name, source.raw_folder, given, source.addresses, source.timeout)
    conditions, sensors = tuple(train.filter(like="setting")), tuple(train.filter(like="sensor"))
    layout = Layout(unit="unit", time="cycle", conditions=conditions, sensors=sensors)
    return (
        FleetInfo(name=source.name, kind="cmapss", layout=layout, sensor_names=cmapss.SENSOR_NAMES),
        train,
        test,
    )


def load_fleet(source: Source) -> tuple[FleetInfo, Lives, Lives]:
    """The origin, and the training and test histories. With no test set, the latter has no units."""
    origin, train_table, test_table = _tables(source)
    if origin.kind == "files":
        log.info("Understood the columns of %s as:\n%s", origin.name, origin.layout.describe())
    train = to_lives(train_table, origin.layout, run_to_failure=True)
    if test_table is None:
        return origin, train, train.keep_units(train.lengths < 0)
    test = to_lives(test_table, origin.layout, run_to_failure=True)
    if not test.failed.any():
        raise InputError(
            "No test unit has a known failure. Give the test files a column of true RUL, or leave them out."
        )
    return origin, train, test
