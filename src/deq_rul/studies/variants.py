"""Named variants of the settings, over several seeds, ranked by out-of-fold error."""

import itertools
import json
from functools import partial
from typing import Any

import pandas as pd
from pydantic import Field

from deq_rul.config import Settings
from deq_rul.evaluation import metrics
from deq_rul.evaluation.assessment import score_held_out
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.parallel import run_jobs
from deq_rul.stages import fit_lives
from deq_rul.storage import Record


class Study(Record):
    seeds: tuple[int, ...] = Field((0, 1, 2), min_length=1)
    variants: dict[str, dict[str, Any]] = {}  # name -> changes to the fleet's settings
    grid: dict[str, list[Any]] = {}  # setting -> values; every combination is a variant

    def expanded(self) -> dict[str, dict[str, Any]]:
        points = [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]
        return self.variants | {", ".join(f"{k}={v}" for k, v in point.items()): point for point in points if point}


def _trial(train: Lives, origin: FleetInfo, settings: Settings) -> dict[str, float]:
    predictor, held_out, curves = fit_lives(train, origin, settings)
    rows = score_held_out(held_out, predictor.manifest.calibration, settings).dropna(subset="truth")
    return metrics.accuracy(rows, settings.uncertainty.level) | {
        "columns_kept": len(predictor.manifest.featuriser.kept),
        "train_seconds": curves["seconds"].iloc[0] * curves["epoch"].max(),
    }


def run_studies(train: Lives, origin: FleetInfo, settings: Settings, studies: dict[str, Study]) -> pd.DataFrame:
    """A row for each study and variant, best first, with metrics over all out-of-fold rows."""
    in_job = {"compute": {"scheduler": None, "progress": False}}
    trials = [
        (name, variant, json.dumps(changes), settings.changed(changes).changed({"seed": seed, **in_job}))
        for name, study in studies.items()
        for variant, changes in study.expanded().items()
        for seed in study.seeds
    ]
    distinct = list(dict.fromkeys(trial[-1] for trial in trials))
    jobs = [partial(_trial, train, origin, each) for each in distinct]
    results = dict(zip(distinct, run_jobs(jobs, settings.compute.scheduler), strict=True))
    keys = ["study", "variant", "changes"]
    table = pd.DataFrame(dict(zip(keys, trial, strict=False)) | results[trial[-1]] for trial in trials)
    grouped = table.groupby(keys, sort=False)
    ranked = grouped.mean().assign(seeds=grouped.size())
    ranked.insert(1, "rmse_spread", grouped["rmse"].std())
    ranked = ranked.reset_index().sort_values(["study", "rmse"], ignore_index=True)
    return ranked.assign(rank=ranked.groupby("study").cumcount() + 1)
