"""Who failed, and when."""

import numpy as np
import pandas as pd
import pytest

from deq_rul.errors import InputError
from deq_rul.fleet.simulator import simulate
from deq_rul.importing.convert import to_lives
from deq_rul.importing.files import read_table
from deq_rul.importing.sources import Source, ingest
from deq_rul.importing.tables import Tables

WHOLE = simulate(24, 0)
CUT = simulate(24, 0, in_service=True).assign(unit=lambda table: table["unit"] + "b")
MIXED = pd.concat([WHOLE, CUT.drop(columns="rul")], ignore_index=True)
FAILED = MIXED["unit"].isin(WHOLE["unit"])
IS_LAST = ~MIXED["unit"].duplicated(keep="last")
EXPECTED = [True] * 24 + [False] * 24


@pytest.mark.parametrize(("units", "seed"), [(3, 0), (5, 1), (8, 2), (12, 3), (40, 4)])
def test_a_fleet_that_plainly_ran_to_failure_needs_no_flag(imported, units, seed):
    layout, lives = imported(simulate(units, seed))
    assert lives.failed.all() and layout.conditions == ("load", "ambient")


@pytest.mark.parametrize(
    "readings",
    [MIXED, CUT.drop(columns="rul"), WHOLE[WHOLE["cycle"] <= 100], simulate(24, 0, wear=np.zeros(8))],
    ids=["half running", "all running", "stopped together", "no wear to show it"],
)
def test_failure_at_the_last_row_is_not_assumed_without_evidence(imported, readings):
    with pytest.raises(InputError, match=r"--event .*--log .*--threshold .*--event none"):
        imported(readings)
    assert imported(readings, event="none")[1].failed.all()


@pytest.mark.parametrize(
    ("column", "failure"),
    [
        ({"CENSOR": (FAILED & IS_LAST) * 1}, "1"),
        ({"censored": (~FAILED & IS_LAST) * 1}, "0"),
        ({"status": (FAILED & IS_LAST) * (1 + MIXED["cycle"] % 2)}, (1, 2)),
        ({"status": FAILED + 1}, 2),
        ({"part": np.where(FAILED & IS_LAST, np.where(MIXED["cycle"] % 2, "seal", "shaft"), "")}, ("seal", "shaft")),
    ],
)
def test_codes_are_asked_about_and_settled_by_failure(imported, column, failure):
    with pytest.raises(InputError, match="--failure"):
        imported(MIXED.assign(**column))
    layout, lives = imported(MIXED.assign(**column), failure=failure)
    assert list(lives.failed) == EXPECTED and not set(column) & {*layout.columns, *layout.attributes}
    assert len(set(lives.kinds) - {""}) == (2 if isinstance(failure, tuple) else 0)


def test_rows_after_a_unit_broke_are_not_part_of_its_life(imported):
    down = WHOLE.loc[IS_LAST & FAILED].sample(60, replace=True, random_state=0)
    down["cycle"] += down.groupby("unit").cumcount() + 1
    readings = pd.concat([MIXED.assign(state=np.where(FAILED & IS_LAST, "broken", "ok")), down.assign(state="broken")])
    _, lives = imported(readings)
    assert list(lives.failed) == EXPECTED and len(lives.age) == len(MIXED)


def test_what_describes_a_failure_is_its_kind_and_no_attribute(imported):
    readings = MIXED.assign(
        failed=FAILED, failure_mode=np.where(FAILED, "seal", ""), scrapped=np.where(FAILED, "a", "b")
    )
    layout, lives = imported(readings)
    assert not layout.attributes and set(lives.kinds[lives.failed]) == {"seal"}


def test_an_end_after_the_last_reading(imported):
    ends = MIXED.groupby("unit")["cycle"].transform("max")
    seen = MIXED["cycle"] < ends - 6
    layout, lives = imported(MIXED.assign(followed=ends, failed=FAILED)[seen])
    assert layout.end == "followed" and set(lives.left) == {7} and list(lives.failed) == EXPECTED
    _, lives = imported(MIXED.assign(failure_cycle=ends.where(FAILED))[seen])
    assert list(lives.failed) == EXPECTED and set(lives.left[:24]) == {7}


@pytest.mark.parametrize("floor", [-np.inf, 0])
def test_a_life_ends_where_its_rul_runs_out(imported, floor):
    rul = WHOLE.groupby("unit")["cycle"].transform("max") - WHOLE["cycle"] - 10
    layout, lives = imported(WHOLE.assign(rul=np.maximum(rul, floor)))
    assert layout.label == "rul"
    np.testing.assert_array_equal(lives.remaining, rul[rul >= 0])


def test_answers_in_their_own_file_are_read_and_none_is_refused(imported, tmp_path):
    layout, _ = imported(WHOLE)
    CUT.drop(columns="rul").to_csv(tmp_path / "test_A.csv", index=False)
    with pytest.raises(InputError, match="no truth"):
        to_lives(Tables(read_table([tmp_path / "test_A.csv"])), layout, purpose="score")
    CUT.groupby("unit", sort=False)["rul"].last().to_csv(tmp_path / "RUL_A.txt", index=False, header=False)
    lives = to_lives(Tables(read_table([tmp_path / "test_A.csv"])), layout, purpose="score")
    np.testing.assert_array_equal(lives.remaining, CUT["rul"])
    assert to_lives(Tables(simulate(10, 5)), layout, purpose="score").failed.all()


def test_no_failure_at_all_is_refused():
    with pytest.raises(InputError, match="None of the 48 lives"):
        ingest(Source(name="idle", event="failed"), MIXED.assign(failed=0))


def fading(cycles, rates):
    cycle = np.tile(np.arange(1, cycles + 1), len(rates))
    capacity = 1 - np.repeat(rates, cycles) * cycle + np.random.default_rng(0).normal(0, 1e-4, len(cycle))
    return pd.DataFrame({"cell": np.repeat(np.arange(len(rates)), cycles), "cycle": cycle, "capacity": capacity})


def test_a_threshold_ends_lives_censors_the_rest_and_ignores_spikes(imported):
    readings = fading(100, [0.0023, 0.0017, 0.0005, 0.0007])
    readings.loc[[20, 130, 131, 132, 133, 250, 399], "capacity"] = 0.1  # spikes, a dropout, and a spike on a last row
    layout, lives = imported(readings, threshold="Capacity <= 0.88")
    assert list(lives.ends) == [53, 71, 100, 100] and list(lives.failed) == [True, True, False, False]
    assert list(to_lives(Tables(readings), layout, purpose="predict").lengths) == [100] * 4


def test_a_test_stopped_at_the_limit_has_failed_and_a_replaced_part_begins_a_new_life(imported):
    one = fading(53, [0.0023])
    again = pd.concat([one, one, one.head(20)]).assign(cycle=np.arange(126) + 1)
    layout, lives = imported(pd.concat([again, one.assign(cell=1)]), threshold="capacity<0.88")
    assert list(lives.ends) == [53, 53, 20, 53] and list(lives.failed) == [True, True, False, True]
    assert list(to_lives(Tables(again), layout, purpose="predict").ends) == [20]


@pytest.mark.parametrize(
    ("threshold", "message"), [("capacity", "not a threshold"), ("volts>3", "none of the sensors")]
)
def test_a_bad_threshold_is_refused(imported, threshold, message):
    with pytest.raises(InputError, match=message):
        imported(fading(20, [0.01, 0.02]), threshold=threshold)


@pytest.mark.parametrize("seed", range(3))
def test_one_sensor_that_rises_steadily_to_its_limit_is_a_sensor(imported, seed):
    rng = np.random.default_rng(seed)
    growth = pd.DataFrame(rng.gamma(20, rng.uniform(0.004, 0.008, 10), (200, 10)).cumsum(axis=0))
    laser = growth.melt(var_name="unit", value_name="rise", ignore_index=False).reset_index(names="hours")
    assert imported(laser[laser["rise"] < 10])[0].sensors == ("rise",)
    crack = pd.DataFrame({"unit": np.repeat(range(20), 6), "mm": [9, 11, 14, 20, 30, 50] * 20})
    crack["cycles"] = np.outer(rng.uniform(1, 2, 20), [0, 40, 75, 100, 115, 120]).ravel()
    assert imported(crack)[0].sensors == ("mm",)


def test_attributes_are_known_by_behaviour_and_identifiers_are_not_among_them(imported):
    number = WHOLE["unit"].str[4:].astype(int)
    traits = {"maker": np.where(number % 2, "Acme", "Borg"), "kw": 7.5 * (number % 3 + 1), "gap": np.sin(number)}
    layout, lives = imported(WHOLE.assign(**traits, plate=number * 7919 % 1000, barcode="X" + number.astype(str)))
    assert layout.attributes == tuple(traits) and set(layout.ignored) == {"plate", "barcode"}
    assert list(lives.attributes["kw"][:3]) == [15, 22.5, 7.5]
    new = to_lives(
        Tables(CUT.assign(Maker=np.where(CUT["unit"] == "sim-1b", "ACME", "Cogs"))), layout, purpose="predict"
    )
    assert list(new.attributes["maker"][:2]) == ["Acme", "Cogs"] and np.isnan(new.attributes["kw"]).all()


def test_lives_of_one_machine_share_their_asset(imported):
    machine = "M" + (WHOLE["unit"].str[4:].astype(int) // 3).astype(str)
    layout, lives = imported(WHOLE.assign(machine=machine), unit="unit")
    assert len(set(lives.assets)) == 9 and not layout.attributes
