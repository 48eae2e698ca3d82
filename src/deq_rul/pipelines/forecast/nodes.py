from typing import Any

import pandas as pd

from deq_rul.integrations.parameters import Forecast
from deq_rul.pipelines.prediction.nodes import in_service


def forecast_failures(forecast: Forecast, *inputs: Any) -> pd.DataFrame:
    predictor, readings, context = in_service(*inputs)
    within = forecast.within or (predictor.horizon,)
    return predictor.forecast(readings, within=within, level=forecast.level, by=forecast.by, **context)
