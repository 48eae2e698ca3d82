from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.ingestion import nodes


def create_pipeline() -> Pipeline:
    tables = ["readings", "test_readings", "log", "attributes"]
    parameters = ["params:data", "params:training.folds", "params:training.members", "params:seed"]
    return Pipeline([Node(nodes.ingest, [*tables, *parameters], ["info", "train", "test"], name="ingest")])
