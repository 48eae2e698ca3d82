import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import deq_rul
from deq_rul import InputError
from deq_rul.fleet.simulator import SENSORS, WEAR, simulate

SAME = {"atol": 0.12, "rtol": 0}  # a thousandth of the horizon, which docs/method.md promises


def width(table):
    return (table["upper"] - table["lower"]).mean()


def test_the_demo_model_is_accurate_and_its_intervals_hold(predictor):
    found = predictor.evaluate(simulate(300, seed=9, in_service=True))
    assert found["units"] == 300 and found["rmse"] < 14 and found["coverage"] > 0.92 and found["withheld"] == 0


def test_two_test_units_are_two_scored_rows(predictor, in_service):
    two = in_service[in_service["unit"].isin(["sim-1", "sim-2"])]
    found, truth = predictor.evaluate(two), two.groupby("unit")["rul"].last().clip(upper=120).to_numpy()
    assert found["units"] == 2 and found["rmse"] != found["rmse_all_rows"]
    assert found["rmse"] == pytest.approx(np.sqrt(((predictor.predict(two)["rul"] - truth) ** 2).mean()))


def test_a_unit_gets_the_same_answer_alone_in_a_batch_or_shuffled(predictor, in_service):
    together = predictor.predict(in_service)
    alone = pd.concat(
        [predictor.predict(rows) for _, rows in in_service.groupby("unit", sort=False)], ignore_index=True
    )
    shuffled = predictor.predict(in_service.sample(frac=1, random_state=0)).set_index("unit").loc[together["unit"]]
    assert_frame_equal(alone, together, **SAME)
    assert_frame_equal(shuffled.reset_index(), together, **SAME)


def test_appended_rows_move_no_earlier_prediction(predictor, worn):
    worn.loc[[1, 50], "pressure"] *= 1.02
    worn.loc[[0, 20, 21], "flow"] = np.nan
    whole = predictor.predict(worn, all_rows=True)
    for rows in (1, 2, 10, 51, 100):
        assert_frame_equal(predictor.predict(worn.head(rows), all_rows=True), whole.head(rows), **SAME)
        np.testing.assert_allclose(predictor.predict(worn.head(rows))["rul"].item(), whole["rul"][rows - 1], **SAME)


def test_the_final_row_counts(predictor, worn):
    before = predictor.predict(worn)["rul"].item()
    worn.loc[worn.index[-1], ["temperature", "vibration"]] *= 1.001
    assert predictor.predict(worn)["rul"].item() < before


@pytest.mark.parametrize("rows", [1, 5])
def test_a_few_rows_give_a_wide_interval(predictor, rows):
    fleet = simulate(400, seed=4, in_service=True)  # cut at random: coverage is not promised at one true RUL
    whole, brief = predictor.evaluate(fleet), predictor.evaluate(fleet.groupby("unit").tail(rows))
    assert brief["interval_width"] > 1.2 * whole["interval_width"] and brief["coverage"] > 0.9


def test_missing_sensors_widen_the_interval(predictor, in_service):
    whole, partial = (predictor.predict(in_service.drop(columns=gone)) for gone in ([], ["temperature", "vibration"]))
    assert (partial["status"] == "ok").all() and (partial["missing"] > 0.2).all() and width(partial) > width(whole)


def test_a_sudden_fault_is_not_filtered_out_as_a_spike(predictor):
    life = simulate(1, seed=3)
    young = life.head(60).assign(cycle=np.arange(1, 61))
    sudden = pd.concat([young, life.tail(8).assign(cycle=np.arange(61, 69))])
    found = predictor.predict(sudden, all_rows=True)
    assert found["rul"][59] > 100 and found["rul"].iloc[-1] < 60 and (found["status"] == "ok").all()
    glitch = pd.concat([young, life.tail(1).assign(cycle=61), life.iloc[61:68]])
    assert predictor.predict(glitch)["rul"].item() > 100


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda unit: unit.assign(temperature=(unit["temperature"] - 491.67) / 1.8), "range: temperature"),
        (lambda unit: unit.assign(load=40.0), "unknown operating regime"),
        (lambda unit: unit.assign(cycle=unit["cycle"] + 5000), "far older"),
        (lambda unit: unit.assign(**dict.fromkeys(SENSORS, np.nan)), "no recent readings"),
    ],
)
def test_input_unlike_training_gets_a_reason_and_no_number(predictor, worn, change, reason):
    units = pd.concat([worn, change(worn).assign(unit="odd")])
    fine, odd = predictor.predict(units, spans=[30]).to_dict("records")
    assert fine["status"] == "ok" and reason in odd["status"]
    assert np.isnan([odd["rul"], odd["risk_30"]]).all() and (odd["lower"], odd["upper"]) == (0, 120)
    planned = predictor.plan(units, lead_time=10, failure_cost=10).set_index("unit")
    assert planned["action"]["odd"] == "check the data"


def test_a_value_at_the_horizon_says_at_least(predictor, in_service):
    found = predictor.predict(in_service, all_rows=True)
    assert (found["rul_at_least"] == (found["rul"] == 120)).all() and 0 < found["rul_at_least"].mean() < 1
    assert (found["upper_at_least"] == (found["upper"] == 120)).all()


def test_rul_agrees_with_the_distribution_before_any_clamping(predictor, in_service):
    lives = predictor.lives(in_service)
    distribution = predictor.model.outlook(lives, np.arange(len(lives.age))).distribution
    mean = distribution.quantiles((np.arange(200) + 0.5) / 200, capped=True).mean(0)
    lower, upper = distribution.interval(0.95)
    assert np.abs(mean - distribution.rul).mean() < 0.02 * 120
    assert ((lower < distribution.rul) & (distribution.rul < upper))[distribution.rul < 110].all()


def test_the_whole_remaining_life_is_given_past_the_horizon(predictor):
    fleet = simulate(200, seed=6, in_service=True).query("cycle <= 60")
    truth = fleet.groupby("unit", sort=False)["rul"].last().to_numpy()
    answers = predictor.predict(fleet, level=0.9, uncapped=True, spans=[150, 10_000])
    assert (answers["uncapped"] >= answers["rul"]).all() and np.sqrt(((answers["uncapped"] - truth) ** 2).mean()) < 45
    assert ((answers["uncapped_lower"] <= truth) & (truth <= answers["uncapped_upper"])).mean() >= 0.85
    assert answers["risk_150"].mean() == pytest.approx((truth <= 150).mean(), abs=0.15)
    assert (answers["risk_10000"].dropna() > 0.95).all()


def test_any_level_and_span_can_be_asked_for(predictor, in_service):
    assert width(predictor.predict(in_service, level=0.5)) < width(predictor.predict(in_service, level=0.97))
    risks = predictor.predict(in_service, spans=[10, 60, 120]).filter(like="risk")
    assert (risks.diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    for options, cause in (({"level": 95}, "between 0 and 1"), ({"spans": [-1]}, "0 or more")):
        with pytest.raises(InputError, match=cause):
            predictor.predict(in_service, **options)


def test_the_plan_puts_the_units_near_failure_first(predictor, in_service):
    plan = predictor.plan(in_service, lead_time=20, failure_cost=10)
    truth, now = plan["unit"].map(in_service.groupby("unit")["rul"].last()), plan["action"] == "service now"
    assert now[truth <= 20].all() and truth[now].max() < 50 and plan["service_within"].is_monotonic_increasing
    cheap = predictor.plan(in_service, lead_time=20, failure_cost=1.5)
    assert cheap["service_within"].sum() > plan["service_within"].sum()


def test_the_faulty_sensors_come_first(quick):
    """Each unit has one of two faults, which move different sensors."""
    faults = {"hot": WEAR * (np.arange(8) < 3), "slow": WEAR * (np.arange(8) >= 3)}

    def fleet(seed):
        parts = [simulate(20, seed + i, wear=wear).assign(kind=name) for i, (name, wear) in enumerate(faults.items())]
        return pd.concat(parts, ignore_index=True).assign(unit=lambda rows: rows.pop("kind") + rows["unit"])

    model = deq_rul.fit(fleet(0), settings=quick | {"training.steps": 200})
    for unit, effects in model.explain(fleet(10).groupby("unit").head(-20)).iterrows():
        faulty = np.array(SENSORS)[faults[unit.partition("sim")[0]] != 0]
        assert set(effects.nlargest(2).index) <= set(faulty)
