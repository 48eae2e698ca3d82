"""Compare variants of the recipe, and the solvers, on the training units alone."""

from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from deq_rul.config import Settings
from deq_rul.fleet.histories import Histories
from deq_rul.fleet.origin import Origin
from deq_rul.stages import fit_histories
from deq_rul.studies.solvers import compare_solvers
from deq_rul.studies.variants import Study, run_studies


def study_variants(train: Histories, origin: Origin, settings: Settings, studies: dict[str, Any]) -> pd.DataFrame:
    return run_studies(train, origin, settings, {name: Study.model_validate(study) for name, study in studies.items()})


def study_solvers(train: Histories, origin: Origin, settings: Settings) -> pd.DataFrame:
    return compare_solvers(fit_histories(train, origin, settings).predictor, train)


def create_pipeline() -> Pipeline:
    shared = ["train", "origin", "params:settings"]
    return Pipeline(
        [
            Node(
                study_variants,
                [*shared, "params:studies"],
                "studies_table",
                name="study_variants",
                tags="variants",
            ),
            Node(study_solvers, shared, "solvers_table", name="study_solvers", tags="solvers"),
        ]
    )
