from typing import Any

import pandas as pd

from deq_rul import stages
from deq_rul.config import Settings, Uncertainty
from deq_rul.estimators.trained import Trained
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.monitor import Monitor
from deq_rul.predictor import Predictor


def calibrate(
    train: Lives,
    fleet: FleetInfo,
    featuriser: Featuriser,
    monitor: Monitor,
    trained: Trained,
    held_out: pd.DataFrame,
    uncertainty: Uncertainty,
    *earlier_settings: dict[str, Any],
) -> Predictor:
    settings = Settings.parse(*earlier_settings, {"uncertainty": uncertainty.model_dump()})
    return Predictor(stages.calibrate(train, fleet, featuriser, monitor, trained, held_out, settings))
