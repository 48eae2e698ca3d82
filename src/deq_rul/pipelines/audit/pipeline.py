from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import IN_SERVICE
from deq_rul.pipelines.audit import nodes


def create_pipeline() -> Pipeline:
    inputs = ["params:audit", "params:plan", "params:maintenance", *IN_SERVICE]
    return Pipeline([Node(nodes.audit_advice, inputs, "audit_result", name="audit_advice")])
