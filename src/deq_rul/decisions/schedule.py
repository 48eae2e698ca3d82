"""Services into a shop's slots, at the least expected cost."""

import math
from typing import NamedTuple, Self

import numpy as np

from deq_rul.calibration.curves import LOG_OFFSET
from deq_rul.calibration.distribution import Distribution
from deq_rul.decisions import policy
from deq_rul.decisions.terms import Terms
from deq_rul.errors import InputError
from deq_rul.model import Model

MOST_SLOTS = 400
NO_SLOT = -1
# In planned services, for each slot of waiting past the due time. It gives a free slot to a unit that is all but sure
# to fail first, and is too small to take one from a unit that can be saved.
LATENESS_COST = 1e-4


def _risks_by(times: np.ndarray, distribution: Distribution) -> np.ndarray:
    """Past what training saw, a risk rises no further."""
    return np.maximum.accumulate([distribution.risk(np.minimum(time, distribution.reach)) for time in times])


class Shop(NamedTuple):
    """It can do `capacity` services in each slot. Slots come a period apart, from the shortest lead time on."""

    capacity: int
    times: np.ndarray  # of the slots, from now, and last the end of the schedule

    @classmethod
    def of(cls, capacity: float, period: float, lead_times: np.ndarray, horizon: float) -> Self:
        if not (capacity >= 1 and float(capacity).is_integer()):
            raise InputError(f"The capacity is a whole number of services, 1 or more, not {capacity:g}.")
        if not 0 < period < math.inf:
            raise InputError(f"The period must be a time above 0, not {period:g}.")
        length = policy.look_ahead(horizon, lead_times.max()) - lead_times.min()
        if length > MOST_SLOTS * period:
            raise InputError(f"A schedule has at most {MOST_SLOTS} periods: make each over {length / MOST_SLOTS:.3g}.")
        return cls(int(capacity), lead_times.min() + period * np.arange(math.ceil(length / period) + 1))

    def risks(self, distribution: Distribution) -> np.ndarray:
        """(times, units): the chance of failing first. NaN where training cannot say."""
        return np.array([distribution.risk(time) for time in self.times])

    def replanned_risks(self, distribution: Distribution, model: Model) -> np.ndarray:
        """The same, with the spread that will be left when each slot is ordered.

        A later slot is only ordered after new readings, and the spread of RUL shrinks with RUL itself. Today's spread
        would make every distant unit look urgent, and fill the shop with early services. The next slot keeps it,
        since a full shop cannot react faster than that. Age alone brings no news, so there nothing shrinks.
        """
        if not model.blend.uses_sensors:
            return _risks_by(self.times, distribution)
        times = self.times[:, None]
        median = distribution.quantile(0.5)
        watched = np.clip(times - self.times[1], 0, median)
        spread_left = 1 - watched / (median + LOG_OFFSET * model.horizon)
        return _risks_by(np.maximum(median + (times - median) / spread_left, 0), distribution)

    def savings(self, risks: np.ndarray, due: np.ndarray, terms: Terms, model: Model) -> np.ndarray:
        """(slots, units): the expected cost saved by a service in each slot, against one after the schedule."""
        times = self.times[:, None]
        value = policy.service_value(times, risks, terms.failure_cost, model)
        usable = times >= terms.lead_time * (1 - 1e-9)
        overdue = usable & (times >= due)
        # As in the plan, waiting past the due time never pays.
        declining = np.minimum.accumulate(np.where(overdue, value, np.inf)) - LATENESS_COST * overdue.cumsum(0)
        value = np.where(overdue, declining, value)
        return np.where(usable & (due < self.times[-1]), value - value[-1], 0)[:-1]


def assign_slots(savings: np.ndarray, capacity: int) -> np.ndarray:
    """Each unit's slot, or NO_SLOT, for the greatest total saving.

    This is a transportation problem, so the simplex method's answer is whole without being told to be.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    slots, units = savings.shape
    assigned = np.full(units, NO_SLOT)
    slot, unit = np.nonzero(savings > 0)
    if not len(slot):
        return assigned
    choice = np.arange(len(slot))
    uses = (np.append(slot, slots + unit), np.tile(choice, 2))
    constraints = sparse.csr_array((np.ones(2 * len(choice)), uses), shape=(slots + units, len(choice)))
    limits = np.append(np.full(slots, capacity), np.ones(units))
    taken = linprog(-savings[slot, unit], constraints, limits, method="highs-ds").x > 0.5
    assigned[unit[taken]] = slot[taken]
    return assigned
