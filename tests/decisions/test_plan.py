import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deq_rul
from deq_rul.fleet.simulator import WEAR, simulate

TERMS = {"lead_time": 20, "failure_cost": 10}
TODAY = pd.Timestamp("2024-05-10")


@pytest.fixture
def running(dated_history):
    rows = dated_history(30, 1)
    rows = rows[rows["date"] <= TODAY].drop(columns="failed")
    return rows[rows.groupby("unit")["date"].transform("max") == TODAY]


@pytest.fixture(scope="module", params=[3, 8, 40])
def fitted_at_a_failure(request, cheap):
    """Forty units commissioned together, exported on the day of their nth failure."""
    rows = simulate(40, 2)
    lives = rows.groupby("unit")["cycle"].transform("max")
    today = np.sort(rows.groupby("unit")["cycle"].max())[request.param - 1]
    history = rows.assign(failed=(lives <= today).astype(int))[rows["cycle"] <= today]
    model = deq_rul.fit(history, event="failed", settings=cheap)
    return model, model.lives(simulate(40, 3, in_service=True))


@given(lead=st.floats(0, 1.5), cost=st.floats(1.1, 100), level=st.floats(0.5, 0.99))
def test_rul_interval_risks_and_action_never_contradict_each_other(fitted_at_a_failure, lead, cost, level):
    model, units = fitted_at_a_failure
    horizon = model.horizon
    lead_time = round(lead * horizon, 1)
    plan = model.plan(units, lead_time=lead_time, failure_cost=cost, level=level).set_index("unit")
    answers = model.predict(units, level=level, spans=[lead_time]).set_index("unit").loc[plan.index]
    pd.testing.assert_frame_equal(plan[["rul", "lower", "upper"]], answers[["rul", "lower", "upper"]])
    np.testing.assert_array_equal(plan["risk"], answers[f"risk_{lead_time:g}"])

    plan = plan[plan["status"] == "ok"]
    now = plan["action"] == "service now"
    nothing_due = plan["action"] == "nothing due within the horizon"
    tail = (1 - level) / 2 + 1e-3
    assert plan["rul"].between(plan["lower"], plan["upper"]).all()
    assert not (plan["risk"][plan["lower"] > lead_time + model.model.step] > tail).any()
    assert not (plan["risk"][~plan["upper_at_least"] & (plan["upper"] < lead_time)] < 1 - tail).any()
    assert (now == (plan["service_within"] <= lead_time)).all()
    assert now[(plan["risk"] > 0.5) | (plan["rul"] < min(lead_time, 0.89 * horizon))].all()
    assert (plan["rul"][nothing_due] >= 0.89 * horizon).all()
    soon = plan[plan["service_within"] < horizon]
    assert (soon["service_within"] <= soon["rul"] + 1e-3 * horizon).all()


def test_the_plan_is_dated_from_the_newest_reading(daily, running):
    plan = daily.plan(running, lead_time="3W", failure_cost=10)
    due = (TODAY + pd.to_timedelta(plan["service_within"], "D")).dt.floor("D")
    assert (plan["due"] == due).all() and (plan["due"] - plan["order_by"] == pd.Timedelta(days=21)).all()
    pending = plan[plan["service_within"].between(1.5, 21)]
    assert len(pending) and pending["reason"].str.fullmatch(r"due in [\d.]+ days, and service takes 21 to arrive").all()


def test_a_later_time_brings_units_closer(daily, running):
    plans = [daily.plan(running, **TERMS, as_of=day).set_index("unit") for day in (None, "2024-06-10")]
    # A unit that has outlived its forecast is known to be a long-lived one, so its RUL need not fall.
    outlived = plans[0]["lower"] < 31
    assert ((plans[0]["rul"] - plans[1]["rul"])[plans[0].index[~outlived]] > 15).all()
    assert (plans[1]["action"][plans[0].index[plans[0]["action"] == "service now"]] == "service now").all()
    assert plans[1]["silent"].all() and not plans[0]["silent"].any()


def test_a_unit_silent_for_months_is_flagged_and_ranked_urgent(daily, running):
    quiet = running[running["unit"] == running["unit"].iloc[0]].head(60)
    quiet = quiet.assign(unit="quiet", date=quiet["date"] - pd.Timedelta(days=110))
    plan = daily.plan(pd.concat([running, quiet]), **TERMS).set_index("unit")
    assert plan.index[plan["silent"]].tolist() == ["quiet"]
    assert plan["action"]["quiet"] in ("service now", "check the data")
    assert "silent for 181 days" in plan["reason"]["quiet"]


def test_units_that_have_failed_are_not_planned_for(daily, dated_history):
    history = dated_history(30, 1)
    last_days = history.groupby("unit")["date"].max()
    plan = daily.plan(history, **TERMS, as_of="2024-07-01")
    assert set(plan["unit"]) == set(last_days.index[last_days > "2024-07-01"]) != set(last_days.index)


def test_terms_can_differ_by_unit(daily, running):
    units = running["unit"].unique()
    register = pd.DataFrame({"unit": units, "wait": np.resize(["1W", "8W"], len(units)), "cost": 3.0})
    register.loc[::3, "cost"] = 50
    plan = daily.plan(running, attributes=register, lead_time="wait", failure_cost="cost").set_index("unit")
    for (wait, cost), group in register.groupby(["wait", "cost"]):
        alike = daily.plan(running, lead_time=wait, failure_cost=cost).set_index("unit")
        columns = ["action", "service_within", "risk", "order_by"]
        pd.testing.assert_frame_equal(plan.loc[group["unit"], columns], alike.loc[group["unit"], columns])
    register.loc[1, "cost"] = np.nan
    with pytest.raises(deq_rul.InputError, match=f"no failure cost for '{units[1]}'"):
        daily.plan(running, attributes=register, lead_time=5, failure_cost="cost")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lead_time": -1}, "lead time"),
        ({"lead_time": "soon"}, "lead time 'soon'"),
        ({"failure_cost": 1}, "above 1"),
        ({"failure_cost": np.inf}, "failure cost"),
        ({"capacity": 2}, "Give both"),
        ({"capacity": 0, "period": 7}, "1 or more"),
        ({"capacity": 1, "period": 0.01}, "at most 400 periods"),
    ],
)
def test_bad_terms_are_refused(daily, running, change, message):
    with pytest.raises(deq_rul.InputError, match=message):
        daily.plan(running, **TERMS | change)


def test_no_driver_is_named_when_the_sensors_add_nothing(cheap):
    useless = 0 * WEAR
    model = deq_rul.fit(simulate(40, 0, wear=useless), event="none", horizon=120, settings=cheap)
    assert not model.model.blend.uses_sensors
    assert (model.plan(simulate(10, 1, True, useless), **TERMS)["drivers"] == "").all()


def test_answers_for_all_rows_keep_the_callers_index_and_order(daily, running):
    shuffled = running.sample(frac=1, random_state=0).rename(index="row {}".format)
    answers = daily.predict(shuffled, all_rows=True)
    assert answers.index.equals(shuffled.index)
    assert (answers["unit"] == shuffled["unit"]).all() and (answers["cycle"] == shuffled["date"]).all()
