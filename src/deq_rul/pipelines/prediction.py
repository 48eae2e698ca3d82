"""Predict for the units in service with the stored model."""

import pandas as pd
from kedro.pipeline import Node, Pipeline

from deq_rul.errors import InputError
from deq_rul.importing.files import read_table
from deq_rul.importing.sources import Source
from deq_rul.predictor import Predictor


def predict_in_service(model: Predictor, source: Source) -> pd.DataFrame:
    if not source.in_service:
        raise InputError(
            f"Fleet {source.name} has no units in service. Set per_fleet.{source.name}.data.in_service "
            "to their files, or choose other fleets with --namespaces."
        )
    return model.predict(read_table(source.in_service, model.manifest.origin.layout.unit))


def create_pipeline() -> Pipeline:
    return Pipeline([Node(predict_in_service, ["model", "params:source"], "in_service", name="predict_in_service")])
