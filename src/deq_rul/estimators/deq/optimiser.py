"""Weight updates: AdamW, and for the default recipe's matrices Muon.

Muon steps along the momentum with its singular values evened out, so that rare kinds of history are
learnt as fast as common ones. `torch.optim.Muon` takes no member axis.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from deq_rul.config import Training

# The momentum, the polynomial and its rounds are the defaults of `torch.optim.Muon`.
MOMENTUM = 0.95
STEP_RMS = 0.1  # in learning rates: near the size of an AdamW step, so that one rate serves both
QUINTIC = (3.4445, -4.775, 2.0315)
ROUNDS = 5
ALIGNED = 16  # the last bits of a result depend on its alignment, and so on its place in the batch
THINNEST = 3  # rows or columns: anything thinner is a vector in all but name


def orthogonalised(x: Tensor) -> Tensor:
    """Each wide matrix of the batch with its singular values moved close to 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = QUINTIC
    rows = x.shape[1]
    x = nn.functional.pad(x, (0, 0, 0, -rows % ALIGNED))
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    for _ in range(ROUNDS):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x[:, :rows]


def _wide(matrices: Tensor) -> Tensor:
    return matrices.mT if matrices.shape[1] > matrices.shape[2] else matrices


def _aligned_parts(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Each tensor whole if its members fill whole vector registers, and otherwise member by member."""
    return [part for each in tensors for part in (each.unbind() if each[0].numel() % ALIGNED else [each])]


class Optimiser:
    """Each member is updated from its own gradients alone."""

    def __init__(self, network: nn.Module, settings: Training) -> None:
        alike = defaultdict(list)  # matrices of one shape are orthogonalised as one batch
        others: list[Tensor] = []
        for weight in network.parameters():
            if settings.optimiser == "muon" and weight.dim() == 3 and min(weight.shape[1:]) >= THINNEST:
                alike[_wide(weight).shape].append(weight)
            else:
                others.append(weight)
        self.decay = settings.weight_decay
        self.others = others
        self.parts = _aligned_parts(weight.detach() for weight in others)
        self.first_moments = [torch.zeros_like(part) for part in self.parts]
        self.second_moments = [torch.zeros_like(part) for part in self.parts]
        self.counts = [part.new_zeros(()) for part in self.parts]
        self.groups = [(group, torch.cat([_wide(w.detach()) for w in group]).zero_()) for group in alike.values()]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        # The function, since the class imports the compiler, which takes over a second.
        adamw(
            self.parts,
            _aligned_parts(cast(Tensor, weight.grad) for weight in self.others),
            self.first_moments,
            self.second_moments,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self.decay,
            eps=1e-8,
            maximize=False,
        )
        for group, momentum in self.groups:
            gradient = torch.cat([_wide(cast(Tensor, weight.grad)) for weight in group])
            momentum.lerp_(gradient, 1 - MOMENTUM)
            steps = orthogonalised(gradient.lerp_(momentum, MOMENTUM))  # Nesterov's look ahead
            size = rate * STEP_RMS * steps.shape[2] ** 0.5
            for weight, step in zip(group, steps.chunk(len(group)), strict=True):
                _wide(weight).mul_(1 - rate * self.decay).sub_(step, alpha=size)
