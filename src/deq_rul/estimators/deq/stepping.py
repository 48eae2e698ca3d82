"""One training step's gradients: eagerly, or replayed from a CUDA graph."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from deq_rul.estimators.deq.likelihood import loss
from deq_rul.estimators.deq.network import Network

STATISTICS = ("loss", "residual", "forward_steps", "backward_steps", "most_steps", "unconverged")
PATIENCE = 50  # steps: a new recording costs about as much as this many replays save
_ONE_CAPTURE_AT_A_TIME = threading.Lock()  # a process can capture only one graph at once


class Batch(NamedTuple):
    inputs: Tensor  # (member, channel, position, sample)
    target: Tensor  # (member, sample): capped RUL over the horizon
    exact: Tensor  # (member, sample): 1 where the target is a failure, 0 where it is a lower bound
    masks: Tensor  # (member, hidden units, sample): dropout factors


def gradients(network: Network, batch: Batch, budget: int | None = None) -> Tensor:
    """Set every parameter's `grad`, and return the STATISTICS as (statistic, member)."""
    state, equilibrium = network(batch.inputs, budget)
    losses = loss(network.head(state, batch.masks), batch.target, batch.exact)
    parameters = network.weights
    slopes = torch.autograd.grad(losses.sum(), parameters, materialize_grads=True)
    for parameter, slope in zip(parameters, slopes, strict=True):
        parameter.grad = slope.contiguous()
    forward = equilibrium.forward
    backward = equilibrium.backward or forward
    by_sample = torch.cat([forward.residual, forward.steps, backward.steps], 1)
    most_steps = by_sample[:, 1:].amax((1, 2))
    unconverged = ~(forward.converged & backward.converged)
    return torch.cat([losses.detach()[None], by_sample.mean(2).T, most_steps[None], unconverged.sum(2).T])


Recorder = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]


def record_cuda_graph(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Capture `work`, after the warm-up on a side stream that capture requires."""
    with _ONE_CAPTURE_AT_A_TIME:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                work()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # other threads may go on using the card
            result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class ReplayedStep:
    """`gradients` from a recording in which each solve takes a fixed number of evaluations, the budget.

    The host looks once a step. If a sample was short of the tolerance, the step is recorded again with a
    larger budget and repeated before any weight moves, so results match the eager step's. The budget falls
    again when a run of steps has needed much less.
    """

    def __init__(self, network: Network, record: Recorder = record_cuda_graph, budget: int = 8) -> None:
        self.network = network
        self.record = record
        self.limit = network.settings.solver.max_steps
        self.slots: Batch | None = None
        self._set_budget(budget)

    def _set_budget(self, budget: int) -> None:
        self.budget = min(budget, self.limit)
        self.replay: Callable[[], Tensor] | None = None
        self.recent_needs: deque[int] = deque(maxlen=PATIENCE)

    def __call__(self, batch: Batch) -> Tensor:
        slots = self.slots = self.slots or Batch(*(torch.empty_like(part) for part in batch))
        for slot, part in zip(slots, batch, strict=True):
            slot.copy_(part)
        if len(self.recent_needs) == PATIENCE and (enough := _with_margin(max(self.recent_needs))) < 0.75 * self.budget:
            self._set_budget(enough)
        while True:
            self.replay = self.replay or self.record(lambda: gradients(self.network, slots, self.budget))
            statistics = self.replay().clone()
            needed, unconverged = statistics[-2:].amax(1).tolist()
            if self.budget == self.limit or not unconverged:
                self.recent_needs.append(int(needed))
                return statistics
            self._set_budget(_with_margin(self.budget))


def _with_margin(budget: int) -> int:
    return budget + max(2, budget // 3)


def stepper(network: Network) -> Callable[[Batch], Tensor]:
    """The fastest way to `gradients` on the network's device."""
    solver = network.settings.solver  # Newton's linear solves may consult the host, which a graph forbids
    if network.head.last.weight.is_cuda and "newton" not in (solver.forward, solver.backward):
        return ReplayedStep(network)
    return partial(gradients, network)
