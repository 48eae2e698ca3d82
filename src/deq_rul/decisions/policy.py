"""When to service a unit, and what following that rule would have cost.

Costs are in planned replacements. Running for a time t earns t / mean life, and risks
(failure cost - 1) * P(RUL <= t). A unit is due at the t where the earnings lead by most, and at its median
RUL at the latest. No threshold is fitted.
"""

import math

import numpy as np
import pandas as pd

from deq_rul.calibration.distribution import Distribution
from deq_rul.calibration.outlook import Outlook, rounded
from deq_rul.errors import InputError
from deq_rul.features.preprocessing import OK

LEAD_SHARE = 0.16  # of the horizon, when no lead time is given: 20 cycles for C-MAPSS
ACTIONS = ("service now", "check the data", "service later", "nothing due within the horizon")


def time_until_due(distribution: Distribution, failure_cost: float, mean_life: float) -> np.ndarray:
    if not 1 < failure_cost < math.inf:
        raise InputError(f"The failure cost is a multiple of a planned replacement's: above 1, not {failure_cost:g}.")
    risks = 1 / (1 + np.exp(np.linspace(9, 0, 37)))
    times = distribution.quantiles(risks)
    best = (times / mean_life - (failure_cost - 1) * risks[:, None]).argmax(0)
    # The next chance to order is one row away, so that row's wait counts too.
    return np.maximum(times[best, np.arange(len(best))] - distribution.step, 0)


def plan(outlook: Outlook, level: float, lead_time: float, failure_cost: float, mean_life: float) -> pd.DataFrame:
    horizon = outlook.calibration.horizon
    table = pd.DataFrame(outlook.answers(level))
    due = time_until_due(outlook.distribution, failure_cost, mean_life)
    urgency = np.select([~outlook.answered, due <= lead_time, due < horizon], [1, 0, 2], 3)
    table.insert(2, "action", np.array(ACTIONS)[urgency])
    table.insert(3, "service_within", np.where(outlook.answered, rounded(due.clip(0, horizon), horizon), np.nan))
    table.insert(4, "risk", np.where(outlook.answered, outlook.distribution.risk(lead_time).round(4), np.nan))
    return table


def _best_age(lives: np.ndarray, step: float, failure_cost: float) -> float:
    """The replacement age with the lowest cost rate on these lives."""
    lives = np.sort(lives)
    failures, ages = np.searchsorted(lives, lives), np.maximum(lives - step, step)
    running = np.append(0, np.cumsum(lives))[failures] + ages * (len(lives) - failures)
    return float(ages[((len(lives) + (failure_cost - 1) * failures) / running).argmin()])


def back_test(rows: pd.DataFrame, step: float, lead_time: float, failure_cost: float) -> pd.DataFrame:
    """Replay four policies over the failed units' rows, which carry `due` from `time_until_due`.

    Service ordered on a row happens one lead time later, and only helps if it comes before the failure.
    The fixed age is the best one in hindsight, which favours it.
    """
    rows = rows[rows["failed"]]
    lives = (rows["age"] + rows["remaining"]).groupby(rows["unit"], sort=False).first()
    ordered = rows["age"].where((rows["due"] <= lead_time) & (rows["status"] == OK))
    planned = {
        "this model": ordered.groupby(rows["unit"], sort=False).min().fillna(np.inf) + lead_time,
        "run to failure": np.inf,
        "best fixed age": _best_age(lives.to_numpy(), step, failure_cost),
        "perfect foresight": lives - step,
    }
    table = []
    for policy, age in planned.items():
        failed, running = lives <= age + 1e-6 * step, np.minimum(lives, age)
        table.append(
            {
                "policy": policy,
                "cost_rate": (len(lives) + (failure_cost - 1) * failed.sum()) / running.sum(),
                "failures": int(failed.sum()),
                "life_discarded": (lives - running).mean(),
                "units": len(lives),
            }
        )
    return pd.DataFrame(table)
