"""The training loop, for any number of members at once."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from deq_rul.config import EstimatorSettings, Training
from deq_rul.equilibrium.fusion import fusing
from deq_rul.errors import InputError
from deq_rul.estimators.deq.batches import batches
from deq_rul.estimators.deq.examples import ExampleSource
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.optimiser import Optimiser
from deq_rul.estimators.deq.stepping import STATISTICS, stepper

# With no setting, the steps grow as the root of the rows. Past the most, out-of-fold error no longer falls.
STEPS_PER_ROOT_ROW = 7
FEWEST_STEPS = 150
MOST_STEPS = 1000
REPORTED_EPOCHS = 25  # stretches reported as epochs when training is counted in steps
WARM_UP = 0.05  # of the steps
WORTH_COMPILING = 1000  # steps of the paper cell

Weights = dict[str, np.ndarray]  # each with a leading axis of members


class Schedule(NamedTuple):
    steps: int
    epoch_steps: int

    @classmethod
    def of(cls, settings: Training, rows: int) -> Self:
        """For a fleet of so many trainable rows, of which a member trains on all but one fold."""
        if settings.epochs:
            epoch_steps = max(rows * (settings.folds - 1) // settings.folds // settings.batch, 1)
            return cls(settings.epochs * epoch_steps, epoch_steps)
        steps = settings.steps or int(np.clip(STEPS_PER_ROOT_ROW * rows**0.5, FEWEST_STEPS, MOST_STEPS))
        return cls(steps, max(steps // REPORTED_EPOCHS, 1))

    def learning_rate(self, settings: Training, step: int) -> float:
        """Halved every few epochs as in the paper, or else a short warm-up and a straight line to zero."""
        if settings.halve_every:
            return settings.learning_rate * 0.5 ** (step // self.epoch_steps // settings.halve_every)
        rising = (step + 1) / (WARM_UP * self.steps)
        falling = (1 - step / self.steps) / (1 - WARM_UP)
        return settings.learning_rate * min(rising, falling, 1)


def _by_epoch(history: np.ndarray, members: Sequence[int], schedule: Schedule) -> pd.DataFrame:
    """From (step, statistic, member)."""
    table = pd.DataFrame(history.mT.reshape(-1, len(STATISTICS)), columns=list(STATISTICS), dtype=float)
    table["member"] = np.tile(members, schedule.steps)
    table["epoch"] = np.repeat(np.arange(schedule.steps) // schedule.epoch_steps + 1, len(members))
    summary = dict.fromkeys(STATISTICS, "mean") | {"most_steps": "max", "unconverged": "sum"}
    return table.groupby(["member", "epoch"]).agg(summary).reset_index()


def train(
    settings: EstimatorSettings,
    shape: tuple[int, int],
    sources: dict[int, ExampleSource],
    schedule: Schedule,
    device: torch.device,
) -> tuple[Weights, pd.DataFrame]:
    """Weights, and STATISTICS by member and epoch. `sources` has each member's examples under its number."""
    seeds = [settings.seed * 1000 + member for member in sources]
    network = Network(settings, shape, seeds).to(device)
    optimiser = Optimiser(network, settings.training)
    take_step = stepper(network)
    compiled = settings.compute.compile
    if compiled == "auto":
        compiled = settings.network.cell == "paper" and schedule.steps >= WORTH_COMPILING
    silent = None if settings.compute.progress and 0 in sources else True  # None: unless the output is a terminal

    history = torch.zeros(schedule.steps, len(STATISTICS), len(seeds), device=device)
    stream = batches(network, list(sources.values()), seeds, device)
    with fusing(compiled and device.type == "cpu"), torch.enable_grad():
        for step in tqdm(range(schedule.steps), "training", leave=False, disable=silent):
            history[step] = take_step(next(stream))
            optimiser.step(schedule.learning_rate(settings.training, step))

    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise InputError("Training diverged. Lower training.learning_rate, or keep network.contraction on.")
    return weights, _by_epoch(history.cpu().numpy(), list(sources), schedule)
