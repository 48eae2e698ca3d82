"""The whole network: convolution block, equilibrium, dropout head."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from deq_rul.config import EstimatorSettings
from deq_rul.equilibrium.implicit import Equilibrium, Problem, find_equilibrium
from deq_rul.equilibrium.solvers import FixedPointSolver, Solution
from deq_rul.estimators.deq.layers import Convolution, GroupNorm, Initialiser, Linear
from deq_rul.estimators.deq.paper_cell import PaperCell
from deq_rul.estimators.deq.vector_cell import VectorCell


class Encoder(nn.Module):
    """The paper's Figure 3: three convolutions, the last two concatenated and normalised."""

    def __init__(self, initialiser: Initialiser, shape: tuple[int, int], channels: int, published: bool) -> None:
        super().__init__()
        std = 0.01 if published else None
        self.embed = Linear(initialiser, shape[0], channels, std, bias=False)
        self.position = None if published else initialiser.normal(0.3, channels, shape[1], 1)
        self.first = Convolution(initialiser, channels, std)
        self.second = Convolution(initialiser, channels, std)
        self.norm = GroupNorm(initialiser, 2 * channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)  # (member, channel, position, sample)
        low = self.first((x if self.position is None else x + self.position).relu()).relu()
        return self.norm(torch.cat([low, self.second(low).relu()], 1))


class Head(nn.Module):
    def __init__(self, initialiser: Initialiser, width: int, hidden: tuple[int, int], outputs: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.first = Linear(initialiser, width, hidden[0])
        self.second = Linear(initialiser, *hidden)
        self.last = Linear(initialiser, hidden[1], outputs)

    def forward(self, state: Tensor, masks: Tensor) -> Tensor:
        """`masks` are the dropout factors of both hidden layers, (member, hidden units, sample)."""
        first, second = masks.split(list(self.hidden), 1)
        return self.last(self.second(self.first(state).relu() * first).relu() * second)


class Network(nn.Module):
    """One member for each seed. `shape` is the (channels, positions) of a sample."""

    def __init__(self, settings: EstimatorSettings, shape: tuple[int, int], seeds: Sequence[int]) -> None:
        super().__init__()
        self.settings = settings
        self.shape = shape
        self.members = len(seeds)
        solver = settings.solver
        self.forward_solver = FixedPointSolver(solver.forward, solver.tolerance, solver.max_steps, solver.memory)
        self.backward_solver = replace(self.forward_solver, method=solver.backward)

        design = settings.network
        initialiser = Initialiser(seeds)
        channels = design.channels or 2 * shape[0]
        width = 2 * channels
        self.encoder = Encoder(initialiser, shape, channels, published=settings.inputs.kind == "window")
        self.cell: PaperCell | VectorCell
        if design.cell == "paper":
            self.cell = PaperCell(initialiser, width, shape[1])
        else:
            self.cell = VectorCell(initialiser, width, design.contraction)
        self.head = Head(initialiser, width, design.head or (2 * width, width), 1 if design.output == "point" else 2)

    @classmethod
    def holding(cls, weights: Mapping[str, np.ndarray], settings: EstimatorSettings, shape: tuple[int, int]) -> Self:
        network = cls(settings, shape, range(len(weights["head.last.weight"])))
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network

    @cached_property
    def weights(self) -> list[nn.Parameter]:
        """`parameters()`, listed once and not at every step."""
        return list(self.parameters())

    @property
    def size(self) -> int:
        """Trainable parameters of one member."""
        return sum(parameter[0].numel() for parameter in self.parameters())

    def forward(self, x: Tensor, budget: int | None = None) -> tuple[Tensor, Equilibrium]:
        """The head's input (member, width, sample), from x (member, channel, position, sample)."""
        problem = self.cell(self.encoder(x))
        if steps := self.settings.network.explicit_steps:
            equilibrium = _unrolled(problem, steps)
        else:
            equilibrium = find_equilibrium(problem, self.forward_solver, self.backward_solver, budget)
        return self.cell.pool(equilibrium.value), equilibrium


def _unrolled(problem: Problem, steps: int) -> Equilibrium:
    """The cell applied a fixed number of times, in place of a solve."""
    z = torch.zeros_like(problem.start())
    for _ in range(steps):
        z = problem(z)
    residual = torch.zeros_like(z[:, :1])
    return Equilibrium(z, Solution(z, z, residual, steps=residual + steps, converged=residual == 0))
