"""The stages of fitting. Kedro's nodes, `deq_rul.fit` and the studies all run these functions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.estimates import CHUNK_ROWS, estimate
from deq_rul.calibration.held_out import held_out_estimates
from deq_rul.config import Compute, Settings
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.ensemble import Ensemble, assign_folds, train_ensemble
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import TABLE_ROWS, Preprocessor, thinned
from deq_rul.features.selection import rank_columns
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Manifest, Predictor


def _fitting_units(train: Lives, settings: Settings) -> Lives:
    """The units that some member trains on. A single validation split is kept from every fitted part."""
    folds = assign_folds(train, settings)
    return train if settings.training.members > 1 else train.keep_units(folds != 0)


def preprocess(train: Lives, origin: FleetInfo, settings: Settings) -> tuple[Preprocessor, pd.DataFrame]:
    """Regimes, scales, limits and smoothing, and the labelled table that selection works on."""
    fitting = _fitting_units(train, settings)
    preprocessor = Preprocessor.fit(fitting, len(origin.layout.conditions), settings)
    return preprocessor, preprocessor.table(fitting, settings.seed)


def select_features(
    train: Lives, preprocessor: Preprocessor, table: pd.DataFrame, settings: Settings
) -> tuple[Featuriser, pd.DataFrame]:
    ranking = rank_columns(table, settings.selection, settings.seed)
    fitting = thinned(_fitting_units(train, settings), 2 * TABLE_ROWS, settings.seed)
    return Featuriser.fit(fitting, preprocessor, ranking, settings), ranking


def _continued(ensemble: Ensemble, settings: Settings) -> Settings:
    """The settings after training. The rest stay as trained: another seed would mean other folds."""
    later = {"uncertainty": settings.uncertainty, "maintenance": settings.maintenance, "compute": settings.compute}
    return ensemble.settings.model_copy(update=later)


def infer_held_out(train: Lives, ensemble: Ensemble, settings: Settings) -> pd.DataFrame:
    return held_out_estimates(train, ensemble._replace(settings=_continued(ensemble, settings)))


def infer_test(test: Lives, ensemble: Ensemble, settings: Settings) -> pd.DataFrame:
    """The whole ensemble's estimates at every row of the test units, if there are any."""
    settings, featuriser = _continued(ensemble, settings), ensemble.featuriser
    sampler = Sampler(ensemble.weights, settings, featuriser.shape, choose_device(settings.compute))
    if not len(test.units):
        return pd.DataFrame()
    parts = (estimate(part, featuriser, sampler, np.arange(len(part.age))) for part in test.chunks(CHUNK_ROWS))
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def calibrate(held_out: pd.DataFrame, origin: FleetInfo, ensemble: Ensemble, settings: Settings) -> Predictor:
    settings, featuriser = _continued(ensemble, settings).model_copy(update={"compute": Compute()}), ensemble.featuriser
    calibration = Calibration.fit(held_out, featuriser.horizon, featuriser.preprocessor.step, settings)
    manifest = Manifest(origin=origin, settings=settings, featuriser=featuriser, calibration=calibration)
    return Predictor(manifest, ensemble.weights)


class Fitted(NamedTuple):
    predictor: Predictor
    held_out: pd.DataFrame
    curves: pd.DataFrame


def fit_lives(train: Lives, origin: FleetInfo, settings: Settings) -> Fitted:
    """Every stage in turn, in memory."""
    featuriser, _ = select_features(train, *preprocess(train, origin, settings), settings)
    ensemble, curves = train_ensemble(train, featuriser, settings)
    held_out = infer_held_out(train, ensemble, settings)
    return Fitted(calibrate(held_out, origin, ensemble, settings), held_out, curves)
