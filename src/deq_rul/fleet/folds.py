"""Folds are drawn once, by asset, and stored with the lives."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet.lives import NO_FOLD, Lives

FEWEST_FAILURES = 2  # so that each can be held out while another is trained on


def draw_folds(lives: Lives, folds: int, members: int, seed: int) -> Lives:
    """The lives with their folds, failures spread evenly. A fleet of few assets gets fewer folds.

    With one member there is a single validation split: fold 0, with the other lives in no fold.
    """
    asset, names = pd.factorize(lives.assets)
    failures = np.bincount(asset, lives.failed)
    if (failures > 0).sum() < FEWEST_FAILURES:
        raise InputError(
            f"Training needs failures of at least {FEWEST_FAILURES} assets. These lives have "
            f"{int(failures.sum())} failures among {len(names)} assets. Check the unit and event columns, or the log."
        )
    shuffled = np.random.default_rng(seed).permutation(len(names))
    failed_first = shuffled[np.argsort(-failures[shuffled], kind="stable")]
    fold = (np.argsort(failed_first) % folds)[asset]
    if members == 1:
        fold = np.where(fold == 0, 0, NO_FOLD)
    return replace(lives, folds=fold)


def held_out_folds(lives: Lives) -> list[int]:
    return np.unique(lives.folds[lives.folds != NO_FOLD]).tolist()


def fitting_lives(lives: Lives) -> Lives:
    """The lives that some member trains on. A single validation split is kept from every fitted part."""
    return lives.keep_units(lives.folds == NO_FOLD) if (lives.folds == NO_FOLD).any() else lives
