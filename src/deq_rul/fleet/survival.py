"""Kaplan-Meier estimates, for values of which some are only lower bounds."""

import numpy as np


def kaplan_meier(values: np.ndarray, exact: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the chance of exceeding each."""
    order = np.lexsort((~exact, values))
    return values[order], np.cumprod(1 - exact[order] / np.arange(len(values), 0, -1))


def expected_remaining(lives: np.ndarray, failed: np.ndarray, age: np.ndarray, horizon: float) -> np.ndarray:
    """E[min(life - age, horizon) | life > age] from lifetimes alone, counted up to the oldest unit."""
    ends, survival = kaplan_meier(lives, failed)
    knots, survival = np.append(0, ends), np.append(1, survival)
    area = np.append(0, np.cumsum(np.diff(knots) * survival[:-1]))
    alive = survival[np.searchsorted(ends, age, side="right")]
    return (np.interp(age + horizon, knots, area) - np.interp(age, knots, area)) / np.maximum(alive, 1e-12)


def mean_life(lives: np.ndarray, failed: np.ndarray) -> float:
    return float(expected_remaining(lives, failed, np.zeros(1), np.inf)[0])
