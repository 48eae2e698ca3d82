"""What a layout made of the tables, for the user to check."""

from collections import Counter

import pandas as pd

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import FAILED, RENEWED, RUNNING, Lives
from deq_rul.importing.logs import meaning_of, read_kinds
from deq_rul.importing.register import NO_MATCH, match_assets
from deq_rul.importing.tables import Table

_EFFECTS = {"failure": "a failure", "renewal": "a planned renewal", "neither": "ends no life", None: "ends no life"}
_REPAIR_DAYS = {"before": "end the old life", "after": "begin the new life", "unknown": "are left out"}


def describe_lives(lives: Lives, log: pd.DataFrame | None, layout: Layout) -> str:
    outcomes = Counter(lives.outcome)
    counts = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in (FAILED, RENEWED, RUNNING))
    kinds = Counter(lives.kinds[lives.kinds != ""])
    unknown_ages = (~lives.age_known).sum()
    lines = [
        ("lives", f"{len(lives.units):,} of {len(set(lives.assets)):,} assets, in {len(lives.age):,} rows: {counts}"),
        ("failures", ", ".join(f"'{kind}' {count:,}" for kind, count in kinds.most_common())),
        ("age", f"unknown for {unknown_ages:,} lives that began before their first reading" if unknown_ages else ""),
    ]
    if log is not None and layout.log and len(log):
        lines += _describe_log(Table(log, "The log"), lives, layout)
    if layout.log or layout.runs_on:
        lines.append(("repairs", f"readings from the time of a repair {_REPAIR_DAYS[layout.repair_day]}"))
    return "\n".join(f"{topic:<11}{text}" for topic, text in lines if text)


def _describe_log(log: Table, lives: Lives, layout: Layout) -> list[tuple[str, str]]:
    assert layout.log is not None
    lines = []
    for kind, count in Counter(read_kinds(log, layout.log.kinds)).most_common():
        use = ", and the time since it is an input" if kind in layout.log.inputs.values() else ""
        lines.append(("log", f"{count:,} x '{kind}': {_EFFECTS[meaning_of(kind, layout)]}{use}"))
    if layout.log.unit and not layout.asset:
        _, logged = log.text(log.require(layout.log.unit, "unit"))
        assets = pd.unique(lives.assets)
        positions = match_assets(logged, assets)
        if len(unread := logged[positions == NO_MATCH]):
            lines.append(("log", f"no readings, so left out: {names.listed(unread, 10)}"))
        if unlogged := sorted(set(assets) - set(assets[positions[positions != NO_MATCH]])):
            lines.append(("log", f"no entries, so one life each: {names.listed(unlogged, 10)}"))
    return lines
