from typing import Any

import pandas as pd

from deq_rul import stages
from deq_rul.config import EstimatorSettings
from deq_rul.estimators.trained import Trained
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives


def train_estimators(
    train: Lives, featuriser: Featuriser, **sections: Any
) -> tuple[Trained, pd.DataFrame, dict[str, Any]]:
    """With the settings that were used, under which later stages restore the estimators."""
    settings = EstimatorSettings.model_validate(sections)
    return *stages.train_all(train, featuriser, settings), settings.model_dump(exclude={"compute"})
