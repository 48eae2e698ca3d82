import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.curves import LOG_ODDS, Curves, ErrorScale
from deq_rul.calibration.distribution import Distribution
from deq_rul.calibration.mixture import Mixture
from deq_rul.config import Uncertainty
from deq_rul.fleet.logistic import capped_deviation

HORIZON = 100


def rows(units, seed, censored=0.0):
    """Errors that are shared within a unit, skewed, and three times the claimed scale for large RUL."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), 30)
    location = rng.uniform(15, 110, 30 * units)
    noise = 0.8 * rng.gumbel(size=units)[unit] + 0.6 * rng.normal(size=len(unit))
    truth = location + noise * np.where(location > 60, 6, 2)
    stop = np.where(rng.random(len(unit)) < censored, rng.uniform(0, 130, len(unit)), np.inf)
    table = pd.DataFrame({"unit": unit, "location": location, "scale": 2.0, "truth": np.minimum(truth, HORIZON)})
    table = table.assign(
        cut=False, lateness=0.0, age_known=True, doubt=1.0, elapsed=0.0, least_risk=0.0, renewal_chance=0.0
    )
    return table.assign(remaining=np.minimum(truth, stop), failed=truth < stop)


def capped_moments(table):
    location, scale = (table[name].to_numpy() / HORIZON for name in ("location", "scale"))
    mean = 1 - scale * np.logaddexp(0, (1 - location) / scale)
    return HORIZON * mean, HORIZON * capped_deviation(mean, scale)


def fitted(table, **changes):
    return Calibration.fit(table, capped_moments(table), None, HORIZON, 1e-6, Uncertainty(**changes), seed=0)


def distribution_of(calibration, table):
    return calibration.distribution(table, capped_moments(table), None)


def covered(calibration, table, level):
    lower, upper = distribution_of(calibration, table).interval(level)
    return (lower <= table["truth"]) & (table["truth"] <= upper)


@pytest.mark.parametrize("censored", [0, 0.7])
def test_coverage_is_nominal_over_repeated_trials(censored):
    fresh = rows(1500, 99).query("location < 80")  # an upper bound at the horizon cannot be missed
    trials = [fitted(rows(200, seed, censored)) for seed in range(8)]
    for level in (0.8, 0.95):
        coverage = np.mean([covered(each, fresh, level).mean() for each in trials])
        assert coverage == pytest.approx(level + 0.005, abs=0.02)


def test_an_unseen_failure_and_an_unseen_renewal_bound_the_risk():
    calibration = fitted(rows(200, 0))
    fresh = rows(5, 1)
    sound = distribution_of(calibration, fresh)
    failing = distribution_of(calibration, fresh.assign(least_risk=0.2))
    renewed = distribution_of(calibration, fresh.assign(renewal_chance=0.3))
    for span in (5, 40, 90):
        assert failing.risk(span) == pytest.approx(np.maximum(sound.risk(span), 0.2 * span / HORIZON), abs=0.01)
        most = 1 - 0.3 * np.exp(-span / calibration.reach)
        assert renewed.risk(span) == pytest.approx(np.minimum(sound.risk(span), most), abs=0.04)
    assert (renewed.interval(0.95)[1] == HORIZON).all()


def test_coverage_holds_from_two_failures_up_and_the_width_settles():
    fresh = rows(300, 99).query("location < 55")
    widths = []
    for units in (2, 5, 20, 80):
        trials = [fitted(rows(units, seed).query("location < 55"), clusters=1) for seed in range(20)]
        assert np.mean([covered(each, fresh, 0.9).mean() for each in trials]) > 0.88
        widths.append(np.median([np.ptp(distribution_of(each, fresh).interval(0.9), axis=0).mean() for each in trials]))
        assert trials[0].interval_kind == ("few failures" if units < 19 else "empirical")
    assert widths[0] > widths[1] > widths[3] and widths[1] < 1.5 * widths[3]


def test_clusters_give_each_region_its_own_width():
    calibration = fitted(rows(400, 0))
    fresh = rows(1000, 1)
    lower, upper = distribution_of(calibration, fresh).interval(0.9)
    near = fresh["location"] < 45
    far = fresh["location"].between(70, 80)
    assert (upper - lower)[far].mean() > 2 * (upper - lower)[near].mean()
    assert covered(calibration, fresh, 0.9)[near].mean() > 0.87


@pytest.mark.parametrize("start", [{"lateness": 1.0}, {"age_known": False}])
def test_histories_that_start_late_or_undated_get_their_own_quantiles(start):
    def shortened(table):
        return table.assign(scale=table["scale"] / 1.5, cut=True, **start)

    calibration = fitted(pd.concat([rows(300, 0), shortened(rows(300, 1))], ignore_index=True))
    assert calibration.failures == 300
    fresh = shortened(rows(1000, 2).query("location < 80"))
    assert covered(calibration, fresh, 0.9).mean() == pytest.approx(0.9, abs=0.025)


def test_a_rare_failure_gets_its_own_small_risk():
    rng = np.random.default_rng(0)
    life = rng.exponential(100 * HORIZON, 6000)
    table = rows(200, 0).assign(unit=np.arange(6000), location=300.0, scale=50.0)
    table = table.assign(remaining=np.minimum(life, HORIZON), failed=life < HORIZON)
    risk = distribution_of(fitted(table), table.head(1)).risk(HORIZON / 2).item()
    assert risk == pytest.approx((life < HORIZON / 2).mean(), rel=0.1)


def test_the_symmetric_factor_solves_equation_19():
    table = rows(200, 0).query("location < 60")
    lower, upper = distribution_of(fitted(table, symmetric=True, clusters=1), table).interval(0.95)
    np.testing.assert_allclose(upper - table["location"], table["location"] - lower, atol=1e-3)
    assert table["truth"].between(lower, upper).mean() == pytest.approx(0.95, abs=0.002)


@pytest.fixture(scope="module")
def distribution():
    return distribution_of(fitted(rows(200, 0)), rows(4, 1))


@given(low=st.floats(0.3, 0.97), gap=st.floats(0.001, 0.02))
def test_intervals_nest_and_agree_with_the_risk(distribution, low, gap):
    lower, upper = distribution.interval(low)
    wide_lower, wide_upper = distribution.interval(low + gap)
    assert (wide_lower <= lower).all() and (upper <= wide_upper).all()
    np.testing.assert_allclose((distribution.risk(upper) - distribution.risk(lower))[upper < HORIZON], low, atol=1e-3)


def logistic_curves(location, scale):
    return Curves(ErrorScale(np.array([location]), np.array([scale]), offset=1e8, knee=0), LOG_ODDS[None])


@given(elapsed=st.floats(1, 160), span=st.floats(0, 150))
def test_the_hazard_changes_curves_at_the_horizon_and_runs_down_with_elapsed_time(elapsed, span):
    near = stats.logistic(95, 10)
    far = stats.logistic(130, 25)

    def survival(time):
        return near.sf(min(time, HORIZON)) * far.sf(max(time, HORIZON)) / far.sf(HORIZON)

    arguments = (np.array([90.0]), logistic_curves(95, 10), lambda: logistic_curves(130, 25), np.array([elapsed]))
    distribution = Distribution(*arguments, HORIZON, step=0, reach=1000)
    risk = distribution.risk(span).item()
    assert risk == pytest.approx(1 - survival(elapsed + span) / survival(elapsed), abs=1e-4)
    assert distribution.quantile(risk).item() == pytest.approx(span, abs=0.01)


def test_what_lies_past_the_longest_remaining_life_in_training_is_withheld():
    curves = logistic_curves(200, 30)
    distribution = Distribution(np.array([99.0]), curves, lambda: curves, np.zeros(1), HORIZON, step=0, reach=150)
    assert np.isnan([distribution.risk(160), distribution.uncapped]).all() and distribution.risk(140) > 0.1
    assert distribution.interval(0.9, capped=False)[1] == np.inf


def test_a_cluster_of_two_units_is_pooled():
    unit = np.repeat(np.arange(82), 50)
    centres = np.select([unit < 40, unit < 80], [0, 3], 4.5)[:, None]
    points = centres + np.random.default_rng(0).normal(0, 0.05, (len(unit), 2))
    cluster = Mixture.fit(points, unit, 3, 10, 0).memberships(points).argmax(1)
    assert cluster[-1] == cluster[unit == 79][0] != cluster[0]
