"""The training loop, for any number of members at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from deq_rul.config import Settings, Training
from deq_rul.equilibrium.fusion import fusing
from deq_rul.errors import InputError
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.examples import Source
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.optimiser import Optimiser
from deq_rul.estimators.deq.stepping import STATISTICS, Batch, stepper

BLOCK_SAMPLES = 8192  # drawn at a time for each member
PERIODS = 25  # stretches reported as epochs when training is counted in steps
WORTH_COMPILING = 1000  # steps of the paper cell


def batches(network: Network, sources: Sequence[Source], seeds: Sequence[int], device: torch.device) -> Iterator[Batch]:
    """Batches without end. Each member's examples and dropout come from its own generator."""
    size, units = network.settings.training.batch, sum(network.head.hidden)
    steps = max(1, BLOCK_SAMPLES // size)
    generators = [np.random.default_rng(seed) for seed in seeds]
    dropped = round(256 * network.settings.network.dropout)

    def stacked(parts: Sequence[np.ndarray]) -> Tensor:
        by_step = [np.moveaxis(part.reshape(*part.shape[:-1], steps, size), -2, 0) for part in parts]
        return torch.from_numpy(np.stack(by_step, 1)).contiguous().to(device)

    while True:
        drawn = [source.draw(rng, steps * size) for source, rng in zip(sources, generators, strict=True)]
        inputs, target, exact = map(stacked, zip(*drawn, strict=True))
        words = [rng.bit_generator.random_raw(-(-steps * units * size // 8)) for rng in generators]
        dice = [word.view(np.uint8)[: steps * units * size].reshape(steps, units, size) for word in words]
        kept = torch.from_numpy((np.stack(dice, 1) >= dropped).view(np.uint8)).to(device)
        for step in range(steps):
            yield Batch(inputs[step], target[step], exact[step], kept[step].float().mul_(256 / (256 - dropped)))


def learning_rate(settings: Training, step: int, period: int, total: int) -> float:
    """Halved every few epochs as in the paper, or else a short warm-up and a straight line to zero."""
    if settings.halve_every:
        return settings.learning_rate * 0.5 ** (step // period // settings.halve_every)
    return settings.learning_rate * min((step + 1) / (0.05 * total), (1 - step / total) / 0.95, 1)


def train(
    settings: Settings, shape: tuple[int, int], sources: Sequence[Source], seeds: Sequence[int], rows: int
) -> tuple[dict[str, Tensor], pd.DataFrame]:
    """Weights, and STATISTICS by member and epoch. An epoch is `rows` examples."""
    plan, device = settings.training, choose_device(settings.compute)
    period = max(1, rows // plan.batch if plan.epochs else plan.steps // PERIODS)
    total = period * plan.epochs if plan.epochs else plan.steps
    network = Network(settings, shape, seeds).to(device)
    optimiser = Optimiser(network, plan)
    step = stepper(network)
    wanted = settings.compute.compile
    if wanted == "auto":
        wanted = settings.network.cell == "paper" and total >= WORTH_COMPILING

    history = torch.zeros(total, len(STATISTICS), len(seeds), device=device)
    stream = batches(network, sources, seeds, device)
    with fusing(wanted and device.type == "cpu"):
        for index in tqdm(range(total), "training", leave=False, disable=not settings.compute.progress):
            history[index] = step(next(stream))
            optimiser.step(learning_rate(plan, index, period, total))

    weights = {name: value.cpu() for name, value in network.state_dict().items()}
    if not all(value.isfinite().all() for value in weights.values()):
        raise InputError("Training diverged. Lower training.learning_rate, or keep network.contraction on.")
    log = pd.DataFrame(history.mT.flatten(0, 1).cpu().numpy(), columns=list(STATISTICS), dtype=float)
    log["epoch"], log["seed"] = np.repeat(np.arange(total) // period + 1, len(seeds)), np.tile(seeds, total)
    summary = dict.fromkeys(STATISTICS, "mean") | {"unconverged": "sum"}
    return weights, log.groupby(["seed", "epoch"], sort=False).agg(summary).reset_index()
