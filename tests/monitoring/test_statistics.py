import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deq_rul.monitoring.agreement import LEVELS, WINDOWS, window_means
from deq_rul.monitoring.bits import packed, unpacked
from deq_rul.monitoring.departures import _best_shapes
from deq_rul.monitoring.relations import Relations


@given(seed=st.integers(0, 1000))
def test_each_sensor_is_compared_with_its_conditional_normal_given_those_present(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(6, 9))
    covariance = root @ root.T + np.eye(6)
    mean = rng.normal(size=6)
    relations = Relations(mean=[mean], precision=[np.linalg.inv(covariance)], gauge=np.zeros((1, 6)))
    z = rng.normal(size=(8, 6)).astype(np.float32)
    z[:, 2:][rng.random((8, 4)) < 0.4] = np.nan
    compared = relations.compare(z, np.zeros(8, np.int64))
    for row, sensor in np.ndindex(z.shape):
        others = ~np.isnan(z[row]) & (np.arange(6) != sensor)
        slopes = np.linalg.solve(covariance[others][:, others], covariance[others, sensor])
        expected = mean[sensor] + slopes @ (z[row] - mean)[others]
        deviation = np.sqrt(covariance[sensor, sensor] - slopes @ covariance[others, sensor])
        assert compared.expected[row, sensor] == pytest.approx(expected, abs=1e-4)
        np.testing.assert_allclose(compared.residuals[row, sensor], (z[row, sensor] - expected) / deviation, atol=1e-4)


@given(seed=st.integers(0, 1000))
def test_window_means_are_pandas_means_within_the_life(seed):
    rng = np.random.default_rng(seed)
    x = pd.Series(rng.normal(size=130), dtype="float32").mask(np.arange(130) % 7 == seed % 7)
    means, _ = window_means(x.to_numpy(copy=True)[:, None], np.array([0, 30, 130]), np.array([119]))
    life = x[30:120]
    expected = [
        life[-window:].mean() - (life[:-window].mean() if w >= LEVELS else 0) for w, window in enumerate(WINDOWS)
    ]
    np.testing.assert_allclose(means[0, :, 0], expected, atol=1e-5)


@given(onset=st.integers(5, 80), height=st.floats(0.5, 5), offset=st.floats(-3, 3))
def test_exact_steps_and_ramps_are_recovered(onset, height, offset):
    back = np.arange(100.0)
    assert _best_shapes(offset + height * (back < onset)) == pytest.approx((height, 0, onset))
    assert _best_shapes(offset + height * np.maximum(1 - back / onset, 0))[:2] == pytest.approx((0, height))


@given(seed=st.integers(0, 1000), sensors=st.integers(1, 48))
def test_bits_round_trip(seed, sensors):
    flags = np.random.default_rng(seed).random((5, sensors)) < 0.5
    assert packed(flags).tolist() == [sum(2**c for c in np.flatnonzero(row).tolist()) for row in flags]
    np.testing.assert_equal(unpacked(packed(flags), sensors), flags)
