"""A historian export and a maintenance log, against the tidy table that the simulator made them from."""

import numpy as np
import pandas as pd
import pytest

import deq_rul
from deq_rul.errors import InputError
from deq_rul.fleet.layout import Layout
from deq_rul.importing.convert import to_lives
from deq_rul.importing.sources import Source, ingest
from deq_rul.importing.summary import describe_lives
from deq_rul.importing.tables import Tables

FAILURES = ("bearing", "seal")
SENSORS = ["temperature", "vibration", "flow"]
DAY = pd.Timedelta(days=1)


def assert_tidy(lives, tidy, ages=True):
    np.testing.assert_array_equal(lives.owner + 1, tidy["life"])
    np.testing.assert_array_equal(lives.values, tidy[SENSORS].to_numpy(np.float32))
    np.testing.assert_array_equal(lives.failed, tidy.groupby("life")["failed"].first())
    if ages:
        np.testing.assert_array_equal(lives.age, tidy["age"])
        assert not lives.left.any()


def assert_no_row_crosses_a_repair(lives, tidy):
    true_life = tidy["life"].to_numpy()[lives.position]
    np.testing.assert_array_equal(true_life, lives.owner + 1)


def endings(plant):
    return plant.work_orders[plant.work_orders["type"] != "inspection"]


@pytest.mark.parametrize("shape", ["wide", "long", "unnamed long", "tags with the asset", "a column each", "shuffled"])
def test_every_shape_of_export_gives_the_tidy_lives(imported, plant, shape):
    long = plant.historian.melt(["timestamp", "asset"], var_name="tag")
    tagged = long.assign(tag=long["asset"] + "." + long["tag"]).drop(columns="asset")
    readings = {
        "wide": plant.historian,
        "long": long,
        "unnamed long": long.rename(columns={"tag": "Messstelle", "value": "Wert"}),
        "tags with the asset": tagged,
        "a column each": tagged.pivot_table("value", "timestamp", "tag", sort=False).reset_index(),
        "shuffled": pd.concat(
            [plant.historian.drop_duplicates("asset"), plant.historian.sample(frac=1, random_state=0)]
        ),
    }[shape]
    layout, lives = imported(readings, plant.work_orders, plant.assets, failure=FAILURES)
    assert_tidy(lives, plant.lives)
    assert imported(readings, plant.work_orders, plant.assets, keys=layout.to_yaml())[0] == layout
    assert list(lives.attributes["supplier"]) == list(plant.lives.groupby("life")["supplier"].first())
    assert (layout.renewal, layout.neither) == (("preventive",), ("inspection",))
    assert list(lives.kinds[lives.failed]) == list(
        endings(plant).query("type != 'preventive'").sort_values(["asset", "date"])["type"]
    )
    assert (~lives.age_known).sum() == len(set(lives.assets)) == 8


def test_the_summary_lists_every_kind_and_every_unmatched_asset(imported, plant):
    log = plant.work_orders.replace({"asset": {"P-101": "P-999"}})
    layout, lives = imported(plant.historian, log, failure=FAILURES)
    summary = describe_lives(lives, log, layout)
    for kind, count in log["type"].value_counts().items():
        assert f"{count} x '{kind}'" in summary
    assert "left out: 'P-999'" in summary and "one life each: 'P-101'" in summary
    assert f"{lives.failed.sum()} failed" in summary and "8 running" in summary


def test_the_layout_file_is_taken_back_and_its_edits_are_obeyed(imported, plant):
    tables = (plant.historian, plant.work_orders, plant.assets)
    layout, _ = imported(*tables, failure=FAILURES)
    assert Layout.model_validate_json(layout.model_dump_json()) == layout
    assert imported(*tables, keys=layout.to_yaml())[0] == layout
    long = plant.historian.melt(["timestamp", "asset"], var_name="tag")
    assert_tidy(imported(long, *tables[1:], keys=layout.to_yaml())[1], plant.lives)
    edited = layout.to_yaml().replace("[bearing, seal]", "[bearing]").replace("[preventive]", "[preventive, seal]")
    _, lives = imported(*tables, keys=edited.replace(", flow]", "]"))
    assert set(lives.kinds) == {"bearing", ""} and lives.columns == ("temperature", "vibration")
    with pytest.raises(InputError, match=r"sensor: Extra inputs"):
        imported(*tables, keys={"sensor": ["flow"]})
    with pytest.raises(InputError, match="no column 'flwo'"):
        imported(*tables, keys=edited.replace("flow]", "flwo]"))


def test_an_unknown_kind_is_asked_about_only_if_the_readings_recover(imported, plant):
    log = plant.work_orders.replace({"preventive": "ZM02", "inspection": "ZM03"})
    with pytest.raises(InputError, match=r"recover after the log's 'ZM02', .* --renewal 'ZM02'"):
        imported(plant.historian, log, failure=FAILURES)
    layout, lives = imported(plant.historian, log, failure=FAILURES, renewal="zm02")
    assert_tidy(lives, plant.lives)
    assert layout.neither == ("ZM03",)
    assert len(imported(plant.historian, log, failure=FAILURES, keys={"neither": ["ZM02"]})[1].units) < len(lives.units)


def test_planned_work_that_renews_nothing_ends_no_life(imported, plant):
    layout, lives = imported(plant.historian, plant.work_orders.replace("inspection", "PM round"), failure=FAILURES)
    assert layout.neither == ("PM round",)
    assert_tidy(lives, plant.lives)


@pytest.mark.parametrize(
    ("hints", "message"),
    [({}, "Pass --failure with each.*'bearing'"), ({"failure": "baering"}, "no entry of the kind 'baering'")],
)
def test_the_failures_must_be_named(imported, plant, hints, message):
    with pytest.raises(InputError, match=message):
        imported(plant.historian, plant.work_orders, **hints)


def test_an_export_alone_is_refused(imported, plant):
    with pytest.raises(InputError, match=r"--event .*--log .*--threshold .*--event none"):
        imported(plant.historian)


def test_a_cmms_export_with_a_type_a_part_and_cancelled_orders(imported, plant):
    orders = plant.work_orders
    log = pd.DataFrame(
        {
            "WO number": np.arange(len(orders)) + 5000,
            "Functional location": orders["asset"].str.lower().str.replace("-", " "),
            "Work type": orders["type"].replace(dict.fromkeys(FAILURES, "Corrective")),
            "Component": orders["type"].where(orders["type"].isin(FAILURES), "bearing"),
            "Status": "Closed",
            "Reported": orders["date"].dt.strftime("%d/%m/%Y"),
            "Description": [f"job {i}" for i in range(len(orders))],
        }
    )
    cancelled = log.head(5).assign(Status="Cancelled", Reported="15/06/2023").assign(**{"Work type": "Corrective"})
    for hints in ({}, {"failure": FAILURES}):
        assert_tidy(imported(plant.historian, pd.concat([log, cancelled]), **hints)[1], plant.lives)


@pytest.mark.parametrize("late_share", [0.3, 1.0])
def test_no_reading_from_after_a_repair_enters_the_life_before(imported, plant, late_share):
    """An order is dated a day later, so that its day's reading is of the renewed pump."""
    log = endings(plant).copy()
    log["date"] += DAY * (np.random.default_rng(0).random(len(log)) < late_share).astype(int)
    layout, lives = imported(plant.historian, log, failure=FAILURES)
    assert layout.repair_day == ("after" if late_share == 1 else "unknown")
    assert_no_row_crosses_a_repair(lives, plant.lives)
    if late_share == 1:
        np.testing.assert_array_equal(lives.age, plant.lives["age"])


def test_hourly_readings_with_a_log_of_bare_dates_lose_only_that_day(imported, plant):
    rows = plant.historian.index.repeat(4)
    readings = plant.historian.loc[rows].reset_index(drop=True)
    readings["timestamp"] += pd.to_timedelta(readings.index % 4 * 6 - 12, "h")  # repairs are now at noon
    _, lives = imported(readings, plant.work_orders, failure=FAILURES, every="1D")
    assert_no_row_crosses_a_repair(lives, plant.lives.loc[rows])
    assert len(lives.age) == len(plant.lives) + 8 - len(endings(plant))


def test_duplicate_orders_are_one_repair_and_a_failure_outranks_a_renewal(imported, plant):
    failures = plant.work_orders[plant.work_orders["type"].isin(FAILURES)]
    log = pd.concat([failures.assign(type="preventive"), plant.work_orders, failures])
    assert_tidy(imported(plant.historian, log, failure=FAILURES)[1], plant.lives)
    _, lives = imported(
        plant.historian, pd.concat([log, failures.assign(date=failures["date"] + DAY)]), failure=FAILURES
    )
    assert lives.failed.sum() == len(failures)
    assert_no_row_crosses_a_repair(lives, plant.lives)


def test_a_failure_after_the_last_reading_ends_the_life_then(imported, plant):
    last_day = plant.historian["timestamp"].max()
    late = pd.DataFrame({"asset": ["P-108"], "date": [last_day + 9 * DAY], "type": ["seal"]})
    _, lives = imported(plant.historian, pd.concat([plant.work_orders, late]), failure=FAILURES)
    assert (lives.outcome[-1], lives.left[-1]) == ("failed", 9)
    assert set(lives.left[lives.outcome == "running"]) == {9}


def test_downtime_between_the_start_and_the_end_of_work_is_in_no_life(imported, plant):
    log = endings(plant).rename(columns={"date": "start"}).assign(finish=lambda log: log["start"] + 5 * DAY)
    _, lives = imported(plant.historian, log, failure=FAILURES)
    assert_no_row_crosses_a_repair(lives, plant.lives)
    assert set(lives.entries) == {1} and len(lives.age) <= len(plant.lives) - 5 * (len(log) - 1)


@pytest.mark.parametrize("blank", [0, None])
def test_a_failure_column_does_the_job_of_a_log(imported, plant, blank):
    marks = plant.historian.merge(endings(plant), "left", left_on=["asset", "timestamp"], right_on=["asset", "date"])
    readings = plant.historian.assign(event=marks["type"].fillna("0" if blank == 0 else ""))
    with pytest.raises(InputError, match="--failure"):
        imported(readings)
    layout, lives = imported(readings, failure=FAILURES, renewal="preventive")
    assert_tidy(lives, plant.lives)
    assert set(lives.kinds) == {"", *FAILURES}
    present = to_lives(Tables(readings), layout, purpose="predict")
    np.testing.assert_array_equal(present.ends, lives.ends[lives.outcome == "running"])


def test_errors_that_precede_failures_become_inputs_known_only_afterwards(imported, plant):
    failures = plant.work_orders[plant.work_orders["type"].isin(FAILURES)]
    log = pd.concat([plant.work_orders, failures.assign(date=failures["date"] - 3 * DAY, type="E17")])
    layout, lives = imported(plant.historian, log, failure=FAILURES)
    assert layout.sensors == (*SENSORS, "since E17")
    np.testing.assert_allclose(
        lives.values[lives.last_rows[lives.failed] - [[3], [0]], -1].T, [[0, 3]] * len(failures), atol=1e-3
    )
    assert (lives.values[lives.last_rows[lives.failed] - 4, -1] > 30).all()


def test_in_service_the_present_life_is_given_under_the_assets_name(imported, plant):
    layout, lives = imported(plant.historian, plant.work_orders, plant.assets, failure=FAILURES)
    register = plant.assets.assign(lead_days=np.arange(8) + 10.0).iloc[1:]
    last_week = plant.historian[plant.historian["timestamp"] > plant.historian["timestamp"].max() - 7 * DAY]
    for readings in (plant.historian, last_week, last_week.melt(["timestamp", "asset"], var_name="tag")):
        present = to_lives(Tables(readings, plant.work_orders, register), layout, purpose="predict")
        assert list(present.units) == list(plant.assets["asset"]) and present.age_known.all()
        np.testing.assert_array_equal(present.ends, lives.ends[lives.outcome == "running"])
        assert list(present.attributes["supplier"]) == ["", *register["supplier"]]
        np.testing.assert_array_equal(present.attributes["lead_days"][1:], register["lead_days"])
    alone = to_lives(Tables(last_week), layout, purpose="predict")
    assert not alone.age_known.any() and set(alone.attributes["supplier"]) == {""}


@pytest.mark.parametrize("seed", range(4))
def test_as_of_gives_what_the_tables_held_then(imported, plant, seed):
    layout, _ = imported(plant.historian, plant.work_orders, failure=FAILURES)
    now = endings(plant)["date"].sample(random_state=seed).iloc[0] + seed * DAY
    earlier = Tables(
        plant.historian[plant.historian["timestamp"] <= now], plant.work_orders[plant.work_orders["date"] <= now]
    )
    for purpose in ("predict", "audit"):
        expected = to_lives(earlier, layout, purpose=purpose)
        lives = to_lives(Tables(plant.historian, plant.work_orders), layout, purpose=purpose, as_of=str(now))
        for field in ("units", "age", "values", "left", "outcome"):
            np.testing.assert_array_equal(getattr(lives, field), getattr(expected, field))


def test_a_pump_renewed_after_its_last_reading_has_a_blank_new_life(imported, plant):
    layout, _ = imported(plant.historian, plant.work_orders, failure=FAILURES)
    last_day = plant.historian["timestamp"].max()
    late = pd.DataFrame({"asset": ["P-101"], "date": [last_day + 2 * DAY], "type": ["seal"]})
    tables = Tables(plant.historian, pd.concat([plant.work_orders, late]))
    present = to_lives(tables, layout, purpose="predict", as_of=last_day + 6 * DAY)
    assert present.lengths[0] == 1 and np.isnan(present.values[0]).all()
    assert (present.ends[0], present.left[1]) == (4, 6)


def test_a_model_fitted_without_a_log_takes_ages_from_one(imported, plant):
    dated = plant.lives.assign(age=plant.historian["timestamp"]).rename(columns={"life": "asset", "age": "timestamp"})
    layout, lives = imported(dated)
    present = to_lives(Tables(plant.historian, plant.work_orders), layout, purpose="predict")
    np.testing.assert_array_equal(present.ends, plant.lives.groupby(plant.historian["asset"])["age"].last())
    assert lives.age_known.all()


def test_a_log_in_local_time_meets_readings_with_a_zone(imported, plant):
    evenings = (plant.historian["timestamp"] + pd.Timedelta("20h")).dt.strftime("%F %R PST")
    log = plant.work_orders.assign(date=plant.work_orders["date"] + pd.Timedelta("22h"))
    assert_tidy(imported(plant.historian.assign(timestamp=evenings), log, failure=FAILURES)[1], plant.lives, ages=False)


def test_a_register_that_disagrees_with_itself_or_matches_nothing_is_refused(imported, plant):
    twice = pd.concat([plant.assets, plant.assets.head(1).assign(supplier="Cogs")], ignore_index=True)
    for register, message in [(twice, "row 0, column 'supplier'"), (plant.assets.assign(asset="x"), "names none")]:
        with pytest.raises(InputError, match=message):
            imported(plant.historian, plant.work_orders, register, failure=FAILURES)


def test_fit_takes_paths_and_several_logs(plant, tmp_path, quick):
    plant.save(tmp_path)
    logs = [orders for _, orders in plant.work_orders.groupby("type")]
    settings = quick | {"estimators": ["law"]}
    model = deq_rul.fit(tmp_path / "historian_long.csv", log=logs, failure=FAILURES, settings=settings)
    answers = model.predict(plant.historian, log=plant.work_orders)
    assert list(answers["unit"]) == list(plant.assets["asset"]) and answers["rul"].notna().all()


def test_the_model_remembers_the_register_of_its_own_assets(plant):
    register = plant.assets.assign(kw=[7.5, 11.0] * 3 + [11.0, np.nan])
    fleet, _, _ = ingest(Source(name="pumps", failure=FAILURES), plant.historian, None, plant.work_orders, register)
    layout = Layout.model_validate_json(fleet.layout.model_dump_json())
    readings = plant.historian.replace({"asset": {"P-101": "P-999"}})
    present = to_lives(Tables(readings, plant.work_orders), layout, purpose="predict")
    assert list(present.attributes["supplier"]) == ["", *register["supplier"][1:]]
    np.testing.assert_array_equal(present.attributes["kw"], [np.nan, *register["kw"][1:]])
