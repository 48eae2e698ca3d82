import numpy as np
import pytest
import torch
from scipy import stats

from deq_rul.estimators.deq.likelihood import capped_mean, location_and_log_scale, loss


@pytest.mark.parametrize(("location", "scale"), [(0.3, 0.05), (0.95, 0.1), (1.4, 0.2)])
def test_capped_mean_matches_integration(location, scale):
    expected = stats.logistic(location, scale).expect(lambda value: min(value, 1))
    assert capped_mean(torch.tensor(location), torch.tensor(scale)).item() == pytest.approx(expected, abs=1e-5)


def fit(target, exact):
    """The one location and scale with the least loss."""
    outputs = torch.zeros(1, 2, 1, requires_grad=True)
    optimiser = torch.optim.Adam([outputs], 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        loss(outputs.expand(1, 2, target.shape[1]), target, exact).backward()
        optimiser.step()
    location, log_scale = location_and_log_scale(outputs)
    return location.item(), log_scale.exp().item()


def test_censored_rows_do_not_bias_the_fit():
    rng = np.random.default_rng(0)
    truth, stop = rng.logistic(0.8, 0.1, 20_000), np.minimum(rng.uniform(0, 1.5, 20_000), 1)
    target, exact = (torch.tensor(part[None], dtype=torch.float32) for part in (np.minimum(truth, stop), truth < stop))
    assert exact.mean() < 0.5
    location, scale = fit(target, exact)
    assert location == pytest.approx(0.8, abs=0.005)
    assert scale == pytest.approx(0.095, abs=0.005)  # the floor under the likelihood trims the tails a little


def test_the_loss_is_finite_for_absurd_outputs():
    outputs = torch.cartesian_prod(*[torch.tensor([-1e3, 0, 1e3])] * 2).T[None].requires_grad_()
    for target, exact in ((0.0, 1.0), (0.0, 0.0), (0.5, 0.0), (1.0, 0.0)):
        value = loss(outputs, torch.full((1, 9), target), torch.full((1, 9), exact))
        assert value.isfinite() and torch.autograd.grad(value, outputs)[0].isfinite().all()


def test_a_few_stray_lives_do_not_widen_the_fit():
    rng = np.random.default_rng(0)
    target = np.where(rng.random(20_000) < 0.05, 0.9, rng.logistic(0.2, 0.02, 20_000))
    assert fit(torch.tensor(target[None], dtype=torch.float32), 1) == pytest.approx((0.2, 0.02), abs=0.003)
