import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sksurv.nonparametric import kaplan_meier_estimator

from deq_rul.fleet import logistic
from deq_rul.fleet.survival import censoring_weights, expected_remaining, kaplan_meier


@given(seed=st.integers(0, 1000))
def test_kaplan_meier_with_late_entry_matches_scikit_survival(seed):
    rng = np.random.default_rng(seed)
    entries = rng.integers(0, 8, 60).astype(float)
    ends = entries + rng.integers(1, 15, 60)
    exact = rng.random(60) < 0.6
    times, survival = kaplan_meier(ends, exact, entries)
    their_times, theirs = kaplan_meier_estimator(exact, ends, time_enter=entries)
    np.testing.assert_allclose(survival, theirs[np.isin(their_times, times)], atol=1e-12)


def test_censoring_weights_recover_the_mean_over_all_rows():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 150, 50_000)
    stop = rng.uniform(0, 200, 50_000)
    seen = np.minimum(truth, stop)
    weights = censoring_weights(seen, truth <= stop, 100)
    assert np.average(seen.clip(0, 100), weights=weights) == pytest.approx(truth.clip(0, 100).mean(), abs=0.3)
    assert seen[weights > 0].clip(0, 100).mean() < truth.clip(0, 100).mean() - 5


def test_age_alone_predicts_the_mean_over_the_lives_that_got_that_far():
    expected = expected_remaining(np.array([10.0, 20, 40]), np.ones(3, bool), np.array([0, 15, 50]), 20)
    np.testing.assert_allclose(expected, [(10 + 20 + 20) / 3, (5 + 20) / 2, 0])


@given(location=st.floats(0.05, 1.3), scale=st.floats(0.04, 0.4))
def test_a_capped_logistic_is_recovered_from_its_moments(location, scale):
    law = stats.logistic(location, scale)
    capped = np.minimum(law.ppf((np.arange(400_000) + 0.5) / 400_000), 1)
    mean = np.array([capped.mean()])
    assert logistic.capped_deviation(mean, np.array([scale])) == pytest.approx(capped.std(), rel=0.01)
    recovered = logistic.matching_logistic(mean, np.array([capped.std()]))
    np.testing.assert_allclose(np.ravel(recovered), [location, scale], rtol=0.02)
    bound = min(location, 0.9)
    assert logistic.capped_mean_beyond(bound, location, scale) == pytest.approx(capped[capped > bound].mean(), abs=1e-4)
