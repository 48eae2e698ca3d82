import numpy as np
import pandas as pd
import pytest

from deq_rul.errors import InputError
from deq_rul.fleet.layout import Hints, Layout
from deq_rul.importing.convert import to_lives
from deq_rul.importing.proposal import propose_layout
from deq_rul.importing.tables import Tables

LAYOUT = Layout(unit="unit", time="time", sensors=("a", "b"))
FRAME = pd.DataFrame({"unit": "p", "time": [150.1, 150.2, 150.7], "a": [1.0, 3, 2], "b": [5.0, 4, 6]})
DAYS = pd.to_datetime(["2024-01-11", "2024-01-13", "2024-01-15", "2024-02-01"])


def convert(frame, layout=LAYOUT):
    return to_lives(Tables(frame), layout, purpose="audit")


@pytest.mark.parametrize("seed", range(5))
def test_order_case_repeats_and_extras_change_nothing(seed):
    rng = np.random.default_rng(seed)
    clean = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    clean = clean.assign(unit=np.sort(rng.integers(5, size=40)), time=rng.random(40).cumsum())
    messy = pd.concat([clean, clean.sample(9, random_state=seed)]).sample(frac=1, random_state=seed)
    messy = messy.assign(note="x").rename(columns=str.upper).iloc[:, ::-1]
    before, fleet = messy.copy(), convert(messy)
    assert fleet.units.tolist() == messy["UNIT"].astype(str).unique().tolist()
    assert (np.diff(fleet.age)[np.diff(fleet.owner) == 0] > 0).all()
    np.testing.assert_array_equal(fleet.values[fleet.age.argsort()], convert(clean).values)
    pd.testing.assert_frame_equal(messy, before)


def test_age_and_label_stay_in_the_tables_unit():
    fleet = convert(FRAME.assign(RUL=[2.6, 2.5, 2.0]))
    assert fleet.age.tolist() == [150.1, 150.2, 150.7]
    assert fleet.left.tolist() == [2.0]
    assert not convert(FRAME).failed.any()


@pytest.mark.parametrize(
    "time",
    [
        DAYS,
        DAYS.tz_localize("UTC"),
        DAYS.as_unit("s").astype("int64"),
        *(DAYS.strftime(form) for form in ("%F", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y", "%d %b %Y")),
    ],
)
def test_dates_in_any_spelling(time):
    frame = pd.DataFrame({"unit": 1, "time": time, "a": [1.0, 3, 2, 5]})
    layout = propose_layout(Tables(frame), Hints())
    assert (layout.time_unit, convert(frame, layout).age.tolist()) == ("days", [2, 4, 6, 23])


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
@pytest.mark.parametrize("hints", [Hints(), Hints(time="date")])
def test_a_date_and_a_time_of_day_are_one_clock(form, hints):
    stamps = pd.date_range("2024-01-30 06:30", periods=6, freq="6h")
    frame = pd.DataFrame(
        {"Date": stamps.strftime("%d.%m.%Y"), "Time": stamps.strftime(form), "a": [1.0, 3, 2, 5, 4, 6]}
    )
    layout = propose_layout(Tables(frame), hints)
    assert "Date and Time, in hours" in layout.describe() and layout.sensors == ("a",)
    np.testing.assert_array_equal(convert(frame[::-1], layout).time, stamps)
    np.testing.assert_array_equal(convert(pd.DataFrame({"Date": stamps, "a": 1.0}), layout).time, stamps)
    as_numbers = frame.assign(Date=(stamps - pd.Timestamp("1899-12-30")).days)
    np.testing.assert_array_equal(convert(as_numbers, propose_layout(Tables(as_numbers), hints)).time, stamps)
    with pytest.raises(InputError, match="row 1, column 'Time': '25:00' is not a time of day"):
        convert(frame.replace(frame["Time"][1], "25:00"), layout)


def test_dates_that_read_two_ways_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        propose_layout(Tables(FRAME.assign(time=["01/02/2024", "01/03/2024", "01/04/2024"])), Hints())


def test_json_cells_and_an_absent_sensor(caplog):
    fleet = convert(FRAME.drop(columns="b").assign(a=np.array([None, "2.5", 3], object)))
    np.testing.assert_array_equal(fleet.values.T, [[np.nan, 2.5, 3], [np.nan] * 3])
    assert "no column 'b'" in caplog.text


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns=["a", "b"]), "lacks 2 .* 'a', 'b'"),
        (FRAME.drop(columns="time"), "no time column 'time'"),
        (FRAME.drop(columns="unit"), "no unit column 'unit'"),
        (FRAME.assign(a=[1, {"x": 1}, [2]]), "row 1, column 'a'.*not a single value"),
        (FRAME.assign(unit=["p", None, "p"]), "row 1, column 'unit'"),
        (FRAME.assign(time=[1, 2, None]), "row 2, column 'time'"),
        (FRAME.assign(b="high"), "row 0, column 'b': 'high' is not a number"),
        (FRAME.head(0), "empty"),
    ],
)
def test_refusals(frame, message):
    with pytest.raises(InputError, match=message):
        convert(frame)


@pytest.mark.parametrize("state", ["No Data", "Shutdown", "#DIV/0!"])
def test_a_sensor_that_gave_only_states_is_missing(state):
    assert np.isnan(convert(FRAME.assign(b=state)).values[:, 1]).all()
