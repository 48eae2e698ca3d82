"""Update rules for z = f(z). Each proposes the next iterate from z, f(z) and g = f(z) - z.

No rule mixes samples, and none holds an absolute constant, so scaling a problem scales its iterates.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from deq_rul.equilibrium.fusion import fusable

Update = Callable[[Tensor, Tensor, Tensor], Tensor]
RIDGE = 1e-4  # relative to each residual's own squared length


def dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(1, keepdim=True)  # (member, 1, sample)


def iteration(z: Tensor, image: Tensor, gap: Tensor) -> Tensor:
    """z <- f(z)."""
    return image


def _mixing_weights(gram: Tensor) -> Tensor:
    """The a that sum to 1 and minimise a^T gram a, for a gram of (member, history, history, sample).

    The scaled system is positive definite, so elimination needs no pivots. Written in plain arithmetic,
    it cannot raise and can be captured in a CUDA graph, which `torch.linalg` does not promise.
    """
    size = gram.shape[1]
    identity = torch.eye(size, dtype=gram.dtype, device=gram.device)[:, :, None]
    unit = gram.diagonal(dim1=1, dim2=2).mT.rsqrt()
    system = torch.cat([gram * unit[:, :, None] * unit[:, None] + RIDGE * identity, unit[:, :, None]], 2)
    for i in range(size):
        pivot = system[:, i : i + 1] / system[:, i : i + 1, i : i + 1]
        system = system - (system[:, :, i : i + 1] - identity[:, i : i + 1]) * pivot
    weights = system[:, :, -1] * unit
    weights = weights / weights.sum(1, keepdim=True)
    return torch.where(weights.sum(1, keepdim=True).isfinite(), weights, identity[:, -1])


@fusable
def _overlaps(gaps: list[Tensor]) -> Tensor:
    return torch.cat([dot(gap, gaps[-1]) for gap in gaps], 1)


@fusable
def _blend(images: list[Tensor], weights: Tensor) -> Tensor:
    blend = images[0] * weights[:, :1]
    for i in range(1, len(images)):
        blend.addcmul_(images[i], weights[:, i : i + 1])
    return blend


class Anderson:
    """z <- sum a_i f(z_i), where the a_i sum to 1 and minimise |sum a_i g_i| over the last iterates."""

    def __init__(self, memory: int) -> None:
        self.images: deque[Tensor] = deque(maxlen=memory)
        self.gaps: deque[Tensor] = deque(maxlen=memory)
        self.gram: Tensor | None = None

    def __call__(self, z: Tensor, image: Tensor, gap: Tensor) -> Tensor:
        self.images.append(image)
        self.gaps.append(gap)
        size = len(self.gaps)
        overlaps = _overlaps(list(self.gaps))
        earlier = self.gram
        self.gram = overlaps.new_empty(len(z), size, size, z.shape[2])
        self.gram[:, -1] = self.gram[:, :, -1] = overlaps
        if earlier is None or size == 1:
            return image
        self.gram[:, :-1, :-1] = earlier[:, 1 - size :, 1 - size :]
        return _blend(list(self.images), _mixing_weights(self.gram))


class Broyden:
    """z <- z + H g, where H = I + sum u_i v_i^T tracks (I - J)^-1 by Broyden's "good" secant update."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.terms: list[tuple[Tensor, Tensor]] = []
        self.previous: tuple[Tensor, Tensor] | None = None

    def _apply(self, x: Tensor) -> Tensor:
        return sum((u * dot(v, x) for u, v in self.terms), x)

    def __call__(self, z: Tensor, image: Tensor, gap: Tensor) -> Tensor:
        if len(self.terms) == self.memory:
            self.terms.clear()  # later terms build on earlier ones, so restart rather than drop one
        if self.previous is not None:
            previous_z, previous_gap = self.previous
            moved = z - previous_z
            response = self._apply(previous_gap - gap)
            row = sum((v * dot(u, moved) for u, v in self.terms), moved)
            column = (moved - response) / dot(moved, response)
            self.terms.append((column.nan_to_num(0, 0, 0), row))
        self.previous = z, gap
        return z + self._apply(gap)


class Newton:
    """z <- z + (I - J)^-1 g, with `jacobian(z)` of shape (member, sample, state, state)."""

    def __init__(self, jacobian: Callable[[Tensor], Tensor]) -> None:
        self.jacobian = jacobian

    def __call__(self, z: Tensor, image: Tensor, gap: Tensor) -> Tensor:
        system = torch.eye(z.shape[1], dtype=z.dtype, device=z.device) - self.jacobian(z)
        move = torch.linalg.solve_ex(system, gap.mT[..., None]).result[..., 0].mT
        return torch.where(move.isfinite().all(1, keepdim=True), z + move, image)
