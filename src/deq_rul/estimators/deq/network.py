"""The whole network: convolution block, equilibrium, dropout head."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from deq_rul.config import Settings
from deq_rul.equilibrium.implicit import Equilibrium, find_equilibrium
from deq_rul.equilibrium.solvers import Solution
from deq_rul.estimators.deq.layers import Convolution, Draws, GroupNorm, Linear
from deq_rul.estimators.deq.paper_cell import PaperCell
from deq_rul.estimators.deq.vector_cell import VectorCell


class Encoder(nn.Module):
    """The paper's Figure 3: three convolutions, the last two concatenated and normalised."""

    def __init__(self, draws: Draws, shape: tuple[int, int], channels: int, published: bool) -> None:
        super().__init__()
        std = 0.01 if published else None
        self.embed = Linear(draws, shape[0], channels, std, bias=False)
        self.position = None if published else draws.normal(0.3, channels, shape[1], 1)
        self.first = Convolution(draws, channels, std)
        self.second = Convolution(draws, channels, std)
        self.norm = GroupNorm(draws, 2 * channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)  # (member, channel, position, sample)
        low = self.first((x if self.position is None else x + self.position).relu()).relu()
        return self.norm(torch.cat([low, self.second(low).relu()], 1))


class Head(nn.Module):
    def __init__(self, draws: Draws, width: int, hidden: tuple[int, int], outputs: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.first = Linear(draws, width, hidden[0])
        self.second = Linear(draws, *hidden)
        self.last = Linear(draws, hidden[1], outputs)

    def forward(self, state: Tensor, masks: Tensor) -> Tensor:
        """`masks` are the dropout factors of both hidden layers, (member, hidden units, sample)."""
        first, second = masks.split(list(self.hidden), 1)
        return self.last(self.second(self.first(state).relu() * first).relu() * second)


class Network(nn.Module):
    """One member for each seed. `shape` is the (channels, positions) of a sample."""

    def __init__(self, settings: Settings, shape: tuple[int, int], seeds: Sequence[int]) -> None:
        super().__init__()
        self.settings, self.shape, self.members = settings, shape, len(seeds)
        design, draws = settings.network, Draws(seeds)
        channels = design.channels or 2 * shape[0]
        width = 2 * channels
        self.encoder = Encoder(draws, shape, channels, published=settings.inputs.kind == "window")
        self.cell: PaperCell | VectorCell = (
            PaperCell(draws, width, shape[1])
            if design.cell == "paper"
            else VectorCell(draws, width, design.contraction)
        )
        self.head = Head(draws, width, design.head or (2 * width, width), 1 if design.output == "point" else 2)

    @classmethod
    def holding(cls, weights: dict[str, Tensor], settings: Settings, shape: tuple[int, int]) -> Self:
        network = cls(settings, shape, range(len(weights["head.last.weight"])))
        network.load_state_dict(weights)
        return network

    @property
    def size(self) -> int:
        """Trainable parameters of one member."""
        return sum(parameter[0].numel() for parameter in self.parameters())

    def forward(self, x: Tensor, budget: int | None = None) -> tuple[Tensor, Equilibrium]:
        """The head's input (member, width, sample), from x (member, channel, position, sample)."""
        problem = self.cell(self.encoder(x))
        if steps := self.settings.network.explicit_steps:
            z = torch.zeros_like(problem.start())
            for _ in range(steps):
                z = problem(z)
            zero = torch.zeros_like(z[:, :1])
            found = Equilibrium(z, Solution(z, zero, zero + steps, zero == 0))
        else:
            found = find_equilibrium(problem, self.settings.solver, budget)
        return self.cell.pool(found.value), found
