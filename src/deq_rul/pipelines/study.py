"""Compare variants of the recipe, and the solvers, on the training units alone."""

from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from deq_rul.config import Settings
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.stages import fit_lives
from deq_rul.studies.solvers import compare_solvers
from deq_rul.studies.variants import Study, run_studies


def study_variants(train: Lives, origin: FleetInfo, settings: Settings, studies: dict[str, Any]) -> pd.DataFrame:
    return run_studies(train, origin, settings, {name: Study.model_validate(study) for name, study in studies.items()})


def study_solvers(train: Lives, origin: FleetInfo, settings: Settings) -> pd.DataFrame:
    return compare_solvers(fit_lives(train, origin, settings).predictor, train)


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
