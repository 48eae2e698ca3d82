"""Error, coverage and width when held-out histories are corrupted."""

import numpy as np
import pandas as pd

from deq_rul.calibration.estimates import estimate
from deq_rul.calibration.held_out import out_of_fold
from deq_rul.estimators.deq.ensemble import Ensemble
from deq_rul.evaluation import metrics
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.corruptions import RECENT_SHARE, corruptions
from deq_rul.predictor import Predictor


def _cut_at_random(lives: Lives, seed: int) -> Lives:
    kept = np.random.default_rng(seed).integers(1, lives.lengths + 1)
    return lives.keep_rows(np.arange(len(lives.age)) < (lives.starts[:-1] + kept)[lives.owner])


def measure_robustness(predictor: Predictor, train: Lives, test: Lives) -> pd.DataFrame:
    """At the test units' last rows or, with no test set, out of fold at a random row of each unit."""
    manifest = predictor.manifest
    settings, featuriser, level = manifest.settings, manifest.featuriser, manifest.settings.uncertainty.level
    preprocessor = featuriser.preprocessor
    clean = test if len(test.units) else _cut_at_random(train, settings.seed)
    deviation = preprocessor.scaler.scale[preprocessor.scaler.transform(clean.values)[1]]
    recent = max(round(RECENT_SHARE * predictor.horizon / preprocessor.step), 1)
    table = []
    for corruption, sensor, lives in corruptions(clean, preprocessor.conditions, deviation, recent, settings.seed):
        if len(test.units):
            rows = predictor.score(lives, all_rows=False)
        else:
            members = out_of_fold(lives, Ensemble(predictor.weights, settings, featuriser))
            estimates = pd.concat(pd.DataFrame(estimate(units, featuriser, own)) for units, own, _ in members)
            rows = metrics.score_rows(estimates, manifest.calibration, level)
        rows = rows.dropna(subset="truth")
        table.append({"corruption": corruption, "sensor": sensor, "units": len(rows), **metrics.accuracy(rows, level)})
    return pd.DataFrame(table).assign(rmse_rise=lambda found: found["rmse"] - found["rmse"].iloc[0])
