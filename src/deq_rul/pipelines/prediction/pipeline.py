from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import IN_SERVICE
from deq_rul.pipelines.prediction import nodes


def create_pipeline() -> Pipeline:
    return Pipeline([Node(nodes.predict, IN_SERVICE, "in_service", name="predict")])
