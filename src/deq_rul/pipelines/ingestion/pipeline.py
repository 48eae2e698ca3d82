from collections.abc import Sequence

from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import by_keyword
from deq_rul.pipelines.ingestion import nodes

OPTIONAL_TABLES = ("log", "attributes")


def create_pipeline(optional_tables: Sequence[str] = OPTIONAL_TABLES) -> Pipeline:
    inputs = by_keyword(["readings", "test_readings", *optional_tables], ["data", "seed"])
    inputs |= {"folds": "params:training.folds", "members": "params:training.members"}
    return Pipeline([Node(nodes.ingest, inputs, ["info", "train", "test"], name="ingest")])
