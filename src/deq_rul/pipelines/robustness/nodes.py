import pandas as pd

from deq_rul.config import Compute
from deq_rul.estimators.trained import Trained
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Predictor


def measure_robustness(
    predictor: Predictor, train: Lives, test: Lives, trained: Trained, compute: Compute
) -> pd.DataFrame:
    from deq_rul.studies import robustness

    return robustness.measure_robustness(predictor.model, train, test, trained, compute)
