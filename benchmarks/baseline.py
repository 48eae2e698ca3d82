"""Both networks as a competent researcher would write them: plain eager PyTorch on TorchDEQ.

Keys and values are computed outside the solver, and the solver is TorchDEQ's fastest on these cells.
"""

import math

import torch
from torch import nn
from torch.nn import functional
from torchdeq import get_deq

from deq_rul.estimators.deq.likelihood import loss
from deq_rul.estimators.deq.stepping import gradients
from deq_rul.estimators.deq.vector_cell import ATTENTION_BOUND, STATE_BOUND


class Encoder(nn.Module):
    def __init__(self, inputs, channels, positions):
        super().__init__()
        self.embed = nn.Conv1d(inputs, channels, 1, bias=False)
        self.position = nn.Parameter(torch.zeros(channels, positions)) if positions else None
        self.first = nn.Conv1d(channels, channels, 3, padding=1, bias=False)
        self.second = nn.Conv1d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.GroupNorm(4, 2 * channels)

    def forward(self, x):
        x = self.embed(x) if self.position is None else self.embed(x) + self.position
        low = self.first(x.relu()).relu()
        return self.norm(torch.cat([low, self.second(low).relu()], 1))


class PaperCell(nn.Module):
    def __init__(self, width, features):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(features, features) for _ in range(4))
        self.norm = nn.GroupNorm(4, width)

    def forward(self, x):
        keys, values = self.key(x) / math.sqrt(x.shape[2]), self.value(x)

        def f(z):
            attention = torch.einsum("bci,bcj->bcij", self.query(z), keys).softmax(-1)
            return self.norm(self.out(torch.einsum("bcij,bcj->bci", attention, values) + z).relu())

        return f, torch.zeros_like(x)


class VectorCell(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.key, self.value = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.score = nn.Linear(width, 1, bias=False)
        self.weight = nn.Parameter(torch.zeros(width, width))

    def forward(self, x):
        x = x.transpose(1, 2)
        keys, values, scores = self.key(x), self.value(x), self.score(x).squeeze(2)
        radii = [(t - t.mean(1, keepdim=True)).norm(dim=2).amax(1) for t in (keys, values)]
        keys = keys / (1 + (radii[0] * radii[1] / ATTENTION_BOUND) ** 2).sqrt()[:, None, None]
        gram = self.weight.T @ self.weight
        weight = self.weight * (STATE_BOUND / ((gram @ gram).norm() ** 0.25).clamp_min(STATE_BOUND))

        def f(z):
            attention = (torch.einsum("btd,bd->bt", keys, z) + scores).softmax(1)
            return (torch.einsum("bt,btd->bd", attention, values) + functional.linear(z, weight)).relu()

        return f, torch.zeros_like(x[:, 0])


class Baseline(nn.Module):
    """One member of one of our networks, with its weights."""

    def __init__(self, network, member, solver="fixed_point_iter"):
        super().__init__()
        settings, (inputs, positions) = network.settings, network.shape
        width, hidden = network.head.first.weight.shape[2], network.head.hidden
        self.encoder = Encoder(inputs, width // 2, positions if settings.inputs.kind == "tokens" else 0)
        self.cell = PaperCell(width, positions) if settings.network.cell == "paper" else VectorCell(width)
        sizes = {"first": (width, hidden[0]), "second": hidden, "last": (hidden[1], network.head.last.weight.shape[1])}
        self.head = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        self.dropout = settings.network.dropout
        limits = {"max_iter": settings.solver.max_steps, "tol": settings.solver.tolerance, "stop_mode": "rel"}
        both = {f"{side}_{name}": value for side in "fb" for name, value in (limits | {"solver": solver}).items()}
        self.deq = get_deq(ift=True, **both)
        self.to(network.head.first.weight)
        self.load_state_dict(self.arranged(network.state_dict(), member))

    def arranged(self, tensors, member):
        """One member's weights or gradients, in this module's layout."""
        arranged = {}
        for name, own in self.named_parameters():
            tensor = tensors[name][member]
            if own.ndim == 3:  # our kernels are (out, tap, in), flattened
                tensor = tensor.unflatten(1, (own.shape[2], -1)).transpose(1, 2)
            arranged[name] = tensor.reshape(own.shape)
        return arranged

    def state(self, x):
        states, _ = self.deq(*self.cell(self.encoder(x)))
        return states[-1].mean(2) if states[-1].ndim == 3 else states[-1]

    def outputs(self, state, masks=None):
        """With dropout of its own, unless `masks` are given for a comparison."""
        sizes = [self.head[name].out_features for name in ("first", "second")]
        for name, mask in zip(("first", "second"), [None] * 2 if masks is None else masks.split(sizes, 1), strict=True):
            state = self.head[name](state).relu()
            state = functional.dropout(state, self.dropout) if mask is None else state * mask
        return self.head["last"](state)

    def loss(self, x, target, exact, masks=None):
        return loss(self.outputs(self.state(x), masks).T[None], target[None], exact[None])[0]


def member_batch(batch, member):
    """One member's part of one of our batches, samples first."""
    x = batch.inputs[member].permute(2, 0, 1).contiguous()
    return x, batch.target[member], batch.exact[member], batch.masks[member].T


def disagreement(network, batch):
    """How far the first member's outputs and gradients are from the baseline's, relative to their size."""
    baseline, (x, target, exact, masks) = Baseline(network, 0), member_batch(batch, 0)
    gradients(network, batch)
    baseline.loss(x, target, exact, masks).backward()
    ours = baseline.arranged({name: weight.grad for name, weight in network.named_parameters()}, 0)
    slopes = max((ours[name] - own.grad).norm() / own.grad.norm() for name, own in baseline.named_parameters())
    with torch.no_grad():
        theirs = baseline.outputs(baseline.state(x), masks)
        outputs = (network.head(network(batch.inputs)[0], batch.masks)[0].T - theirs).norm() / theirs.norm()
    return outputs.item(), slopes.item()
