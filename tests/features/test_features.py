import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deq_rul.config import Inputs, Selection
from deq_rul.features.health import Health
from deq_rul.features.preprocessing import AGE, LABEL
from deq_rul.features.regimes import Scaler
from deq_rul.features.screening import Screen, trailing_median
from deq_rul.features.selection import rank_columns
from deq_rul.features.smoothing import early_mean, local_lines, smooth
from deq_rul.features.trends import fit_trends, has_trends
from deq_rul.features.windows import make_windows

STARTS = np.arange(21) * 100
WEAR = np.tile(np.linspace(0, 1, 100), 20)


def singles(*columns):
    return np.column_stack(columns).astype(np.float32)


@given(seed=st.integers(0, 1000), beta=st.floats(0.3, 0.99))
def test_smoothing_is_pandas_bias_corrected_average_within_each_unit(seed, beta):
    z = singles(*np.random.default_rng(seed).normal(size=(2, 50)))
    found = smooth(z, np.r_[0:20, 0:30].astype(float), np.array([0, 20, 50]), -1 / np.log(beta))
    expected = pd.DataFrame(z).groupby(np.repeat([0, 1], [20, 30])).ewm(alpha=1 - beta, adjust=True).mean()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@given(seed=st.integers(0, 1000), scale=st.floats(2, 50))
def test_slopes_are_weighted_least_squares_at_uneven_times(seed, scale):
    rng = np.random.default_rng(seed)
    age, x = np.cumsum(rng.uniform(0.1, 3, 40)), singles(rng.normal(size=40))
    lines, lags = local_lines(x, age, np.array([0, 40]), np.array([29]), np.array([scale]))
    expected = np.polyfit(age[:30], x[:30, 0], 1, w=np.exp((age[:30] - age[29]) / scale / 2))[0]
    assert -lines[1].item() / lags[2].item() == pytest.approx(expected, abs=1e-5)


@given(seed=st.integers(0, 1000))
def test_the_trailing_median_is_pandas_rolling_median_of_what_is_present(seed):
    rng = np.random.default_rng(seed)
    x = pd.Series(rng.normal(size=60), dtype="float32").mask(rng.random(60) < 0.2)
    expected = x.dropna().rolling(5).median().dropna()
    np.testing.assert_allclose(trailing_median(singles(x), np.array([0, 60]))[expected.index, 0], expected)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_the_number_of_regimes_comes_from_the_data(count):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (count, 2))[rng.integers(count, size=2000)] + rng.normal(0, 0.01, (2000, 2))
    assert len(Scaler.fit(singles(*points.T, WEAR), STARTS, 2, 12, 0).centres) == count


@pytest.mark.parametrize("kind", ["given", "only in the sensors", "continuous"])
def test_wear_is_tracked_under_conditions_that_move_a_sensor_100_times_as_far(kind):
    rng = np.random.default_rng(0)
    load = rng.random(2000) if kind == "continuous" else np.arange(2000) // 3 % 2
    sensor = WEAR + 100 * load**2 + rng.normal(0, 0.05, 2000)
    values = singles(rng.normal(size=2000) if kind == "only in the sensors" else load, sensor)
    z, _ = Scaler.fit(values, STARTS, int(kind != "only in the sensors"), 12, 0).transform(values)
    assert np.corrcoef(z[:, 1], WEAR)[0, 1] > 0.95


def test_strictly_alternating_regimes_are_found_in_the_sensors_alone():
    values = singles(*(WEAR + 100 * (np.arange(2000) % 2) + np.random.default_rng(0).normal(0, 0.05, (2, 2000))))
    z, _ = Scaler.fit(values, STARTS, 0, 12, 0).transform(values)
    assert np.corrcoef(z[:, 1], WEAR)[0, 1] > 0.95


def test_rounding_noise_in_a_constant_sensor_is_not_amplified():
    regime = np.arange(2000) % 2
    jitter = np.where(
        np.random.default_rng(0).random(2000) < 0.5, np.float32(518.67), np.nextafter(np.float32(518.67), 600)
    )
    values = singles(regime, np.where(regime, jitter, 400 + WEAR), np.zeros(2000))
    z, _ = Scaler.fit(values, STARTS, 1, 12, 0).transform(values)
    assert np.abs(z[regime == 1, 1]).max() < 1e-3 and not z[:, 2].any()


def test_a_spike_is_dropped_and_a_step_is_kept_from_its_third_row():
    clean = singles(3 * WEAR + np.random.default_rng(0).normal(0, 0.2, 2000))
    screen, faulty = Screen.fit(clean, clean, STARTS), clean.copy()
    faulty[20] += 3
    faulty[40:100] += 3
    kept, off_scale, _ = screen.apply(faulty, faulty, STARTS, np.array([60]))
    assert np.flatnonzero(np.isnan(kept[:100])).tolist() == [20, 40, 41] and not off_scale.any()


def test_health_means_the_same_in_regimes_where_a_sensor_responds_in_opposite_ways():
    rng, regime = np.random.default_rng(0), np.arange(2000) % 2
    wear = 3 * (WEAR - 0.5)
    z = singles(*(gain * wear + rng.normal(0, 0.2, 2000) for gain in (1, 1, 0.8, np.where(regime, 1, -0.6))))
    health = Health.fit(z, regime, STARTS, 2)
    assert health.weights.shape[1] == 1
    whole = health.estimate(z, regime, STARTS)
    assert np.corrcoef(whole[:, 0], wear)[0, 1] > 0.99 and not whole[:, 1].any()
    z[:, 0] = np.nan
    partial = health.estimate(z, regime, STARTS)
    assert np.polyfit(whole[:, 0], partial[:, 0], 1)[0] == pytest.approx(1, abs=0.02)
    assert 0.15 < partial[:, 1].mean() < 0.45


def test_what_only_a_lost_sensor_showed_is_held():
    rng, regime = np.random.default_rng(0), np.zeros(2000, np.int64)
    z = singles(3 * WEAR + rng.normal(0, 0.3, 2000), np.repeat(rng.normal(size=20), 100) + rng.normal(0, 0.3, 2000))
    health = Health.fit(z, regime, STARTS, 1)
    z[:] = 2
    z[50:, 1] = np.nan
    found = health.estimate(z, regime, np.array([0, 2000]))
    np.testing.assert_allclose(found[-1, :2], found[0, :2], atol=0.01)
    assert found[-1, 2:].sum() == pytest.approx(1, abs=0.1) and not found[0, 2:].any()


def test_trends_are_closer_to_the_truth_than_each_unit_fitted_alone():
    rng, position = np.random.default_rng(0), np.linspace(0, 1, 100)
    truth = np.concatenate([rng.normal() + rng.uniform(2, 4) * position**4 for _ in range(60)])
    noisy = truth + rng.normal(0, 0.5, 6000)
    _, residuals = fit_trends(singles(noisy), np.tile(position, 60), np.arange(61) * 100)
    alone = np.concatenate([np.polyval(np.polyfit(position, unit, 4), position) for unit in noisy.reshape(60, 100)])
    assert np.std(noisy - residuals[:, 0] - truth) < 0.9 * np.std(alone - truth)


def test_windows_end_at_their_row_and_never_reach_into_another_unit():
    windows = make_windows(singles(np.arange(10)), np.array([0, 6, 10]), np.array([5, 7]), Inputs(window=3))
    assert windows[:, 0].T.tolist() == [[3, 4, 5], [6, 6, 7]]


@pytest.mark.parametrize("method", ["forest", "mutual_information", "elimination"])
def test_selection_keeps_the_signal_and_drops_a_constant(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({AGE: rng.random(2000), "wear": WEAR + rng.normal(0, 0.1, 2000), "flat": 0.0, LABEL: 1 - WEAR})
    ranking = rank_columns(table, Selection(method=method, trees=5), 0).set_index("column")
    assert ranking["importance"].idxmax() == "wear" and ranking["kept"]["wear"] and not ranking["kept"]["flat"]


@given(seed=st.integers(0, 1000))
def test_the_early_mean_is_the_running_mean_until_the_life_stops_being_new(seed):
    x = singles(np.random.default_rng(seed).normal(size=30))
    early = np.r_[np.arange(20) < 6, np.zeros(10, bool)]
    means, counts = early_mean(x, early, np.array([0, 20, 30]), np.array([2, 19, 25]))
    np.testing.assert_allclose(means[0], [x[:3].mean(), x[:6].mean(), 0], atol=1e-6)
    assert counts.tolist() == [3, 6, 0]


def test_noise_has_no_trend_and_faint_wear_has():
    noise = singles(*np.random.default_rng(0).normal(size=(20, 2000)))
    assert not has_trends(noise, STARTS) and has_trends(noise + singles(1.5 * WEAR), STARTS)
