"""How the reporting nodes are wired."""

from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines.reporting import nodes

TABLES = (
    "data_summary",
    "comparison",
    "dropout",
    "coverage",
    "reliability",
    "worst_units",
    "error_breakdown",
)
FIGURES = ("units", "lives", "convergence", "smoothing", "importances", "reliability")
COMPARED = (
    "origin",
    "metrics",
    "coverage_table",
    "reliability_table",
    "back_test_table",
    "scored",
    "drivers",
)


def create_pipeline() -> Pipeline:
    fitted = ["model", "params:settings"]
    return Pipeline(
        [
            Node(
                nodes.score,
                ["held_out_estimates", "test_estimates", *fitted],
                ["held_out_scored", "scored", "predictions"],
                name="score",
            ),
            Node(nodes.back_test, ["held_out_scored", *fitted], "back_test_table", name="back_test"),
            Node(
                nodes.measure,
                ["scored", "held_out_scored", "back_test_table", "curves", "train", *fitted],
                "metrics",
                name="measure",
            ),
            Node(
                nodes.tabulate,
                ["scored", "metrics", "train", "test", "model"],
                {name: f"{name}_table" for name in TABLES},
                name="tabulate",
            ),
            Node(
                nodes.draw,
                ["scored", "reliability_table", "curves", "importances", "train", "model"],
                {name: f"{name}_figure" for name in FIGURES},
                name="draw",
            ),
            Node(nodes.explain, ["scored", "train", "test", "model"], "drivers", name="explain"),
        ]
    )


def compare_fleets(fleets: list[str]) -> Pipeline:
    inputs = [f"{fleet}.{name}" for fleet in fleets for name in COMPARED]
    return Pipeline([Node(nodes.compare, inputs, ["summary", "report"], name="compare_fleets")])
