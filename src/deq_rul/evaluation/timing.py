"""What training and prediction cost (the paper's section 4.8)."""

import timeit
from dataclasses import replace

import pandas as pd

from deq_rul.fleet.lives import Lives
from deq_rul.model import Model

REPEATS = 5
FEWEST_PASSES = 2


def training_times(curves: pd.DataFrame) -> dict[str, float]:
    """The network's. There are none if it was not trained."""
    if curves.empty:
        return {}
    epoch_seconds = float(curves["seconds"].iloc[0])
    return {"train_seconds": epoch_seconds * curves["epoch"].max(), "epoch_seconds": epoch_seconds}


def _latency(model: Model, unit: Lives) -> float:
    return min(timeit.repeat(lambda: model.outlook(unit), number=1, repeat=REPEATS))


def prediction_times(model: Model, train: Lives) -> dict[str, float]:
    """Latency is from one unit's raw history to its distribution. The overhead is against two dropout passes."""
    unit = next(train.chunks(1))
    settings = model.settings.changed({"uncertainty.passes": FEWEST_PASSES})
    with_fewest = replace(model, manifest=model.manifest.model_copy(update={"settings": settings}))
    latency = _latency(model, unit)
    return {"latency_ms": 1000 * latency, "dropout_overhead": latency / _latency(with_fewest, unit) - 1}
