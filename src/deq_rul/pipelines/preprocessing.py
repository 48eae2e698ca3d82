"""Find regimes, z-score within them, smooth, and cap the labels."""

from kedro.pipeline import Node, Pipeline

from deq_rul.stages import preprocess


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                preprocess,
                ["train", "origin", "params:settings"],
                ["preprocessor", "labelled"],
                name="preprocess",
            )
        ]
    )
