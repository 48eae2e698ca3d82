"""A model replayed over what has happened since a date. Each row's advice uses that row and earlier ones only."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.assessment import CHUNK_ROWS
from deq_rul.calibration.outlook import Outlook
from deq_rul.decisions import policy
from deq_rul.decisions.replay import Replay
from deq_rul.decisions.terms import Terms
from deq_rul.errors import InputError
from deq_rul.evaluation import metrics
from deq_rul.fleet.lives import Lives
from deq_rul.model import Model

BOOTSTRAPS = 400
CONFIDENCE = 0.95  # that a difference between two models is not noise
FEWEST_ASSETS = 3  # from which that can be judged


def advice(outlook: Outlook, terms: Terms, level: float, model: Model) -> pd.DataFrame:
    """Scored rows with what `Replay` needs."""
    due = policy.time_until_due(outlook, terms.failure_cost, model)
    return metrics.score_rows(outlook, level).assign(due=due, **terms._asdict())


def advice_since(model: Model, lives: Lives, since: Any, terms: Terms, level: float) -> pd.DataFrame:
    """At every row from the time `since` on. `seen` marks the rows of lives that the model was trained on."""
    parts = []
    first_life = 0
    for part in lives.chunks(CHUNK_ROWS):
        if len(rows := np.flatnonzero(part.time >= since)):
            life = part.owner_of(rows)
            scored = advice(model.outlook(part, rows), terms.at(first_life + life), level, model)
            parts.append(scored.assign(seen=model.trained_on(part)[life]))
        first_life += len(part.units)
    if not parts:
        raise InputError(
            f"No reading is as late as {since}: the newest is at {lives.time.max()}. Audit an earlier time."
        )
    return pd.concat(parts, ignore_index=True)


def audit(rows: pd.DataFrame, model: Model, level: float) -> dict[str, Any]:
    """How the advice in `rows` turned out.

    An alarm is false if the unit then ran on for longer than a plan looks ahead, and open if its record ends sooner
    without a failure.
    """
    replay = Replay.of(rows, model.step)
    alarmed = np.isfinite(replay.ordered)
    caught = replay.failed & replay.in_time(replay.planned)
    missed = replay.failed & ~caught
    notice = replay.ends - replay.ordered
    false_alarms = notice > policy.look_ahead(model.horizon, replay.lead_time)
    first_rows = rows.drop_duplicates("unit")
    policies = replay.table().set_index("policy")
    cost_rate = policies["cost_rate"]
    return {
        "caught": int(caught.sum()),
        "missed": int(missed.sum()),
        "false_alarms": int(false_alarms.sum()),
        "open_alarms": int((alarmed & ~replay.failed & ~false_alarms).sum()),
        "failures": int(replay.failed.sum()),
        "missed_with_no_time": int((missed & ~replay.in_time(first_rows["age"].to_numpy() + replay.lead_time)).sum()),
        "missed_units": first_rows["unit"][missed].tolist(),
        "median_notice": float(pd.Series(notice[caught]).median()),
        "lives": len(first_rows),
        "lives_trained_on": int(first_rows["seen"].sum()),
        "level": level,
        **metrics.accuracy(rows, model.horizon, level),
        "cost_rate": cost_rate["this model"],
        "cost_rate_fixed_age": cost_rate["best fixed age"],
        "cost_rate_run_to_failure": cost_rate["run to failure"],
        "saving_on_fixed_age": replay.saving_on_fixed_age(),
        "fixed_age": replay.best_fixed_age(),
        "fixed_age_missed": int(policies["failures"]["best fixed age"]),
    }


def compare(rows: pd.DataFrame, other_rows: pd.DataFrame, model: Model, other: Model, level: float) -> dict[str, Any]:
    """Two models' advice at the same rows, on the lives that neither was trained on."""
    rows, other_rows = _unseen_by_both(rows, other_rows)
    asset, assets = pd.factorize(rows["asset"])
    if len(assets) < FEWEST_ASSETS:
        raise InputError(
            f"Only {len(assets)} assets have a life that neither model was trained on, and a comparison needs "
            f"{FEWEST_ASSETS}. Give readings that are newer than both models."
        )
    horizon = min(model.horizon, other.horizon)
    ours = rows.assign(asset=asset)
    theirs = other_rows.assign(asset=asset)
    differences = {
        "rmse": _difference(_rmse_by_weights(ours, horizon), _rmse_by_weights(theirs, horizon), len(assets)),
        "cost_rate": _difference(_cost_by_weights(ours, model.step), _cost_by_weights(theirs, model.step), len(assets)),
    }
    return {
        "lives": rows["unit"].nunique(),
        "verdict": f"{_verdict('error', differences['rmse'])} {_verdict('cost', differences['cost_rate'])}",
        **differences,
        "this": audit(rows, model, level),
        "other": audit(other_rows, other, level),
    }


def _unseen_by_both(rows: pd.DataFrame, other_rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    keys = ["unit", "cycle"]
    ours = rows[~rows["seen"]].set_index(keys)
    theirs = other_rows[~other_rows["seen"]].set_index(keys)
    shared = ours.index[ours.index.isin(theirs.index)]
    return ours.loc[shared].reset_index(), theirs.loc[shared].reset_index()


Statistic = Callable[[np.ndarray], float]  # of a weight for each asset


def _rmse_by_weights(rows: pd.DataFrame, horizon: float) -> Statistic:
    assets = rows["asset"].max() + 1
    known = metrics.weighted(rows, horizon)
    errors = known["rul"].clip(upper=horizon) - known["remaining"].clip(upper=horizon)
    squares = np.bincount(known["asset"], known["weight"] * errors**2, assets)
    totals = np.bincount(known["asset"], known["weight"], assets)
    return lambda weights: math.sqrt(weights @ squares / (weights @ totals)) if len(known) else math.nan


def _cost_by_weights(rows: pd.DataFrame, step: float) -> Statistic:
    replay = Replay.of(rows, step)
    return lambda weights: replay.cost_rate(replay.planned, weights[replay.assets])


def _difference(ours: Statistic, theirs: Statistic, assets: int) -> dict[str, Any]:
    """With Student's interval, from a paired Bayesian bootstrap of the assets (Rubin, 1981)."""
    from scipy.special import stdtrit

    equal = np.ones(assets)
    difference = ours(equal) - theirs(equal)
    resampled = np.random.default_rng(0).exponential(size=(BOOTSTRAPS, assets))
    variance = np.var([ours(weights) - theirs(weights) for weights in resampled]) * (assets + 1) / (assets - 1)
    margin = stdtrit(assets - 1, (1 + CONFIDENCE) / 2) * math.sqrt(variance)
    return {
        "this": ours(equal),
        "other": theirs(equal),
        "difference": difference,
        "lower": difference - margin,
        "upper": difference + margin,
        "more_than_noise": bool(abs(difference) > margin),
    }


def _verdict(quantity: str, difference: dict[str, Any]) -> str:
    if not difference["more_than_noise"]:
        return f"The difference in {quantity} is within noise."
    better = "This" if difference["difference"] < 0 else "The other"
    return f"{better} model's {quantity} is lower, by more than noise."


def plain(value: Any) -> Any:
    """For strict JSON: six figures, and null for what is not finite."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value
