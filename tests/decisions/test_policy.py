"""The service rule, against closed forms."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from deq_rul.decisions import policy


def due(quantile, rul, failure_cost=10, mean_life=200, shape=None, reach=1000, age=500):
    model = SimpleNamespace(
        mean_life=mean_life, life_shape=shape, step=1, horizon=125, calibration=SimpleNamespace(failures=10**6)
    )
    distribution = SimpleNamespace(
        quantiles=lambda risks: np.maximum(quantile(risks), 0)[:, None], rul=np.array([rul]), reach=reach
    )
    outlook = SimpleNamespace(distribution=distribution, rows={"age": np.array([age]), "age_known": np.array([True])})
    return policy.time_until_due(outlook, failure_cost, model).item()


@pytest.mark.parametrize(("scale", "cost"), [(2, 10), (5, 3), (1, 100)])
def test_a_unit_is_due_where_its_hazard_outweighs_running_on(scale, cost):
    risk = scale / ((cost - 1) * 200)  # a logistic's hazard is its risk over its scale
    expected = stats.logistic(60, scale).ppf(risk) - 1  # less a row's wait
    assert due(stats.logistic(60, scale).ppf, 60, cost) == pytest.approx(expected, abs=0.2 * scale)


@pytest.mark.parametrize(("shape", "cost"), [(0.8, 10), (1, 10), (2, 3), (5, 10), (20, 100)])
def test_the_fixed_age_cost_rate_is_the_least_over_all_ages(shape, cost):
    law = stats.weibull_min(shape, scale=100)

    def rate(age):
        return (1 + (cost - 1) * law.cdf(age)) / integrate.quad(law.sf, 0, age)[0]

    best = optimize.minimize_scalar(rate, bounds=(1, law.isf(1e-9))).fun
    assert policy.fixed_age_cost_rate(law.mean(), shape, cost) == pytest.approx(best, rel=0.01)


def test_a_new_unit_known_only_by_its_law_is_due_at_the_best_fixed_age():
    law = stats.weibull_min(4, scale=200)
    ages = np.arange(1, 400)
    best = ages[((1 + 9 * law.cdf(ages)) / law.sf(ages).cumsum()).argmin()]
    assert due(law.ppf, 125, mean_life=law.mean(), shape=4) == pytest.approx(best, rel=0.06)


def test_units_that_do_not_wear_are_never_serviced():
    law = stats.expon(scale=800)
    assert due(law.ppf, 116, mean_life=800, shape=1, reach=130) > 500


def test_a_heavy_tail_does_not_bring_the_service_forward():
    def with_tail(risks):
        return np.where(risks < 0.02, 0, stats.logistic(40, 2).ppf(risks))

    assert due(with_tail, 40) > 25


def test_a_unit_that_may_well_fail_now_is_due_now_however_far_its_median():
    assert due(lambda risks: np.where(risks < 0.3, 0, 5000), 88, reach=300) == 0


def test_a_new_unit_is_not_replaced_by_another_where_new_units_fail_early():
    def early_risk(share):
        return lambda risks: np.where(risks < share, 0, 5000)

    fleet = {"mean_life": 800, "shape": 0.7, "reach": 300}
    assert due(early_risk(0.4), 88, age=1, **fleet) == pytest.approx(800 / 10 - 2)
    assert due(early_risk(0.4), 88, age=400, **fleet) == 0
    assert due(stats.logistic(10, 2).ppf, 10, age=1, **fleet) < 3  # its readings say that it is failing
