"""Rank the columns, and fit the health indices on those that are kept."""

from kedro.pipeline import Node, Pipeline

from deq_rul.stages import select_features


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                select_features,
                ["train", "preprocessor", "labelled", "params:settings"],
                ["featuriser", "importances"],
                name="select_features",
            )
        ]
    )
