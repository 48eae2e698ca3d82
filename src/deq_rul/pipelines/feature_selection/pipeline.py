from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.feature_selection import nodes


def create_pipeline() -> Pipeline:
    inputs = ["train", "preprocessor", "labelled", "params:selection", "params:inputs", "params:seed"]
    outputs = ["featuriser", "monitor", "importances", "selection_settings"]
    return Pipeline([Node(nodes.select_features, inputs, outputs, name="select_features")])
