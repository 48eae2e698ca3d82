"""A logistic distribution of RUL, capped at 1: between its location and scale, and its mean and deviation.

With x = (1 - location) / scale, the shortfall 1 - min(RUL, 1) has the mean scale * softplus(x).
The ratio of its deviation to its mean depends on x alone, and is tabulated.
"""

import numpy as np

LEAST_SHORTFALL = 1e-5  # about what single precision resolves beside 1
LEAST_SCALE = 1e-3  # nothing is known to better than a thousandth of the horizon


def _tabulate() -> tuple[np.ndarray, np.ndarray]:
    x = np.sinh(np.linspace(-4, 9, 6000))
    mean = np.logaddexp(0, x)
    # The variance's derivative in x is 2 * mean * P(RUL > 1), and far to the left it is 2 * mean.
    slope = 2 * mean * np.exp(-mean)
    variance = 2 * mean[0] + np.append(0, np.cumsum(np.diff(x) * (slope[1:] + slope[:-1]) / 2))
    return np.log(mean), np.log(variance) / 2


_LOG_MEAN, _LOG_DEVIATION = _tabulate()  # of the shortfall, in scales


def _shortfall(mean: np.ndarray) -> np.ndarray:
    return np.maximum(1 - mean, LEAST_SHORTFALL)


def capped_deviation(mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The standard deviation of min(RUL, 1), from its mean and the logistic's scale."""
    return scale * np.exp(np.interp(np.log(_shortfall(mean) / scale), _LOG_MEAN, _LOG_DEVIATION))


def matching_logistic(mean: np.ndarray, deviation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The location and scale under which min(RUL, 1) has this mean and standard deviation."""
    shortfall = _shortfall(mean)
    log_ratio = np.log(shortfall / np.maximum(deviation, 1e-12))
    scale = shortfall * np.exp(-np.interp(log_ratio, _LOG_MEAN - _LOG_DEVIATION, _LOG_MEAN))
    scale = np.maximum(scale, LEAST_SCALE)
    in_scales = shortfall / scale
    x = in_scales + np.log(-np.expm1(-in_scales))  # the inverse of softplus
    return 1 - scale * x, scale


def log_likelihood(label: np.ndarray, exact: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The log density at an `exact` label, and otherwise the log of the chance of exceeding it."""
    standard = (label - location) / scale
    log_survival = -np.logaddexp(0, standard)
    return log_survival + exact * (log_survival + standard - np.log(scale))


def capped_mean_beyond(bound: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """E[min(RUL, 1) | RUL > bound]."""
    low = np.minimum((bound - location) / scale, 30)  # the tail is exponential, so further out the excess is the same
    high = low + (1 - bound) / scale
    return bound + scale * (np.logaddexp(0, -low) - np.logaddexp(0, -high)) * (1 + np.exp(low))
