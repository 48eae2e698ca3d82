from typing import Any

import pandas as pd

from deq_rul import stages
from deq_rul.config import Inputs, Selection
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import Preprocessor
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.monitor import Monitor


def select_features(
    train: Lives, preprocessor: Preprocessor, labelled: pd.DataFrame, selection: Selection, inputs: Inputs, seed: int
) -> tuple[Featuriser, Monitor, pd.DataFrame, dict[str, Any]]:
    """With the settings that were used, which the model will record."""
    used = {"selection": selection.model_dump()}
    return *stages.select_features(train, preprocessor, labelled, selection, inputs, seed), used
