"""Each solver on the same trained cell and inputs: evaluations and time to the tolerance."""

import timeit
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
import torch

from deq_rul.config import Settings
from deq_rul.equilibrium.implicit import find_equilibrium
from deq_rul.equilibrium.solvers import FixedPointSolver, Method
from deq_rul.estimators.deq.examples import RealRows
from deq_rul.estimators.deq.network import Network
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.stages import fit_lives

REFERENCE = FixedPointSolver("anderson", tolerance=1e-6)


@torch.no_grad()
def compare_solvers(train: Lives, fleet: FleetInfo, settings: Settings) -> pd.DataFrame:
    """On one member of the network, fitted alone, and one batch of real rows."""
    fitted = fit_lives(train, fleet, settings.changed({"estimators": ["network"]}))
    featuriser = fitted.model.featuriser
    network = Network.holding(fitted.trained.state("network", 0).arrays, settings, featuriser.shape)
    rows = RealRows(featuriser.read(train), featuriser)
    examples = rows.draw(np.random.default_rng(settings.seed), settings.training.batch)
    problem = network.cell(network.encoder(torch.from_numpy(examples.inputs)[None]))
    reference = find_equilibrium(problem, REFERENCE, REFERENCE).value

    table = []
    for method in get_args(Method):
        if method == "newton" and settings.network.cell == "paper":
            continue
        solver = replace(network.forward_solver, method=method)
        solve = partial(find_equilibrium, problem, solver, solver)
        equilibrium = solve()
        table.append(
            {
                "solver": method,
                "mean_evaluations": equilibrium.forward.steps.float().mean().item(),
                "most_evaluations": equilibrium.forward.steps.max().item(),
                "milliseconds": 1000 * min(timeit.repeat(solve, number=1, repeat=7)),
                "unconverged": (~equilibrium.forward.converged).sum().item(),
                "largest_error": ((equilibrium.value - reference).norm(dim=1) / reference.norm(dim=1)).max().item(),
            }
        )
    return pd.DataFrame(table)
