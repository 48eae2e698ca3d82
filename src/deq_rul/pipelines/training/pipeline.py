from kedro.pipeline import Node, Pipeline

from deq_rul.config import EstimatorSettings
from deq_rul.pipelines import by_keyword
from deq_rul.pipelines.training import nodes


def create_pipeline() -> Pipeline:
    inputs = by_keyword(["train", "featuriser"], EstimatorSettings.model_fields)
    outputs = ["trained", "curves", "training_settings"]
    return Pipeline([Node(nodes.train_estimators, inputs, outputs, name="train_estimators")])
