from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.preprocessing import nodes


def create_pipeline() -> Pipeline:
    inputs = ["train", "info", "params:preprocessing", "params:horizon", "params:seed"]
    outputs = ["preprocessor", "labelled", "preprocessing_settings"]
    return Pipeline([Node(nodes.preprocess, inputs, outputs, name="preprocess")])
