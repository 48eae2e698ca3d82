from kedro.pipeline import Node, Pipeline

from deq_rul.pipelines import by_keyword
from deq_rul.pipelines.reporting import nodes
from deq_rul.reporting.results import FIGURES, TABLES


def create_pipeline() -> Pipeline:
    tables = {name: f"{name}_table" for name in TABLES}
    figures = {name: f"{name}_figure" for name in FIGURES}
    published = ["info", "metrics", "scored", "predictions", "drivers", "back_test_table"]
    measured = ["scored", "held_out_scored", "back_test_table", "curves", "train", "trained", "model"]
    drawn = ["scored", "reliability_table", "curves", "importances", "train", "model"]
    return Pipeline(
        [
            Node(
                nodes.score,
                ["held_out_estimates", "test", "model", "params:maintenance"],
                ["held_out_scored", "scored", "predictions"],
                name="score",
            ),
            Node(
                nodes.back_test, ["held_out_scored", "model", "params:maintenance"], "back_test_table", name="back_test"
            ),
            Node(nodes.measure, [*measured, "params:maintenance"], "metrics", name="measure"),
            Node(nodes.tabulate, ["scored", "metrics", "train", "test", "model"], tables, name="tabulate"),
            Node(nodes.draw, drawn, figures, name="draw"),
            Node(nodes.explain, ["scored", "train", "test", "model"], "drivers", name="explain"),
            Node(
                nodes.publish,
                by_keyword([*published, *tables.values(), *figures.values()], []),
                ["report", "results"],
                name="publish",
            ),
        ]
    )


def compare_fleets(fleets: list[str]) -> Pipeline:
    inputs = ["all_results", *(f"{fleet}.results" for fleet in fleets)]
    return Pipeline([Node(nodes.compare, inputs, ["summary", "report"], name="compare_fleets")])
