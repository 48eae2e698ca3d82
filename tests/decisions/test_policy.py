import math

import numpy as np
import pandas as pd
import pytest

from deq_rul.calibration.calibration import LOGITS, Calibration
from deq_rul.calibration.mixture import Mixture
from deq_rul.decisions import policy


def due(quantiles, location, scale, failure_cost=10, symmetric=True):
    one = Mixture(log_weights=[0], means=[[0, 0]], roots=[np.eye(2)], pools=[[1]])
    calibration = Calibration(
        horizon=125, step=1, units=200, mean_life=200, symmetric=symmetric, mixture=one, quantiles=[[quantiles]] * 2
    )
    estimates = {"location": [location], "scale": [scale], "lateness": [0]}
    return policy.time_until_due(calibration.distribution(estimates), failure_cost).item()


@pytest.mark.parametrize(("scale", "cost"), [(2, 10), (5, 3), (1, 100)])
def test_a_unit_is_due_where_the_density_of_failure_outweighs_running_on(scale, cost):
    expected = 60 + scale * math.log(scale / ((cost - 1) * 200)) - 1  # in a logistic tail, less a row's wait
    assert due(LOGITS, 60, scale, cost) == pytest.approx(expected, abs=0.2 * scale)


def test_one_sudden_failure_in_the_calibration_does_not_bring_every_service_forward():
    assert due(np.where(LOGITS < -6, LOGITS - 15, LOGITS), 80, 3) == pytest.approx(due(LOGITS, 80, 3), abs=3)


def test_an_uncertain_unit_far_from_failure_is_not_due_now():
    assert due(LOGITS, 180, 45, symmetric=False) > 40


def test_back_test():
    """Unit a is serviced at 90. Unit b's service would come on the cycle that it fails. Unit c is censored."""
    parts = []
    for unit, life, ordered, failed in (("a", 100, 70, True), ("b", 200, 180, True), ("c", 50, 1, False)):
        age = np.arange(1.0, life + 1)
        due = np.where(age >= ordered, 20, 21)
        parts.append(pd.DataFrame({"unit": unit, "age": age, "remaining": life - age, "due": due, "failed": failed}))
    table = policy.back_test(pd.concat(parts, ignore_index=True).assign(status="ok"), 1, 20, 10).set_index("policy")
    assert table["cost_rate"].tolist() == pytest.approx([11 / 290, 20 / 300, 2 / 198, 2 / 298])
    assert table["failures"].tolist() == [1, 2, 0, 0] and table["life_discarded"].tolist() == [5, 0, 51, 1]
