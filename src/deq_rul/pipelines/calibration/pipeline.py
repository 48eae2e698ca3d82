from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.calibration import nodes


def create_pipeline() -> Pipeline:
    stored = ["train", "info", "featuriser", "monitor", "trained", "held_out_estimates"]
    earlier_settings = ["preprocessing_settings", "selection_settings", "training_settings"]
    inputs = [*stored, "params:uncertainty", *earlier_settings]
    return Pipeline([Node(nodes.calibrate, inputs, "model", name="calibrate")])
