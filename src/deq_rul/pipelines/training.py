"""Train the ensemble."""

from kedro.pipeline import Node, Pipeline

from deq_rul.estimators.deq.ensemble import train_ensemble


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                train_ensemble,
                ["train", "featuriser", "params:settings"],
                ["ensemble", "curves"],
                name="train_ensemble",
            )
        ]
    )
