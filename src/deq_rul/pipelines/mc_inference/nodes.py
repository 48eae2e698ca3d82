from typing import Any

import pandas as pd

from deq_rul import stages
from deq_rul.config import Compute, EstimatorSettings
from deq_rul.estimators.trained import Trained
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.monitor import Monitor


def infer_held_out(
    train: Lives,
    featuriser: Featuriser,
    monitor: Monitor,
    trained: Trained,
    training_settings: dict[str, Any],
    passes: int,
    compute: Compute,
) -> pd.DataFrame:
    settings = EstimatorSettings.model_validate(training_settings | {"compute": compute})
    return stages.infer_held_out(train, featuriser, monitor, trained, settings, passes)
