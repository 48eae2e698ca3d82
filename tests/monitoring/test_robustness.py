import pandas as pd
import pytest

from deq_rul import stages
from deq_rul.config import Compute, Settings
from deq_rul.fleet.simulator import NOMINAL, SENSORS, WEAR, simulate
from deq_rul.importing.convert import to_lives
from deq_rul.importing.sources import Source, ingest
from deq_rul.importing.tables import Tables
from deq_rul.studies.robustness import measure_robustness, score_last_rows


def scored_lives(model, table):
    return to_lives(Tables(table), model.fleet.layout, purpose="score")


@pytest.fixture(scope="module")
def table(predictor):
    test = scored_lives(predictor.model, simulate(150, seed=8, in_service=True))
    return measure_robustness(predictor.model, test, test, None, Compute(device="cpu"))


IN_SERVICE = "gap|blank|stepped|drifted|swapped|time multiplied|overhaul|first one|wild|one row in"


def test_answers_that_say_ok_are_covered(table):
    cases = table[table["corruption"].str.contains(IN_SERVICE) & (table["withheld"] < 100)]
    assert len(cases) > 100
    assert cases["coverage_answered"].min() >= 0.9


def test_no_fault_hides_a_failure(table):
    cases = table[table["corruption"].str.contains(IN_SERVICE)]
    assert (cases["missed"] <= table["missed"][0] + 0.02 * cases["near_failure"]).all()


def test_one_faulty_sensor_or_a_gap_leaves_an_answer(table):
    cases = table[table["corruption"].str.contains("^one sensor|gap|blank|wild")]
    assert (cases["withheld"] <= 0.2 * cases["units"]).all()


@pytest.mark.parametrize("sensor", [2, 6])
def test_wear_that_one_sensor_alone_shows_is_not_explained_away(predictor, sensor):
    wear = 1.2 * (pd.RangeIndex(len(WEAR)) == sensor)
    rows = score_last_rows(predictor.model, scored_lives(predictor.model, simulate(200, 3, True, wear)))
    assert rows["near"].sum() > 10
    assert not rows["missed"].any()
    assert rows["covered"][rows["status"] == "ok"].mean() >= 0.9


def test_a_new_unit_with_unusually_good_readings_is_not_sent_for_service(predictor):
    first_rows = simulate(50, seed=9).query("cycle <= 2")
    first_rows[list(SENSORS)] -= 0.4 * 0.005 * WEAR * NOMINAL
    plan = predictor.plan(first_rows, lead_time=20, failure_cost=10)
    assert plan["notes"].str.contains("less worn").sum() > 10
    assert (plan["action"] != "service now").all()


def test_a_fleet_with_no_test_set_is_scored_out_of_fold():
    history = simulate(12, 0)[["unit", "cycle", "vibration"]]
    history["failed"] = history["unit"] != "sim-1"
    fleet, train, test = ingest(Source(name="fleet", event="failed"), history)
    fitted = stages.fit_lives(
        train, fleet, Settings.parse({"estimators": ["law"], "training": {"folds": 2, "members": 2}})
    )
    table = measure_robustness(fitted.model, fitted.train, test, fitted.trained, Compute(device="cpu"))
    assert table["corruption"][0] == "clean"
    assert (table["units"] == 12).all()
    assert table["rmse"].notna().all()


def test_one_row_after_a_failed_unit_is_overhauled_the_interval_holds_both_lives(predictor):
    old = simulate(1, seed=3)
    overhauled = pd.concat([old, simulate(1, seed=4).head(1).assign(cycle=len(old) + 1)])
    answer = predictor.predict(overhauled, uncapped=True).iloc[0]
    assert "allows for a renewal" in answer["notes"]
    assert answer["lower"] < 2
    assert answer["upper_at_least"]
    assert answer["uncapped_upper"] > predictor.model.mean_life
