"""Estimates for the training lives, each from estimators that never saw its asset, and what is fitted on them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from deq_rul.assessment import CHUNK_ROWS, Assessment, with_remarks
from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.outlook import Outlook
from deq_rul.config import Settings
from deq_rul.errors import InputError
from deq_rul.estimators.base import Estimates, Setup
from deq_rul.estimators.blend import Blend
from deq_rul.estimators.trained import Trained
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import OK, thinned
from deq_rul.fleet.folds import held_out_folds
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.survival import still_running
from deq_rul.monitoring.monitor import Monitor

SCORED_ROWS = 500_000
CALIBRATION_ROWS = 20_000  # neighbouring rows say much the same, so a sample of them is enough
# In time scales: how long each shortened copy of a life is watched. They stand for units first seen in mid-life.
LATE_SPANS = (0.05, 0.25, 0.5, 0.5)
UNDATED_SPANS = (0.05, 0.25, 1.0)  # the same, with the true age unknown
SPLIT_GROUPS = 5  # into which a single validation split is divided, to score its own calibration
_MOMENTS = ("rul", "deviation", "uncapped", "uncapped_deviation")


def _late_copies(lives: Lives, spans: np.ndarray, rng: np.random.Generator) -> Lives:
    """For each span, a copy of every life that starts at a random row and is watched for that long."""
    first_rows = rng.integers(lives.first_rows, lives.starts[1:], (len(spans), len(lives.units)))
    clock = lives.age + lives.owner * (lives.age.max() + spans.max() + 1)
    stops = np.searchsorted(clock, clock[first_rows] + spans[:, None])
    return lives.stretches(first_rows.ravel(), np.maximum(stops, first_rows + 1).ravel())


def _undated(lives: Lives, step: float) -> Lives:
    age = lives.age - np.repeat(lives.entries, lives.lengths) + step
    return replace(lives, age=age, age_known=np.zeros(len(lives.units), bool))


def _table(assessment: Assessment, names: tuple[str, ...]) -> pd.DataFrame:
    """The rows' particulars, then columns named `<estimator>/<field>`."""
    columns = dict(assessment.rows)
    for name in names:
        estimates = assessment.estimates(name)
        columns |= {
            f"{name}/{field}": values for field in _MOMENTS if (values := getattr(estimates, field)) is not None
        }
        columns |= {f"{name}/refusals/{reason}": refused for reason, refused in estimates.refusals.items()}
        columns |= {f"{name}/details/{key}": values for key, values in estimates.details.items()}
    return pd.DataFrame(columns)


def _estimates(table: pd.DataFrame, name: str) -> Estimates:
    """The inverse of `_table` for one estimator."""

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {column.removeprefix(prefix): table[column].to_numpy() for column in table if column.startswith(prefix)}

    fields = under(f"{name}/")
    return Estimates(
        fields["rul"],
        fields["deviation"],
        fields.get("uncapped"),
        fields.get("uncapped_deviation"),
        under(f"{name}/refusals/"),
        under(f"{name}/details/"),
    )


def estimate_held_out(train: Lives, monitor: Monitor, trained: Trained, setup: Setup) -> pd.DataFrame:
    """Every estimator's estimates at the lives' rows, and at some rows of copies that are `cut` to start late."""
    featuriser = setup.featuriser
    seed = setup.settings.seed
    rng = np.random.default_rng(seed)
    folds = held_out_folds(train)
    tables = []
    for fold in folds:
        estimators = trained.estimators(fold, setup)
        unseen = thinned(train.keep_units(train.folds == fold), SCORED_ROWS // len(folds), seed)
        versions = [unseen]
        if featuriser.settings.kind == "tokens":
            versions.append(_late_copies(unseen, np.array(LATE_SPANS) * featuriser.time_scale, rng))
            versions.append(
                _undated(_late_copies(unseen, np.array(UNDATED_SPANS) * featuriser.time_scale, rng), featuriser.step)
            )
        for lives in versions:
            cut = lives is not unseen
            share = min(CALIBRATION_ROWS / 4 / len(folds) / len(lives.age), 1) if cut else 1
            for part in lives.chunks(CHUNK_ROWS):
                rows = np.sort(rng.choice(len(part.age), math.ceil(share * len(part.age)), replace=False))
                assessment = Assessment(part, rows, featuriser, monitor, estimators)
                tables.append(_table(assessment, setup.settings.estimators).assign(cut=cut))
    table = pd.concat(tables, ignore_index=True)
    return table[table["last"] | (table["history_rows"] >= featuriser.settings.rows_to_train)].reset_index(drop=True)


def fit_blend_and_calibration(
    held_out: pd.DataFrame, featuriser: Featuriser, settings: Settings
) -> tuple[Blend, Calibration]:
    """Both are fitted on rows that have an answer from a fresh reading."""
    usable = held_out[(held_out["status"] == OK) & (held_out["elapsed"] == 0)]
    usable = usable[still_running(usable["remaining"].to_numpy(), usable["failed"].to_numpy())]
    if usable["cut"].all():
        usable = held_out
    share = min(CALIBRATION_ROWS / (~usable["cut"]).sum(), 1)
    drawn = np.random.default_rng(settings.seed).random(len(usable)) < share
    rows = usable[drawn | usable["cut"]]
    real = usable[~usable["cut"]]
    with threadpool_limits(1):  # or the last bits of the model would depend on the number of cores
        blend = Blend.fit(
            real, {name: _estimates(real, name) for name in settings.estimators}, featuriser, settings.seed
        )
        capped = blend.capped(lambda name: _estimates(rows, name))
        uncapped = blend.uncapped(lambda name: _estimates(rows, name)) if blend.uncapped_weights else None
        return blend, Calibration.fit(
            rows, capped, uncapped, featuriser.horizon, featuriser.step, settings.uncertainty, settings.seed
        )


def outlook_of(table: pd.DataFrame, blend: Blend, calibration: Calibration) -> Outlook:
    """For rows of `estimate_held_out`. `index` is each row's label in the table."""
    particulars = {name: table[name].to_numpy() for name in table if "/" not in name} | {
        "index": table.index.to_numpy()
    }
    estimates = {name: _estimates(table, name) for name in blend.errors}
    details = {key: values for each in estimates.values() for key, values in each.details.items()}
    own_ruls = {f"rul_{name}": each.rul for name, each in estimates.items()}
    rows = with_remarks(particulars | details | own_ruls, [estimates[name] for name in blend.weights])
    capped = blend.capped(estimates.__getitem__)
    return Outlook(
        rows, calibration.distribution(rows, capped, lambda: blend.uncapped(estimates.__getitem__)), calibration
    )


def cross_validated_outlooks(held_out: pd.DataFrame, featuriser: Featuriser, settings: Settings) -> Iterator[Outlook]:
    """The real rows fold by fold, each under a blend and a calibration fitted as the model's are, on the rest."""
    group = held_out["fold"].to_numpy()
    if len(np.unique(group)) == 1:
        group = pd.factorize(held_out["asset"])[0] % SPLIT_GROUPS
    if len(np.unique(group)) == 1:
        raise InputError("The validation split holds one asset, which cannot score its own calibration. Add units.")
    for held in np.unique(group):
        fitted = fit_blend_and_calibration(held_out[group != held], featuriser, settings)
        yield outlook_of(held_out[(group == held) & ~held_out["cut"]], *fitted)
