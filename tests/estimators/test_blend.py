import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesRegressor

from deq_rul.estimators.stacking import best_weights, censored_error_products, error_products, stack
from deq_rul.estimators.trees import Trees


@given(seed=st.integers(0, 1000))
def test_the_best_weights_match_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(30, 4)) @ rng.normal(size=(4, 4))
    products = errors.T @ errors
    on_simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    theirs = minimize(lambda w: w @ products @ w, np.full(4, 0.25), tol=1e-12, **on_simplex)
    ours = best_weights(products)
    assert ours.min() >= 0 and ours.sum() == pytest.approx(1) and ours @ products @ ours <= theirs.fun * (1 + 1e-5)


def test_independent_errors_get_inverse_variance_weights_and_a_poor_estimator_none():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(20_000, 3)) * [1, 2, 20]
    assert stack(error_products(errors, np.arange(20_000) % 100), 100, rng) == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_a_young_fleet_does_not_reward_an_estimator_that_expects_short_lives():
    """Forty lives are seen until the fifth fails. One estimator knows each life, and one gives all the shortest's."""
    rng = np.random.default_rng(0)
    lives = np.sort(rng.uniform(1.5, 3, 40))
    life, age = np.repeat(np.arange(40), 50), np.tile(np.linspace(0, 1.5, 50), 40)
    knowing = lives[life] - age + rng.normal(0, 0.1, 2000)
    rul = np.column_stack([knowing, lives[:5].mean() - age]).clip(0, 0.999)
    remaining = np.minimum(lives, lives[4])[life] - age
    products = censored_error_products(rul, np.minimum(1 - rul, 0.1), remaining, life < 5, life)
    assert stack(products, 5, rng)[0] > 0.6


def test_the_flat_trees_answer_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    features, fresh = rng.normal(size=(2, 10, 600)).astype(np.float32)
    target = features[0] * features[1]
    weights = rng.random(600)
    trees = Trees.grow(features, target, target[:, None], weights, trees=5, seed=3)
    theirs = ExtraTreesRegressor(5, max_features=7, random_state=3).fit(features.T, target, weights)
    np.testing.assert_allclose(trees(fresh)[0], theirs.predict(fresh.T), atol=1e-5)
