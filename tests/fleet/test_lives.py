import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deq_rul.errors import InputError
from deq_rul.fleet.folds import draw_folds
from deq_rul.fleet.lives import FAILED, NO_FOLD, RENEWED, Lives


def lives_of(lengths, **given):
    age = np.concatenate([np.arange(1.0, length + 1) for length in lengths])
    units = np.arange(len(lengths)).astype(str).astype(object)
    return Lives.of(units, np.append(0, np.cumsum(lengths)), age, age[:, None].astype(np.float32), ("x",), **given)


@given(seed=st.integers(0, 1000))
def test_dropping_rows_moves_no_end_of_life(seed):
    rng = np.random.default_rng(seed)
    lives = lives_of(rng.integers(1, 6, 8), left=rng.random(8), attributes={"size": np.arange(8.0)})
    keep = rng.random(len(lives.age)) < 0.5
    kept = lives.keep_rows(keep)
    np.testing.assert_allclose(kept.remaining, lives.remaining[keep])
    assert kept.attributes["size"].tolist() == kept.units.astype(float).tolist()


def test_stretches_may_overlap():
    copies = lives_of([3, 4]).stretches(np.array([4, 3, 0]), np.array([6, 7, 1]))
    assert copies.units.tolist() == ["1", "1", "0"] and copies.ends.tolist() == [4, 4, 3]
    assert copies.age.tolist() == [2, 3, 1, 2, 3, 4, 1]


@given(seed=st.integers(0, 1000))
def test_folds_keep_an_assets_lives_together_and_spread_the_failures(seed):
    assets = np.repeat(np.arange(25), 2).astype(str).astype(object)
    outcome = np.where(np.arange(50) < 20, FAILED, RENEWED).astype(object)
    folds = draw_folds(lives_of([2] * 50, assets=assets, outcome=outcome), 5, 5, seed).folds
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds).tolist() == [10] * 5 and np.bincount(folds[:20]).tolist() == [4] * 5


def test_few_assets_get_fewer_folds_and_one_member_gets_one_split():
    assert sorted(draw_folds(lives_of([2] * 3), 5, 5, 0).folds) == [0, 1, 2]
    assert sorted(draw_folds(lives_of([2] * 5), 5, 1, 0).folds) == [NO_FOLD] * 4 + [0]
    with pytest.raises(InputError, match="at least 2"):
        draw_folds(lives_of([2]), 5, 5, 0)
