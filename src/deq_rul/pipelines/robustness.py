"""Score the stored model on corrupted histories."""

from kedro.pipeline import Node, Pipeline

from deq_rul.studies.robustness import measure_robustness


def create_pipeline() -> Pipeline:
    return Pipeline(
        [Node(measure_robustness, ["model", "train", "test"], "robustness_table", name="measure_robustness")]
    )
