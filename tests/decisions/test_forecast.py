import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.operations import running_fleet
from deq_rul.decisions import forecast


@pytest.mark.parametrize("units", [1, 2, 5, 64, 100])
def test_independent_counts_are_scipys(units):
    risks = np.random.default_rng(units).random(units) ** 3
    expected = stats.poisson_binom(risks).pmf(np.arange(units + 1))
    assert forecast.count_distribution(risks, 0) == pytest.approx(expected, abs=1e-12)


def test_a_shared_error_spreads_the_count_as_in_a_simulation():
    rng = np.random.default_rng(0)
    risks = rng.random(200) ** 2
    latent = np.sqrt(0.1) * rng.normal(size=(20_000, 1)) + np.sqrt(0.9) * rng.normal(size=(20_000, 200))
    counts = (stats.norm.cdf(latent) < risks).sum(1)
    quantiles = [forecast.count_quantile(risks, 0.1, probability) for probability in (0.05, 0.5, 0.95)]
    assert quantiles == pytest.approx(np.quantile(counts, [0.05, 0.5, 0.95]), abs=1)


def test_intervals_hold_the_true_count(predictor):
    spans = [15, 60, 150]
    held = []
    for seed in range(12):
        units, left = running_fleet(60, seed)
        table = predictor.forecast(units, within=spans)
        counts = pd.Series([(left <= span).sum() for span in spans])
        held += counts.between(table["lower"], table["upper"]).tolist()
        assert (table["upper"] - table["lower"]).max() < 20
    assert np.mean(held) >= 0.85


def test_the_expected_count_is_the_sum_of_the_risks_in_all_and_by_attribute(predictor, in_service):
    register = pd.DataFrame({"unit": in_service["unit"].unique(), "site": np.resize(["north", "south", None], 60)})
    table = predictor.forecast(in_service, attributes=register, within=30, by="site").set_index("site")
    risks = predictor.predict(in_service, spans=[30]).merge(register.fillna("(missing)"))
    expected = {"all": risks["risk_30"].sum(), **risks.groupby("site")["risk_30"].sum()}
    assert table["expected"].to_dict() == pytest.approx(expected, abs=0.01)


def test_units_with_no_answer_widen_the_interval(predictor, in_service):
    odd = in_service["unit"].isin(in_service["unit"].unique()[:10])
    without = predictor.forecast(in_service[~odd], within=30).iloc[0]
    widened = predictor.forecast(in_service.assign(load=in_service["load"].mask(odd, 500)), within=30).iloc[0]
    assert (widened["lower"], widened["upper"]) == (without["lower"], without["upper"] + 10)
