"""Worked cases."""

import math

import numpy as np
import pandas as pd
import pytest
from mapie.metrics.regression import regression_mwi_score

from deq_rul.evaluation import metrics, prognostics

TRUTH = np.array([100.0, 75, 50, 25, 0])


def test_the_score_punishes_late_more_than_early():
    assert metrics.phm_score(pd.Series([37, 60]), pd.Series([50, 50]), 125) == pytest.approx(2 * (math.e - 1))
    assert metrics.rmse(np.array([1, 7]), np.zeros(2)) == 5


def test_the_interval_score_is_mapies():
    truth, centre = np.random.default_rng(0).normal(size=(2, 200))
    expected = regression_mwi_score(truth, np.stack([centre - 1, centre + 2], 1)[..., None], 0.9)
    assert metrics.interval_score(centre - 1, centre + 2, truth, 0.9) == pytest.approx(expected)


def test_calibration_error_and_brier_score():
    risks, happened = [0.25] * 4 + [0.85] * 2 + [0.0] * 2, [1, 0, 0, 0, 1, 0, 0, 0]
    outcomes = pd.DataFrame({"span": 10, "risk": risks, "happened": happened})
    assert metrics.calibration_error(metrics.reliability(outcomes)) == pytest.approx(0.35 * 2 / 6)
    assert metrics.brier_score(outcomes) == pytest.approx((0.75**2 + 3 * 0.25**2 + 0.15**2 + 0.85**2) / 8)


def test_alpha_lambda_looks_at_one_moment():
    assert prognostics.alpha_lambda(np.array([0, 0, 60, 0, 0]), TRUTH, 0.2, 0.5)
    assert not prognostics.alpha_lambda(np.array([100, 75, 61, 25, 0]), TRUTH, 0.2, 0.5)


def test_the_prognostic_horizon_starts_where_predictions_stay_in_the_band():
    assert prognostics.prognostic_horizon(np.array([100, 90, 55, 25, 0]), TRUTH, 0.05, 200) == 50
    assert prognostics.prognostic_horizon(TRUTH + 11, TRUTH, 0.05, 200) == 0


def test_cumulative_relative_accuracy():
    found = prognostics.cumulative_relative_accuracy(np.array([90, 75, 60, 20, 3]), TRUTH)
    assert found == pytest.approx((0.9 + 1 + 0.8 + 0.8) / 4)
