"""The stages of fitting. Kedro's nodes, `deq_rul.fit` and the studies all run these functions."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from deq_rul.calibration.outlook import Outlook
from deq_rul.config import Compute, EstimatorSettings, Inputs, Preprocessing, Selection, Settings
from deq_rul.estimators.base import Setup, State
from deq_rul.estimators.law import shape_and_mean_life
from deq_rul.estimators.trained import FAILURE_KINDS, Trained, train_estimators
from deq_rul.features.attributes import AttributeCoding
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import TABLE_ROWS, Preprocessor, thinned
from deq_rul.features.selection import rank_columns
from deq_rul.fleet.fingerprints import fingerprints
from deq_rul.fleet.folds import draw_folds, fitting_lives
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import NO_FOLD, Lives
from deq_rul.held_out import cross_validated_outlooks, estimate_held_out, fit_blend_and_calibration
from deq_rul.model import FINGERPRINTS, Manifest, Model
from deq_rul.monitoring.monitor import Monitor


def preprocess(
    train: Lives, fleet: FleetInfo, settings: Preprocessing, horizon: float | None, seed: int
) -> tuple[Preprocessor, pd.DataFrame]:
    """Regimes, scales, limits and smoothing, and the labelled table that selection works on."""
    fitting = fitting_lives(train)
    preprocessor = Preprocessor.fit(fitting, len(fleet.layout.conditions), settings, horizon, seed)
    return preprocessor, preprocessor.table(fitting, seed)


def select_features(
    train: Lives, preprocessor: Preprocessor, table: pd.DataFrame, selection: Selection, inputs: Inputs, seed: int
) -> tuple[Featuriser, Monitor, pd.DataFrame]:
    """The features of the selected columns, the checks on them, and the ranking of all the columns."""
    ranking = rank_columns(table, selection, seed)
    fitting = fitting_lives(train)
    sample = thinned(fitting, 2 * TABLE_ROWS, seed)
    featuriser = Featuriser.fit(sample, preprocessor, ranking, AttributeCoding.fit(fitting), inputs)
    return featuriser, Monitor.fit(sample, featuriser), ranking


def train_all(train: Lives, featuriser: Featuriser, settings: EstimatorSettings) -> tuple[Trained, pd.DataFrame]:
    """Every estimator without each fold and for new lives, and the training curves."""
    return train_estimators(featuriser.read(train), Setup(featuriser, settings))


def infer_held_out(
    train: Lives, featuriser: Featuriser, monitor: Monitor, trained: Trained, settings: EstimatorSettings, passes: int
) -> pd.DataFrame:
    """`settings` are those of training, but for `compute`."""
    return estimate_held_out(train, monitor, trained, Setup(featuriser, settings, passes))


def calibrate(
    train: Lives,
    fleet: FleetInfo,
    featuriser: Featuriser,
    monitor: Monitor,
    trained: Trained,
    held_out: pd.DataFrame,
    settings: Settings,
) -> Model:
    """Weigh the estimators and calibrate their blend. The model keeps `settings`, which the stages used."""
    blend, calibration = fit_blend_and_calibration(held_out, featuriser, settings)
    life_shape, mean_life = shape_and_mean_life(train, featuriser.step)
    manifest = Manifest(
        fleet=fleet,
        settings=settings.model_copy(update={"compute": Compute()}),
        featuriser=featuriser,
        monitor=monitor,
        blend=blend,
        calibration=calibration,
        mean_life=mean_life,
        life_shape=life_shape,
    )
    states = {name: trained.state(name, NO_FOLD) for name in blend.members}
    states[FINGERPRINTS] = State({}, {"hashes": fingerprints(train)})
    if FAILURE_KINDS in trained.states:
        states[FAILURE_KINDS] = trained.states[FAILURE_KINDS]
    return Model(manifest, states)


def held_out_outlooks(held_out: pd.DataFrame, model: Model) -> Iterator[Outlook]:
    """The training rows in groups, with estimators, weights and calibration that all come from other assets."""
    return cross_validated_outlooks(held_out, model.featuriser, model.settings)


class Fitted(NamedTuple):
    model: Model
    train: Lives  # with their folds
    trained: Trained
    held_out: pd.DataFrame
    curves: pd.DataFrame


def fit_lives(train: Lives, fleet: FleetInfo, settings: Settings) -> Fitted:
    """Every stage in turn, in memory."""
    seed = settings.seed
    train = draw_folds(train, settings.training.folds, settings.training.members, seed)
    preprocessor, table = preprocess(train, fleet, settings.preprocessing, settings.horizon, seed)
    featuriser, monitor, _ = select_features(train, preprocessor, table, settings.selection, settings.inputs, seed)
    trained, curves = train_all(train, featuriser, settings)
    held_out = infer_held_out(train, featuriser, monitor, trained, settings, settings.uncertainty.passes)
    model = calibrate(train, fleet, featuriser, monitor, trained, held_out, settings)
    return Fitted(model, train, trained, held_out, curves)
