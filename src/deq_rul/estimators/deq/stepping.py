"""One training step's gradients: eagerly, or replayed from a CUDA graph."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from deq_rul.estimators.deq.likelihood import loss
from deq_rul.estimators.deq.network import Network

STATISTICS = ("loss", "residual", "forward_steps", "backward_steps", "unconverged")


class Batch(NamedTuple):
    inputs: Tensor  # (member, channel, position, sample)
    target: Tensor  # (member, sample): capped RUL over the horizon
    exact: Tensor  # (member, sample): 1 where the target is a failure, 0 where it is a lower bound
    masks: Tensor  # (member, hidden units, sample): dropout factors


def gradients(network: Network, batch: Batch, budget: int | None = None) -> Tensor:
    """Set every parameter's `grad`, and return the STATISTICS as (statistic, member)."""
    state, found = network(batch.inputs, budget)
    losses = loss(network.head(state, batch.masks), batch.target, batch.exact)
    parameters = list(network.parameters())
    slopes = torch.autograd.grad(losses.sum(), parameters, materialize_grads=True)
    for parameter, slope in zip(parameters, slopes, strict=True):
        parameter.grad = slope.contiguous()
    forward, backward = found.forward, found.backward or found.forward
    failed = ~(forward.converged & backward.converged)
    means = torch.cat([forward.residual, forward.steps, backward.steps], 1).mean(2)
    return torch.cat([losses.detach()[None], means.T, failed.sum(2).T])


Recorder = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]


def record_cuda_graph(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Capture `work`, after the warm-up on a side stream that capture requires."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class ReplayedStep:
    """`gradients` from a recording in which each solve takes a fixed number of evaluations.

    The host looks once a step. If a sample was short of the tolerance, the step is recorded again
    with a larger budget and repeated before any weight moves, so results match the eager step's.
    """

    def __init__(self, network: Network, record: Recorder = record_cuda_graph, budget: int = 8) -> None:
        self.network, self.record = network, record
        self.budget = min(budget, network.settings.solver.max_steps)
        self.slots: Batch | None = None
        self.replay: Callable[[], Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        slots = self.slots = self.slots or Batch(*(torch.empty_like(part) for part in batch))
        for slot, part in zip(slots, batch, strict=True):
            slot.copy_(part)
        limit = self.network.settings.solver.max_steps
        while True:
            self.replay = self.replay or self.record(lambda: gradients(self.network, slots, self.budget))
            statistics = self.replay().clone()
            if self.budget == limit or not statistics[-1].any():
                return statistics
            self.budget, self.replay = min(limit, self.budget + max(2, self.budget // 3)), None


def stepper(network: Network) -> Callable[[Batch], Tensor]:
    """The fastest way to `gradients` on the network's device."""
    solver = network.settings.solver  # Newton's linear solves may consult the host, which a graph forbids
    if network.head.last.weight.is_cuda and "newton" not in (solver.forward, solver.backward):
        return ReplayedStep(network)
    return partial(gradients, network)
