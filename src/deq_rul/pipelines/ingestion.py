"""Read and check a fleet's tables."""

from kedro.pipeline import Node, Pipeline

from deq_rul.importing.sources import load_fleet


def create_pipeline() -> Pipeline:
    return Pipeline([Node(load_fleet, "params:source", ["origin", "train", "test"], name="load_fleet")])
