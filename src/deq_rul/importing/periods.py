"""Summarising the rows of a period in one, which stands at the time of the last and so uses only the past."""

from dataclasses import replace

import numpy as np

from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing.clock import as_ticks, period_starts, span_ticks
from deq_rul.importing.ordering import last_marked, within


def summarise(lives: Lives, layout: Layout) -> Lives:
    """A row for each life and period of `every`, or for each time if there is none.

    Numbers give their mean, and `layout.spreads` are added. Text, and times since a log entry, give their last.
    A mean over several regimes would be like none of them, so only the rows in the period's last regime count.
    """
    periods = period_starts(as_ticks(lives.time), span_ticks(layout.every, layout))
    goes_on = (periods[1:] == periods[:-1]) & within(lives.starts)
    if not goes_on.any() and not layout.spreads:
        return lives
    starts = np.flatnonzero(np.concatenate([[True], ~goes_on, [True]]))
    take_last = {*layout.levels, *(layout.log.inputs if layout.log else ())}
    columns = dict(zip(lives.columns, lives.values.T, strict=True))
    if layout.regime_widths:
        is_other = _in_another_regime(columns, starts, layout.regime_widths)
        columns |= {name: np.where(is_other, np.nan, columns[name]) for name in columns.keys() - take_last}
    summaries = {name: (_last if name in take_last else _mean)(column, starts) for name, column in columns.items()}
    summaries |= {
        name: _spread(columns[source], starts) for name, source in layout.spreads.items() if source in columns
    }
    values = np.empty((len(starts) - 1, len(summaries)), np.float32)
    for i, summary in enumerate(summaries.values()):
        values[:, i] = summary
    return replace(lives.keep_rows(np.append(~goes_on, True)), values=values, columns=tuple(summaries))


def _in_another_regime(columns: dict[str, np.ndarray], starts: np.ndarray, widths: dict[str, float]) -> np.ndarray:
    is_other = np.zeros(starts[-1], bool)
    for name in widths.keys() & columns.keys():
        is_other |= np.abs(columns[name] - np.repeat(_last(columns[name], starts), np.diff(starts))) > widths[name]
    return is_other


def _last(column: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return column[last_marked(~np.isnan(column), starts)]


def _mean(column: np.ndarray, starts: np.ndarray, lost_degrees: int = 0) -> np.ndarray:
    known = ~np.isnan(column)
    counts = np.add.reduceat(known, starts[:-1], dtype=np.int64) - lost_degrees
    sums = np.add.reduceat(np.where(known, column, 0), starts[:-1], dtype=float)
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


def _spread(column: np.ndarray, starts: np.ndarray) -> np.ndarray:
    deviations = column - np.repeat(_mean(column, starts), np.diff(starts))
    return np.sqrt(_mean(deviations**2, starts, lost_degrees=1))
