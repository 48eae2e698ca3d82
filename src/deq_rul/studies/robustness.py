"""Error, coverage and missed failures when held-out histories are corrupted."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from deq_rul.config import Compute
from deq_rul.decisions.policy import LEAD_SHARE, time_until_due
from deq_rul.estimators.trained import Trained
from deq_rul.evaluation import metrics
from deq_rul.features.preprocessing import OK, thinned
from deq_rul.fleet.folds import held_out_folds
from deq_rul.fleet.lives import NO_FOLD, Lives
from deq_rul.model import Model
from deq_rul.monitoring.corruptions import Corrupted, Corruptions

MOST_ROWS = 100_000  # a larger fleet is sampled, since it is predicted some hundreds of times
Scorer = Callable[[Lives], pd.DataFrame]


def cut_at_random(lives: Lives, seed: int) -> Lives:
    """Each life up to one of its rows, as it might be met in service."""
    return lives.stretches(
        lives.first_rows, np.random.default_rng(seed).integers(lives.first_rows, lives.starts[1:]) + 1
    )


def score_last_rows(model: Model, lives: Lives) -> pd.DataFrame:
    """Scored rows, with whether each unit is `near` failure, and is `missed`: told that service can wait."""
    outlook = model.outlook(lives, lives.last_rows)
    maintenance = model.settings.maintenance
    lead_time = LEAD_SHARE * model.horizon if maintenance.lead_time is None else maintenance.lead_time
    due = time_until_due(outlook, maintenance.failure_cost, model)
    near = outlook.rows["failed"] & (outlook.rows["remaining"] <= lead_time)
    rows = metrics.score_rows(outlook, model.settings.uncertainty.level)
    return rows.assign(near=near, missed=near & outlook.answered & (due > lead_time))


def out_of_fold_scorer(model: Model, trained: Trained, folds: Iterable[int]) -> Scorer:
    """Each life is scored by estimators that never saw it, under the model's own blend and calibration."""
    models = {
        fold: Model(model.manifest, {name: trained.state(name, fold) for name in model.blend.members}, model.device)
        for fold in folds
    }

    def score(lives: Lives) -> pd.DataFrame:
        parts = [
            score_last_rows(models[fold], lives.keep_units(lives.folds == fold)) for fold in np.unique(lives.folds)
        ]
        return pd.concat(parts, ignore_index=True)

    return score


def robustness_table(model: Model, cases: Iterable[Corrupted], score: Scorer) -> pd.DataFrame:
    """A row for each case, of which the first is the clean one."""
    table = []
    for corruption, sensor, lives in cases:
        rows = score(lives)
        known = metrics.weighted(rows, model.horizon)
        answered = known[known["status"] == OK]
        table.append(
            {
                "corruption": corruption,
                "sensor": sensor,
                "units": len(rows),
                **metrics.accuracy(rows, model.horizon, model.settings.uncertainty.level),
                "coverage_answered": metrics.mean(answered["covered"], answered),
                "noted": int(((rows["notes"] != "") & (rows["status"] == OK)).sum()),
                "near_failure": int(rows["near"].sum()),
                "missed": int(rows["missed"].sum()),
            }
        )
    return pd.DataFrame(table).assign(rmse_rise=lambda cases: cases["rmse"] - cases["rmse"].iloc[0])


def measure_robustness(model: Model, train: Lives, test: Lives, trained: Trained, compute: Compute) -> pd.DataFrame:
    """At the test units' last rows or, with no test set, out of fold at a random row of each training life."""
    model = model.on(compute.device)
    seed = model.settings.seed
    if len(test.units):
        cases = Corruptions(thinned(test, MOST_ROWS, seed), model.featuriser, seed)
        return robustness_table(model, cases, lambda lives: score_last_rows(model, lives))
    clean = thinned(cut_at_random(train.keep_units(train.folds != NO_FOLD), seed), MOST_ROWS, seed)
    score = out_of_fold_scorer(model, trained, held_out_folds(train))
    return robustness_table(model, Corruptions(clean, model.featuriser, seed), score)
