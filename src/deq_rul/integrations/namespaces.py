"""How nodes and datasets are named: `<fleet>.<stage>.<node>` and `<fleet>.<dataset>`."""

from collections.abc import Iterable

from kedro.pipeline import Node, Pipeline

STAGES = ("ingestion", "preprocessing", "feature_selection", "training", "mc_inference", "calibration", "reporting")


def fleet_of(node: Node) -> str:
    """Or "" for a node outside any namespace."""
    return (node.namespace or "").partition(".")[0]


def stage_of(node: Node) -> str:
    return (node.namespace or "").partition(".")[2]


def nodes_by_fleet(pipeline: Pipeline, fleets: Iterable[str]) -> dict[str, list[Node]]:
    """For those of `fleets` that have a node in the pipeline."""
    grouped = {fleet: [node for node in pipeline.nodes if fleet_of(node) == fleet] for fleet in fleets}
    return {fleet: nodes for fleet, nodes in grouped.items() if nodes}


def parameters_of(node: Node) -> dict[str, str]:
    """The fleet's parameters that a node takes: from the key, such as `training.folds`, to its name in the catalog."""
    prefix = f"params:{fleet_of(node)}."
    return {name.removeprefix(prefix): name for name in node.inputs if name.startswith(prefix)}
