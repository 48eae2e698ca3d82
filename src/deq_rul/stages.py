"""The stages of fitting. Kedro's nodes, `deq_rul.fit` and the studies all run these functions."""

from typing import NamedTuple

import pandas as pd
from torch import Tensor

from deq_rul.config import Compute, Settings
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import TABLE_ROWS, Preprocessor, thinned
from deq_rul.features.selection import rank_columns
from deq_rul.fleet.histories import Histories
from deq_rul.fleet.origin import Origin
from deq_rul.model.devices import choose_device
from deq_rul.model.ensemble import assign_folds, train_ensemble
from deq_rul.predictor import Manifest, Predictor
from deq_rul.uncertainty.calibration import Calibration
from deq_rul.uncertainty.estimates import CHUNK_ROWS, estimate
from deq_rul.uncertainty.sampling import Sampler

Weights = dict[str, Tensor]
HELD_OUT_ROWS = 500_000  # calibration gains nothing from more


def _fitting_units(train: Histories, settings: Settings) -> Histories:
    """The units that some member trains on. A single validation split is kept from every fitted part."""
    folds = assign_folds(train, settings)
    return train if settings.training.members > 1 else train.keep_units(folds != 0)


def preprocess(train: Histories, origin: Origin, settings: Settings) -> tuple[Preprocessor, pd.DataFrame]:
    """Regimes, scales, limits and smoothing, and the labelled table that selection works on."""
    fitting = _fitting_units(train, settings)
    preprocessor = Preprocessor.fit(fitting, len(origin.layout.conditions), settings)
    return preprocessor, preprocessor.table(fitting, settings.seed)


def select_features(
    train: Histories, preprocessor: Preprocessor, table: pd.DataFrame, settings: Settings
) -> tuple[Featuriser, pd.DataFrame]:
    ranking = rank_columns(table, settings.selection, settings.seed)
    fitting = thinned(_fitting_units(train, settings), 2 * TABLE_ROWS, settings.seed)
    return Featuriser.fit(fitting, preprocessor, ranking, settings), ranking


def _estimates(
    histories: Histories, featuriser: Featuriser, weights: Weights, settings: Settings, all_rows: bool
) -> pd.DataFrame:
    sampler = Sampler(weights, settings, featuriser.shape, choose_device(settings.compute))
    parts = [pd.DataFrame(estimate(part, featuriser, sampler, all_rows)) for part in histories.chunks(CHUNK_ROWS)]
    return pd.concat(parts, ignore_index=True)


def infer_held_out(
    train: Histories, featuriser: Featuriser, weights: Weights, settings: Settings, all_rows: bool = True
) -> pd.DataFrame:
    """Estimates for the training units, each from the member that never saw it."""
    folds, parts = assign_folds(train, settings), []
    for member in range(settings.training.members):
        unseen = train.keep_units(folds == member)
        unseen = thinned(unseen, HELD_OUT_ROWS // settings.training.members, settings.seed) if all_rows else unseen
        own = {name: value[member : member + 1] for name, value in weights.items()}
        parts.append(_estimates(unseen, featuriser, own, settings, all_rows).assign(fold=member))
    rows = pd.concat(parts, ignore_index=True)
    return rows[rows["last"] | (rows["history_rows"] >= settings.inputs.rows_to_train)].reset_index(drop=True)


def infer_test(test: Histories, featuriser: Featuriser, weights: Weights, settings: Settings) -> pd.DataFrame:
    """The whole ensemble's estimates at every row of the test units, if there are any."""
    return _estimates(test, featuriser, weights, settings, all_rows=True) if len(test.units) else pd.DataFrame()


def calibrate(
    held_out: pd.DataFrame, origin: Origin, featuriser: Featuriser, weights: Weights, settings: Settings
) -> Predictor:
    calibration = Calibration.fit(held_out, featuriser.horizon, featuriser.preprocessor.step, settings)
    portable = settings.model_copy(update={"compute": Compute()})
    return Predictor(
        Manifest(origin=origin, settings=portable, featuriser=featuriser, calibration=calibration), weights
    )


class Fitted(NamedTuple):
    predictor: Predictor
    held_out: pd.DataFrame
    curves: pd.DataFrame


def fit_histories(train: Histories, origin: Origin, settings: Settings) -> Fitted:
    """Every stage in turn, in memory."""
    featuriser, _ = select_features(train, *preprocess(train, origin, settings), settings)
    weights, curves = train_ensemble(train, featuriser, settings)
    held_out = infer_held_out(train, featuriser, weights, settings)
    return Fitted(calibrate(held_out, origin, featuriser, weights, settings), held_out, curves)
