"""Named variants of the settings, over several seeds, ranked by out-of-fold error."""

import itertools
import json
import math
from functools import partial
from typing import Any

import pandas as pd
from pydantic import Field

from deq_rul.config import Settings
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.evaluation import metrics
from deq_rul.evaluation.timing import training_times
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.parallel import run_jobs
from deq_rul.stages import fit_lives, held_out_outlooks
from deq_rul.storage import Record


class Study(Record):
    seeds: tuple[int, ...] = Field((0, 1, 2), min_length=1)
    variants: dict[str, dict[str, Any]] = {}  # name -> changes to the fleet's settings
    grid: dict[str, list[Any]] = {}  # setting -> values; every combination is a variant

    def expanded(self) -> dict[str, dict[str, Any]]:
        points = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return self.variants | {", ".join(f"{k}={v}" for k, v in point.items()): point for point in points if point}


def _trial(train: Lives, fleet: FleetInfo, settings: Settings) -> dict[str, float]:
    fitted = fit_lives(train, fleet, settings)
    model = fitted.model
    level = settings.uncertainty.level
    rows = pd.concat(metrics.score_rows(outlook, level) for outlook in held_out_outlooks(fitted.held_out, model))
    return metrics.accuracy(rows, model.horizon, level) | {
        "columns_kept": len(model.featuriser.kept),
        "train_seconds": training_times(fitted.curves).get("train_seconds", math.nan),
    }


def run_studies(train: Lives, fleet: FleetInfo, settings: Settings, studies: dict[str, Study]) -> pd.DataFrame:
    """A row for each study and variant, best first, with metrics over all out-of-fold rows."""
    in_job = {"compute": {"scheduler": None, "progress": False}}
    trials = [
        (name, variant, json.dumps(changes), settings.changed(changes).changed({"seed": seed, **in_job}))
        for name, study in studies.items()
        for variant, changes in study.expanded().items()
        for seed in study.seeds
    ]
    distinct = list(dict.fromkeys(trial[-1] for trial in trials))
    jobs = [partial(_trial, train, fleet, each) for each in distinct]
    scheduler = settings.compute.scheduler
    on_gpu = scheduler is None and choose_device(settings.compute).type == "cuda"  # which holds one trial at a time
    results = dict(zip(distinct, run_jobs(jobs, scheduler, in_turn=on_gpu), strict=True))
    keys = ["study", "variant", "changes"]
    table = pd.DataFrame(dict(zip(keys, trial, strict=False)) | results[trial[-1]] for trial in trials)
    grouped = table.groupby(keys, sort=False)
    ranked = grouped.mean().assign(seeds=grouped.size())
    ranked.insert(1, "rmse_spread", grouped["rmse"].std())
    ranked = ranked.reset_index().sort_values(["study", "rmse"], ignore_index=True)
    return ranked.assign(rank=ranked.groupby("study").cumcount() + 1)
