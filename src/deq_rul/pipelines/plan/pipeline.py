from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import IN_SERVICE
from deq_rul.pipelines.plan import nodes


def create_pipeline() -> Pipeline:
    inputs = ["params:plan", "params:maintenance", *IN_SERVICE]
    return Pipeline([Node(nodes.make_plan, inputs, ["plan_table", "plan_report"], name="make_plan")])
