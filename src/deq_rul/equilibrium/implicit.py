"""Gradients through a fixed point by the implicit function theorem.

With z = f(z; w) and J = df/dz there, dL/dw = u^T df/dw, where u = dL/dz + J^T u. That is a second
fixed-point problem, so memory does not grow with the number of steps that either solve takes.
"""

import weakref
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from deq_rul.config import Solver
from deq_rul.equilibrium.solvers import Map, Solution, solve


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


def _matrix(pull: Map, like: Tensor) -> Tensor:
    """J^T for each sample, (member, sample, state, state), from the map u -> J^T u."""
    basis = torch.eye(like.shape[1], dtype=like.dtype, device=like.device)
    return torch.vmap(pull)(basis[:, None, :, None].expand(-1, *like.shape)).permute(1, 3, 2, 0)


def find_equilibrium(problem: Problem, settings: Solver, budget: int | None = None) -> Equilibrium:
    """Solve the problem. Under autograd, its value carries the implicit gradient."""

    def jacobian(z: Tensor) -> Tensor:
        return _matrix(problem.linearise(z)[1], z).mT

    forward = solve(problem, problem.start(), settings.forward, settings, jacobian, budget)
    if not torch.is_grad_enabled():
        return Equilibrium(problem(forward.value), forward)
    image, pull = problem.linearise(forward.value)
    found = Equilibrium(image, forward)
    reference = weakref.ref(found)  # the hook lives on the value: a strong reference would be a cycle

    def adjoint(gradient: Tensor) -> Tensor:
        # Solved at unit size, so that no scale of the loss can underflow or overflow the residual.
        size = gradient.abs().amax(1, keepdim=True).clamp_min_(torch.finfo(gradient.dtype).tiny)
        unit = gradient / size
        backward = solve(
            lambda u: pull(u).add_(unit),
            unit,
            settings.backward,
            settings,
            lambda u: _matrix(pull, u),
            budget,
        )
        if (owner := reference()) is not None:
            owner.backward = backward
        return backward.value * size

    image.register_hook(adjoint)
    return found
