from kedro.pipeline import Node, Pipeline

from deq_rul.config import Settings
from deq_rul.pipelines import by_keyword
from deq_rul.pipelines.study import nodes


def create_pipeline() -> Pipeline:
    inputs = by_keyword(["train", "info"], Settings.model_fields)
    with_studies = inputs | {"studies": "params:studies"}
    return Pipeline(
        [
            Node(nodes.study_variants, with_studies, "studies_table", name="study_variants", tags="variants"),
            Node(nodes.study_solvers, inputs, "solvers_table", name="study_solvers", tags="solvers"),
        ]
    )
