import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deq_rul.fleet.simulator import NOISE, NOMINAL, SENSORS, WEAR, simulate
from deq_rul.monitoring.monitor import Monitor

NOISE_OF = dict(zip(SENSORS, 0.005 * NOISE * NOMINAL, strict=True))
UNITS = simulate(100, seed=5, in_service=True)
ROWS_AFTER = UNITS.groupby("unit").cumcount(ascending=False)


def shifted(table, sensor, noises, where):
    return table.assign(**{sensor: table[sensor] + noises * NOISE_OF[sensor] * where})


def share_with(texts, words):
    return np.mean([words in text for text in texts])


def history(checked, row):
    """All that the estimators are shown for one wanted row."""
    lives = checked.readings.lives
    anchor = checked.anchors[row]
    life = lives.owner_of(anchor)
    rows = slice(lives.starts[life], anchor + 1)
    return {"z": checked.readings.z[rows], "age": lives.age[rows], "dated": lives.age_known[life]}


def test_clean_units_are_left_alone(watch):
    checked = watch.check(simulate(1000, seed=6, in_service=True))
    assert ((checked.status != "ok") | (checked.notes != "")).mean() <= 0.01
    assert np.median(checked.doubt) == 1
    assert not checked.elapsed.any()


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("noises", [-2, 4, 200])
def test_a_shifted_sensor_is_named_and_set_aside(watch, sensor, noises):
    checked = watch.check(shifted(UNITS[UNITS["cycle"] + ROWS_AFTER > 50], sensor, noises, ROWS_AFTER < 40))
    assert (checked.status == "ok").mean() > 0.95
    assert np.mean([note.startswith(f"{sensor} set aside") for note in checked.notes]) > 0.9
    if sensor in watch.featuriser.columns:
        column = checked.readings.z[checked.anchors, watch.featuriser.columns.index(sensor)]
        assert np.isnan(column).mean() > 0.9


def test_an_old_step_is_a_recalibration_and_a_growing_departure_may_be_wear(watch):
    older = UNITS[UNITS["cycle"] + ROWS_AFTER > 110]
    stepped = watch.check(shifted(older, "vibration", 6, ROWS_AFTER < 90))
    growing = watch.check(shifted(older, "vibration", 6, np.exp(-ROWS_AFTER / 40)))
    sudden = watch.check(shifted(older, "vibration", 6, ROWS_AFTER < 5))
    assert np.median(stepped.least_risk) < 0.025
    assert growing.least_risk.min() > 0.1
    assert sudden.least_risk.min() > 0.1


def test_two_sensors_that_disagree_cannot_say_which_is_right(watch_over):
    columns = ["unit", "cycle", "load", "ambient", "temperature", "vibration"]
    pair = watch_over(simulate(80, 0)[columns])
    checked = pair.check(shifted(UNITS, "vibration", -3, ROWS_AFTER < 30)[columns])
    assert share_with(checked.status, "sensors disagree") > 0.8


def test_blank_absent_and_awaited_rows_are_the_same(watch, worn):
    blank = worn.copy()
    blank.loc[blank.index[-18:], list(SENSORS)] = np.nan
    versions = [watch.check(blank), watch.check(blank.drop(blank.index[-18:-1])), watch.check(worn[:-18], waited=18)]
    for checked in versions:
        assert checked.elapsed.item() == 18
        assert checked.missing.item() == pytest.approx(18 / (0.24 * 120), abs=0.01)
        assert checked.notes.item() == f"no usable reading since {len(worn) - 18}"
        np.testing.assert_equal(history(checked, 0), history(watch.check(worn[:-18]), 0))


def test_a_gap_is_bridged_at_the_usual_step(watch, worn):
    checked = watch.check(worn.drop(worn.index[-41:-1]))
    shown = history(checked, 0)
    np.testing.assert_allclose(shown["age"], worn["cycle"])
    np.testing.assert_allclose(np.diff(shown["z"][-40:], 2, axis=0), 0, atol=1e-5)
    assert checked.doubt.item() > 2


@pytest.mark.parametrize("column", ["load", "torque", "vibration"])
def test_one_wild_value_costs_at_most_its_row(watch, worn, column):
    worn.loc[worn.index[-1], column] *= 50
    checked = watch.check(worn)
    assert checked.status.item() == "ok"
    assert checked.elapsed.item() == (column == "load")
    assert checked.doubt.item() < 1.5


def test_an_overhaul_starts_a_new_life(watch):
    old = simulate(1, seed=3)
    new = simulate(1, seed=4).head(20)
    checked = watch.check(pd.concat([old, new.assign(cycle=new["cycle"] + len(old))]))
    assert "looks renewed" in checked.notes.item()
    assert history(checked, 0)["age"][-1] == pytest.approx(20, abs=2)


@pytest.mark.parametrize("factor", [1.003, 1000])
def test_bad_first_rows_are_dropped(watch, worn, factor):
    bad = worn.copy()
    bad.loc[:1, list(SENSORS)] *= factor
    shown = history(watch.check(bad), 0)
    assert 3 <= shown["age"][0] <= 6
    np.testing.assert_equal(shown["z"][-100:], history(watch.check(worn), 0)["z"][-100:])


def test_a_worn_unit_at_age_zero_has_no_known_age(watch):
    checked = watch.check(simulate(1, seed=3).tail(20).assign(cycle=np.arange(1, 21)))
    assert not history(checked, 0)["dated"]
    assert "too worn" in checked.notes.item()


def test_a_new_unit_needs_no_reading_but_an_old_one_does(watch, worn):
    blank = worn.assign(**dict.fromkeys(SENSORS, np.nan))
    assert watch.check(blank.head(1), waited=4).status.item() == "ok"
    assert watch.check(blank).status.item() == "no recent readings are usable"


def test_time_in_another_unit_is_recognised_and_sparse_rows_are_answered(watch):
    assert (watch.check(UNITS.assign(cycle=UNITS["cycle"] / 24)).status != "ok").all()
    assert share_with(watch.check(UNITS.assign(cycle=UNITS["cycle"] * 2)).notes, "another unit of time") > 0.95
    assert (watch.check(UNITS[ROWS_AFTER % 5 == 0]).status == "ok").mean() > 0.95


def test_training_on_the_ends_of_lives_answers_only_for_ends(watch_over):
    table = simulate(60, 0)
    ends = watch_over(table[table.groupby("unit").cumcount(ascending=False) < 30])
    checked = ends.check(UNITS)
    far_from_failure = UNITS.groupby("unit", sort=False)["rul"].last().to_numpy() > 35
    assert share_with(checked.status[far_from_failure], "training saw only the last 30") == 1


@pytest.mark.parametrize("units", [2, 5])
def test_limits_from_few_lives_leave_other_lives_alone(watch_over, units):
    checked = watch_over(simulate(units, 1)).check(simulate(30, 2), all_rows=True)
    assert ((checked.status != "ok") | (checked.notes != "")).mean() < 0.02


@pytest.mark.parametrize("noises", [-3, 3])
def test_sensors_that_never_followed_wear_raise_no_alarm_about_it(watch_over, noises):
    unworn = np.zeros(len(SENSORS))
    weather = simulate(50, 1, in_service=True, wear=unworn)
    for sensor in SENSORS:
        weather = shifted(weather, sensor, noises, weather["cycle"] > 30)
    checked = watch_over(simulate(80, 0, wear=unworn)).check(weather)
    assert not any(share_with(checked.notes + checked.status, words) for words in ("backwards", "worn", "renew"))


def test_histories_longer_than_any_in_training_are_left_alone(watch_over):
    def with_seasons(table):
        phase = table.groupby("unit").ngroup()
        for sensor, wear in zip(SENSORS, WEAR, strict=True):
            table = shifted(table, sensor, wear, np.sin(table["cycle"] / 60 + phase))
        return table[table["cycle"] % 16 == 0]

    watch = watch_over(with_seasons(simulate(100, 0)))
    assert watch.train.lengths.max() < 25
    long_lived = with_seasons(simulate(400, 1, wear=0 * WEAR).assign(unit=lambda rows: rows.index // 640))
    long_lived["cycle"] = 16 * (long_lived.groupby("unit").cumcount() + 1)
    checked = watch.check(long_lived)
    assert share_with(checked.notes + checked.status, "backwards") == 0


def mangled(seed):
    """Two lives on one clock, with a shifted sensor, bad first rows, blanks and gaps."""
    rng = np.random.default_rng(seed)
    table = simulate(2, seed).assign(unit=f"unit {seed}")
    table["cycle"] = np.cumsum(np.where(rng.random(len(table)) < 0.01, 20, 1))
    table = shifted(table, rng.choice(SENSORS), rng.choice([2, -5, 100]), table.index > rng.integers(len(table)))
    table.loc[: rng.integers(-1, 2), list(SENSORS)] *= rng.choice([1.003, 1000])
    table.loc[rng.random(len(table)) < 0.05, list(SENSORS)] = np.nan
    table.loc[rng.random(len(table)) < 0.02, "load"] = np.nan
    return table


@given(seed=st.integers(0, 10_000), share=st.floats(0, 1))
def test_a_row_is_judged_by_its_own_past_alone(watch, seed, share):
    table = mangled(seed)
    row = int(share**2 * (len(table) - 1))
    other = mangled(seed + 1)
    together = watch.check(pd.concat([other, table]), all_rows=True)
    alone = watch.check(table.head(row + 1))
    np.testing.assert_equal(history(alone, 0), history(together, len(other) + row))
    for name in ("status", "notes"):
        assert getattr(alone, name)[0] == getattr(together, name)[len(other) + row]
    for name in ("elapsed", "doubt", "least_risk", "renewal_chance", "missing"):
        assert getattr(alone, name)[0] == pytest.approx(getattr(together, name)[len(other) + row], abs=1e-9)


def test_a_monitor_is_the_same_after_json(watch):
    restored = Monitor.model_validate_json(watch.monitor.model_dump_json())
    lives = watch.lives(mangled(1))
    arguments = (lives, watch.featuriser, np.arange(len(lives.age)), np.zeros(len(lives.age)))
    np.testing.assert_equal(restored.check(*arguments)[1:], watch.monitor.check(*arguments)[1:])


def test_a_monitor_from_the_features_alone_still_counts_time(watch, worn):
    lives = watch.lives(worn)
    checked = Monitor.of(watch.featuriser).check(lives, watch.featuriser, lives.last_rows, np.array([30.0]))
    assert (checked.status.item(), checked.elapsed.item(), checked.missing.item()) == ("ok", 30, 1)


def test_the_first_row_after_an_overhaul_allows_for_it(watch):
    old = simulate(1, seed=3)
    new = simulate(1, seed=4).head(1)
    checked = watch.check(pd.concat([old, new.assign(cycle=len(old) + 1)]))
    assert "wear has just fallen" in checked.notes.item()
    assert checked.renewal_chance.item() > 0.25
    assert watch.check(old).renewal_chance.item() < 0.01
