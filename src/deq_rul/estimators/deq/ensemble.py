"""Members that each hold out one fold of the units, and how they share the hardware."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from deq_rul.config import Settings
from deq_rul.errors import InputError
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.examples import RealRows, Source, trainable_rows
from deq_rul.estimators.deq.resampling import ResampledLives
from deq_rul.estimators.deq.training import train
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives
from deq_rul.parallel import free_cores, run_jobs

WORTH_PROCESSES = 1500  # member steps: below this, starting workers costs more than it saves
MOST_TOGETHER = 3  # members in one CPU batch: more would spill out of the cache


class Ensemble(NamedTuple):
    """Weights, with the settings and features that they were trained under."""

    weights: dict[str, Tensor]  # each with a leading member axis
    settings: Settings
    featuriser: Featuriser


class Trained(NamedTuple):
    ensemble: Ensemble
    curves: pd.DataFrame  # by member and epoch


def assign_folds(lives: Lives, settings: Settings) -> np.ndarray:
    """Each unit's fold, with the failures spread evenly. Member i holds out fold i."""
    folds, failures = settings.training.folds, int(lives.failed.sum())
    if len(lives.units) < folds or failures < 2:
        raise InputError(
            f"Training needs at least {folds} units, 2 of them run to failure. These histories have "
            f"{len(lives.units)} units and {failures} failures. Check the unit and event columns."
        )
    shuffled = np.random.default_rng(settings.seed).permutation(len(lives.units))
    return np.argsort(shuffled[np.argsort(~lives.failed[shuffled], kind="stable")]) % folds


def sources_for(lives: Lives, featuriser: Featuriser, settings: Settings, members: list[int]) -> list[Source]:
    folds = assign_folds(lives, settings)
    parts = (lives.keep_units(folds != member) for member in members)
    if settings.resampling.enabled:
        return [ResampledLives(part, featuriser, settings.resampling) for part in parts]
    return [RealRows(part, featuriser) for part in parts]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def _train_group(lives: Lives, featuriser: Featuriser, settings: Settings, members: list[int]) -> Trained:
    plan = settings.training
    seeds = [settings.seed * 1000 + member for member in members]
    rows = len(trainable_rows(lives, featuriser)) * (plan.folds - 1) // plan.folds
    quiet = settings if members[0] == 0 else settings.changed({"compute.progress": False})
    # On one thread a member's arithmetic is the same bit for bit, whichever members share its batch.
    with _threads(1 if plan.members > 1 else min(free_cores(), torch.get_num_threads())):
        weights, curves = train(quiet, featuriser.shape, sources_for(lives, featuriser, settings, members), seeds, rows)
    curves.insert(0, "member", curves.pop("seed") - settings.seed * 1000)
    return Trained(Ensemble(weights, settings, featuriser), curves)


def _train_groups(lives: Lives, featuriser: Featuriser, settings: Settings, share: list[int]) -> list[Trained]:
    together = MOST_TOGETHER if choose_device(settings.compute).type == "cpu" else len(share)
    groups = np.array_split(share, -(-len(share) // together))
    return [_train_group(lives, featuriser, settings, group.tolist()) for group in groups]


def train_ensemble(lives: Lives, featuriser: Featuriser, settings: Settings) -> Trained:
    """A job for each Dask member or local core. On CUDA all the members are one batch."""
    began, plan, scheduler = time.perf_counter(), settings.training, settings.compute.scheduler
    small = not plan.epochs and plan.steps * plan.members < WORTH_PROCESSES
    if scheduler:
        count = plan.members
    else:
        count = 1 if choose_device(settings.compute).type == "cuda" or small else min(plan.members, free_cores())
    shares = np.array_split(np.arange(plan.members), count)
    jobs = [partial(_train_groups, lives, featuriser, settings, share.tolist()) for share in shares]
    groups = [group for job in run_jobs(jobs, scheduler) for group in job]
    parts = [group.ensemble.weights for group in groups]
    weights = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    curves = pd.concat([group.curves for group in groups], ignore_index=True)
    curves["seconds"] = (time.perf_counter() - began) / curves["epoch"].max()
    return Trained(Ensemble(weights, settings, featuriser), curves)
