from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import IN_SERVICE
from deq_rul.pipelines.forecast import nodes


def create_pipeline() -> Pipeline:
    inputs = ["params:forecast", *IN_SERVICE]
    return Pipeline([Node(nodes.forecast_failures, inputs, "forecast_table", name="forecast_failures")])
