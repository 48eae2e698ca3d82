"""The fixed-point loop that all update rules share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from deq_rul.equilibrium import updates
from deq_rul.equilibrium.fusion import fusable

Map = Callable[[Tensor], Tensor]
Method = Literal["iteration", "anderson", "broyden", "newton"]
CHECK_EVERY = 8  # evaluations between looks at the host, on devices where a look stalls the queue


class Solution(NamedTuple):
    value: Tensor  # (member, state, sample): the fixed point, or the last iterate before a failure
    image: Tensor  # f(value)
    residual: Tensor  # (member, 1, sample): |f(z) - z| / |f(z)|
    steps: Tensor  # (member, 1, sample): evaluations of f that the sample needed
    converged: Tensor  # (member, 1, sample)


@fusable
def _measure(z: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    gap = image - z
    size = updates.dot(image, image).clamp_min_(torch.finfo(z.dtype).tiny)
    return gap, updates.dot(gap, gap).div_(size)


@fusable
def _advance(active: Tensor, proposal: Tensor, z: Tensor) -> Tensor:
    """`torch.where(active, proposal, z)`, which is several times slower on a CPU."""
    return torch.lerp(z, proposal.nan_to_num(0, 0, 0), active.to(z.dtype))


@dataclass(frozen=True)
class FixedPointSolver:
    """Solves z = f(z) for every sample, and freezes each as it meets the tolerance or turns NaN."""

    method: Method = "iteration"  # the update rule: `updates` has each one's formula
    tolerance: float = 1e-4  # on the relative residual |f(z) - z| / |f(z)|
    max_steps: int = 200  # evaluations of f, after which a sample is reported unconverged
    memory: int = 5  # Anderson's history. Broyden restarts after twice as many steps

    def _update_rule(self, jacobian: Map | None) -> updates.Update:
        if self.method == "anderson":
            return updates.Anderson(self.memory)
        if self.method == "broyden":
            return updates.Broyden(2 * self.memory)
        if self.method == "iteration":
            return updates.iteration
        if jacobian is None:
            raise ValueError("Newton's method needs the map's Jacobian; pass one or choose another method.")
        return updates.Newton(jacobian)

    @torch.no_grad()
    def solve(self, f: Map, start: Tensor, jacobian: Map | None = None, budget: int | None = None) -> Solution:
        """The fixed point of `f`, from `start`.

        `jacobian` gives df/dz as (member, sample, state, state), for Newton's method. With a `budget`, exactly
        that many evaluations run and the host is never consulted, as a CUDA graph requires.
        """
        update = self._update_rule(jacobian)
        limit = budget or self.max_steps
        check_every = 1 if start.is_cpu else CHECK_EVERY
        z = start
        active_by_step = []
        for step in range(1, limit + 1):
            image = f(z)
            gap, squared_residual = _measure(z, image)
            active = squared_residual > self.tolerance**2  # false for NaN
            active_by_step.append(active)
            checked = budget is None and step % check_every == 0
            moving = int(active.count_nonzero()) if checked else None
            if step == limit or moving == 0:
                break
            proposal = update(z, image, gap)
            z = proposal if moving == active.numel() else _advance(active, proposal, z)
        steps = (torch.stack(active_by_step).sum(0) + 1).clamp_max(limit)
        return Solution(z, image, squared_residual.sqrt(), steps, squared_residual <= self.tolerance**2)
