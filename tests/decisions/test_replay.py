import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sksurv.nonparametric import kaplan_meier_estimator

from deq_rul.decisions.replay import Replay


def rows_of(unit, age, life, due):
    terms = {"failed": True, "status": "ok", "lead_time": 20, "failure_cost": 10}
    return pd.DataFrame({"unit": unit, "asset": unit, "age": age, "remaining": life - age, "due": due, **terms})


def test_a_worked_case():
    """Unit a is serviced at 90. Unit b's service would come on the cycle that it fails."""
    parts = []
    for unit, life, ordered in (("a", 100, 70), ("b", 200, 180)):
        age = np.arange(1.0, life + 1)
        parts.append(rows_of(unit, age, life, np.where(age >= ordered, 20, 21)))
    table = Replay.of(pd.concat(parts, ignore_index=True), 1).table()
    assert table["cost_rate"].tolist() == pytest.approx([11 / 290, 20 / 300, 2 / 198, 2 / 298])
    assert table["failures"].tolist() == [1, 2, 0, 0] and table["life_discarded"].tolist() == [5, 0, 51, 1]


def test_an_order_falls_due_between_readings():
    replay = Replay.of(rows_of("a", np.array([1.0, 30, 90]), 95, [80, 45, 0]), 1)
    assert replay.ordered.tolist() == [55]


@pytest.fixture
def windows():
    """Weibull lives, each seen from a random age, or from new, for a random time."""
    rng = np.random.default_rng(0)
    lives = 100 * rng.weibull(3, 40_000)
    entries = rng.uniform(-40, 120, len(lives)).clip(0)
    ends = np.minimum(lives, entries + rng.uniform(10, 60, len(lives)))
    seen = lives > entries
    ones = np.ones(seen.sum())
    return Replay(ones, entries[seen], ends[seen], (lives == ends)[seen], np.inf * ones, 0 * ones, 10 * ones, 0.01)


def test_censoring_and_late_entry_leave_the_cost_rates_true(windows):
    law = stats.weibull_min(3, scale=100)
    rates = {age: (1 + 9 * law.cdf(age)) / integrate.quad(law.sf, 0, age)[0] for age in [*range(20, 80), 400]}
    for age in (40, 400):
        assert windows.cost_rate(np.full(len(windows.ends), age)) == pytest.approx(rates[age], rel=0.05)
    assert rates[round(windows.best_fixed_age())] < 1.02 * min(rates.values())


def test_running_to_failure_costs_what_scikit_survivals_curve_says(windows):
    ages, survival = kaplan_meier_estimator(windows.failed, windows.ends, time_enter=windows.entries)
    mean_life = np.diff(ages, prepend=0) @ np.append(1, survival[:-1])
    assert windows.cost_rate(windows.planned) == pytest.approx(10 * (1 - survival[-1]) / mean_life)
