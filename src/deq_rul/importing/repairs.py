"""Cutting a unit's record into lives, at its failures and renewals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import FAILED, Lives
from deq_rul.importing.clock import DAY, as_ticks, period_starts, span_ticks, ticks_per_age
from deq_rul.importing.ordering import number_lives

JUST = 1e-3  # seconds: the finest difference in time that matters between a reading and a repair


def repairs_table(
    record: np.ndarray, time: np.ndarray, until: np.ndarray, outcome: object, kind: object, slack: float = 0.0
) -> pd.DataFrame:
    """Failures and renewals, each of a record by its number. Times are ticks.

    A life ends at `time`, and the next begins at `until`: infinite if the unit stays down. Either may really have
    been up to `slack` later, as when a log has dates and no time of day.
    """
    columns = {"record": record, "time": time, "until": until, "outcome": outcome, "kind": kind, "slack": slack}
    return pd.DataFrame(columns).astype({"record": np.int64, "outcome": object, "kind": object})


def merge_duplicates(repairs: pd.DataFrame, same_repair: float) -> pd.DataFrame:
    """One row for each repair, in order. Of the entries for its first moment, a failure outranks a renewal."""
    ranked = repairs.assign(is_planned=repairs["outcome"] != FAILED)
    ranked = ranked.sort_values(["record", "time", "is_planned", "kind"], ignore_index=True)
    busy_until = ranked.groupby("record")["until"].cummax().groupby(ranked["record"]).shift()
    number = (~(ranked["time"] <= busy_until + same_repair)).cumsum()
    merged = ranked.groupby(number).agg(
        record=("record", "first"), time=("time", "first"), until=("until", "max"), slack=("slack", "max")
    )
    is_prompt = ranked["time"] - ranked["time"].groupby(number).transform("first") < DAY
    deciding = ranked[is_prompt].sort_values("is_planned", kind="stable").groupby(number)[["outcome", "kind"]].first()
    return merged.join(deciding).reset_index(drop=True)


def rows_around(records: Lives, repairs: pd.DataFrame, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """For each repair, the first row that is not surely before it, and the first that is surely after it."""
    ticks = as_ticks(records.time)
    covered = layout.calendar.row_seconds if layout.calendar else 0.0
    earliest = repairs["time"].to_numpy() - max(covered - JUST, 0)
    latest = repairs["until"].to_numpy() + np.maximum(repairs["slack"].to_numpy() - JUST, 0)
    if layout.staggered and (period := span_ticks(layout.every, layout)):  # a row is then a mean over its whole period
        latest = period_starts(latest, period) + period - JUST
    numbers = repairs["record"].to_numpy()
    return _search(records, ticks, numbers, earliest, "left"), _search(records, ticks, numbers, latest, "right")


def _search(records: Lives, ticks: np.ndarray, numbers: np.ndarray, times: np.ndarray, side: str) -> np.ndarray:
    rows = np.empty(len(times), np.int64)
    for number, chosen in pd.Series(numbers).groupby(numbers).indices.items():
        first, stop = records.starts[number : number + 2]
        rows[chosen] = first + np.searchsorted(ticks[first:stop], times[chosen], side)  # type: ignore[call-overload]
    return rows


def cut_into_lives(records: Lives, repairs: pd.DataFrame, layout: Layout, *, present_only: bool = False) -> Lives:
    """The lives that have readings, given repairs in order. The last of a record keeps the record's own outcome.

    With `present_only`, only that last one is given, under the record's name. If it has no reading yet, it gets a
    blank row.
    """
    ticks = as_ticks(records.time)
    numbers = repairs["record"].to_numpy()
    stop, resume = _rows_of_lives(records, ticks, repairs, layout)
    ended_at = _age_at(records, ticks, numbers, repairs["time"].to_numpy(), layout)
    born_at = _birth(records, ticks, repairs, resume, layout)

    # Every record opens a life and every repair another. Every repair closes one, and so does the record's end.
    count = len(records.units)
    owner = np.concatenate([np.arange(count), numbers])
    opening = np.argsort(owner, kind="stable")
    closing = np.argsort(np.concatenate([numbers, np.arange(count)]), kind="stable")
    owner = owner[opening]
    first_rows = np.concatenate([records.first_rows, resume])[opening]
    stops = np.concatenate([stop, records.starts[1:]])[closing]
    wanted = closing >= len(repairs) if present_only else stops > first_rows
    is_blank = (stops <= first_rows)[wanted]
    lives = records.stretches(np.minimum(first_rows, stops - 1)[wanted], stops[wanted])
    opening = opening[wanted]
    closing = closing[wanted]

    births = np.concatenate([np.zeros(count), born_at])[opening]
    age = np.maximum(lives.age - np.repeat(births, lives.lengths), 0)
    ends = np.concatenate([ended_at, records.ends])[closing] - births
    lives = replace(
        lives,
        units=lives.units if present_only else number_lives(records.units, owner[wanted]),
        outcome=np.concatenate([repairs["outcome"].to_numpy(), records.outcome])[closing],
        kinds=np.concatenate([repairs["kind"].to_numpy(), records.kinds])[closing],
        left=np.maximum(ends - age[lives.last_rows], 0),
        age_known=np.concatenate([records.age_known, np.ones(len(repairs), bool)])[opening],
        age=age,
    )
    _blank_out(lives, is_blank, repairs["until"].to_numpy()[opening[is_blank] - count])
    return lives


def _rows_of_lives(
    records: Lives, ticks: np.ndarray, repairs: pd.DataFrame, layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """For each repair, the row at which the earlier life stops and that at which the next one resumes."""
    stop, resume = rows_around(records, repairs, layout)
    numbers = repairs["record"].to_numpy()
    if layout.repair_day == "before":
        latest = repairs["time"].to_numpy() + np.maximum(repairs["slack"].to_numpy() - JUST, 0)
        stop = _search(records, ticks, numbers, latest, "right")
    elif layout.repair_day == "after":
        resume = np.where(repairs["until"] == repairs["time"], stop, resume)
    return stop, resume


def _age_at(records: Lives, ticks: np.ndarray, numbers: np.ndarray, times: np.ndarray, layout: Layout) -> np.ndarray:
    """The records' ages at other times than their rows'. Outside a record, it ages at the usual duty."""
    ages = np.empty(len(times))
    for number, chosen in pd.Series(numbers).groupby(numbers).indices.items():
        rows = slice(*records.starts[number : number + 2])
        outside = times[chosen] - np.clip(times[chosen], ticks[rows][0], ticks[rows][-1])
        ages[chosen] = np.interp(times[chosen], ticks[rows], records.age[rows]) + outside / ticks_per_age(layout)
    return ages


def _birth(records: Lives, ticks: np.ndarray, repairs: pd.DataFrame, resume: np.ndarray, layout: Layout) -> np.ndarray:
    """The record's age at which the life after each repair is 0."""
    numbers = repairs["record"].to_numpy()
    until = repairs["until"].to_numpy()
    births = _age_at(records, ticks, numbers, until, layout)
    if layout.age_kind in ("meter", "reset_meter"):
        before_record = (until < ticks[records.first_rows[numbers]]) & records.age_known[numbers]
        births[before_record] = np.maximum(births[before_record], 0) * (layout.age_kind == "meter")
    first_rows = np.minimum(resume, records.last_rows[numbers])
    # A first row that is stamped before the repair, or at it, is one step old.
    is_early = (resume == first_rows) & (ticks[first_rows] <= until)
    return np.where(is_early, records.age[first_rows] - (layout.calendar.step if layout.calendar else 0), births)


def _blank_out(lives: Lives, is_blank: np.ndarray, born: np.ndarray) -> None:
    """Turn the one row of each such life, which was borrowed from the life before, into a blank at its birth."""
    rows = lives.first_rows[is_blank]
    lives.values[rows] = np.nan
    born = np.fmax(np.where(np.isfinite(born), born, np.nan), as_ticks(lives.time[rows]))
    lives.time[rows] = pd.to_datetime(born, unit="s") if lives.time.dtype.kind == "M" else born
