from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import IN_SERVICE
from deq_rul.pipelines.drift import nodes


def create_pipeline() -> Pipeline:
    return Pipeline([Node(nodes.measure_drift, IN_SERVICE, ["drift_result", "drift_table"], name="measure_drift")])
