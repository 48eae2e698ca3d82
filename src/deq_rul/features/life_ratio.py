"""Remaining life as a multiple of the age. A unit that wears half as fast has the same ratio at the same wear."""

from statistics import NormalDist

import numpy as np

AGE_OFFSET = 0.1  # in time scales: keeps the ratio finite at age zero and at failure
NORMAL_NODES = np.array([NormalDist().inv_cdf((node + 0.5) / 16) for node in range(16)])


def log_life_ratio(remaining: np.ndarray, age: np.ndarray, time_scale: float) -> np.ndarray:
    """log((remaining + c) / (age + c))."""
    offset = AGE_OFFSET * time_scale
    return np.log((remaining + offset) / (age + offset))


def remaining_moments(
    log_ratio: np.ndarray, deviation: np.ndarray, age: np.ndarray, time_scale: float, horizon: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Under a normal log ratio: the capped RUL's mean and deviation, then the uncapped median and deviation."""
    offset = AGE_OFFSET * time_scale
    shifted_median = (age + offset) * np.exp(log_ratio)
    capped = np.clip(shifted_median * np.exp(NORMAL_NODES[:, None] * deviation) - offset, 0, horizon)
    return capped.mean(0), capped.std(0), np.maximum(shifted_median - offset, 0), shifted_median * deviation
