"""The event column: which units failed, and which were still running at their last row."""

import re

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.ordering import Order
from deq_rul.importing.spelling import MISSING, NUMBER
from deq_rul.importing.table import Table

_FAILED = {"failed", "failure", "fail", "broken", "broke", "breakdown", "dead", "died", "eol", "endoflife"}
_RUNNING = {
    *("running", "censored", "suspended", "suspension", "healthy", "ok", "alive", "active", "normal", "good"),
    *("inservice", "operating", "operational", "working", "removed", "removedhealthy", "survived"),
    *("nofailure", "notfailed", "stillrunning"),
}
_SET, _UNSET = {"1", "true", "yes", "y", "t", "x"}, {"0", "false", "no", "n", "f"}
_WAY_OUT = "If it says nothing about failures, pass --event none."


def read_failures(table: Table, name: str, order: Order) -> np.ndarray:
    """Whether each unit failed, going by the last of its cells that is filled in."""
    codes, cells = _states(table, name)
    inverted = bool(names.matching(names.SURVIVAL, [name]))
    meaning = dict.fromkeys(_SET, not inverted) | dict.fromkeys(_UNSET, inverted)
    meaning |= dict.fromkeys(_FAILED, True) | dict.fromkeys(_RUNNING, False) | {"": inverted}
    if (unknown := np.array([cell not in meaning for cell in cells])).any():
        problem = f"does not say whether the unit failed. Use 1 and 0, or failed and running. {_WAY_OUT}"
        table.refuse(name, unknown[codes], problem)
    codes = order.arrange(codes)
    flags, filled = np.array([meaning[cell] for cell in cells])[codes], (cells != "")[codes]
    failed = flags[order.last_of(filled)]
    if not inverted and (revived := flags & ~order.spread(failed)).any():
        wrong = np.arange(table.rows) == order.arrange(np.arange(table.rows))[revived.argmax()]
        problem = f"marks a failure, yet the unit runs on. Give each life a unit name of its own. {_WAY_OUT}"
        table.refuse(name, wrong, problem)
    return failed


def find_event(table: Table, candidates: list[str], order: Order, age: np.ndarray) -> str | None:
    """The evident event column. One that only might be is an error, so that the user decides."""
    verdicts = {name: _is_event(table, name, order, age) for name in candidates}
    evident = [name for name in candidates if verdicts[name]]
    if evident and len({read_failures(table, name, order).tobytes() for name in evident}) == 1:
        return evident[0]
    if possible := evident or [name for name in candidates if verdicts[name] is None]:
        raise InputError(
            f"{names.listed(possible)} may tell the units that failed from those still running. If so, pass "
            "--event with the column's name (1, true or 'failed' for a failure). If every unit ran to "
            "failure, and this is a trait such as a type, pass --event none."
        )
    return None


def _states(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code and the distinct cells, plainly spelled, with "" for missing."""
    codes, cells = table.text(name)
    plain = [cell.lower().removesuffix(".0") for cell in cells]
    plain = ["" if cell in MISSING else names.key(cell) if cell[0].isalpha() else cell for cell in plain]
    distinct, merged = np.unique(np.array(plain, object), return_inverse=True)
    return merged[codes], distinct


def _is_event(table: Table, name: str, order: Order, age: np.ndarray) -> bool | None:
    """True if the column evidently marks failures, None if it may, False if it does not."""
    about_failure = any(word.startswith(("fail", "censor")) for word in names.words(name))
    if table.is_numeric(name) and len(np.unique(table.numbers(name)[:1000])) > 4 and not about_failure:
        return False
    codes, cells = _states(table, name)
    codes, states = order.arrange(codes), set(cells) - {""}
    flag = states <= _SET | _UNSET
    if states & _FAILED or states & {"censored", "suspended"}:
        return True
    if states and names.matching(names.EVENT, [name]):
        return True if flag or states <= _RUNNING else None
    changes = np.flatnonzero((codes[1:] != codes[:-1]) & order.within) + 1
    if len(cells) != 2:  # such as a failure date, filled in for the failed units only
        filled = np.logical_or.reduceat((cells != "")[codes], order.starts[:-1])
        return None if about_failure and filled.any() and not filled.all() else False
    if not (flag or about_failure or states == {"1", "2"} or not any(re.match(NUMBER, s) for s in states)):
        return False
    if not len(changes):
        if flag and names.matching(names.SURVIVAL, [name]):
            return True
        return None if flag or about_failure or len(order.units) > 2 else False
    return _marks_ends(changes, cells[codes[changes]], name, order, age)


def _marks_ends(changes: np.ndarray, to: np.ndarray, name: str, order: Order, age: np.ndarray) -> bool | None:
    """The verdict on a two-valued column that switches to the values `to` at the rows `changes`."""
    owners = np.searchsorted(order.starts, changes, side="right")
    if len(set(to)) > 1:
        return False
    last = order.starts[owners] - 1
    if (changes == last).all():
        inverted = bool(names.matching(names.SURVIVAL, [name]))
        return True if to[0] in _SET or (to[0] in _UNSET and inverted) else None
    # A "fails within N" flag that some units never raise shows that those did not fail.
    same_lead = (age[last] - age[changes]).max() < (age[last] - age[changes - 1]).min()
    return None if same_lead and 1 < len(changes) < len(order.units) else False
