"""Error, coverage and width when held-out histories are corrupted."""

import numpy as np
import pandas as pd

from deq_rul.evaluation import metrics
from deq_rul.fleet.corruptions import RECENT_SHARE, corruptions
from deq_rul.fleet.histories import Histories
from deq_rul.model.ensemble import Ensemble
from deq_rul.predictor import Predictor
from deq_rul.uncertainty.estimates import estimate
from deq_rul.uncertainty.held_out import out_of_fold


def _cut_at_random(histories: Histories, seed: int) -> Histories:
    kept = np.random.default_rng(seed).integers(1, histories.lengths + 1)
    return histories.keep_rows(np.arange(len(histories.age)) < (histories.starts[:-1] + kept)[histories.owner])


def measure_robustness(predictor: Predictor, train: Histories, test: Histories) -> pd.DataFrame:
    """At the test units' last rows or, with no test set, out of fold at a random row of each unit."""
    manifest = predictor.manifest
    settings, featuriser, level = manifest.settings, manifest.featuriser, manifest.settings.uncertainty.level
    preprocessor = featuriser.preprocessor
    clean = test if len(test.units) else _cut_at_random(train, settings.seed)
    deviation = preprocessor.scaler.scale[preprocessor.scaler.transform(clean.values)[1]]
    recent = max(round(RECENT_SHARE * predictor.horizon / preprocessor.step), 1)
    table = []
    for corruption, sensor, histories in corruptions(clean, preprocessor.conditions, deviation, recent, settings.seed):
        if len(test.units):
            rows = predictor.score(histories, all_rows=False)
        else:
            members = out_of_fold(histories, Ensemble(predictor.weights, settings, featuriser))
            estimates = pd.concat(pd.DataFrame(estimate(units, featuriser, own)) for units, own, _ in members)
            rows = metrics.score_rows(estimates, manifest.calibration, level)
        rows = rows.dropna(subset="truth")
        table.append({"corruption": corruption, "sensor": sensor, "units": len(rows), **metrics.accuracy(rows, level)})
    return pd.DataFrame(table).assign(rmse_rise=lambda found: found["rmse"] - found["rmse"].iloc[0])
