import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deq_rul.equilibrium.solvers import FixedPointSolver
from deq_rul.equilibrium.updates import Anderson

METHODS = ("iteration", "anderson", "broyden", "newton")


def linear(seed=0, radius=0.8, samples=6, size=12):
    generator = torch.Generator().manual_seed(seed)
    matrix = torch.randn(1, size, size, generator=generator, dtype=torch.float64)
    offset = torch.randn(1, size, samples, generator=generator, dtype=torch.float64)
    return matrix * radius / torch.linalg.matrix_norm(matrix, 2), offset


def solved(matrix, offset, method, f=None, budget=None, **settings):
    def jacobian(z):
        return matrix[:, None].expand(-1, z.shape[2], -1, -1)

    f = f or (lambda z: matrix @ z + offset)
    return FixedPointSolver(method, **settings).solve(f, torch.zeros_like(offset), jacobian, budget)


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 10_000), radius=st.floats(0.05, 0.9))
def test_agrees_with_the_closed_form(method, seed, radius):
    matrix, offset = linear(seed, radius)
    found = solved(matrix, offset, method, tolerance=1e-9)
    assert found.converged.all() and (found.residual <= 1e-9).all()
    torch.testing.assert_close(found.value, torch.linalg.solve(torch.eye(12) - matrix, offset), atol=1e-6, rtol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_is_independent_of_scale(method, scale):
    matrix, offset = (tensor.float() for tensor in linear())
    plain, scaled = solved(matrix, offset, method), solved(matrix, offset * scale, method)
    assert torch.equal(plain.steps, scaled.steps)
    torch.testing.assert_close(scaled.value / scale, plain.value)


@pytest.mark.parametrize("method", METHODS)
def test_each_sample_stops_by_itself(method):
    matrix, offset = linear()
    offset[:, :, 0] = 0
    together = solved(matrix, offset, method)
    assert together.steps[0, 0, 0] == 1 < together.steps.max()
    for sample in range(6):
        alone = solved(matrix, offset[:, :, [sample]], method)
        assert alone.steps.item() == together.steps[0, 0, sample]
        torch.testing.assert_close(alone.value[..., 0], together.value[..., sample], atol=1e-11, rtol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fault", ["nan", "equal residuals"])
def test_a_failing_sample_is_reported_and_spares_the_others(method, fault):
    matrix, offset = linear()

    def f(z):
        image = matrix @ z + offset
        image[..., 0] = z[..., 0] + 1 if fault != "nan" or not z.any() else torch.nan
        return image

    found, clean = solved(matrix, offset, method, f, max_steps=60), solved(matrix, offset, method)
    assert found.converged.flatten().tolist() == [False, *[True] * 5]
    assert found.value.isfinite().all() and found.value[..., 0].any()
    assert torch.equal(found.value[..., 1:], clean.value[..., 1:])


def test_anderson_falls_back_to_the_image_when_its_history_is_all_zero():
    rule, z = Anderson(5), torch.ones(1, 3, 2)
    for _ in range(7):
        assert torch.equal(rule(z, z, torch.zeros_like(z)), z)


@pytest.mark.parametrize("method", METHODS[1:])
def test_acceleration_beats_plain_iteration_on_a_slow_map(method):
    matrix, offset = torch.diag(torch.tensor([0.95, 0.9, -0.9, 0.5] * 3)).double()[None], linear()[1]
    assert solved(matrix, offset, method).steps.max() < solved(matrix, offset, "iteration").steps.min() / 2


@pytest.mark.parametrize("method", METHODS)
def test_a_budget_changes_no_answer_and_hides_no_shortfall(method):
    matrix, offset = linear()
    free = solved(matrix, offset, method)
    ample = solved(matrix, offset, method, budget=int(free.steps.max()) + 5)
    assert torch.equal(ample.value, free.value) and torch.equal(ample.steps, free.steps)
    assert not solved(matrix, offset, method, budget=int(free.steps.min()) - 1).converged.any()
