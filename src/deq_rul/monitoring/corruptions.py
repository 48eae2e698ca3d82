"""What goes wrong with real records, applied to clean ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deq_rul.fleet.lives import Lives

RECENT_SHARE = 0.24  # of the horizon: 30 rows for C-MAPSS


def late_stretch(lives: Lives, span: float, rng: np.random.Generator) -> Lives:
    """From each unit, the rows within `span` of a random one of its rows."""
    since = lives.age - lives.age[rng.integers(lives.starts[:-1], lives.starts[1:])][lives.owner]
    return lives.keep_rows((since >= 0) & (since < span))


def corruptions(
    clean: Lives, conditions: int, deviation: np.ndarray, recent_rows: int, seed: int
) -> Iterator[tuple[str, str, Lives]]:
    """(corruption, sensor, histories). `deviation` is each reading's sigma in its own regime."""
    rng, shape = np.random.default_rng(seed), clean.values.shape
    is_sensor = np.arange(shape[1]) >= conditions
    position, lengths = np.arange(shape[0]) - clean.starts[clean.owner], clean.lengths[clean.owner]

    def with_values(where: np.ndarray, values: np.ndarray | float) -> Lives:
        return replace(clean, values=np.where(where, values, clean.values).astype(np.float32))

    yield "clean", "", clean
    spiked = clean.values + 10 * deviation * rng.choice([-1, 1], shape)
    yield "1% of values spiked by 10 sigma", "", with_values((rng.random(shape) < 0.01) & is_sensor, spiked)
    yield "10% of values missing", "", with_values(rng.random(shape) < 0.1, np.nan)
    yield (
        "30% of rows skipped",
        "",
        clean.keep_rows((rng.random(shape[0]) >= 0.3) | (position == lengths - 1)),
    )
    recent = clean.keep_rows(position >= lengths - recent_rows)
    yield f"only the last {recent_rows} rows", "", recent
    unrecorded = (recent.age[recent.starts[:-1]] - clean.age[clean.starts[:-1]])[recent.owner]
    yield f"the last {recent_rows} rows, aged as if new", "", replace(recent, age=recent.age - unrecorded)
    frozen = clean.values[clean.starts[clean.owner] + np.minimum(position, lengths // 2)]
    for column in range(conditions, shape[1]):
        alone = np.arange(shape[1]) == column
        yield "one sensor stuck from half-way", clean.columns[column], with_values(alone, frozen)
        yield "one sensor absent", clean.columns[column], with_values(alone, np.nan)
