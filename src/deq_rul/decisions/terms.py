"""The lead time and the failure cost of each life: one value for the fleet, or an attribute."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives


class Terms(NamedTuple):
    """Each is one value, or one a row."""

    lead_time: np.ndarray  # from ordering a service to getting it
    failure_cost: np.ndarray  # in planned services

    @classmethod
    def of(cls, lives: Lives, layout: Layout, lead_time: float | str, failure_cost: float | str) -> Self:
        """A value for each life. Text names an attribute, or else is read as a span or a number."""
        lead_times = _for_each_life(lives, "lead time", lead_time, layout.span)
        failure_costs = _for_each_life(lives, "failure cost", failure_cost, float)
        if (wrong := lead_times < 0).any():
            raise InputError(f"The lead time must be 0 or more, not {lead_times[wrong][0]:g}.")
        if (wrong := failure_costs <= 1).any():
            raise InputError(
                f"The failure cost is a multiple of a planned service's: above 1, not {failure_costs[wrong][0]:g}."
            )
        return cls(lead_times, failure_costs)

    def at(self, lives: np.ndarray | slice) -> Self:
        return type(self)(self.lead_time[lives], self.failure_cost[lives])


def attribute(lives: Lives, name: str) -> np.ndarray:
    if (column := names.find(name, lives.attributes)) is None:
        known = names.listed(lives.attributes) or "none"
        raise InputError(f"The units have no attribute '{name}'. They have {known}. Add it with --attributes.")
    return lives.attributes[column]


def _for_each_life(lives: Lives, term: str, given: float | str, read: Callable[[Any], float]) -> np.ndarray:
    def number(value: Any) -> float:
        try:
            return read(value)
        except ValueError:  # which an InputError is
            return np.nan

    if np.isfinite(for_all := number(given)):
        return np.full(len(lives.units), for_all)
    if names.find(str(given), lives.attributes) is None:
        raise InputError(
            f"The {term} '{given}' is neither a finite amount nor one of the units' attributes "
            f"({names.listed(lives.attributes) or 'they have none'})."
        )
    codes, cells = pd.factorize(attribute(lives, str(given)), use_na_sentinel=False)
    values = np.array([number(cell) for cell in cells])[codes]
    if (wrong := ~np.isfinite(values)).any():
        raise InputError(
            f"The attribute '{given}' gives no {term} for {names.listed(lives.assets[wrong])}. Fill it in."
        )
    return values
