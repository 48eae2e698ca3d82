from typing import Any

import pandas as pd

from deq_rul.errors import InputError
from deq_rul.predictor import Context, Predictor


def in_service(
    predictor: Predictor,
    readings: pd.DataFrame | None,
    log: pd.DataFrame | None,
    attributes: pd.DataFrame | None,
    as_of: float | str | None,
) -> tuple[Predictor, pd.DataFrame, Context]:
    """The inputs IN_SERVICE, as a Predictor's methods take them."""
    if readings is None:
        name = predictor.model.fleet.name
        raise InputError(
            f"Fleet {name} has no units in service. Set per_fleet.{name}.data.in_service to their files, "
            f"put {name}.in_service_readings in the catalog, or choose other fleets with --namespaces."
        )
    return predictor, readings, Context(log=log, attributes=attributes, as_of=as_of)


def predict(*inputs: Any) -> pd.DataFrame:
    predictor, readings, context = in_service(*inputs)
    return predictor.predict(readings, **context)
