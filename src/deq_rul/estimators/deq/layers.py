"""Layers that hold one set of weights for each ensemble member and apply them all at once.

Samples are the last axis, so every per-sample reduction runs along whole vector registers.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

GROUPS = 4  # of GroupNorm, as in the paper


class Initialiser:
    """Initial weights, each member's from its own seed, whichever members share the network."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def normal(self, std: float, *shape: int) -> nn.Parameter:
        return nn.Parameter(torch.stack([torch.randn(shape, generator=g) for g in self.generators]) * std)

    def uniform(self, bound: float, *shape: int) -> nn.Parameter:
        unit = torch.stack([torch.rand(shape, generator=g) for g in self.generators])
        return nn.Parameter((2 * unit - 1) * bound)

    def constant(self, value: float, *shape: int) -> nn.Parameter:
        return nn.Parameter(torch.full((len(self.generators), *shape), value))


class Linear(nn.Module):
    """Mixes axis 1. Initial weights are N(0, std), or as in `torch.nn.Linear` without one."""

    def __init__(
        self, initialiser: Initialiser, inputs: int, outputs: int, std: float | None = None, bias: bool = True
    ) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = initialiser.normal(std, outputs, inputs) if std else initialiser.uniform(bound, outputs, inputs)
        self.bias = initialiser.uniform(bound, outputs, 1) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(2)
        y = torch.bmm(self.weight, flat) if self.bias is None else torch.baddbmm(self.bias, self.weight, flat)
        return y.unflatten(2, x.shape[2:])


class _Neighbours(torch.autograd.Function):
    """Stacks each position's previous, own and next channels, with zeros past the ends."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        padded = functional.pad(x, (0, 0, 1, 1))
        return torch.cat([padded[:, :, :-2], x, padded[:, :, 2:]], 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        previous, own, following = gradients[0].chunk(3, 1)
        total = own.clone()
        total[:, :, :-1].add_(previous[:, :, 1:])
        total[:, :, 1:].add_(following[:, :, :-1])
        return total


class Convolution(Linear):
    """Kernel 3 along axis 2, with "same" padding and no bias."""

    def __init__(self, initialiser: Initialiser, channels: int, std: float | None) -> None:
        super().__init__(initialiser, 3 * channels, channels, std, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_Neighbours.apply(x))


def grouped(x: Tensor) -> Tensor:
    """(member, channel, position, sample) as (member, group, the group's values, sample)."""
    return x.reshape(x.shape[0], GROUPS, -1, x.shape[-1])


def standardise_groups(x: Tensor) -> tuple[Tensor, Tensor]:
    """GroupNorm before its affine part, and the reciprocal deviation that it used."""
    groups = grouped(x)
    centred = groups - groups.mean(2, keepdim=True)
    inverse = ((centred * centred).mean(2, keepdim=True) + 1e-5).rsqrt()
    return (centred * inverse).view_as(x), inverse


def standardise_groups_gradient(gradient: Tensor, standard: Tensor, inverse: Tensor) -> Tensor:
    """The gradient of `standardise_groups`' input, from that of its output."""
    g = grouped(gradient)
    y = grouped(standard)
    centred = torch.addcmul(g - g.mean(2, keepdim=True), y, (g * y).mean(2, keepdim=True), value=-1)
    return (centred * inverse).view_as(gradient)


class _Standardise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        standard, inverse = standardise_groups(x)
        ctx.save_for_backward(standard, inverse)
        return standard

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return standardise_groups_gradient(gradients[0], *ctx.saved_tensors)


class GroupNorm(nn.Module):
    def __init__(self, initialiser: Initialiser, channels: int) -> None:
        super().__init__()
        self.weight = initialiser.constant(1.0, channels, 1, 1)
        self.bias = initialiser.constant(0.0, channels, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (_Standardise.apply(x) * self.weight).add_(self.bias)
