import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baseline import Baseline, disagreement
from benchmarks.common import recipe
from deq_rul.estimators.deq.layers import Initialiser
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.stepping import PATIENCE, Batch, ReplayedStep, gradients
from deq_rul.estimators.deq.vector_cell import ATTENTION_BOUND, STATE_BOUND, VectorCell

SOLVERS = [("default", method) for method in ("iteration", "anderson", "broyden", "newton")]
SOLVERS += [("paper", method) for method in ("iteration", "anderson", "broyden")]
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def small(name, method="iteration", dtype=torch.float64, seeds=(0, 1), **solver):
    """A network with weights large enough for attention to matter, and a batch for it."""
    solver = {"forward": method, "backward": method, "tolerance": 1e-12 if dtype == torch.float64 else 1e-4} | solver
    network = Network(recipe(name, solver=solver, **{"network.channels": 4}), (3, 5), seeds).to(dtype)
    generator, count = torch.Generator().manual_seed(0), len(seeds)
    with torch.no_grad():
        for key, weight in network.named_parameters():
            size = 0.004 if key == "cell.out.weight" else 0.3
            weight += size * torch.randn(weight.shape, generator=generator)
    inputs, target = torch.randn(count, 3, 5, 6, generator=generator), torch.rand(count, 6, generator=generator)
    masks = 2.0 * (torch.rand(count, sum(network.head.hidden), 6, generator=generator) > 0.5)
    return network, Batch(*(part.to(dtype) for part in (inputs, target, torch.ones(count, 6), masks)))


def slopes(network):
    return torch.cat([weight.grad.flatten() for weight in network.parameters()]).clone()


@pytest.mark.parametrize(("name", "method"), SOLVERS)
def test_implicit_gradients_match_finite_differences(name, method):
    network, batch = small(name, method)
    assert gradients(network, batch)[-1].sum() == 0
    generator = torch.Generator().manual_seed(1)
    for weight in list(network.parameters()):
        direction = torch.randn(weight.shape, generator=generator, dtype=torch.float64)
        gradients(network, batch)
        claimed, losses = (weight.grad * direction).sum(), []
        for move in (1e-7, -2e-7):
            weight.data += move * direction
            losses.append(gradients(network, batch)[0].sum())
        weight.data += 1e-7 * direction
        assert claimed.item() == pytest.approx((losses[0] - losses[1]).item() / 2e-7, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("name", "method"), SOLVERS)
def test_gradients_do_not_depend_on_the_scale_of_the_loss(name, method):
    network, batch = small(name, method, torch.float32)
    found = []
    for scale in (1, 2.0**-70, 2.0**60):
        network.zero_grad()
        (network.head(network(batch.inputs)[0], batch.masks).square().sum() * scale).backward()
        found.append(slopes(network) / scale)
    torch.testing.assert_close(found[1], found[0])
    torch.testing.assert_close(found[2], found[0])


@pytest.mark.parametrize("name", ["default", "paper"])
def test_values_and_gradients_match_the_literal_network_on_torchdeq(name):
    network, batch = small(name)
    assert max(disagreement(network, batch)) < 1e-8


def test_the_paper_cell_matches_its_einsum_form_at_large_logits():
    network, _batch = small("paper")
    with torch.no_grad():
        network.cell.query.weight *= 300
    x, z = torch.randn(2, 2, 8, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    literal, _ = Baseline(network, 0).cell(x[0].permute(2, 0, 1))
    ours = network.cell(x)(z.flatten(1, 2)).view_as(z)[0]
    torch.testing.assert_close(ours.permute(2, 0, 1), literal(z[0].permute(2, 0, 1)))


@pytest.mark.parametrize(("name", "method"), SOLVERS)
def test_all_solvers_agree_on_the_fixed_point(name, method):
    (network, batch), (plain, _) = small(name, method), small(name)
    torch.testing.assert_close(network(batch.inputs)[0], plain(batch.inputs)[0])


def test_memory_does_not_grow_with_the_steps():
    def saved(tolerance):
        (network, batch), sizes = small("default", tolerance=tolerance), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            found = network(batch.inputs)[1]
        return found.forward.steps.max(), sum(sizes)

    (few, small_size), (many, large_size) = saved(1e-2), saved(1e-13)
    assert many > 2 * few and small_size == large_size


@given(seed=st.integers(0, 1000), weights=st.floats(0.01, 100), inputs=st.floats(0.01, 100))
def test_the_vector_cell_contracts_for_any_weights_and_input(seed, weights, inputs):
    torch.manual_seed(seed)
    cell = VectorCell(Initialiser([seed]), 6, contraction=True).double().requires_grad_(False)
    for weight in cell.parameters():
        weight.normal_(0, weights)
    cell.score.weight.mul_(1e-4)
    f = cell(inputs * torch.randn(1, 6, 4, 50, dtype=torch.float64))
    a, b = torch.randn(2, 1, 6, 50, dtype=torch.float64) * weights * inputs
    assert ((f(a) - f(b)).norm(dim=1) <= (ATTENTION_BOUND + STATE_BOUND) * (a - b).norm(dim=1)).all()


def test_the_published_network_has_the_published_size():
    assert Network(recipe("paper"), (15, 17), [0]).size == 21_955


def test_a_recorded_step_raises_its_budget_until_it_matches_the_eager_step():
    network, batch = small("default", dtype=torch.float32)
    expected, wanted = gradients(network, batch), slopes(network)
    step = ReplayedStep(network, record=lambda work: work, budget=1)
    assert torch.equal(step(batch), expected) and torch.equal(slopes(network), wanted) and step.budget > 1


def test_a_recorded_steps_budget_falls_after_a_run_of_easy_steps():
    network, batch = small("default", dtype=torch.float32)
    expected = gradients(network, batch)
    step = ReplayedStep(network, record=lambda work: work, budget=40)
    for _ in range(PATIENCE + 1):
        assert torch.equal(step(batch), expected)
    assert expected[-2].max() <= step.budget < 20


def test_a_recorded_step_reports_what_the_limit_leaves_unconverged():
    network, batch = small("default", max_steps=2)
    assert ReplayedStep(network, record=lambda work: work)(batch)[-1].tolist() == [6, 6]


@cuda
@pytest.mark.parametrize(("name", "method"), [case for case in SOLVERS if case[1] != "newton"])
def test_cuda_graphs_match_the_cpu(name, method):
    network, batch = small(name, method, torch.float32)
    on_gpu = small(name, method, torch.float32)[0].cuda()
    step = ReplayedStep(on_gpu, budget=2)
    for scale in (1, 0.5):  # the second batch is replayed
        batch = batch._replace(inputs=batch.inputs * scale)
        gradients(network, batch)
        assert step(Batch(*(part.cuda() for part in batch)))[-1].sum() == 0
        assert (slopes(on_gpu).cpu() - slopes(network)).norm() < 1e-3 * slopes(network).norm()
