"""Each solver on the same trained cell and inputs: evaluations and time to the tolerance."""

import timeit
from typing import get_args

import numpy as np
import pandas as pd
import torch

from deq_rul.config import Method
from deq_rul.equilibrium.implicit import find_equilibrium
from deq_rul.estimators.deq.examples import RealRows
from deq_rul.estimators.deq.network import Network
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Predictor


@torch.no_grad()
def compare_solvers(predictor: Predictor, lives: Lives) -> pd.DataFrame:
    settings, featuriser = predictor.manifest.settings, predictor.manifest.featuriser
    network = Network.holding({k: v[:1] for k, v in predictor.weights.items()}, settings, featuriser.shape)
    examples = RealRows(lives, featuriser).draw(np.random.default_rng(settings.seed), settings.training.batch)
    problem = network.cell(network.encoder(torch.from_numpy(examples.inputs)[None]))
    tight = settings.solver.model_copy(update={"forward": "anderson", "tolerance": 1e-6})
    reference, rows = find_equilibrium(problem, tight).value, []
    for method in get_args(Method):
        if method == "newton" and settings.network.cell == "paper":
            continue
        solver = settings.solver.model_copy(update={"forward": method})
        found = find_equilibrium(problem, solver)
        seconds = timeit.repeat(lambda solver=solver: find_equilibrium(problem, solver), number=1, repeat=7)  # type: ignore[misc]
        rows.append(
            {
                "solver": method,
                "mean_evaluations": found.forward.steps.float().mean().item(),
                "most_evaluations": found.forward.steps.max().item(),
                "milliseconds": 1000 * min(seconds),
                "unconverged": (~found.forward.converged).sum().item(),
                "largest_error": ((found.value - reference).norm(dim=1) / reference.norm(dim=1)).max().item(),
            }
        )
    return pd.DataFrame(rows)
