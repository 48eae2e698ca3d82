"""A dated plan: for each unit, what to do, by when and why."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.assessment import CHUNK_ROWS
from deq_rul.calibration.outlook import Outlook, rounded
from deq_rul.decisions import policy
from deq_rul.decisions.drivers import name_drivers
from deq_rul.decisions.schedule import NO_SLOT, Shop, assign_slots
from deq_rul.decisions.terms import Terms
from deq_rul.decisions.wording import amount, chance, duration
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives
from deq_rul.model import Model

NOW = "service now"
CHECK = "check the data"
LATER = "service later"
NOTHING = "nothing due within the horizon"
ACTIONS = (NOW, CHECK, LATER, NOTHING)  # most urgent first
# A unit is silent once it has missed this many readings, which a weekend does not explain in daily data,
SILENT_STEPS = 5
SILENT_SHARE = 0.05  # and this share of the horizon, which is long enough to change its prospects
SECONDS_A_DAY = 86_400


def as_of_newest(lives: Lives, layout: Layout) -> Lives:
    """Running lives as of the fleet's newest reading, if time is dates and they are not yet as of any other time."""
    if layout.calendar is None or lives.left.any():
        return lives
    last_seen = lives.time[lives.last_rows]
    return replace(lives, left=layout.between(last_seen, last_seen.max()))


def present(lives: Lives, layout: Layout) -> np.ndarray:
    """The time that each running life is answered for."""
    return layout.after(lives.time[lives.last_rows], lives.left)


def make_plan(model: Model, lives: Lives, terms: Terms, level: float, shop: Shop | None = None) -> pd.DataFrame:
    """A row for each running life, most urgent first."""
    layout = model.fleet.layout
    parts: list[pd.DataFrame] = []
    slot_risks = []
    replanned_risks = []
    for part in lives.chunks(CHUNK_ROWS):
        outlook = model.outlook(part)
        first = sum(len(each) for each in parts)
        parts.append(_needs(outlook, part.left, terms.at(slice(first, first + len(part.units))), level, model))
        if shop:
            slot_risks.append(shop.risks(outlook.distribution))
            replanned_risks.append(shop.replanned_risks(outlook.distribution, model))
    table = pd.concat(parts, ignore_index=True)
    if shop:
        savings = shop.savings(np.hstack(replanned_risks), table["due"].fillna(np.inf).to_numpy(), terms, model)
        table = _scheduled(table, assign_slots(savings, shop.capacity), np.hstack(slot_risks), shop, model)

    answered = table["status"] == OK
    table["reason"] = [_reason(unit, layout.time_unit) for unit in table.itertuples()]
    table["drivers"] = _drivers(model, lives, table)
    if not (kinds := model.failure_kinds(lives)).empty:
        table["failure_kind"] = np.where(answered, kinds.idxmax(axis=1), "")
        table["failure_kind_probability"] = np.where(answered, kinds.max(axis=1).round(3), np.nan)

    now = present(lives, layout)
    for column in table.columns.intersection(["order_by", "due", "slot"]):
        table[column] = _dates(now, table[column].to_numpy(), model)
    urgency = table["action"].map(ACTIONS.index)
    order = np.lexsort((table["rul"], table["service_within"] - table["lead_time"], urgency))
    return table.iloc[order].drop(columns=["silence", "risk_when_due"]).reset_index(drop=True)


def _needs(outlook: Outlook, since_last_row: np.ndarray, terms: Terms, level: float, model: Model) -> pd.DataFrame:
    """What each unit needs, whatever the shop can do. Times count from now."""
    table = pd.DataFrame(outlook.answers(level))
    distribution = outlook.distribution
    limit = policy.look_ahead(model.horizon, terms.lead_time)
    due = rounded(policy.time_until_due(outlook, terms.failure_cost, model), model.horizon)
    due = np.minimum(due, limit)
    silence = np.where(outlook.answered, distribution.elapsed, since_last_row)
    silent = silence > max(SILENT_STEPS * model.step, SILENT_SHARE * model.horizon)

    def if_answered(values: np.ndarray) -> np.ndarray:
        return np.where(outlook.answered, values, np.nan)

    cases = [~outlook.answered, due <= terms.lead_time, due < limit, silent]
    table.insert(2, "action", np.select(cases, [CHECK, NOW, LATER, CHECK], NOTHING))
    table.insert(3, "service_within", if_answered(due))
    table.insert(4, "risk", if_answered(distribution.risk(terms.lead_time).round(4)))
    return table.assign(
        order_by=if_answered(due - terms.lead_time),
        due=if_answered(due),
        silent=silent,
        lead_time=terms.lead_time,
        failure_cost=terms.failure_cost,
        silence=silence,
        risk_when_due=distribution.risk(due),
    )


def _scheduled(table: pd.DataFrame, slot: np.ndarray, risks: np.ndarray, shop: Shop, model: Model) -> pd.DataFrame:
    """With each unit's slot. A unit `fits` unless it must wait past the first slot that follows its due time."""
    due = table["due"].fillna(np.inf).to_numpy()
    lead_time = table["lead_time"].to_numpy()
    has_slot = slot != NO_SLOT
    served = np.where(has_slot, slot, len(shop.times) - 1)
    needs_slot = due < policy.look_ahead(model.horizon, lead_time)
    first_when_due = np.searchsorted(shop.times, np.maximum(due, lead_time) * (1 - 1e-9))
    wait = np.where(has_slot, shop.times[served], np.nan)
    slack = wait - lead_time
    last_chance_to_order = slack < (shop.times[1] - shop.times[0]) * (1 - 1e-9)
    return table.assign(
        action=table["action"].mask(last_chance_to_order, NOW),
        order_by=np.fmin(table["order_by"], slack),
        slot=wait,
        slot_within=rounded(wait, model.horizon),
        fits=~needs_slot | (served <= first_when_due),
        risk_by_slot=np.where(has_slot | needs_slot, risks[served, np.arange(len(due))].round(4), np.nan),
    )


def _drivers(model: Model, lives: Lives, table: pd.DataFrame) -> np.ndarray:
    """Each sensor costs a prediction, so they are sought only for the units that have clearly lost RUL."""
    names = np.full(len(table), "", object)
    worn = (table["rul"] < policy.CLEARLY_SHORT * model.horizon).to_numpy()
    if worn.any() and model.blend.uses_sensors:
        names[worn] = name_drivers(model.sensor_effects(lives.keep_units(worn)), model.horizon)
    return names


def _dates(now: np.ndarray, spans: np.ndarray, model: Model) -> np.ndarray:
    """Rounded down to the day where readings are a day or more apart, and otherwise to the second."""
    layout = model.fleet.layout
    times = layout.after(now, spans)
    if layout.calendar is None:
        return rounded(times, model.horizon)
    daily = model.step * layout.calendar.seconds >= SECONDS_A_DAY
    return times.astype("datetime64[D]" if daily else "datetime64[s]").astype("datetime64[s]")


def _reason(unit: Any, time_unit: str) -> str:
    """One sentence, for a row of the plan whose times still count from now."""
    if unit.status != OK:
        clauses = [f"not assessed: {unit.status}"]
    else:
        clauses = [_need_in_words(unit, time_unit)]
        if hasattr(unit, "slot"):
            clauses.append(_slot_in_words(unit, time_unit))
    if unit.silent:
        clauses.append(f"it has been silent for {duration(unit.silence, time_unit)}")
    return "; ".join(filter(None, clauses))


def _need_in_words(unit: Any, time_unit: str) -> str:
    until_due = duration(unit.due, time_unit)
    if unit.due == 0:
        lead_time = duration(unit.lead_time, time_unit)
        return f"due already, and service takes {lead_time} to arrive (risk by then: {chance(unit.risk)})"
    if unit.due <= unit.lead_time:
        return f"due in {until_due}, and service takes {amount(unit.lead_time)} to arrive"
    if unit.action == NOTHING or (unit.action == CHECK and unit.silent):
        return f"not due for at least {until_due}"
    if np.isnan(unit.risk_when_due):
        return f"due in about {until_due}, which is longer than any unit ran on in training"
    return f"due in {until_due}, when its risk of having failed reaches {chance(unit.risk_when_due)}"


def _slot_in_words(unit: Any, time_unit: str) -> str:
    if not unit.fits and np.isnan(unit.slot):
        return f"no slot can be spared (risk by the schedule's end: {chance(unit.risk_by_slot)})"
    if not unit.fits:
        return f"it waits {duration(unit.slot, time_unit)} for a slot (risk by then: {chance(unit.risk_by_slot)})"
    if unit.slot < unit.due:
        return f"brought forward to the slot in {duration(unit.slot, time_unit)}"
    return ""
