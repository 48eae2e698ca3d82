import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deq_rul.errors import InputError
from deq_rul.fleet.layout import Hints, Layout
from deq_rul.importing.convert import to_lives
from deq_rul.importing.files import read_table
from deq_rul.importing.proposal import propose_layout
from deq_rul.importing.tables import Tables

RNG = np.random.default_rng(0)
LIVES = RNG.permutation(np.arange(40, 100, 5))
UNIT, LIFE = np.repeat(np.arange(12), LIVES), np.repeat(LIVES, LIVES)
AGE = np.concatenate([np.arange(life) + 1 for life in LIVES])
LEFT, FAILED = LIFE - AGE, UNIT % 3 > 0
WEAR, NOISE = (AGE / LIFE) ** 2 + RNG.normal(0, 0.05, len(AGE)), RNG.normal(size=len(AGE))
FLEET = pd.DataFrame({"unit": UNIT, "cycle": AGE, "wear": WEAR, "noise": NOISE})

NOT_INPUTS = {
    "countdown": (LEFT, "counts down"),
    "scaled": (LEFT * 2.5, "counts down"),
    "capped": (np.minimum(LEFT, 30), "counts down"),
    "rounded": (np.round(LEFT / 7), "counts down"),
    "negative": (-LEFT, "counts down"),
    "fraction": (np.round(100 * AGE / LIFE), "fraction"),
    "life": (LIFE * 24, "total life"),
    "failure date": (pd.to_datetime(LIFE, unit="D"), "dates"),
    "flag": (LEFT < 15, "last stretch"),
    "copy of time": (AGE * 3 + UNIT, "repeats the time"),
    "row counter": (np.arange(len(AGE)), "counts rows"),
    "text": ([f"note {i}" for i in AGE], "text"),
}


@pytest.mark.parametrize("kind", NOT_INPUTS)
def test_what_gives_the_answer_away_or_says_nothing_is_no_input(kind):
    column, reason = NOT_INPUTS[kind]
    layout = propose_layout(Tables(FLEET.assign(extra=column)), Hints())
    assert layout.columns == ("wear", "noise")
    if kind in ("countdown", "capped"):
        assert layout.label == "extra"
    else:
        assert layout.label is None and reason in layout.ignored["extra"]
    assert "extra" in layout.describe()


def test_a_smooth_sensor_is_kept():
    capacity = 1.1 - 0.003 * UNIT - 0.2 * (AGE / LIFE) ** (2 + UNIT / 4)
    assert "capacity" in propose_layout(Tables(FLEET.assign(capacity=capacity)), Hints()).sensors


@pytest.mark.parametrize(
    "event",
    [
        {"Failed": FAILED},
        {"censored": ~FAILED * 1},
        {"state": np.where(FAILED, "Failed", "running")},
        {"mark": (FAILED & (LEFT == 0)) * 1},
        {"event": np.where(FAILED & (LEFT == 0), "yes", None)},
    ],
    ids=lambda event: next(iter(event)),
)
def test_evident_events(event):
    frame = FLEET.assign(**event)
    layout = propose_layout(Tables(frame), Hints())
    assert layout.columns == ("wear", "noise")
    assert (to_lives(Tables(frame), layout, purpose="train").failed == (np.arange(12) % 3 > 0)).all()


@pytest.mark.parametrize(
    ("extra", "flag", "hints"),
    [
        ({"kind": FAILED * 1}, "--event none", Hints(event="none")),
        ({"outcome": np.where(FAILED, "defekt (2)", "läuft")}, "--event none", Hints(event="none")),
        ({"hours": AGE * 2}, "--time", Hints(time="CYCLE")),
        ({"machine": UNIT // 2}, "--unit", Hints(unit="Unit")),
    ],
)
def test_two_readings_are_refused_with_a_way_through(extra, flag, hints):
    with pytest.raises(InputError, match=flag):
        propose_layout(Tables(FLEET.assign(**extra)), Hints())
    layout = propose_layout(Tables(FLEET.assign(**extra)), hints)
    assert (layout.unit, layout.time, layout.event) == ("unit", "cycle", None)


def test_unit_and_time_by_shape():
    frame = FLEET.rename(columns={"unit": "Triebwerk", "cycle": "Flug"})
    layout = propose_layout(Tables(frame), Hints())
    assert (layout.unit, layout.time) == ("Triebwerk", "Flug")
    with pytest.raises(InputError, match="out of order"):
        propose_layout(Tables(frame.sample(frac=1, random_state=0)), Hints(unit="Triebwerk"))


def test_regimes_are_found_and_wearing_sensors_stay_sensors():
    regime = np.random.default_rng(1).integers(3, size=len(AGE))
    frame = FLEET.assign(wear=WEAR + 100 * regime, noise=regime + NOISE / 1000)
    frame["gear"] = np.array(["idle", "cruise", "climb"])[regime]
    layout = propose_layout(Tables(frame), Hints())
    assert (layout.conditions, layout.sensors) == (("gear",), ("wear", "noise"))
    assert Layout.model_validate_json(layout.model_dump_json()) == layout
    new = to_lives(Tables(frame.head(2).assign(gear=["IDLE", "reverse"])), layout, purpose="audit")
    assert new.values[:, 0].tolist() == [2, 30]


@pytest.mark.skipif(not os.environ.get("RUL_FLEETS"), reason="RUL_FLEETS is not set")
def test_the_filters_swapped_headers(tmp_path):
    with zipfile.ZipFile(Path(os.environ["RUL_FLEETS"], "filters.zip")) as archive:
        archive.extractall(tmp_path)
    layout = propose_layout(Tables(read_table(list(tmp_path.rglob("Train*.csv")))), Hints())
    assert (layout.unit, layout.time, layout.label) == ("Data_No", "Time", "Dust_feed")
    assert not {"Dust_feed", "RUL"} & set(layout.columns)
