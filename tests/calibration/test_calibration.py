import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.mixture import Mixture
from deq_rul.config import Settings
from deq_rul.fleet.survival import expected_remaining, kaplan_meier


def rows(units, seed, censored=0.0):
    """Errors that are shared within a unit, skewed, and three times the claimed scale for large RUL."""
    rng = np.random.default_rng(seed)
    unit, location = np.repeat(np.arange(units), 30), rng.uniform(15, 110, 30 * units)
    noise = 0.8 * rng.gumbel(size=units)[unit] + 0.6 * rng.normal(size=len(unit))
    truth = location + noise * np.where(location > 60, 6, 2)
    stop = np.where(rng.random(len(unit)) < censored, rng.uniform(0, 130, len(unit)), np.inf)
    columns = {
        "unit": unit,
        "location": location,
        "scale": 2.0,
        "age": 100.0,
        "cut": False,
        "peers": 0.0,
        "lateness": 0.0,
        "truth": np.minimum(truth, 100),
    }
    last = np.arange(len(unit)) % 30 == 29
    return pd.DataFrame(columns | {"remaining": np.minimum(truth, stop), "failed": truth < stop, "last": last})


def fitted(table, **changes):
    return Calibration.fit(table, 100, 1e-6, Settings.parse({"uncertainty": changes}))


def covered(calibration, table, level):
    lower, upper = calibration.distribution(table).interval(level)
    return (lower <= table["truth"]) & (table["truth"] <= upper)


@pytest.mark.parametrize("censored", [0, 0.7])
def test_coverage_is_nominal_over_repeated_trials(censored):
    fresh, trials = rows(1500, 99).query("location < 95"), [fitted(rows(200, seed, censored)) for seed in range(8)]
    for level in (0.8, 0.95):
        assert np.mean([covered(each, fresh, level).mean() for each in trials]) == pytest.approx(
            level + 0.005, abs=0.02
        )


def test_clusters_give_each_region_its_own_width():
    calibration, fresh = fitted(rows(400, 0)), rows(1000, 1)
    lower, upper = calibration.distribution(fresh).interval(0.9)
    near, far = fresh["location"] < 45, fresh["location"].between(70, 80)
    assert (upper - lower)[far].mean() > 2 * (upper - lower)[near].mean()
    assert covered(calibration, fresh, 0.9)[near].mean() > 0.87


def test_histories_that_start_late_get_their_own_quantiles():
    def late(table):
        return table.assign(scale=table["scale"] / 1.5, lateness=1.0, cut=True)

    calibration, fresh = fitted(pd.concat([rows(300, 0), late(rows(300, 1))], ignore_index=True)), rows(1000, 2)
    assert calibration.units == 300
    assert covered(calibration, late(fresh), 0.9).mean() == pytest.approx(0.9, abs=0.025)


def test_noise_that_the_mean_of_the_members_cancels_is_left_out():
    def noisy(table, seed, members):
        noise = np.random.default_rng(seed).normal(0, 1.2 / members**0.5, len(table))
        return table.assign(location=table["location"] + noise, peers=1.2)

    single, fresh = noisy(rows(2000, 0).query("location < 55"), 0, 1), rows(3000, 1).query("25 < location < 45")
    mean = noisy(fresh, 1, 5)
    steadied = covered(fitted(single, clusters=1), mean.assign(scale=np.hypot(2, 1.2)), 0.8).mean()
    as_if_alone = covered(fitted(single.assign(peers=0.0), clusters=1), mean, 0.8).mean()
    exact = covered(fitted(noisy(rows(2000, 0).query("location < 55"), 0, 5).assign(peers=0.0), clusters=1), mean, 0.8)
    assert steadied == pytest.approx(exact.mean(), abs=0.012) and as_if_alone > steadied + 0.025


def test_the_symmetric_factor_solves_equation_19():
    table = rows(200, 0).query("location < 60")
    lower, upper = fitted(table, symmetric=True, clusters=1).distribution(table).interval(0.95)
    np.testing.assert_allclose(upper - table["location"], table["location"] - lower)
    assert table["truth"].between(lower, upper).mean() == pytest.approx(0.95, abs=0.002)


@pytest.fixture(scope="module")
def distribution():
    return fitted(rows(200, 0)).distribution(rows(4, 1))


@given(low=st.floats(0.3, 0.97), gap=st.floats(0.001, 0.02))
def test_intervals_nest_and_agree_with_the_risk(distribution, low, gap):
    (lower, upper), (wide_lower, wide_upper) = distribution.interval(low), distribution.interval(low + gap)
    assert (wide_lower <= lower).all() and (upper <= wide_upper).all()
    for row in np.flatnonzero(upper < 100)[:5]:
        assert distribution.risk(upper[row])[row] - distribution.risk(lower[row])[row] == pytest.approx(low, abs=0.006)


def test_five_units_support_80_percent_but_not_95():
    table = rows(5, 0)
    lower, upper = fitted(table).distribution(table).interval(0.95)
    assert (lower == 0).all() and (upper == 100).all()
    assert (fitted(table).distribution(table).interval(0.8)[0] > 0).any()


def test_a_cluster_of_two_units_is_pooled():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(82), 50)
    points = rng.normal(0, 0.05, (len(unit), 2)) + np.select([unit < 40, unit < 80], [0, 3], 4.5)[:, None]
    cluster = Mixture.fit(points, unit, 3, 10, 0).memberships(points).argmax(1)
    assert cluster[-1] == cluster[unit == 79][0] != cluster[0]


@given(seed=st.integers(0, 1000))
def test_kaplan_meier_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    values, exact = rng.integers(1, 20, 40).astype(float), rng.random(40) < 0.6
    ordered, survival = kaplan_meier(values, exact)
    final = np.diff(ordered, append=np.inf) > 0
    expected = stats.ecdf(stats.CensoredData.right_censored(values, ~exact)).sf.evaluate(ordered[final])
    np.testing.assert_allclose(survival[final], expected, atol=1e-12)


def test_age_alone_predicts_the_mean_over_the_lives_that_got_that_far():
    found = expected_remaining(np.array([10.0, 20, 40]), np.ones(3, bool), np.array([0, 15, 50]), 20)
    np.testing.assert_allclose(found, [(10 + 20 + 20) / 3, (5 + 20) / 2, 0])
