import logging
from typing import Any

import pandas as pd

from deq_rul.pipelines.prediction.nodes import in_service

logger = logging.getLogger(__name__)


def measure_drift(*inputs: Any) -> tuple[dict[str, Any], pd.DataFrame]:
    predictor, readings, context = in_service(*inputs)
    drift = predictor.drift(readings, **context)
    logger.info(drift.summary)
    verdict = {
        "drifted": bool(drift.drifted),
        "sensors": list(drift.sensors),
        "sensors_drifted": len(drift.sensors),
        "summary": drift.summary,
    }
    return verdict, drift.table
