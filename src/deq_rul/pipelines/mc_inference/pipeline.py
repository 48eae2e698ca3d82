from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.mc_inference import nodes


def create_pipeline() -> Pipeline:
    stored = ["train", "featuriser", "monitor", "trained", "training_settings"]
    inputs = [*stored, "params:uncertainty.passes", "params:compute"]
    return Pipeline([Node(nodes.infer_held_out, inputs, "held_out_estimates", name="infer_held_out")])
