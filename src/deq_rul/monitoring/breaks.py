"""Breaks in a history. Averages over its rows lag behind after one, so it is bridged by a straight line."""

from dataclasses import replace

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import Lives

BREAK_GAPS = 3  # a break is longer than this many of the life's own mean gaps: more than a weekend
DOUBT = 2.0  # added after a long break: about the least with which 95% intervals covered 90%
MEMORY = 0.16  # of the horizon: a break this long counts as long, and its doubt fades e times in this time
MOST_ROWS = 64  # in a bridge
PIER_ROWS = 5  # the bridge starts from the mean of this many rows before the break


@kernel
def break_lengths(age: np.ndarray, starts: np.ndarray, longest_gap: float) -> np.ndarray:
    """For each row, the length of the break that it ends, or 0."""
    lengths = np.zeros(len(age))
    for life in range(len(starts) - 1):
        first = starts[life]
        for row in range(first + 1, starts[life + 1]):
            gap = age[row] - age[row - 1]
            mean_gap = (age[row - 1] - age[first]) / max(row - 1 - first, 1)
            if gap > max(longest_gap, BREAK_GAPS * mean_gap):
                lengths[row] = gap
    return lengths


@kernel
def _faded(lengths: np.ndarray, age: np.ndarray, starts: np.ndarray, memory: float) -> np.ndarray:
    """For each row, the longest of the breaks before it, each shrunk e times for every `memory` since it ended."""
    recent = lengths.copy()
    for life in range(len(starts) - 1):
        for row in range(starts[life] + 1, starts[life + 1]):
            recent[row] = max(recent[row], recent[row - 1] * np.exp((age[row - 1] - age[row]) / memory))
    return recent


def break_doubt(lengths: np.ndarray, lives: Lives, horizon: float) -> np.ndarray:
    """For each row, a factor on the scale of the error: a bridge is a guess, and it ends on a single noisy row."""
    memory = MEMORY * horizon
    return 1 - DOUBT * np.expm1(-_faded(lengths, lives.age, lives.starts, memory) / memory)


def bridged(readings: Readings, lengths: np.ndarray, step: float) -> tuple[Readings, np.ndarray]:
    """The readings with rows about a step apart across each break, and the new place of each old row."""
    lives = readings.lives
    counts = np.clip(np.rint(lengths / step), 1, MOST_ROWS).astype(np.int64)
    sources = np.repeat(np.arange(len(counts)), counts)
    places = np.cumsum(counts) - 1
    way_back = (places[sources] - np.arange(len(sources))) / counts[sources]  # the share of the break still to come

    ends = np.flatnonzero(lengths)
    earlier = np.maximum(ends[:, None] - 1 - np.arange(PIER_ROWS), lives.starts[lives.owner_of(ends), None])
    piers = np.ma.masked_invalid(readings.z[earlier]).mean(1).filled(np.nan)
    added = np.flatnonzero(way_back)
    z = readings.z[sources]
    z[added] += way_back[added, None] * (np.repeat(piers, counts[ends] - 1, 0) - z[added])
    longer = replace(
        lives,
        starts=np.append(0, places[lives.last_rows] + 1),
        age=lives.age[sources] - way_back * lengths[sources],
        time=lives.time[sources],
        position=lives.position[sources],
        values=lives.values[sources],
    )
    return Readings(longer, z, readings.regime[sources]), places
