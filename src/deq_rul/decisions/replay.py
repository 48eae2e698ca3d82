"""What following a policy would have cost, on lives that were really run.

Each life is one renewal cycle, which ends at its service or its failure. The long-run cost rate is a cycle's expected
cost over its expected length. Both come from the Kaplan-Meier curve of the cycles, so a censored life counts for as
long as it was seen, and a life first seen in mid-life counts from then.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.features.preprocessing import OK
from deq_rul.fleet.survival import kaplan_meier

ROUNDING = 1e-6  # in steps: a service this close to a failure is too late


class Replay(NamedTuple):
    """One value for each life. Times are ages."""

    assets: np.ndarray
    entries: np.ndarray  # from when a policy could have had it serviced
    ends: np.ndarray
    failed: np.ndarray
    ordered: np.ndarray  # when the model first said to order a service. Infinite if it never did
    lead_time: np.ndarray
    failure_cost: np.ndarray
    step: float

    @classmethod
    def of(cls, rows: pd.DataFrame, step: float) -> Self:
        """From scored rows in order of age, with the policy's `due` and their `lead_time` and `failure_cost`."""
        by_life = rows.groupby("unit", sort=False)
        lives = by_life.first()
        # An order falls due a whole number of steps after its row, and stands unless a newer row has come by then.
        wait = step * np.ceil((rows["due"] - rows["lead_time"]).clip(lower=0) / step)
        until_next_row = (by_life["age"].shift(-1) - rows["age"]).fillna(rows["remaining"] + step / 2)
        stands = (rows["status"] == OK) & ((wait == 0) | (wait <= until_next_row - step / 2))
        ordered = (rows["age"] + wait).where(stands, np.inf).groupby(rows["unit"], sort=False).min()
        seen_from_new = lives["age"] <= step * (1 + ROUNDING)
        return cls(
            assets=lives["asset"].to_numpy(),
            entries=np.where(seen_from_new, 0, lives["age"] + lives["lead_time"] - step),
            ends=(lives["age"] + lives["remaining"]).to_numpy(),
            failed=lives["failed"].to_numpy(),
            ordered=ordered.to_numpy(),
            lead_time=lives["lead_time"].to_numpy(),
            failure_cost=lives["failure_cost"].to_numpy(),
            step=step,
        )

    @property
    def planned(self) -> np.ndarray:
        """The age at which the model's service would have come."""
        return self.ordered + self.lead_time

    def in_time(self, planned: np.ndarray) -> np.ndarray:
        """Whether a service at these ages would have come before the life's end."""
        return planned < self.ends - ROUNDING * self.step

    def cost_rate(self, planned: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The cost of a unit of running time, with each life serviced at its `planned` age unless it fails first."""
        serviced = self.in_time(planned)
        costs = np.where(serviced, 1, self.failed * self.failure_cost)
        ages, cost, length, _ = self._cycles(np.minimum(planned, self.ends), costs, weights)
        return float(cost[-1] / length[-1]) if len(ages) else np.nan

    def best_fixed_age(self) -> float:
        """The replacement age with the lowest cost rate, in hindsight. Infinite if running to failure is cheaper."""
        ages, cost, length, survival = self._cycles(self.ends, self.failed * self.failure_cost, None)
        if not len(ages):
            return np.inf
        candidates = np.maximum(ages - self.step, ages / 2)
        passed = np.searchsorted(ages, candidates, side="right")
        costs = np.append(0, cost)[passed] + np.append(1, survival)[passed]
        rates = costs / np.interp(candidates, np.append(0, ages), np.append(0, length))
        return float(candidates[rates.argmin()]) if rates.min() < cost[-1] / length[-1] else np.inf

    def _cycles(self, stops: np.ndarray, costs: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The ages at which cycles stop, and by each a cycle's expected cost, its expected length and its survival.

        A cost of 0 marks a censored cycle. This is the estimator of Aalen and Johansen (1978), with costs as marks.
        """
        seen = stops > self.entries
        weights = np.ones(seen.sum()) if weights is None else weights[seen]
        if not seen.any():
            return (np.empty(0),) * 4
        ended = costs[seen] > 0
        ages, survival = kaplan_meier(stops[seen], ended, self.entries[seen], weights)
        before = np.append(1, survival[:-1])
        index = np.searchsorted(ages, stops[seen])
        mean_cost = np.bincount(index, weights * costs[seen]) / np.maximum(np.bincount(index, weights * ended), 1e-300)
        return ages, np.cumsum((before - survival) * mean_cost), np.cumsum(before * np.diff(ages, prepend=0)), survival

    def saving_on_fixed_age(self) -> float:
        """As a share of its cost rate. NaN if that is 0, as it is until something fails."""
        fixed_age = self.cost_rate(np.full(len(self.ends), self.best_fixed_age()))
        return 1 - self.cost_rate(self.planned) / fixed_age if fixed_age else np.nan

    def table(self) -> pd.DataFrame:
        """Four policies. The fixed age is the best in hindsight, which favours it."""
        policies = {
            "this model": self.planned,
            "run to failure": np.full(len(self.ends), np.inf),
            "best fixed age": np.full(len(self.ends), self.best_fixed_age()),
            "perfect foresight": np.where(self.failed, self.ends - self.step, np.inf),
        }
        return pd.DataFrame({"policy": name, **self._outcome(planned)} for name, planned in policies.items())

    def _outcome(self, planned: np.ndarray) -> dict[str, float]:
        serviced = self.in_time(planned)
        discarded = np.where(serviced, self.ends - planned, 0)[self.failed]  # known only for the lives that failed
        return {
            "cost_rate": self.cost_rate(planned),
            "failures": int((self.failed & ~serviced).sum()),
            "life_discarded": float(discarded.mean()) if len(discarded) else np.nan,
            "units": len(self.ends),
            "services": int(serviced.sum()),
        }
