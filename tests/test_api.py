"""`deq_rul.fit` on fleets unlike the demo."""

import numpy as np
import pandas as pd
import pytest

import deq_rul
from deq_rul.fleet.simulator import SENSORS, simulate


def stopped(fleet, share, seed=0):
    """The fleet with a share of its units taken out healthy, at random ages."""
    rng, life = np.random.default_rng(seed), fleet.groupby("unit", sort=False)["cycle"].max()
    failed = pd.Series(rng.permutation(len(life)) >= share * len(life), life.index)
    end = life.where(failed, rng.integers(1, life))
    return fleet.assign(failed=fleet["unit"].map(failed))[fleet["cycle"] <= fleet["unit"].map(end)]


def test_censored_units_beat_calling_them_failed(quick):
    fleet, test = stopped(simulate(120, 0), 0.7), simulate(200, 1, in_service=True)
    settings = quick | {"training.steps": 200}
    right, wrong = (
        deq_rul.fit(each, event=event, horizon=100, settings=settings).evaluate(test)
        for each, event in ((fleet, None), (fleet.drop(columns="failed"), "none"))
    )
    assert right["rmse"] < 0.6 * wrong["rmse"] and right["coverage"] >= 0.92


def test_nine_in_ten_censored_and_a_failure_on_a_first_row(quick, in_service):
    fleet = stopped(simulate(60, 0), 0.9)
    fleet = pd.concat([fleet, fleet.head(1).assign(unit="dead on arrival", failed=True)])
    found = deq_rul.fit(fleet, settings=quick).predict(in_service, level=0.8)
    assert np.isfinite(found[["rul", "lower", "upper"]]).all(axis=None)


def test_no_failures_at_all_is_refused(quick):
    with pytest.raises(deq_rul.InputError, match="fail"):
        deq_rul.fit(simulate(10, 0).assign(failed=0), settings=quick)


@pytest.mark.parametrize("units", [2, 5])
def test_a_few_failures_give_a_useful_interval_and_say_so(quick, units):
    model = deq_rul.fit(simulate(units, 0), event="none", horizon=100, settings=quick | {"training.steps": 150})
    fresh = simulate(100, 1, in_service=True)
    measured = model.evaluate(fresh, level=0.9)
    assert measured["coverage"] >= 0.85 and measured["interval_width"] < 75
    assert set(model.predict(fresh)["interval_kind"]) == {"few failures"}


def test_useless_sensors_leave_the_lifetime_law_alone_and_drive_nothing(quick):
    fleet = simulate(30, 0, wear=np.zeros(8))
    model = deq_rul.fit(fleet, event="none", settings=quick)
    assert model.model.blend.weights == {"law": 1} and "add nothing to age" in model.model.blend.verdict
    assert list(model.model.estimators) == ["law"]
    assert (model.plan(fleet.query("cycle < 150"), lead_time=20, failure_cost=10)["drivers"] == "").all()


def test_an_attribute_is_an_input_and_an_unseen_value_widens_the_answer(quick):
    brief = simulate(25, 0, wear=np.zeros(8)).assign(supplier="Acme")
    lasting = brief.assign(unit="b" + brief["unit"], supplier="Borg").loc[brief.index.repeat(2)]
    fleet = pd.concat([brief, lasting.assign(cycle=lasting.groupby("unit").cumcount() + 1)], ignore_index=True)
    model = deq_rul.fit(fleet, event="none", settings=quick | {"estimators": ["law"]})
    unit = lasting.query("unit == 'bsim-1'").head(150).assign(cycle=np.arange(1, 151))
    acme, borg, other = (model.predict(unit.assign(supplier=name)).iloc[0] for name in ("Acme", "BORG", "Other"))
    assert borg["rul"] > 2 * acme["rul"] and borg["notes"] == ""
    assert other["status"] == "ok" and "supplier" in other["notes"]
    assert other["lower"] <= acme["rul"] and other["upper"] >= borg["rul"]


@pytest.mark.parametrize("clock", ["tenths", "dates"])
def test_rul_is_in_the_files_own_unit_of_time(quick, clock):
    def in_own_time(fleet):
        cycle = fleet.pop("cycle")
        time = cycle / 10 if clock == "tenths" else pd.Timestamp("2024-01-01") + pd.to_timedelta(6 * cycle, "h")
        return fleet.assign(time=time)[(np.random.default_rng(0).random(len(fleet)) > 0.2) | (cycle == 1)]

    per_cycle, test = 0.1 if clock == "tenths" else 6, simulate(40, 1, in_service=True)
    model = deq_rul.fit(in_own_time(simulate(30, 0)), settings=quick | {"training.steps": 150})
    found = model.evaluate(in_own_time(test.assign(rul=test["rul"] * per_cycle)))
    assert 100 < model.horizon / per_cycle < 140 and found["rmse"] / per_cycle < 16


def test_a_continuous_condition_and_a_single_sensor(quick):
    def loaded(fleet, seed):
        load = np.random.default_rng(seed).uniform(1, 3, len(fleet))
        wear = fleet["vibration"] / 12 - 0.25 * np.searchsorted([40, 80], fleet["load"])
        return fleet.drop(columns=["ambient", *SENSORS]).assign(load=load, vibration=wear + load**2)

    model = deq_rul.fit(
        loaded(simulate(40, 0), 0), conditions=["load"], horizon=100, settings=quick | {"training.steps": 150}
    )
    assert model.evaluate(loaded(simulate(100, 1, in_service=True), 1))["rmse"] < 16


def test_the_network_as_the_papers_text_describes_it(quick, in_service):
    text = {"inputs": {"kind": "window", "channels": "sensors"}, "resampling.enabled": False}
    text["estimators"] = ["network"]
    text["network"] = {"channels": None, "head": None, "dropout": 0.4, "output": "point"}
    model = deq_rul.fit(simulate(25, 0), horizon=100, settings=quick | text | {"training.steps": 150})
    assert model.model.featuriser.shape[1] == 15 and model.evaluate(in_service)["rmse"] < 25


@pytest.mark.parametrize(
    "settings",
    [{"sed": 1}, {"training": {"stepz": 1}}, {"training.steps": 0}, {"training.members": 3}, {"estimators": []}],
)
def test_unknown_or_impossible_settings_are_errors(settings):
    with pytest.raises(deq_rul.InputError, match="Invalid settings"):
        deq_rul.fit(simulate(5, 0), settings=settings)


@pytest.mark.parametrize("fault", ["a sensor on one unit only", "most readings missing", "a row every 50 cycles"])
def test_thin_records_keep_their_sensors(quick, fault):
    fleet, rng = simulate(22, 0), np.random.default_rng(0)
    fleet = {
        "a sensor on one unit only": fleet.assign(speed=fleet["speed"].where(fleet["unit"] == "sim-1")),
        "most readings missing": fleet.assign(**{c: fleet[c].mask(rng.random(len(fleet)) < 0.7) for c in SENSORS[:6]}),
        "a row every 50 cycles": fleet[fleet["cycle"] % 50 == 1],
    }[fault]
    model = deq_rul.fit(fleet, event="none", settings=quick | {"training.steps": 10})
    assert {"temperature", "vibration"} <= set(model.model.fleet.layout.sensors)
    assert model.predict(fleet)["rul"].notna().mean() > 0.9
