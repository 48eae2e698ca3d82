import json

import numpy as np
import pandas as pd
import pytest

import deq_rul
from deq_rul.fleet.simulator import SENSORS, simulate

TERMS = {"since": "2024-04-01", "lead_time": "10D", "failure_cost": 10}


def test_the_audit_is_what_planning_each_day_would_have_given(daily, dated_history):
    history = dated_history(8, 4)
    ends = history.groupby("unit")["date"].max()
    ordered = {}
    for day in pd.date_range(TERMS["since"], ends.max()):
        known = history[(history["date"] <= day) & (history["unit"].map(ends) >= day)].drop(columns="failed")
        if len(known := known[~known["unit"].isin(ordered)]):
            plan = daily.plan(known, lead_time=10, failure_cost=10)
            ordered |= dict.fromkeys(plan["unit"][plan["action"] == "service now"], day)
    notice = (ends - pd.Series(ordered)).dt.days
    report = daily.audit(history, **TERMS)
    assert (report["caught"], report["missed"]) == ((notice > 10).sum(), 8 - (notice > 10).sum())
    assert report["median_notice"] == notice[notice > 10].median() and report["false_alarms"] == 0
    json.dumps(report, allow_nan=False)


def test_rows_after_the_audits_last_day_change_nothing(daily, dated_history):
    history = dated_history(20, 4)
    later = history["date"] > "2024-07-10"
    garbled = history.copy()
    garbled.loc[later, list(SENSORS)] *= 3
    audits = [daily.audit(each, **TERMS, as_of="2024-07-10") for each in (history, garbled, history[~later])]
    assert audits[0] == audits[1] == audits[2] and 0 < audits[0]["failures"] < 20


def test_rows_after_an_alarm_do_not_move_it(daily, dated_history):
    history = dated_history(20, 4)
    final_week = history.groupby("unit")["date"].transform("max") - history["date"] < pd.Timedelta(days=7)
    garbled = history.copy()
    garbled.loc[final_week, list(SENSORS)] = np.nan
    clean, changed = (daily.audit(each, **TERMS) for each in (history, garbled))
    for key in ("caught", "missed", "false_alarms", "median_notice", "cost_rate"):
        assert clean[key] == changed[key]


def test_a_failure_with_no_warning_is_missed_and_an_idle_alarm_is_false(daily, dated_history):
    history = dated_history(2, 4)
    sudden = history[history["unit"] == "sim-1"].head(95).assign(failed=[0] * 94 + [1])
    worn = history[history["unit"] == "sim-2"].assign(failed=0)
    lingering = worn.tail(1).assign(date=worn["date"].max() + pd.Timedelta(days=125))
    report = daily.audit(pd.concat([sudden, worn, lingering]), **TERMS | {"since": "2024-02-01"})
    assert (report["caught"], report["missed_units"], report["false_alarms"]) == (0, ["sim-1"], 1)


def test_two_models_are_compared_on_lives_that_neither_saw(daily, dated_history, cheap):
    age_only = deq_rul.fit(dated_history(30, 5), horizon=100, settings=cheap | {"estimators": ["law"]})
    fresh = dated_history(25, 6)
    history = pd.concat([dated_history(40, 0), fresh.assign(unit="new " + fresh["unit"])])
    report = daily.audit(history, **TERMS, against=age_only)
    assert (report["lives"], report["lives_trained_on"], report["against"]["lives"]) == (65, 40, 25)
    assert report["against"]["rmse"]["upper"] < 0 and "This model's error is lower" in report["against"]["verdict"]
    assert not daily.audit(fresh, **TERMS, against=daily)["against"]["rmse"]["more_than_noise"]
    with pytest.raises(deq_rul.InputError, match="neither model was trained on"):
        daily.audit(dated_history(40, 0), **TERMS, against=age_only)


def test_unmarked_histories_count_as_failures_only_if_they_ran_to_failure(predictor, in_service):
    terms = TERMS | {"since": 1, "lead_time": 10}
    assert predictor.audit(simulate(20, 7), **terms)["failures"] == 20
    assert predictor.audit(in_service.drop(columns="rul"), **terms)["failures"] == 0


def test_a_time_after_the_last_reading_is_refused(daily, dated_history):
    with pytest.raises(deq_rul.InputError, match="No reading is as late"):
        daily.audit(dated_history(3, 4), **TERMS | {"since": "2030-01-01"})
