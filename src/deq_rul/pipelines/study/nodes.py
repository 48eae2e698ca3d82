"""Each trial is a whole fit, so these nodes take every setting of one."""

from typing import Any

import pandas as pd

from deq_rul.config import Settings
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.studies.variants import Study, run_studies


def study_variants(train: Lives, info: FleetInfo, studies: dict[str, Any], **sections: Any) -> pd.DataFrame:
    chosen = {name: Study.model_validate(study) for name, study in studies.items()}
    return run_studies(train, info, Settings.model_validate(sections), chosen)


def study_solvers(train: Lives, info: FleetInfo, **sections: Any) -> pd.DataFrame:
    from deq_rul.studies.solvers import compare_solvers

    return compare_solvers(train, info, Settings.model_validate(sections))
