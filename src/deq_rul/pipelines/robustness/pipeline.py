from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.robustness import nodes


def create_pipeline() -> Pipeline:
    inputs = ["model", "train", "test", "trained", "params:compute"]
    return Pipeline([Node(nodes.measure_robustness, inputs, "robustness_table", name="measure_robustness")])
