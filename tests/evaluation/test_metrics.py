"""Worked cases, and other libraries' answers."""

import math

import numpy as np
import pandas as pd
import pytest
from mapie.metrics.regression import regression_mwi_score
from sksurv.metrics import brier_score
from sksurv.util import Surv

from deq_rul.evaluation import metrics, prognostics
from deq_rul.fleet.simulator import simulate

TRUTH = np.array([100.0, 75, 50, 25, 0])


def test_the_score_punishes_late_more_than_early():
    rows = pd.DataFrame({"truth": [50, 50], "weight": 1})
    assert metrics.phm_score(pd.Series([37, 60]), rows, 125) == pytest.approx(2 * (math.e - 1))
    assert metrics.rmse(np.array([51, 57]), rows) == 5


@pytest.fixture
def censored():
    """Estimates with an error that grows with RUL, on lives of which about half are censored."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 150, 20_000)
    seen = rng.exponential(100, len(truth))
    rul = np.minimum(truth * rng.lognormal(0, 0.3, len(truth)), 100)
    rows = pd.DataFrame({"remaining": np.minimum(truth, seen), "failed": truth <= seen, "rul": rul, "status": "ok"})
    rows = rows.assign(lower=rul - 15, upper=rul + 15, truth=np.minimum(truth, 100))
    return rows.assign(covered=rows["truth"].between(rows["lower"], rows["upper"]))


def test_metrics_under_censoring_are_those_of_the_whole_lives(censored):
    whole = metrics.accuracy(censored.assign(failed=True), 100, 0.9)
    assert metrics.accuracy(censored, 100, 0.9) == pytest.approx(whole, rel=0.02)
    complete_cases = censored[censored["failed"] | (censored["remaining"] >= 100)].assign(failed=True)
    assert metrics.accuracy(complete_cases, 100, 0.9)["rmse"] != pytest.approx(whole["rmse"], rel=0.04)


def test_the_brier_score_is_scikit_survivals(censored):
    spans = np.array(metrics.RISK_SPANS) * 100
    risks = 1 / (1 + np.exp((censored[["rul"]].to_numpy() - spans) / 8))
    rows = censored.assign(**{f"risk_{share}": risk for share, risk in zip(metrics.RISK_SPANS, risks.T, strict=True)})
    outcomes = metrics.risk_outcomes(rows, 100)
    lives = Surv.from_arrays(censored["failed"], censored["remaining"])
    expected = brier_score(lives, lives, 1 - risks, spans)[1]
    assert [metrics.brier_score(each) for _, each in outcomes.groupby("span")] == pytest.approx(expected, rel=1e-3)


def test_a_withheld_answer_is_not_covered(predictor, in_service):
    measured = predictor.evaluate(in_service.assign(load=500))
    assert (measured["withheld"], measured["coverage"], measured["coverage_all_rows"]) == (60, 0, 0)


def test_evaluate_does_not_score_lives_on_their_day_of_failure(predictor, in_service):
    measured = predictor.evaluate(simulate(60, 8))
    assert next(iter(measured)) == "rmse_all_rows"
    assert measured["interval_width"] == pytest.approx(measured["interval_width_all_rows"], rel=0.25)
    truth = in_service.groupby("unit", sort=False)["rul"].last().clip(upper=120).to_numpy()
    at_last_rows = np.sqrt(np.mean((predictor.predict(in_service)["rul"] - truth) ** 2))
    assert predictor.evaluate(in_service)["rmse"] == pytest.approx(at_last_rows, rel=1e-3)


@pytest.mark.parametrize(("coverage", "verdict"), [(0.83, "too low"), (0.85, "on target"), (0.97, "cautious")])
def test_coverage_is_judged_against_its_sampling_range(coverage, verdict):
    assert metrics.judge_coverage(coverage, 0.9, 100).verdict == verdict


def test_the_interval_score_is_mapies():
    truth, centre = np.random.default_rng(0).normal(size=(2, 200))
    expected = regression_mwi_score(truth, np.stack([centre - 1, centre + 2], 1)[..., None], 0.9)
    rows = pd.DataFrame({"lower": centre - 1, "upper": centre + 2, "truth": truth, "weight": 1})
    assert metrics.interval_score(rows, 0.9) == pytest.approx(expected)


def test_calibration_error_and_brier_score():
    risks = [0.25] * 4 + [0.85] * 2 + [0.0] * 2
    happened = [1, 0, 0, 0, 1, 0, 0, 0]
    outcomes = pd.DataFrame({"span": 10, "risk": risks, "happened": happened, "weight": 1})
    assert metrics.calibration_error(metrics.reliability(outcomes)) == pytest.approx(0.35 * 2 / 6)
    assert metrics.brier_score(outcomes) == pytest.approx((0.75**2 + 3 * 0.25**2 + 0.15**2 + 0.85**2) / 8)


def test_alpha_lambda_looks_at_one_moment():
    assert prognostics.alpha_lambda(np.array([0, 0, 60, 0, 0]), TRUTH, 0.2, 0.5)
    assert not prognostics.alpha_lambda(np.array([100, 75, 61, 25, 0]), TRUTH, 0.2, 0.5)


def test_the_prognostic_horizon_starts_where_predictions_stay_in_the_band():
    assert prognostics.prognostic_horizon(np.array([100, 90, 55, 25, 0]), TRUTH, 0.05, 200) == 50
    assert prognostics.prognostic_horizon(TRUTH + 11, TRUTH, 0.05, 200) == 0


def test_cumulative_relative_accuracy():
    accuracy = prognostics.cumulative_relative_accuracy(np.array([90, 75, 60, 20, 3]), TRUTH)
    assert accuracy == pytest.approx((0.9 + 1 + 0.8 + 0.8) / 4)
