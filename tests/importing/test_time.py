"""Time, age and the shapes of tables."""

import numpy as np
import pandas as pd
import pytest

from deq_rul.errors import InputError
from deq_rul.fleet.layout import Calendar, Layout
from deq_rul.fleet.simulator import simulate
from deq_rul.importing import long_tables
from deq_rul.importing.convert import to_lives
from deq_rul.importing.tables import Tables

RNG = np.random.default_rng(0)
LENGTHS = RNG.permutation(np.arange(60, 100, 4))
CYCLE = np.concatenate([np.arange(length) + 1 for length in LENGTHS])
WEAR = (CYCLE / np.repeat(LENGTHS, LENGTHS)) ** 2
FLEET = pd.DataFrame({"unit": np.repeat(np.arange(10) + 1, LENGTHS), "cycle": CYCLE})
FLEET = FLEET.assign(heat=WEAR + RNG.normal(0, 0.03, len(WEAR)), flow=RNG.normal(0, 0.03, len(WEAR)) - WEAR)
VALUES = FLEET[["heat", "flow"]].to_numpy(np.float32)


def dated(start="2024-01-01", step="D", cycle=CYCLE):
    return FLEET.drop(columns="cycle").assign(date=pd.Timestamp(start) + pd.to_timedelta(cycle, step))


@pytest.mark.parametrize("columns", [("start", "stop"), ("t0", "t1"), ("start_time", "time")])
def test_the_stop_of_an_interval_is_its_time(imported, columns):
    stop = CYCLE**1.5 * 10
    table = FLEET.drop(columns="cycle").assign(**{columns[0]: (CYCLE - 1) ** 1.5 * 10, columns[1]: stop})
    layout, lives = imported(table)
    np.testing.assert_array_equal(lives.age, stop)
    assert layout.sensors == ("heat", "flow")


def test_row_order_stands_for_time_only_where_no_column_could(imported):
    np.testing.assert_array_equal(imported(FLEET.drop(columns="cycle"))[1].age, CYCLE)
    with pytest.raises(InputError, match=r"'visit' could be the time.*--time"):
        imported(FLEET.drop(columns="cycle").assign(visit=CYCLE**1.5))


def test_a_new_life_begins_where_the_cycle_restarts(imported):
    _, lives = imported(FLEET.drop(columns="unit"))
    assert list(lives.lengths) == list(LENGTHS)
    paired = FLEET.assign(unit=(FLEET["unit"] + 1) // 2)
    layout, lives = imported(paired)
    assert list(lives.lengths) == list(LENGTHS) and list(lives.assets[:3]) == ["1", "1", "2"]
    present = to_lives(Tables(paired), layout, purpose="predict")
    assert list(present.units) == list("12345") and list(present.lengths) == list(LENGTHS[1::2])


def test_rows_within_a_cycle_are_summarised_with_the_spreads_that_wear(imported):
    many = FLEET.loc[FLEET.index.repeat(16)].reset_index(drop=True)
    many["shake"] = np.random.default_rng(1).normal(0, 1 + 3 * np.repeat(WEAR, 16))
    layout, lives = imported(many)
    assert layout.sensors == ("heat", "flow", "shake", "shake spread")
    np.testing.assert_allclose(lives.values[:, :2], VALUES, rtol=1e-6)
    np.testing.assert_allclose(lives.values[:, 3], many.groupby(["unit", "cycle"])["shake"].std(), rtol=1e-4)
    np.testing.assert_array_equal(lives.position, np.arange(15, len(many), 16))


def test_two_machines_under_one_name_are_not_averaged(imported):
    with pytest.raises(InputError, match=r"differ in 'site'.*--every 0"):
        imported(dated().assign(unit=FLEET["unit"] % 5, site=np.where(FLEET["unit"] > 5, "north", "south")))


def test_rows_far_finer_than_lives_are_summarised_causally(imported):
    rows = FLEET.index.repeat(96)
    fine = dated().loc[rows].reset_index(drop=True)
    fine["date"] += pd.to_timedelta(fine.index % 96 * 15, "min")
    fine["heat"] += np.random.default_rng(1).normal(0, 0.1, len(fine))
    layout, lives = imported(fine)
    assert (layout.every, layout.time_unit) == ("6h", "hours")
    expected = fine.groupby(["unit", fine["date"].dt.floor("6h")]).agg({"heat": "mean", "date": "max"})
    np.testing.assert_allclose(lives.values[:, 0], expected["heat"], atol=1e-6)
    np.testing.assert_array_equal(lives.time, expected["date"])
    earlier = to_lives(Tables(fine.head(1000)), layout, purpose="predict")
    np.testing.assert_array_equal(earlier.values[:-1], lives.values[: len(earlier.age) - 1])
    np.testing.assert_array_equal(imported(fine, every="1D")[1].age, CYCLE)
    assert len(imported(fine, every="none")[1].age) == len(fine)


def test_tags_at_their_own_rates_with_states_and_bad_quality(imported, monkeypatch):
    monkeypatch.setattr(long_tables, "BATCH_ROWS", 500)
    daily = dated().melt(["unit", "date"], var_name="tag").assign(quality="Good")
    flow = daily[daily["tag"] == "flow"]
    heat = daily[daily["tag"] == "heat"]
    parts = [heat.assign(date=heat["date"] + pd.Timedelta(hours=hour, seconds=7)) for hour in (1, 7, 13, 19)]
    flow = flow.assign(date=flow["date"] + pd.Timedelta("5h"))
    parts += [flow, flow.assign(value=1e6, quality="Bad")]
    parts += [flow.assign(tag="oil", value=np.cos(flow.index))[::7], heat.assign(value="I/O Timeout")[::9]]
    layout, lives = imported(pd.concat(parts).sort_values(["unit", "date"]))
    assert layout.every == "1D"
    np.testing.assert_allclose(
        lives.values[:, [lives.columns.index(tag) for tag in ("heat", "flow")]], VALUES, rtol=1e-6
    )
    assert np.isnan(lives.values[:, lives.columns.index("oil")]).mean() == pytest.approx(6 / 7, abs=0.01)


def test_the_hour_when_clocks_go_back(imported):
    local = dated("2024-11-02", "h")["date"].dt.tz_localize("UTC").dt.tz_convert("America/Los_Angeles")
    np.testing.assert_array_equal(imported(dated().assign(date=local.dt.strftime("%F %R %Z")))[1].age, CYCLE)
    _, lives = imported(dated().assign(date=local.dt.strftime("%F %R")))
    assert list(lives.lengths) == list(LENGTHS - 1)


def test_the_layout_settles_dates_that_read_two_ways(imported):
    table = dated("2024-03-02", "h")
    text = table.assign(date=table["date"].dt.strftime("%m/%d/%Y %H:%M"))
    with pytest.raises(InputError, match="`day_first: false`"):
        imported(text)
    np.testing.assert_array_equal(imported(text, keys={"day_first": False})[1].time, table["date"])


def with_standby():
    """Each cycle is a day of running. A third are followed by a day on standby, and one by a 90-day shutdown."""
    idle_days = (np.random.default_rng(1).random(len(FLEET)) < 0.33) + 89 * (CYCLE == 30)
    idle_days[np.cumsum(LENGTHS) - 1] = 0
    table = FLEET.loc[FLEET.index.repeat(1 + idle_days)]
    running = ~table.index.duplicated()
    table = table.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.groupby("unit").cumcount(), "D"))
    table.loc[~running, ["heat", "flow"]] = -9.0
    return table.reset_index(drop=True), running


@pytest.mark.parametrize("source", ["meter", "faulty meter", "flag", "words"])
def test_age_is_running_time(imported, source):
    table, running = with_standby()
    hours = table.pop("cycle") * 24.0
    column = {
        "meter": {"run_hours": hours},
        "faulty meter": {"run_hours": hours.mask(table.index == 42, 1e6)},
        "flag": {"running": running * 1},
        "words": {"state": np.where(running, "Running", "Standby")},
    }[source]
    layout, lives = imported(table.assign(**column))
    scale = 24 if "meter" in source else 1
    assert layout.time_unit == ("hours" if "meter" in source else "days")
    np.testing.assert_allclose(lives.ends, LENGTHS * scale)
    if source != "faulty meter":
        np.testing.assert_allclose(lives.age, CYCLE * scale)
        np.testing.assert_array_equal(lives.values, VALUES)
    assert layout.span("100D") == pytest.approx(100 * scale * running.mean(), rel=0.03)


@pytest.mark.parametrize(("meter", "first_known"), [("reset", True), ("lifetime", True), ("old", False)])
def test_a_meter_beside_a_log(imported, plant, meter, first_known):
    lifetime = plant.historian.groupby("asset").cumcount() + 1
    hours = {"reset": plant.lives["age"], "lifetime": lifetime, "old": lifetime + 5000}[meter] * 16
    readings = plant.historian.assign(hour_meter=hours)
    layout, lives = imported(readings, plant.work_orders, failure=("bearing", "seal"), age="hour_meter")
    assert lives.age_known.all() == first_known
    np.testing.assert_allclose(lives.age, 16 * plant.lives["age"])
    present = to_lives(Tables(readings.groupby("asset").tail(3), plant.work_orders), layout, purpose="predict")
    np.testing.assert_allclose(present.ends, lives.ends[lives.outcome == "running"], rtol=0.01)


def test_a_weeks_readings_have_an_age_only_if_something_gives_it(imported):
    layout, lives = imported(dated())
    week = dated().assign(hours=CYCLE * 24).groupby("unit").tail(7)
    assert lives.age_known.all() and not to_lives(Tables(week), layout, purpose="predict").age_known.any()
    register = pd.DataFrame({"unit": np.arange(10) + 1, "installed": "2024-01-02"})
    for age in ("hours", "installed"):
        present = to_lives(Tables(week, None, register), layout, purpose="predict", age=age)
        assert present.age_known.all() and list(present.ends) == list(LENGTHS)
    assert to_lives(Tables(dated()), layout, purpose="predict", age="0").age_known.all()


def test_spans_and_instants():
    days = Layout(time_unit="days", calendar=Calendar(seconds=86_400, step=1))
    assert [days.span(span) for span in (14, "14", "2W", "36 h", "1y")] == [14, 14, 14, 1.5, 365.25]
    start = np.array([days.instant("2024-02-27")])
    assert days.after(start, 3.0) == np.datetime64("2024-03-01") and np.isnat(days.after(start, np.inf))
    assert days.between(start, days.after(start, 2.5)) == 2.5
    assert Layout(time_unit="hours").span("2D") == 48
    for wrong in (lambda: Layout().span("2W"), lambda: days.span("3m"), lambda: days.instant("01/02/2024")):
        with pytest.raises(InputError):
            wrong()


def test_a_summary_keeps_to_one_regime(imported):
    rows = simulate(12, 0)
    layout, lives = imported(rows, every=5)
    assert layout.conditions == ("load", "ambient")
    regime = ((rows["load"] + 2) // 10).groupby([rows["unit"], rows["cycle"] // 5], sort=False)
    expected = rows["speed"].where(regime.transform("last") == regime.obj).groupby(regime.ngroup()).mean()
    np.testing.assert_allclose(lives.values[:, lives.columns.index("speed")], expected, rtol=1e-6)


def test_a_sensor_is_refused_as_the_age(imported):
    with pytest.raises(InputError, match="'heat' gives no age"):
        imported(FLEET, age="heat")
