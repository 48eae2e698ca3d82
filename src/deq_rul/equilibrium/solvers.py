"""The fixed-point loop that all update rules share."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from deq_rul.config import Method, Solver
from deq_rul.equilibrium import updates
from deq_rul.equilibrium.fusion import fusable

Map = Callable[[Tensor], Tensor]
CHECK_EVERY = 8  # evaluations between looks at the host, on devices where a look stalls the queue


class Solution(NamedTuple):
    value: Tensor  # (member, state, sample): the fixed point, or the last iterate before a failure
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
    return torch.where(active, proposal, z)


def _rule(method: Method, memory: int, jacobian: Map | None) -> updates.Update:
    if method == "anderson":
        return updates.Anderson(memory)
    if method == "broyden":
        return updates.Broyden(2 * memory)
    if method == "iteration":
        return updates.iteration
    if jacobian is None:
        raise ValueError("Newton's method needs the map's Jacobian; pass one or choose another method.")
    return updates.Newton(jacobian)


@torch.no_grad()
def solve(
    f: Map,
    start: Tensor,
    method: Method,
    settings: Solver,
    jacobian: Map | None = None,
    budget: int | None = None,
) -> Solution:
    """Solve z = f(z) for every sample, freezing each as it meets the tolerance or turns NaN.

    With a `budget`, exactly that many evaluations run and the host is never consulted, as a CUDA
    graph requires. Samples that needed more are reported unconverged.
    """
    update = _rule(method, settings.memory, jacobian)
    limit, bound = budget or settings.max_steps, settings.tolerance**2
    watched = budget is None and start.is_cpu
    z, actives = start, []
    for step in range(1, limit + 1):
        image = f(z)
        gap, squared = _measure(z, image)
        active = squared > bound  # false for NaN
        actives.append(active)
        look = watched or (budget is None and step % CHECK_EVERY == 0)
        moving = int(active.count_nonzero()) if look else None
        if step == limit or moving == 0:
            break
        proposal = update(z, image, gap)
        z = proposal if moving == active.numel() else _advance(active, proposal, z)
    steps = (torch.stack(actives).sum(0) + 1).clamp_max(limit)
    return Solution(z, squared.sqrt(), steps, squared <= bound)
