"""Monte Carlo dropout on the out-of-fold and the test rows."""

from kedro.pipeline import Node, Pipeline

from deq_rul.stages import infer_held_out, infer_test


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(infer_held_out, ["train", "ensemble", "params:settings"], "held_out_estimates", name="infer_held_out"),
            Node(infer_test, ["test", "ensemble", "params:settings"], "test_estimates", name="infer_test"),
        ]
    )
