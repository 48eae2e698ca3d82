"""Copies of lives, so that later rows can be read another way while no earlier row's answer moves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deq_rul.fleet.lives import Lives


class Copies(NamedTuple):
    lives: Lives
    sources: np.ndarray  # for each of their rows, the row that it copies
    examples: np.ndarray  # for each copy, one of the wanted rows that it serves
    rows: np.ndarray  # each wanted row's place in its copy


def copies_for(lives: Lives, firsts: np.ndarray, rows: np.ndarray, variants: np.ndarray) -> Copies:
    """Each of `rows` in a copy that starts at its entry in `firsts`. Rows with the same start and variant share one."""
    distinct, variant = np.unique(variants, return_inverse=True)
    _, examples, copy = np.unique(firsts * len(distinct) + variant, return_index=True, return_inverse=True)
    stops = np.zeros(len(examples), np.int64)
    np.maximum.at(stops, copy, rows + 1)
    numbered = replace(lives, position=np.arange(len(lives.age))).stretches(firsts[examples], stops)
    sources = numbered.position
    places = numbered.starts[copy] + rows - firsts
    return Copies(replace(numbered, position=lives.position[sources]), sources, examples, places)
