import os
import subprocess
import sys

import numpy as np

from deq_rul.features.regimes import Scaler
from deq_rul.features.screening import Screen

STARTS = np.arange(41) * 50


def test_a_counter_that_leaps_from_zero_is_signal():
    counts = np.zeros((2000, 1), np.float32)
    counts[[48, 49, 149], 0] = [8, 16, 8]
    screen = Screen.fit(counts, counts, STARTS)
    counts[499] = 5000
    screened, off_scale, stuck = screen.apply(counts, counts, STARTS, np.arange(2000))
    np.testing.assert_equal(screened, counts)
    assert not (off_scale | stuck).any()


def test_the_sensors_tell_the_regime_where_a_condition_is_missing():
    rng = np.random.default_rng(0)
    regime = rng.integers(4, size=2000)
    exact = np.column_stack([regime // 2, regime % 2, 100 * regime])
    values = (exact + rng.normal(0, [0.001, 0.001, 1], (2000, 3))).astype(np.float32)
    scaler = Scaler.fit(values, STARTS, 2, 12, 0)
    expected = scaler.transform(values)[1]
    values[:, :2][rng.random((2000, 2)) < 0.5] = np.nan
    np.testing.assert_equal(scaler.transform(values)[1], expected)


def test_kernels_run_with_no_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
    }
    code = "import numpy; from deq_rul.monitoring.bits import packed; print(packed(numpy.ones((1, 3), bool)))"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | nowhere, capture_output=True, text=True)
    assert done.stdout == "[7]\n", done.stderr
