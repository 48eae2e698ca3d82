import numpy as np
import pytest
from scipy import integrate, stats

from deq_rul.estimators.law import HazardTable
from deq_rul.estimators.weibull import Lifetimes, attribute_effects, likeliest_weibull, predictive_hazard


def lifetimes(ends, failed=None, entries=None):
    log_entries = np.full(len(ends), -np.inf) if entries is None else np.log(entries)
    return Lifetimes(log_entries, np.log(ends), np.ones(len(ends), bool) if failed is None else failed)


def test_censoring_and_late_entry_do_not_bias_the_fit():
    rng = np.random.default_rng(0)
    lives = 100 * rng.weibull(3, 20_000)
    entries = rng.uniform(1, 120, 20_000)
    lives, entries = lives[lives > entries], entries[lives > entries]
    seen = lifetimes(np.minimum(lives, entries + 20), lives < entries + 20, entries)
    assert likeliest_weibull(seen) == pytest.approx((3, 100), rel=0.05)


@pytest.mark.parametrize("shape", [0.8, 3, 60])
def test_capped_moments_match_integration(shape):
    law = stats.weibull_min(shape, scale=100)
    log_times = np.linspace(-20, 8, 50)
    table = HazardTable(log_times, shape * (log_times - np.log(100)))
    for age in (0.0, 50.0, 98.0):

        def survival(ahead, age=age):
            return law.sf(age + ahead) / law.sf(age)

        mean = integrate.quad(survival, 0, 60, limit=200)[0]
        square = integrate.quad(lambda ahead: 2 * ahead * survival(ahead), 0, 60, limit=200)[0]
        moments = table.capped_moments(np.array([age]), np.array([60.0]))
        np.testing.assert_allclose(np.ravel(moments), [mean, np.sqrt(max(square - mean**2, 0))], atol=0.05)


def test_an_exponential_life_has_the_same_law_whether_or_not_its_age_is_known():
    log_times = np.linspace(-10, 8, 2000)
    table = HazardTable(log_times, log_times - np.log(100))
    assert table.since_first_seen().hazard(np.array([5.0, 100, 300])) == pytest.approx([0.05, 1, 3], rel=0.01)


@pytest.mark.parametrize("failures", [3, 10])
def test_intervals_carry_the_uncertainty_of_a_fit_on_few_failures(failures):
    rng = np.random.default_rng(0)
    law = stats.weibull_min(3, scale=100)
    coverages = []
    for _ in range(150):
        table = HazardTable(*predictive_hazard(lifetimes(law.rvs(failures, random_state=rng))))
        lower, upper = (table.wait(np.zeros(1), -np.log1p(-probability)) for probability in (0.05, 0.95))
        coverages.append(law.cdf(upper) - law.cdf(lower))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.04)


def test_an_attributes_effect_is_found_and_an_idle_ones_is_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    lives = 100 * rng.weibull(4, 300)
    assert attribute_effects(lifetimes(lives * np.exp(0.3 * x[:, 0])), x) == pytest.approx([0.3, 0], abs=0.04)
    assert attribute_effects(lifetimes(lives), x) == pytest.approx([0, 0], abs=0.02)
