from typing import Any

import pandas as pd

from deq_rul import stages
from deq_rul.config import Preprocessing
from deq_rul.features.preprocessing import Preprocessor
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives


def preprocess(
    train: Lives, fleet: FleetInfo, preprocessing: Preprocessing, horizon: float | None, seed: int
) -> tuple[Preprocessor, pd.DataFrame, dict[str, Any]]:
    """With the settings that were used, which the model will record."""
    used = {"preprocessing": preprocessing.model_dump(), "horizon": horizon}
    return *stages.preprocess(train, fleet, preprocessing, horizon, seed), used
