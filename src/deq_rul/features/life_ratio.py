"""Remaining life as a multiple of the age. A unit that wears half as fast has the same ratio at the same wear."""

import numpy as np

AGE_OFFSET = 0.1  # in time scales: keeps the ratio finite at age zero and at failure


def log_life_ratio(remaining: np.ndarray, age: np.ndarray, time_scale: float) -> np.ndarray:
    """log((remaining + c) / (age + c))."""
    offset = AGE_OFFSET * time_scale
    return np.log((np.maximum(remaining, 0) + offset) / (age + offset))


def remaining_from(log_ratio: np.ndarray, age: np.ndarray, time_scale: float) -> np.ndarray:
    """The inverse of `log_life_ratio`."""
    offset = AGE_OFFSET * time_scale
    return np.maximum((age + offset) * np.exp(log_ratio) - offset, 0)


def median_and_deviation(
    log_ratio: np.ndarray, deviation: np.ndarray | float, age: np.ndarray, time_scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the remaining life, to first order, from those of the log ratio."""
    median = remaining_from(log_ratio, age, time_scale)
    return median, (median + AGE_OFFSET * time_scale) * deviation
