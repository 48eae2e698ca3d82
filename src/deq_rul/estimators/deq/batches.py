"""Batches for any number of members, each from its own source and its own generator."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from deq_rul.estimators.deq.examples import ExampleSource
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.stepping import Batch

BLOCK_SAMPLES = 8192  # drawn at a time for each member, which spreads the fixed cost of a draw


def batches(
    network: Network, sources: Sequence[ExampleSource], seeds: Sequence[int], device: torch.device
) -> Iterator[Batch]:
    """Batches without end. For a GPU, each member's next block is drawn in a thread while this one is in use."""
    size = network.settings.training.batch
    hidden_units = sum(network.head.hidden)
    steps = max(1, BLOCK_SAMPLES // size)
    generators = [np.random.default_rng(seed) for seed in seeds]
    dropped = round(256 * network.settings.network.dropout)  # of the values of a random byte

    def draw_block(source: ExampleSource, rng: np.random.Generator) -> list[np.ndarray]:
        """One member's parts of a Batch, each with a leading axis of steps."""
        examples = source.draw(rng, steps * size)
        by_step = [np.moveaxis(part.reshape(*part.shape[:-1], steps, size), -2, 0) for part in examples]
        count = steps * hidden_units * size
        random_bytes = rng.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count]
        return [*by_step, (random_bytes >= dropped).view(np.uint8).reshape(steps, hidden_units, size)]

    def stacked(parts: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(parts, 1)).contiguous().to(device)

    with ThreadPoolExecutor() as pool:
        draw_each = map if device.type == "cpu" else pool.map  # `map` draws only when it is read
        upcoming = draw_each(draw_block, sources, generators)
        while True:
            blocks = list(upcoming)
            upcoming = draw_each(draw_block, sources, generators)
            inputs, target, exact, kept = map(stacked, zip(*blocks, strict=True))
            for step in range(steps):
                yield Batch(inputs[step], target[step], exact[step], kept[step].float().mul_(256 / (256 - dropped)))
