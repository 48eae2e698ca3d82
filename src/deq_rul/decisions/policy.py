"""When a unit is due for service.

Costs are in planned services, and C is a failure's. Servicing a unit after a further time t is worth

    V(t) = g * E[min(RUL, t)] - (C - 1) * P(RUL <= t),

where g is what a unit of running time costs under the best fixed-age replacement. A unit is due at the t that
maximises V. That is one step of policy improvement (Howard, 1960) from that replacement.
"""

import numpy as np

from deq_rul.calibration.outlook import Outlook
from deq_rul.model import Model

LEAD_SHARE = 0.16  # of the horizon, when no lead time is given: 20 cycles for C-MAPSS
RISKS = 1 / (1 + np.exp(np.linspace(10, 0, 31)))  # at which V is compared. A unit is due by its median at the latest
# In planned services. Of two peaks of V this close, the later is taken: a heavy tail makes a spurious early one,
# and readings that arrive meanwhile can still bring the service forward.
WORTH_OF_WAITING = 0.2
# In failures. A policy learnt from n failures costs more than the fitted law says, by the factor 1 + this / n.
COST_OF_IGNORANCE = 2
CLEARLY_SHORT = 0.9  # of the horizon: a `rul` below this is a forecast of failure, not an effect of the cap
WEIBULL_HAZARDS = np.geomspace(1e-6, 50, 400)  # the cumulative hazards at which replacement ages are tried


def fixed_age_cost_rate(mean_life: float, shape: float | None, failure_cost: np.ndarray | float) -> np.ndarray:
    """The least (1 + (C - 1) * F(T)) / E[min(life, T)] over the ages T, for Weibull lives (Barlow and Hunter, 1960).

    Without a shape, every life is taken to last the mean.
    """
    if shape is None:
        return np.full(np.shape(failure_cost), 1 / mean_life)
    ages = WEIBULL_HAZARDS ** (1 / shape)
    failed = -np.expm1(-WEIBULL_HAZARDS)
    running = expected_running(ages, failed)
    running *= mean_life / running[-1]
    costs, index = np.unique(failure_cost, return_inverse=True)
    rates = (1 + (costs[:, None] - 1) * failed) / running
    return rates.min(1)[index]


def expected_running(times: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """E[min(RUL, t)] at ascending times, along the first axis, by the trapezium rule."""
    midway = risks - np.diff(risks, axis=0, prepend=0) / 2
    return np.cumsum(np.diff(times, axis=0, prepend=0) * (1 - midway), axis=0)


def service_value(times: np.ndarray, risks: np.ndarray, failure_cost: np.ndarray | float, model: Model) -> np.ndarray:
    """V at ascending `times`, (times, rows), by each of which the unit has failed with the chance in `risks`."""
    cost_rate = fixed_age_cost_rate(model.mean_life, model.life_shape, failure_cost)
    cost_rate = cost_rate * (1 + COST_OF_IGNORANCE / max(model.calibration.failures, 1))
    return cost_rate * expected_running(times, risks) - (failure_cost - 1) * risks


def _wait_while_new(outlook: Outlook, median: np.ndarray, failure_cost: np.ndarray | float, model: Model) -> np.ndarray:
    """How long a unit is too new to gain from a replacement, in a fleet whose new units fail no less than its old.

    Services at an age T cost at least 1 / T, which is more than running to failure while T < mean life / C.
    A unit that will probably fail within the horizon is no typical new one, and does not wait.
    """
    if model.life_shape is None or model.life_shape > 1:
        return np.zeros(len(median))
    wait = np.minimum(model.mean_life / failure_cost - outlook.rows["age"], median)
    return np.where(outlook.rows["age_known"] & (median > model.horizon), wait, 0)


def time_until_due(outlook: Outlook, failure_cost: np.ndarray | float, model: Model) -> np.ndarray:
    """For each row. It never contradicts `rul` by coming later."""
    distribution = outlook.distribution
    times = distribution.quantiles(RISKS)
    risks = RISKS[:, None]
    value = service_value(np.minimum(times, distribution.reach), risks, failure_cost, model)
    # Training cannot say what running past its reach earns. A unit that gets there keeps the rest of a mean life.
    beyond = times >= distribution.reach
    value += beyond * (1 - risks) * max(1 - distribution.reach / model.mean_life, 0)

    rising = np.diff(value, axis=0, prepend=-np.inf) > 0
    near_best = rising & (value >= value.max(0) - WORTH_OF_WAITING)
    best = np.where(near_best, times, 0).max(0)
    best = np.where(best >= distribution.reach, times[-1], best)
    best = np.maximum(best, _wait_while_new(outlook, times[-1], failure_cost, model))
    # The next chance to order is one row away, so that row's wait counts too.
    due = np.maximum(best - model.step, 0)
    within_horizon = (due < model.horizon) | (distribution.rul < CLEARLY_SHORT * model.horizon)
    return np.where(within_horizon, np.minimum(due, distribution.rul), due)


def look_ahead(horizon: float, lead_time: np.ndarray | float) -> np.ndarray:
    """How far a plan looks: one horizon, or two lead times if that is longer."""
    return np.maximum(horizon, 2 * lead_time)
