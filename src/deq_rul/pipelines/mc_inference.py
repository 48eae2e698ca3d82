"""Monte Carlo dropout on the out-of-fold and the test rows."""

from kedro.pipeline import Node, Pipeline

from deq_rul.stages import infer_held_out, infer_test

SHARED = ["featuriser", "weights", "params:settings"]


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(infer_held_out, ["train", *SHARED], "held_out_estimates", name="infer_held_out"),
            Node(infer_test, ["test", *SHARED], "test_estimates", name="infer_test"),
        ]
    )
