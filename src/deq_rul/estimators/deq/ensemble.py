"""Members that each hold out one fold, and how they share the hardware."""

import time
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from deq_rul.estimators.base import Setup
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.examples import ExampleSource, RealRows, trainable_rows
from deq_rul.estimators.deq.resampling import ResampledLives
from deq_rul.estimators.deq.threads import torch_threads
from deq_rul.estimators.deq.training import Schedule, Weights, train
from deq_rul.features.readings import Readings
from deq_rul.parallel import free_cores, run_jobs

WORTH_PROCESSES = 2500  # member steps: below this, starting workers costs more than it saves
MOST_TOGETHER = 5  # members in one batch on a CPU: more would spill out of the cache


def example_sources(readings: Readings, setup: Setup, members: Iterable[int]) -> dict[int, ExampleSource]:
    """Each member's examples, from the lives outside the fold of its number."""
    resampling = setup.settings.resampling
    source = partial(ResampledLives, settings=resampling) if resampling.enabled else RealRows
    return {member: source(readings.keep_units(readings.lives.folds != member), setup.featuriser) for member in members}


def _train_share(
    readings: Readings, setup: Setup, schedule: Schedule, share: np.ndarray
) -> list[tuple[Weights, pd.DataFrame]]:
    """On one thread a member's arithmetic is the same bit for bit, whichever members share its batch."""
    settings = setup.settings
    device = choose_device(settings.compute)
    groups = np.array_split(share, -(-len(share) // MOST_TOGETHER) if device.type == "cpu" else 1)
    alone = settings.training.members == 1
    with torch_threads(min(free_cores(), torch.get_num_threads()) if alone else 1), threadpool_limits(1, "blas"):
        sources = (example_sources(readings, setup, group.tolist()) for group in groups)
        return [train(settings, setup.featuriser.shape, each, schedule, device) for each in sources]


def train_ensemble(readings: Readings, setup: Setup, members: list[int]) -> tuple[Weights, pd.DataFrame]:
    """A job for each member on Dask, or for each local core. On CUDA all the members are one batch."""
    began = time.perf_counter()
    compute = setup.settings.compute
    schedule = Schedule.of(setup.settings.training, len(trainable_rows(readings.lives, setup.featuriser)))
    if compute.scheduler:
        jobs = len(members)
    elif choose_device(compute).type == "cuda" or schedule.steps * len(members) < WORTH_PROCESSES:
        jobs = 1
    else:
        jobs = min(len(members), free_cores())
    shares = [partial(_train_share, readings, setup, schedule, share) for share in np.array_split(members, jobs)]
    parts, tables = zip(*(group for job in run_jobs(shares, compute.scheduler) for group in job), strict=True)
    curves = pd.concat(tables, ignore_index=True)
    curves["seconds"] = (time.perf_counter() - began) / curves["epoch"].max()
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, curves
