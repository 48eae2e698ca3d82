import pytest
import torch
from torch import nn

from deq_rul.config import Training
from deq_rul.estimators.deq.optimiser import MOMENTUM, STEP_RMS, Optimiser, orthogonalised


def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values():
    x = torch.randn(3, 8, 20, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1.5, 8)[:, None]
    left, _, right = torch.linalg.svd(x, full_matrices=False)
    core = left.mT @ orthogonalised(1e-6 * x) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, values.diag_embed(), atol=1e-3, rtol=0)
    assert values.min() > 0.6 and values.max() < 1.25 and not orthogonalised(0 * x).any()


@pytest.mark.parametrize("name", ["muon", "adamw"])
def test_each_member_moves_as_under_pytorchs_own(name):
    generator = torch.Generator().manual_seed(0)
    ours = nn.ParameterList(torch.randn(2, *shape, generator=generator) for shape in ((6, 9), (9, 6), (6, 1)))
    start, theirs = [weight[1].detach().clone() for weight in ours], [nn.Parameter(w[1].detach().clone()) for w in ours]
    optimiser, rate = Optimiser(ours, Training(optimiser=name, weight_decay=0.1)), 0.01
    references = [torch.optim.AdamW(theirs[2 if name == "muon" else 0 :], rate, weight_decay=0.1)]
    if name == "muon":
        size = STEP_RMS / 0.2  # of PyTorch's step
        references.append(
            torch.optim.Muon(theirs[:2], rate * size, 0.1 / size, MOMENTUM, adjust_lr_fn="match_rms_adamw")
        )
    for _ in range(5):
        for weight, other in zip(ours, theirs, strict=True):
            weight.grad = torch.randn(weight.shape, generator=generator)
            other.grad = weight.grad[1].clone()
        optimiser.step(rate)
        for reference in references:
            reference.step()
    for weight, other, first in zip(ours, theirs, start, strict=True):
        assert (weight[1] - other).norm() < 0.03 * (other - first).norm()  # PyTorch's Muon works in bfloat16
