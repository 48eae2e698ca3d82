"""Gradients through a fixed point by the implicit function theorem.

With z = f(z; w) and J = df/dz there, dL/dw = u^T df/dw, where u = dL/dz + J^T u. That is a second
fixed-point problem, so memory does not grow with the number of steps that either solve takes.
"""

import weakref
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from deq_rul.equilibrium.solvers import FixedPointSolver, Map, Solution


class Problem(Protocol):
    """A map whose fixed point is wanted, with its inputs already bound."""

    def start(self) -> Tensor:
        """The first iterate, (member, state, sample)."""

    def __call__(self, z: Tensor) -> Tensor:
        """f(z)."""

    def linearise(self, z: Tensor) -> tuple[Tensor, Map]:
        """f(z), differentiable in the bound inputs, and the map u -> J^T u at z."""


@dataclass
class Equilibrium:
    value: Tensor
    forward: Solution
    backward: Solution | None = None  # set once a gradient has passed through `value`


def _matrix(transposed_product: Map, like: Tensor) -> Tensor:
    """J^T for each sample, (member, sample, state, state), from the map u -> J^T u."""
    basis = torch.eye(like.shape[1], dtype=like.dtype, device=like.device)
    return torch.vmap(transposed_product)(basis[:, None, :, None].expand(-1, *like.shape)).permute(1, 3, 2, 0)


def find_equilibrium(
    problem: Problem, forward: FixedPointSolver, backward: FixedPointSolver, budget: int | None = None
) -> Equilibrium:
    """Solve the problem with `forward`. Under autograd, its value carries the gradient that `backward` solves for."""

    def jacobian(z: Tensor) -> Tensor:
        return _matrix(problem.linearise(z)[1], z).mT

    solution = forward.solve(problem, problem.start(), jacobian, budget)
    if not torch.is_grad_enabled():
        return Equilibrium(solution.image, solution)
    image, transposed_product = problem.linearise(solution.value)
    equilibrium = Equilibrium(image, solution)
    reference = weakref.ref(equilibrium)  # the hook lives on the value: a strong reference would be a cycle

    def implicit_gradient(gradient: Tensor) -> Tensor:
        # Solved at unit size, so that no scale of the loss can underflow or overflow the residual.
        size = gradient.abs().amax(1, keepdim=True).clamp_min_(torch.finfo(gradient.dtype).tiny)
        unit_gradient = gradient / size
        adjoint = backward.solve(
            lambda u: transposed_product(u).add_(unit_gradient),
            unit_gradient,
            lambda u: _matrix(transposed_product, u),
            budget,
        )
        if (owner := reference()) is not None:
            owner.backward = adjoint
        return adjoint.value * size

    image.register_hook(implicit_gradient)
    return equilibrium
