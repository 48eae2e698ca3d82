"""Estimates for the training units, each from the member that never saw it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from deq_rul.calibration.estimates import CHUNK_ROWS, estimate
from deq_rul.config import Settings
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.ensemble import Ensemble, assign_folds
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import thinned
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.corruptions import late_stretch

SCORED_ROWS = 500_000
CALIBRATION_ROWS = 20_000  # neighbouring rows say much the same, so a sample of them is enough
LATE_SPANS = (0.05, 0.25, 0.5, 0.5)  # of the horizon: a copy of every unit for each


class Fold(NamedTuple):
    unseen: Lives
    member: Sampler
    peers: Sampler | None  # the other members, if there are any


def out_of_fold(train: Lives, ensemble: Ensemble) -> Iterator[Fold]:
    weights, settings, featuriser = ensemble
    folds, device = assign_folds(train, settings), choose_device(settings.compute)
    members, brief = np.arange(settings.training.members), settings.changed({"uncertainty.passes": 2})

    def sampler(chosen: np.ndarray, plan: Settings) -> Sampler:
        return Sampler({name: value[chosen] for name, value in weights.items()}, plan, featuriser.shape, device)

    for member in members:
        peers = sampler(members != member, brief) if len(members) > 1 else None
        yield Fold(train.keep_units(folds == member), sampler(members == member, settings), peers)


def _rows(part: Lives, featuriser: Featuriser, fold: Fold, sample: np.ndarray, cut: bool) -> pd.DataFrame:
    wanted = sample if cut else np.arange(len(part.age))
    rows = pd.DataFrame(estimate(part, featuriser, fold.member, wanted), wanted).assign(cut=cut)
    if fold.peers is None:
        return rows.assign(peers=0.0)
    return rows.assign(peers=pd.Series(estimate(part, featuriser, fold.peers, sample)["disagreement"], sample))


def held_out_estimates(train: Lives, ensemble: Ensemble) -> pd.DataFrame:
    """Estimates at the units' rows, and on copies of the units that are `cut` to start late.

    `peers` is how far the other members disagree. It is there for the sample of rows to calibrate on.
    """
    settings, featuriser, members = ensemble.settings, ensemble.featuriser, ensemble.settings.training.members
    rng, parts = np.random.default_rng(settings.seed), []
    spans = LATE_SPANS if settings.inputs.kind == "tokens" else ()
    for number, fold in enumerate(out_of_fold(train, ensemble)):
        unseen = thinned(fold.unseen, SCORED_ROWS // members, settings.seed)
        share = min(CALIBRATION_ROWS / members / len(unseen.age), 1)
        for lives in (unseen, *(late_stretch(unseen, span * featuriser.horizon, rng) for span in spans)):
            for part in lives.chunks(CHUNK_ROWS):
                sample = np.sort(rng.choice(len(part.age), math.ceil(share * len(part.age)), replace=False))
                parts.append(_rows(part, featuriser, fold, sample, lives is not unseen).assign(fold=number))
    rows = pd.concat(parts, ignore_index=True)
    return rows[rows["last"] | (rows["history_rows"] >= settings.inputs.rows_to_train)].reset_index(drop=True)
