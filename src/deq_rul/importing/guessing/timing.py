"""Proposing how time is measured: the calendar, the source of age, and the period that rows are summarised over."""

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import SECONDS, Calendar, seconds_in
from deq_rul.fleet.lives import Lives
from deq_rul.importing.ages import kind_of_age
from deq_rul.importing.clock import (
    DAY,
    UNNAMED_UNIT,
    as_ticks,
    holds_dates,
    holds_instants,
    read_instants,
    read_times,
    span_ticks,
    unit_in_name,
)
from deq_rul.importing.guessing.draft import Draft
from deq_rul.importing.guessing.leaks import STRAY_STEPS
from deq_rul.importing.ordering import Order, unit_codes
from deq_rul.importing.records import conflicting_rows, order_readings
from deq_rul.importing.spelling import TRUTH
from deq_rul.importing.tables import Table

PERIODS = ("1s", "10s", "1min", "10min", "1h", "6h", "1D")
TOO_FINE_DATES = 2_000  # rows a life: beyond this, finer rows add cost and noise, and nothing about wear
TOO_FINE_NUMBERS = 20_000  # higher, since laboratory tests number their snapshots and expect an answer for each
ENOUGH_ROWS = 100  # a life, after summarising
NEARLY = 0.9  # a step this close to a unit of time counts as one
MANY_REPEATS = 0.3  # of the rows: with more, rows that share a time are the table's shape and not a slip


def propose_dates(draft: Draft, table: Table) -> None:
    """See whether time is dates. If so, the calendar is in days until `propose_calendar` has seen the rows."""
    layout = draft.layout
    instants = read_instants(table, layout.time, layout.time_of_day, layout.day_first) if layout.time else None
    if instants is None:
        draft.propose(time_of_day=None, time_unit=unit_in_name(layout.time or "cycle"))
        return
    if isinstance(layout.every, float) and layout.every:
        raise InputError(f"The time is dates, so --every needs a unit, as in {layout.every:g}h or {layout.every:g}D.")
    draft.overrule(day_first=instants.day_first)
    draft.propose(calendar=Calendar(seconds=DAY, step=1, starts_new=False))


def propose_staggering(draft: Draft, table: Table) -> None:
    """Where a long table's tags seldom share a timestamp, rows are made for each period of the middle tag's rate."""
    layout = draft.layout
    units, _ = unit_codes(table, layout.unit)
    one_unit = table.take(np.flatnonzero(units == np.bincount(units).argmax()))
    ticks = pd.Series(as_ticks(read_times(one_unit, layout)))
    by_tag = ticks.groupby(one_unit.text(str(layout.tag))[0])
    if by_tag.nunique().median() > ticks.nunique() / 2:
        return
    steps = by_tag.agg(lambda times: pd.Series(np.diff(np.unique(times))).median()).dropna()
    if len(steps):
        step = float(steps.quantile(0.5, interpolation="higher"))
        fitting = [period for period in PERIODS if seconds_in(period) >= NEARLY * step] or [f"{round(step / DAY)}D"]
        draft.propose(staggered=True, every=fitting[0] if layout.calendar else step)


def propose_repeats(draft: Draft, table: Table, records: Lives) -> None:
    """Settle what rows with one unit and time are: a time that starts again, or many rows to a cycle."""
    conflicts = conflicting_rows(records)
    if draft.layout.every is not None or draft.layout.restarts or len(conflicts) < MANY_REPEATS * len(records.age):
        return
    in_file_order = records.position.argsort()
    owners = records.owner[in_file_order]
    steps = np.diff(as_ticks(records.time)[in_file_order])[owners[1:] == owners[:-1]]
    falls = (steps < 0).sum()
    if draft.layout.calendar is None and 0 < falls < (steps > 0).sum() / 3:
        draft.propose(restarts=True)
        return
    # Text that differs between all such rows names a part of the unit, as a site does for pumps numbered at each.
    for name in draft.free(table):
        if names.is_identifier(name) or not (table.is_numeric(name) or holds_dates(table, name)):
            codes = table.text(name)[0][records.position]
            if (codes[conflicts] != codes[conflicts - 1]).all():
                raise InputError(
                    f"Rows share a unit and a time, and differ in '{name}'. Name the right columns with --unit and "
                    "--time, or pass --every 0 to average such rows."
                )
    if (steps == 0).sum() >= len(conflicts) or (draft.layout.unit and falls > len(steps) / 4):
        draft.propose(every=0.0)


def propose_age(draft: Draft, table: Table) -> None:
    """An hour meter or a running flag beside dates."""
    order, time = order_readings(table, draft.layout, draft.layout.unit)
    if draft.is_open("age") and draft.layout.calendar:
        free = draft.free(table)
        gaps = np.diff(as_ticks(time))
        meters = [name for name in free if table.is_numeric(name) and _is_meter(table, name, order, gaps)]
        meters = [name for name in meters if unit_in_name(name) == "hours"] or meters
        # A true RUL in the table is in calendar time, unless it falls as the meter rises.
        for label in names.matching(names.LABEL, free) or filter(None, [draft.layout.label]):
            meters = [name for name in meters if _counts_against(table, name, label, order)]
        flags = [name for name in names.matching(names.RUNNING_FLAG, free) if _is_running_flag(table, name, order)]
        if len(candidates := meters or flags) > 1:
            raise InputError(f"{names.listed(candidates)} could each give the age. Pass --age with one, or with none.")
        draft.propose(age=candidates[0] if candidates else None)
    if not isinstance(age := draft.layout.age, str):
        draft.overrule(age_kind=None)
    elif draft.layout.age_kind is None:
        kind = kind_of_age(table, age, order)
        is_reset = kind == "meter" and _is_often_reset(order.arrange(table.numbers(age)), order)
        draft.overrule(age_kind="reset_meter" if is_reset else kind)


def _is_meter(table: Table, name: str, order: Order, gaps: np.ndarray) -> bool:
    """Whether the column counts running time, and tells more than the dates do."""
    values = pd.Series(order.arrange(table.numbers(name)), dtype=float)
    rises = values.ffill().diff().to_numpy()[1:]
    pairs = order.within & (gaps > 0) & ~np.isnan(rises)
    if not (rises[pairs] > 0).any() or (rises[pairs] < 0).mean() > 5 * STRAY_STEPS or holds_instants(table, name):
        return False
    rates = rises[pairs] / gaps[pairs]
    counts_hours = np.isclose(rates, 1 / SECONDS["hours"], rtol=0.05).mean() > 0.5
    first_values = values[order.starts[:-1]]
    repeats_dates = np.allclose(rates, rates[0], rtol=1e-3) and first_values.nunique() == 1
    return bool((counts_hours or names.matching(names.METER, [name])) and not repeats_dates)


def _counts_against(table: Table, meter: str, label: str, order: Order) -> bool:
    total = order.arrange(table.numbers(meter) + table.numbers(label))
    rises = np.diff(order.arrange(table.numbers(meter)))
    return bool(
        np.nanmean(np.isclose(np.diff(total), 0, atol=0.01 * np.nanmax(rises))[order.within & (rises > 0)]) > 0.2
    )


def _is_often_reset(meter: np.ndarray, order: Order) -> bool:
    falls_for_good = (
        (meter[2:] < meter[:-2] / 2) & (meter[1:-1] < meter[:-2] / 2) & order.within[1:] & order.within[:-1]
    )
    return bool(falls_for_good.sum() > len(order.units) / 4)


def _is_running_flag(table: Table, name: str, order: Order) -> bool:
    """Whether the column is on or off, is on for a fair share of the rows, and comes on again after being off."""
    codes, cells = table.text(name)
    states = TRUTH | {"1": 1.0, "0": 0.0}
    flag = np.array([states.get(cell.casefold(), np.nan if cell else 1.0) for cell in cells])[order.arrange(codes)]
    is_two_state = np.isnan(flag).mean() < 5 * STRAY_STEPS and (not table.is_numeric(name) or len(cells) <= 3)
    # Under a vague name, a rare 1 may as well mark a fault.
    is_mostly_on = np.nanmean(flag) > 0.5 if is_two_state else False
    is_vague = table.is_numeric(name) and not names.has_word("run|running|on|online|operating", name)
    return is_two_state and (is_mostly_on or not is_vague) and bool((np.diff(flag) > 0)[order.within].any())


def propose_install_date(draft: Draft, table: Table) -> None:
    if draft.layout.calendar and draft.layout.age is None and draft.is_open("age"):
        dates = [name for name in names.matching(names.INSTALLED, table.columns) if holds_instants(table, name)]
        if dates and dates[0] not in draft.layout.ignored:
            draft.propose(age=dates[0], age_kind="installed")


def propose_first_lives(draft: Draft, lives: Lives) -> None:
    """A meter or an install date gives a first life's age, unless that is far beyond the lives seen whole."""
    is_first = np.append(True, lives.assets[1:] != lives.assets[:-1])
    if (
        draft.layout.age_kind in ("meter", "installed")
        and (draft.layout.log or draft.layout.runs_on)
        and not is_first.all()
    ):
        draft.propose(age_from_new=bool(np.median(lives.entries[is_first]) < lives.ends[~is_first].max()))


def propose_period(draft: Draft, lives: Lives) -> None:
    """Summarise where rows are far finer than lives."""
    layout = draft.layout
    # The life of the typical row, so that a few short lives do not decide.
    rows = np.quantile(lives.lengths, 0.5, weights=lives.lengths, method="inverted_cdf")
    if layout.time is None or rows < (TOO_FINE_DATES if layout.calendar else TOO_FINE_NUMBERS):
        return
    ticks = as_ticks(lives.time)
    longest_period = np.median(ticks[lives.last_rows] - ticks[lives.first_rows]) / ENOUGH_ROWS
    step = np.median(np.diff(ticks))
    if layout.calendar is None and longest_period > step:
        draft.propose(every=float(10 ** np.floor(np.log10(longest_period))))
    elif fitting := [period for period in PERIODS if step < seconds_in(period) <= longest_period]:
        draft.propose(every=fitting[-1] if layout.calendar else layout.every)


def propose_calendar(draft: Draft, table: Table, time_unit: str | None = None) -> None:
    """Measure dates in the meter's unit, in `time_unit`, or else in the longest unit that fits between rows."""
    layout = draft.layout
    is_metered = layout.age_kind in ("meter", "reset_meter")
    if layout.calendar is None:
        draft.propose(time_unit=unit_in_name(str(layout.age)) if is_metered else layout.time_unit)
        return
    order, time = order_readings(table, layout, layout.unit)
    ticks = as_ticks(time)
    gaps = np.diff(ticks)
    pairs = order.within & (gaps > 0)
    gap = float(np.median(gaps[pairs])) if pairs.any() else DAY
    if is_metered:
        meter = pd.Series(order.arrange(table.numbers(str(layout.age))), dtype=float)
        time_unit, seconds, step = _meter_units(str(layout.age), meter, np.where(pairs, gaps, 0), gap)
    else:
        between_rows = max(gap, span_ticks(layout.every, layout))
        fitting = [unit for unit in ("days", "hours", "minutes") if between_rows >= NEARLY * SECONDS[unit]]
        if not draft.is_open("time_unit") and layout.time_unit in SECONDS:
            time_unit = layout.time_unit
        time_unit = time_unit or (fitting[0] if fitting else "seconds")
        seconds = SECONDS[time_unit]
        step = gap / seconds
    if layout.age_kind == "running" and pairs.any():
        flag = pd.Series(order.arrange(table.numbers(str(layout.age))), dtype=float).ffill().fillna(1).to_numpy()
        seconds /= max(np.average(flag[:-1][pairs], weights=gaps[pairs]), 0.01)
    # A row with a date and no time of day may be a mean over the whole day, or over the whole week.
    row_seconds = max(gap, DAY) if (ticks % DAY == 0).all() else 0.0
    calendar = Calendar(seconds=seconds, step=step, row_seconds=row_seconds, starts_new=False)
    draft.propose(time_unit=time_unit, calendar=calendar)


def _meter_units(name: str, meter: pd.Series, gaps: np.ndarray, usual_gap: float) -> tuple[str, float, float]:
    """The meter's unit, the seconds that pass in one at the usual duty, and its usual step."""
    rises = meter.interpolate(limit_area="inside").diff().to_numpy()[1:]
    running = (gaps > 0) & (rises > 0)
    if not running.any():
        raise InputError(f"Column '{name}' never rises, so it gives no age. Leave out --age, or pass --age none.")
    rates = rises[running] / gaps[running]
    full_rate = np.quantile(rates, 0.9)
    # A wrong reading can leap ahead, so no step counts for more than twice the full rate.
    total = np.minimum(rises[running], 2 * full_rate * gaps[running]).sum()
    by_rate = [unit for unit, seconds in SECONDS.items() if np.isclose(full_rate * seconds, 1, rtol=0.1)]
    unit = unit_in_name(name)
    unit = by_rate[0] if unit == UNNAMED_UNIT and by_rate else unit
    return unit, float(gaps[~np.isnan(rises)].sum() / total), float(np.median(rates) * usual_gap)
