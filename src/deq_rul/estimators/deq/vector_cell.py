"""Dual-input attention with a vector state: the paper's Eq. 15 to 17, made a contraction.

    f(z) = ReLU(sum_t softmax_t(k_t . z + s_t) v_t + W z + b)

W_Q is absorbed in the keys and W_O in the values and W. The attention's Jacobian is the covariance
of v and k under the softmax, whose norm is at most max|v_t - mean v| max|k_t - mean k|. Holding that
product and |W| to the bounds below gives one fixed point for any input and any weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from deq_rul.equilibrium.solvers import Map
from deq_rul.estimators.deq.layers import Initialiser, Linear

# Their sum bounds the contraction factor. At 0.7, a solve takes about five evaluations.
STATE_BOUND = 0.3
ATTENTION_BOUND = 0.4


def _weighted_tokens(tokens: Sequence[Tensor], weights: Tensor) -> Tensor:
    """The sum over t of weights[:, t] * tokens[t]. Taken a token at a time, it needs no large temporary."""
    first, *others = zip(tokens, weights.split(1, 1), strict=True)
    total = torch.mul(*first)
    for token, weight in others:
        total = torch.addcmul(total, token, weight)
    return total


@dataclass
class VectorProblem:
    keys: Tensor  # (member, state, token, sample), less their mean over tokens
    key_scale: Tensor  # (member, 1, sample)
    values: Tensor  # (member, state, token, sample), less their mean over tokens
    offset: Tensor  # (member, state, sample): the mean value, and b
    scores: Tensor  # (member, token, sample)
    weight: Tensor  # (member, state, state)

    @cached_property
    def _value_tokens(self) -> Sequence[Tensor]:
        return self.values.detach().unbind(2)

    def start(self) -> Tensor:
        """f(0), which needs neither the keys nor W."""
        with torch.no_grad():
            return self._attend(self.scores.softmax(1)).add_(self.offset).relu_()

    def attention(self, z: Tensor) -> Tensor:
        """The weights on the tokens, (member, token, sample)."""
        return torch.addcmul(self.scores, (self.keys * z.unsqueeze(2)).sum(1), self.key_scale).softmax(1)

    def _attend(self, attention: Tensor) -> Tensor:
        return _weighted_tokens(self.values.unbind(2) if torch.is_grad_enabled() else self._value_tokens, attention)

    def _update(self, attended: Tensor, z: Tensor) -> Tensor:
        return (attended + self.offset).baddbmm_(self.weight, z).relu_()

    def __call__(self, z: Tensor) -> Tensor:
        return self._update(self._attend(self.attention(z)), z)

    def linearise(self, z: Tensor) -> tuple[Tensor, Map]:
        attention = self.attention(z)
        attended = self._attend(attention)
        image = self._update(attended, z)
        with torch.no_grad():
            gate = image.sign()  # the slope of the ReLU
            key_tokens = self.keys.detach().unbind(2)
            transposed = self.weight.detach().mT
            spread = (self.values - attended.unsqueeze(2)).mul_((attention * self.key_scale).unsqueeze(1))

        def transposed_product(u: Tensor) -> Tensor:
            u = u * gate
            logits = (spread * u.unsqueeze(2)).sum(1)
            return torch.baddbmm(_weighted_tokens(key_tokens, logits), transposed, u)

        return image, transposed_product


class _SquaredLengths(torch.autograd.Function):
    """The sum of squares over axis 1, whose gradient takes one pass here and three under autograd."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return (x * x).sum(1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * (2 * gradients[0]).unsqueeze(1)


def _radius_squared(centred: Tensor) -> Tensor:
    return _SquaredLengths.apply(centred).amax(1, keepdim=True)


def _spectral_bound(weight: Tensor) -> Tensor:
    """The Schatten 8-norm: never below the spectral norm, and two products to compute."""
    gram = torch.bmm(weight.mT, weight)
    return torch.bmm(gram, gram).square().sum((1, 2), keepdim=True).clamp_min(STATE_BOUND**8) ** 0.125


class VectorCell(nn.Module):
    def __init__(self, initialiser: Initialiser, width: int, contraction: bool) -> None:
        super().__init__()
        self.contraction = contraction
        self.key = Linear(initialiser, width, width, std=0.01, bias=False)
        self.value = Linear(initialiser, width, width)
        self.score = Linear(initialiser, width, 1, bias=False)
        self.weight = initialiser.normal(0.01, width, width)

    def forward(self, x: Tensor) -> VectorProblem:
        mean = x.sum(2) / x.shape[2]
        centred = x + (-mean).unsqueeze(2)  # the softmax ignores what all tokens share
        keys = self.key(centred)
        values = torch.bmm(self.value.weight, centred.flatten(2)).view_as(keys)
        scores = self.score(centred).squeeze(1)
        if self.contraction:
            key_scale = (_radius_squared(keys) * _radius_squared(values) / ATTENTION_BOUND**2 + 1).rsqrt()
            weight = self.weight * (STATE_BOUND / _spectral_bound(self.weight))
        else:
            key_scale = torch.ones_like(scores[:, :1])
            weight = self.weight
        return VectorProblem(keys, key_scale, values, self.value(mean), scores, weight)

    def pool(self, z: Tensor) -> Tensor:
        return z
