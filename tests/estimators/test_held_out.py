"""No estimator has seen the assets that it is scored on."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.common import featurised, recipe
from deq_rul import InputError, stages
from deq_rul.estimators.registry import SHIPPED, estimator_class
from deq_rul.fleet.lives import NO_FOLD
from deq_rul.importing.sources import Source, load_fleet


@pytest.fixture(scope="module")
def fleet():
    """Twelve assets with two lives each."""
    info, train, _ = load_fleet(Source(name="sim", simulated_units=24))
    return info, replace(train, assets=(np.arange(24) // 2).astype(str).astype(object))


@pytest.mark.parametrize("name", SHIPPED)
def test_spoiling_a_fold_changes_every_fit_but_the_one_that_is_scored_on_it(fleet, quick, name):
    readings, setup = featurised(*fleet, recipe(**quick | {"training.steps": 10}))
    lives = readings.lives
    held = lives.folds == 2
    assert not set(lives.assets[held]) & set(lives.assets[~held])
    spoilt = replace(
        readings,
        lives=replace(lives, left=np.where(held, 40.0, 0)),
        z=np.where(held[lives.owner, None], -readings.z, readings.z),
    )
    before, after = (estimator_class(name).cross_fit(each, setup) for each in (readings, spoilt))
    rows = np.arange(0, len(lives.age), 25)
    unchanged = {
        fold: np.array_equal(before[fold].estimate(readings, rows).rul, after[fold].estimate(readings, rows).rul)
        for fold in before
    }
    assert unchanged == {0: False, 1: False, 2: True, 3: False, 4: False, NO_FOLD: False}


@pytest.fixture(scope="module")
def fitted(fleet, quick):
    info, train = fleet
    return stages.fit_lives(train, info, recipe(**quick))


def test_a_held_out_row_comes_from_its_own_folds_estimators(fleet, fitted, quick):
    _, setup = featurised(*fleet, recipe(**quick))
    own = fitted.train.keep_units(fitted.train.folds == 3)
    rows = fitted.held_out.query("fold == 3 and not cut")
    assert set(rows["asset"]) == set(own.assets)
    for fold in range(5):
        estimates = fitted.trained.estimators(fold, setup)["law"].estimate(setup.featuriser.read(own), own.last_rows)
        assert np.allclose(estimates.rul, rows.loc[rows["last"], "law/rul"]) == (fold == 3)


def test_a_folds_own_labels_reach_neither_its_weights_nor_its_calibration(fitted):
    spoilt = fitted.held_out.assign(remaining=lambda rows: rows["remaining"] + 30 * (rows["fold"] == 0))
    before, after = (
        [each.answers(0.9) for each in stages.held_out_outlooks(rows, fitted.model)]
        for rows in (fitted.held_out, spoilt)
    )
    unchanged = [np.array_equal(first["upper"], second["upper"]) for first, second in zip(before, after, strict=True)]
    assert unchanged == [True, False, False, False, False]


def test_a_model_recognises_the_lives_that_it_was_trained_on(fitted):
    _, others, _ = load_fleet(Source(name="sim", simulated_units=10))
    assert fitted.model.trained_on(fitted.train).all() and not fitted.model.trained_on(others).any()


@pytest.mark.parametrize("name", ["nonesuch", "json.loads", "not a name"])
def test_what_is_no_estimator_is_refused(name):
    with pytest.raises(InputError, match="Name one of network"):
        estimator_class(name)
