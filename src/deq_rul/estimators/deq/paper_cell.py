"""The cell that the paper's authors ran: scalar attention between features, within each channel.

    a_i = sum_j softmax_j(q_i k_j / sqrt(F)) v_j        z <- GroupNorm(ReLU(O(a + z)))

The sums run over one index at a time, so no F x F tensor exists. a_i depends on z only through q_i,
so the backward solve needs just the slopes da_i/dq_i and takes no exponentials.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deq_rul.equilibrium.fusion import fusable
from deq_rul.equilibrium.solvers import Map
from deq_rul.estimators.deq.layers import (
    GroupNorm,
    Initialiser,
    Linear,
    standardise_groups,
    standardise_groups_gradient,
)


def _largest_logit(q: Tensor, k: Tensor) -> Tensor:
    return torch.maximum(q * k.amax(2, keepdim=True), q * k.amin(2, keepdim=True))


@fusable
def _softmax_means(q: Tensor, k: Tensor, quantities: list[Tensor]) -> tuple[list[Tensor], Tensor]:
    """Each quantity's mean over j under softmax_j(q_i k_j), and minus the log of the normaliser."""
    shift = -_largest_logit(q, k)
    total = torch.zeros_like(q)
    sums = [torch.zeros_like(q) for _ in quantities]
    for j in range(k.shape[2]):
        weight = torch.addcmul(shift, q, k[:, :, j : j + 1]).exp_()
        total += weight
        for running, quantity in zip(sums, quantities, strict=True):
            running.addcmul_(weight, quantity[:, :, j : j + 1])
    return [running / total for running in sums], shift - total.log() if len(sums) > 1 else shift


@fusable
def _key_and_value_gradients(g: Tensor, q: Tensor, k: Tensor, v: Tensor, a: Tensor, shift: Tensor) -> list[Tensor]:
    keys = torch.zeros_like(k)
    values = torch.zeros_like(v)
    for i in range(q.shape[2]):
        row = slice(i, i + 1)
        weight = torch.addcmul(shift[:, :, row], q[:, :, row], k).exp_().mul_(g[:, :, row])
        values += weight
        keys.addcmul_(weight * q[:, :, row], v - a[:, :, row])
    return [keys, values]


class _Attention(torch.autograd.Function):
    """a and its slope in q, for (member, channel, feature, sample) tensors."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        q, k, v = q.detach(), k.detach(), v.detach()
        (a, mean_key, mean_product), shift = _softmax_means(q, k, [v, k.clone(), k * v])
        slope = torch.addcmul(mean_product, a, mean_key, value=-1)
        ctx.save_for_backward(q, k, v, a, shift, slope)
        ctx.mark_non_differentiable(slope)
        return a, slope

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        *saved, slope = (tensor.detach() for tensor in ctx.saved_tensors)
        return gradients[0] * slope, *_key_and_value_gradients(gradients[0].contiguous(), *saved)


def _mix(weight: Tensor, x: Tensor) -> Tensor:
    """Apply (member, F, F) weights along the feature axis of (member, channel, F, sample)."""
    return weight.unsqueeze(1) @ x


def _project(layer: Linear, x: Tensor) -> Tensor:
    assert layer.bias is not None
    return _mix(layer.weight, x).add_(layer.bias.unsqueeze(1))


@fusable
def _normalise(mixed: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    standard, inverse = standardise_groups(mixed.relu())
    return torch.addcmul(bias, standard, weight), standard, inverse


@fusable
def _normalise_gradient(u: Tensor, weight: Tensor, standard: Tensor, inverse: Tensor, gate: Tensor) -> Tensor:
    return standardise_groups_gradient(u * weight, standard, inverse) * gate


@dataclass
class PaperProblem:
    cell: "PaperCell"
    keys: Tensor  # (member, channel, feature, sample), over sqrt(F)
    values: Tensor

    def start(self) -> Tensor:
        return torch.zeros_like(self.keys).flatten(1, 2)

    def __call__(self, z: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return self.linearise(z)[0]
        cell = self.cell
        z = z.view_as(self.keys)
        (attended,), _ = _softmax_means(_project(cell.query, z), self.keys.detach(), [self.values.detach()])
        mixed = _project(cell.out, attended.add_(z))
        return _normalise(mixed, cell.norm.weight, cell.norm.bias)[0].flatten(1, 2)

    def linearise(self, z: Tensor) -> tuple[Tensor, Map]:
        cell = self.cell
        z = z.view_as(self.keys)
        attended, slope = _Attention.apply(_project(cell.query, z), self.keys, self.values)
        mixed = _project(cell.out, attended + z)
        image, standard, inverse = _normalise(mixed, cell.norm.weight, cell.norm.bias)
        standard = standard.detach()
        inverse = inverse.detach()
        gate = mixed.detach().relu().sign_()  # the slope of the ReLU

        def transposed_product(u: Tensor) -> Tensor:
            u = _normalise_gradient(u.view_as(gate), cell.norm.weight, standard, inverse, gate)
            u = _mix(cell.out.weight.mT, u)
            return _mix(cell.query.weight.mT, u * slope).add_(u).flatten(1, 2)

        return image.flatten(1, 2), transposed_product


class PaperCell(nn.Module):
    def __init__(self, initialiser: Initialiser, channels: int, features: int) -> None:
        super().__init__()
        self.features = features
        self.query, self.key, self.value, self.out = (Linear(initialiser, features, features, 0.01) for _ in range(4))
        self.norm = GroupNorm(initialiser, channels)

    def forward(self, x: Tensor) -> PaperProblem:
        return PaperProblem(self, _project(self.key, x) / self.features**0.5, _project(self.value, x))

    def pool(self, z: Tensor) -> Tensor:
        return z.unflatten(1, (-1, self.features)).mean(2)
