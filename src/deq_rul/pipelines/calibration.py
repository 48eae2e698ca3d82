"""Calibrate on the out-of-fold rows, which completes the model."""

from kedro.pipeline import Node, Pipeline

from deq_rul.stages import calibrate


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                calibrate,
                ["held_out_estimates", "origin", "ensemble", "params:settings"],
                "model",
                name="calibrate",
            )
        ]
    )
