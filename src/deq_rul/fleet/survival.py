"""Statistics of times of which some are only lower bounds (right censoring)."""

import numpy as np

LEAST_IN_VIEW = 0.05  # bounds a row's weight at 20, so that a few rows cannot carry an estimate


def kaplan_meier(
    values: np.ndarray, exact: np.ndarray, entries: np.ndarray | None = None, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and the chance of exceeding each (Kaplan and Meier, 1958).

    S(t) is the product over values v <= t of 1 - events(v) / at risk(v). With late entry, an observation
    is at risk only past its entry.
    """
    weights = np.ones(len(values)) if weights is None else weights
    distinct, index = np.unique(values, return_inverse=True)
    events = np.bincount(index, weights * exact)
    at_risk = np.cumsum(np.bincount(index, weights)[::-1])[::-1]
    if entries is not None:
        first_at_risk = np.minimum(np.searchsorted(distinct, entries, side="right"), index)
        entering = np.bincount(first_at_risk, weights, len(distinct))
        at_risk = at_risk - (entering.sum() - np.cumsum(entering))
    return distinct, np.cumprod(np.clip(1 - events / at_risk, 0, 1))


def known_labels(remaining: np.ndarray, failed: np.ndarray, horizon: float) -> np.ndarray:
    """The rows whose RUL, capped at the horizon, is known: the life failed, or was seen to last that long."""
    return failed | (remaining >= horizon)


def still_running(remaining: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """The rows before a failure, which are all that one asks about in service. All rows, if there are no others."""
    before = ~failed | (remaining > 0)
    return before if (remaining > 0).any() else np.ones(len(before), bool)


def censoring_weights(remaining: np.ndarray, failed: np.ndarray, horizon: float) -> np.ndarray:
    """Inverse probability of censoring weights for the capped RUL (Robins and Rotnitzky, 1992).

    A row with a known label weighs 1 / G(label-), where G(t) is the chance of staying in view past t.
    The others weigh 0. A weighted mean then estimates the mean over all rows.
    """
    known = known_labels(remaining, failed, horizon)
    if known.all():
        return np.ones(len(known))
    label = np.minimum(remaining, horizon)
    times, in_view = kaplan_meier(label, ~known)
    just_before = np.append(1, in_view)[np.searchsorted(times, label)]
    return known / np.maximum(just_before, LEAST_IN_VIEW)


def expected_remaining(
    ends: np.ndarray, failed: np.ndarray, age: np.ndarray, horizon: float, entries: np.ndarray | None = None
) -> np.ndarray:
    """E[min(life - age, horizon) | life > age] by Kaplan-Meier, counted up to the oldest life."""
    times, survival = kaplan_meier(ends, failed, entries)
    knots = np.append(0, times)
    survival = np.append(1, survival)
    area = np.append(0, np.cumsum(np.diff(knots) * survival[:-1]))
    alive = survival[np.searchsorted(times, age, side="right")]
    return (np.interp(age + horizon, knots, area) - np.interp(age, knots, area)) / np.maximum(alive, 1e-12)
