"""A fleet's training and test histories, from files, NASA's archive or the simulator."""

import logging
import os
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from deq_rul.errors import InputError
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.layout import Hints, Layout
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.simulator import simulate
from deq_rul.importing import cmapss
from deq_rul.importing.attributes import with_register_kept
from deq_rul.importing.convert import to_lives
from deq_rul.importing.files import read_table
from deq_rul.importing.nasa import COLUMNS
from deq_rul.importing.proposal import propose_layout
from deq_rul.importing.summary import describe_lives
from deq_rul.importing.tables import Tables

logger = logging.getLogger(__name__)

Paths = Annotated[tuple[Path, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)]


class Source(Hints):
    """The `data` settings of a fleet: its files, and the names of their columns."""

    name: str
    train: Paths = ()
    test: Paths = ()
    in_service: Paths = ()
    log: Paths = ()
    attributes: Paths = ()
    simulated_units: PositiveInt | None = None
    raw_folder: Path = Path("data/01_raw")
    addresses: tuple[str, ...] = ()
    timeout: PositiveFloat = 30


Part = Literal["readings", "test_readings", "in_service_readings", "log", "attributes"]


def read_source(source: Source, part: Part) -> pd.DataFrame | None:
    """One of a fleet's tables, or None if it has no such table."""
    paths = {
        "readings": source.train,
        "test_readings": source.test,
        "in_service_readings": source.in_service,
        "log": source.log,
        "attributes": source.attributes,
    }[part]
    if paths:
        return read_table(paths, source.unit)
    if source.train or part not in ("readings", "test_readings"):
        return None
    if source.simulated_units and part == "readings":
        return simulate(source.simulated_units, seed=0)
    if source.simulated_units:
        return simulate(max(source.simulated_units // 2, 1), seed=0, in_service=True)
    if source.name in cmapss.SUBSETS:
        given = os.environ.get("CMAPSS_SOURCE") or None
        wanted: cmapss.Part = "train" if part == "readings" else "test"
        return cmapss.load_subset(source.name, wanted, source.raw_folder, given, source.addresses, source.timeout)
    return None


def ingest(
    source: Source,
    readings: pd.DataFrame | None,
    test_readings: pd.DataFrame | None = None,
    log: pd.DataFrame | None = None,
    attributes: pd.DataFrame | None = None,
) -> tuple[FleetInfo, Lives, Lives]:
    """What the fleet is, and its training and test lives. With no test readings, the latter has no units."""
    if readings is None:
        raise InputError(f"Fleet {source.name} has no data. Set per_fleet.{source.name}.data.train to its files.")
    tables = Tables(readings, log, attributes)
    fleet = _identify(source, tables)
    train = to_lives(tables, fleet.layout, purpose="train")
    if fleet.kind == "files":
        logger.info(
            "Understood %s as:\n%s\n%s", source.name, fleet.layout.describe(), describe_lives(train, log, fleet.layout)
        )
    if not train.failed.any():
        raise InputError(
            f"None of the {len(train.units):,} lives ends in a failure, and a model needs some. Say what marks one "
            "with --event, --failure or --threshold, or give a longer history."
        )
    if attributes is not None:
        fleet = fleet.model_copy(update={"layout": with_register_kept(fleet.layout, attributes, train)})
    if test_readings is None:
        return fleet, train, train.keep_units(np.zeros(len(train.units), bool))
    test = to_lives(Tables(test_readings, log, attributes), fleet.layout, purpose="score")
    if not test.failed.any():
        raise InputError(
            "No test unit has a known failure. Give the test files a column of true RUL, or leave them out."
        )
    return fleet, train, test


def load_fleet(source: Source) -> tuple[FleetInfo, Lives, Lives]:
    """Read a fleet's tables and ingest them."""
    return ingest(
        source,
        read_source(source, "readings"),
        read_source(source, "test_readings"),
        read_source(source, "log"),
        read_source(source, "attributes"),
    )


def inspect(source: Source) -> str:
    """What a fleet's files were understood as: a layout file, with the lives that it gives in comments."""
    readings = read_table(source.train, source.unit)
    tables = Tables(readings, read_source(source, "log"), read_source(source, "attributes"))
    layout = propose_layout(tables, source)
    summary = describe_lives(to_lives(tables, layout, purpose="train"), tables.log, layout)
    comments = "".join(f"# {line}\n" for line in summary.splitlines())
    return comments + layout.to_yaml()


def _identify(source: Source, tables: Tables) -> FleetInfo:
    readings = tables.readings
    if not source.train and source.name in cmapss.SUBSETS and tuple(readings.columns) == COLUMNS:
        conditions = tuple(readings.filter(like="setting"))
        sensors = tuple(readings.filter(like="sensor"))
        layout = Layout(unit="unit", time="cycle", conditions=conditions, sensors=sensors)
        return FleetInfo(name=source.name, kind="cmapss", layout=layout, sensor_names=cmapss.SENSOR_NAMES)
    layout = propose_layout(tables, source)
    if source.simulated_units and not source.train:
        return FleetInfo(name=source.name, kind="simulated", layout=layout)
    return FleetInfo(name=source.name, kind="files", layout=layout)
