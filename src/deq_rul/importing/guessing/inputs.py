"""Proposing what the remaining columns are: sensors, conditions, attributes, or of no use."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from deq_rul.errors import InputError
from deq_rul.features.levels import MAX_LEVELS, tight_levels
from deq_rul.fleet import names
from deq_rul.fleet.lives import Lives
from deq_rul.importing.clock import holds_dates
from deq_rul.importing.guessing import leaks, wear
from deq_rul.importing.guessing.conditions import drifts_with_age, find_conditions
from deq_rul.importing.guessing.draft import Draft, spelled
from deq_rul.importing.records import level_codes
from deq_rul.importing.spelling import MISSING, TRUTH, parse_numbers
from deq_rul.importing.tables import Table, level_key
from deq_rul.importing.thresholds import parse_threshold

SAMPLE_ROWS = 100_000  # the tests on a column's shape look at whole lives of about this many rows
FEWEST_SERIAL_NUMBERS = 6  # among fewer assets, ratings and the like often all differ by chance
FEWEST_NUMBERS = 0.05  # of a column's filled cells: with this many numbers, its words are gaps in a sensor
BEYOND_CHANCE = 3  # standard deviations
_NEARLY_A_NUMBER = r"[(+−$€£-]?\d[\d,.' ]*[)%-]?( ?°\w?| [^\d\s]{1,8})?"


def propose_candidates(draft: Draft, table: Table) -> None:
    """Every free column of numbers as a sensor for now, and the levels of those with text."""
    layout = draft.layout
    draft.overrule(conditions=tuple(spelled(table, name, "condition") for name in layout.conditions))
    draft.overrule(attributes=tuple(spelled(table, name, "attributes") for name in layout.attributes))
    levels = dict(layout.levels)
    if draft.is_open("sensors"):
        for name in draft.free(table):
            if reason := _why_unusable(table, name):
                draft.ignore(name, reason)
        usable = draft.free(table)
    else:
        derived = {*layout.spreads, *draft.log_keys.get("inputs", ())}
        sensors = [name if name in derived else spelled(table, name, "sensors") for name in layout.sensors]
        taken = {*draft.layout.conditions, *draft.layout.attributes, *layout.ignored}
        draft.overrule(sensors=tuple(name for name in sensors if name not in taken and name not in derived))
        usable = draft.free(table) if draft.is_open("attributes") else []
        usable = [name for name in usable if name not in draft.layout.sensors and not _why_unusable(table, name)]
    for name in [*usable, *draft.layout.conditions, *draft.layout.attributes]:
        if name not in levels and _holds_text(table, name):
            levels[name] = _levels(table, name)
    draft.overrule(levels=levels, spreads={})
    draft.propose(sensors=tuple(name for name in usable if name not in levels and name not in draft.layout.attributes))
    _require_sensors(draft, table)


def columns_of_numbers(table: Table, candidates: list[str]) -> list[str]:
    return [name for name in candidates if not _why_unusable(table, name) and not _holds_text(table, name)]


def _why_unusable(table: Table, name: str) -> str | None:
    column = table.columns[name]
    if table.is_numeric(name):
        return None if np.isfinite(table.numbers(name)).any() else "is empty"
    if column.dtype.kind == "m" or holds_dates(table, name):
        return "holds dates, which repeat the time or may give the answer away"
    if np.ndim(column[0]) or isinstance(column[0], dict):
        return "holds lists or records"
    return "is empty" if all(cell.lower() in MISSING for cell in table.text(name)[1]) else None


def _holds_text(table: Table, name: str) -> bool:
    """As against numbers, even mistyped or with many gaps, and as against yes and no."""
    if table.is_numeric(name):
        return False
    codes, cells = table.text(name)
    counts = np.bincount(codes)
    values, is_word, is_garbled = parse_numbers(pa.array(cells, pa.string()))
    is_mistyped = is_garbled & pd.Series(cells, dtype="str").str.fullmatch(_NEARLY_A_NUMBER).to_numpy(bool)
    numbers = counts[np.isfinite(values) | is_mistyped].sum()
    codewords = counts[is_garbled & ~is_mistyped].sum()
    words = counts[is_word].sum()
    if not numbers and not codewords:
        return not all(cell.lower() in TRUTH for cell in cells[is_word])
    return bool(codewords > numbers or numbers < FEWEST_NUMBERS * words)


def _levels(table: Table, name: str) -> tuple[str, ...]:
    """The distinct words, each in its commonest spelling."""
    codes, cells = table.text(name)
    spellings = {level_key(cell): cell for cell in cells[np.argsort(np.bincount(codes), kind="stable")]}
    return tuple(spellings[word] for word in sorted(spellings.keys() - set(MISSING)))


def column_values(table: Table, name: str, lives: Lives, draft: Draft) -> np.ndarray:
    """The table's own values on the lives' rows, in full precision. Text is given as codes."""
    levels = draft.layout.levels.get(name)
    values = (table.numbers(name) if levels is None else level_codes(table, name, levels))[lives.position].astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def propose_fixed_columns(draft: Draft, table: Table, lives: Lives, from_register: set[str]) -> None:
    """Leave out what gives the answer away, and take what is fixed for a life as attributes."""
    layout = draft.layout
    some_lives = wear.sample(lives, SAMPLE_ROWS)
    signal = layout.threshold and table.find(parse_threshold(layout.threshold).column)
    attributes = []
    for name in [name for name in draft.free(table) if name != signal]:
        is_text = name in layout.levels
        is_open = draft.is_open("sensors") if name in layout.measured else draft.is_open("attributes")
        if (
            name in layout.attributes
            or not is_open
            or not (is_text or table.is_numeric(name) or name in layout.measured)
        ):
            continue
        values = column_values(table, name, lives, draft)
        is_fixed = name in from_register or leaks.is_fixed(values, lives)
        is_trait = is_fixed and np.fmax.reduce(values) > np.fmin.reduce(values)
        if reason := _why_not_an_input(table, name, values if is_fixed else None, lives, some_lives, draft):
            draft.ignore(name, reason)
        elif is_trait and _is_identifier(name, values, lives, is_text):
            draft.ignore(name, "is an identifier")
        elif is_trait:
            attributes.append(name)
        elif is_text and (is_fixed or len(layout.levels[name]) > MAX_LEVELS):
            draft.ignore(name, "has one value" if is_fixed else "holds text")
        elif name in from_register:
            draft.ignore(name, "has one value")
    draft.propose(attributes=tuple(attributes))
    free = set(draft.free(table)) - set(draft.layout.attributes)
    draft.overrule(sensors=tuple(name for name in layout.sensors if name in free or name not in layout.measured))
    _require_sensors(draft, table)


def _why_not_an_input(
    table: Table, name: str, fixed_values: np.ndarray | None, lives: Lives, some_lives: Lives, draft: Draft
) -> str | None:
    if fixed_values is None:
        reason = (
            None
            if name in draft.layout.levels
            else leaks.why_not_an_input(column_values(table, name, some_lives, draft), some_lives)
        )
    elif name in draft.layout.levels:
        reason = leaks.OUTCOME if leaks.tells_outcome(fixed_values, lives) else None
    else:
        reason = leaks.why_not_an_input(fixed_values, lives)
    if reason is None and names.matching(names.LABEL, [name]):
        return "is named like the answer but does not count down: check the headers"
    is_about_failure = names.has_word(names.FAILURE_WORD, name) and (
        fixed_values is not None or name in draft.layout.levels
    )
    if reason is None and (is_about_failure or names.matching(names.EVENT, [name])):
        return "describes the failure, which is not known beforehand"
    return reason


def _is_identifier(name: str, values: np.ndarray, lives: Lives, is_text: bool) -> bool:
    """Whether a column that is fixed for each life names the unit, rather than a trait that units share."""
    fixed = np.fmax.reduceat(values, lives.first_rows)
    known = ~np.isnan(fixed)
    assets = len(set(lives.assets[known]))
    distinct = len(np.unique(fixed[known]))
    if is_text or names.is_identifier(name):
        is_unit = bool(names.matching(names.UNIT, [name])) and names.is_identifier(name) and not is_text
        return is_unit or distinct >= assets or distinct > max(assets / 2, FEWEST_SERIAL_NUMBERS)
    return bool(distinct >= max(assets, FEWEST_SERIAL_NUMBERS) and (fixed[known] % 1 == 0).all())


def guess_conditions(draft: Draft, table: Table, lives: Lives) -> tuple[str, ...]:
    """The user's conditions, or else those among the sensors and the text that varies within lives."""
    layout = draft.layout
    if not draft.is_open("conditions"):
        return layout.conditions
    lives = wear.sample(lives, SAMPLE_ROWS)
    free = [name for name in draft.free(table) if name not in layout.attributes]
    text = [name for name in free if 0 < len(layout.levels.get(name, ())) <= MAX_LEVELS]
    columns = {name: column_values(table, name, lives, draft) for name in text}
    columns |= {name: lives.values[:, lives.columns.index(name)] for name in layout.measured}
    in_order = tuple(name for name in table.columns if name in columns)
    values = np.column_stack([columns[name] for name in in_order])
    conditions = find_conditions(replace(lives, values=values, columns=in_order), text)
    return tuple(conditions) if set(layout.measured) - set(conditions) else ()


def propose_regime_widths(draft: Draft, table: Table, records: Lives) -> None:
    """Find discrete regimes on the rows as they are, since summarising them would blur the conditions."""
    records = wear.sample(records, SAMPLE_ROWS)
    widths = {}
    for name in guess_conditions(draft, table, records):
        values = pd.Series(column_values(table, name, records, draft))
        if (levels := tight_levels(values)) is not None and not leaks.is_fixed(values.to_numpy(), records):
            widths[name] = float(f"{values.groupby(levels).mean().diff().min() / 2:.3g}")
    draft.propose(regime_widths=widths)
    if widths and draft.is_open("conditions"):
        sensors = tuple(name for name in draft.layout.sensors if name not in widths)
        draft.overrule(conditions=tuple(widths), sensors=sensors)
        draft.given.add("conditions")


def telling_spreads(lives: Lives, spreads: dict[str, str]) -> dict[str, str]:
    """The spreads that change with age, as a vibration's does though its mean stays at 0."""
    lives = wear.sample(lives, SAMPLE_ROWS)
    columns = {name: pd.Series(lives.values[:, lives.columns.index(name)]) for name in spreads}
    # By ranks, so that the one odd spread of a part-filled period does not decide.
    ranks = {name: column.rank(pct=True) for name, column in columns.items() if column.notna().mean() > 0.9}
    return {
        name: spreads[name] for name, rank in ranks.items() if drifts_with_age((rank - rank.mean()).to_numpy(), lives)
    }


def telling_entries(lives: Lives, inputs: dict[str, str]) -> dict[str, str]:
    """The kinds of entry whose time since differs at failures from what it is on other rows."""
    at_failure = lives.last_rows[lives.failed]
    telling = {}
    for name, kind in inputs.items():
        ranks = pd.Series(lives.values[:, lives.columns.index(name)]).rank()
        excess = (ranks[at_failure] - ranks.mean()).sum()
        if abs(excess) > BEYOND_CHANCE * ranks.std() * np.sqrt(len(at_failure)) > 0:
            telling[name] = kind
    return telling


def _require_sensors(draft: Draft, table: Table) -> None:
    if not draft.layout.sensors:
        reasons = "".join(f" '{name}' {reason}." for name, reason in draft.layout.ignored.items())
        raise InputError(f"{table.source} has no sensor column.{reasons} Add columns of numeric readings.")
