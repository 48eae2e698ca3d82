"""Whether a fleet as a whole has moved away from training, and in which sensors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import WIDEST, thinned
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.agreement import Agreement
from deq_rul.monitoring.cross_check import MOST_FAULTS
from deq_rul.monitoring.monitor import Monitor
from deq_rul.monitoring.stages_of_life import StageRange

FEWEST_UNITS = 3  # with fewer, a fault in one unit cannot be told from a shift in the fleet
MOST_ROWS = 200_000  # a sample of the units gives the fleet's median well enough
LEAST_SHIFT = 0.5  # in deviations of one unit's mean residual: a smaller shift is lost among the units' own differences
STANDARD_ERRORS = 4.0  # of the median, which allows for looking at every sensor over every window
RECENT_ROWS = 10  # over which the shift that is shown is measured


class Drift(NamedTuple):
    drifted: bool
    sensors: list[str]  # those that have shifted, worst first
    table: pd.DataFrame  # sensor; shift, in its own unit; score, where 1 is the limit; drifted
    summary: str


def _unmeasured(summary: str, drifted: bool = False) -> Drift:
    return Drift(drifted, [], pd.DataFrame(columns=["sensor", "shift", "score", "drifted"]), summary)


def _fleet_scores(
    residuals: np.ndarray, lives: Lives, agreement: Agreement, stage_range: StageRange
) -> tuple[np.ndarray, np.ndarray]:
    """Each (windows, sensors): the units' median residual, and how far out of training's range it is, in limits."""
    means, scores = agreement.scores(residuals, lives.starts, lives.last_rows)
    read = np.logical_or.reduceat(~np.isnan(residuals), lives.first_rows)
    unread = np.broadcast_to(~read[:, None], scores.shape)
    mean, score = (np.ma.median(np.ma.array(each, mask=unread), 0).filled(0) for each in (means, scores))
    beyond = np.maximum(score - stage_range.high, stage_range.low - score).clip(0)
    units = read.sum(0)
    standard_error = np.sqrt(np.pi / 2 * (1 / np.maximum(units, 1) + 1 / stage_range.lives))
    return mean, (units >= FEWEST_UNITS) * beyond / (LEAST_SHIFT + STANDARD_ERRORS * standard_error)


def measure_drift(monitor: Monitor, featuriser: Featuriser, lives: Lives) -> Drift:
    """Each sensor is compared with what the others imply, at each life's last row, so wear is not taken for drift."""
    stage_range = monitor.stage_range
    if stage_range is None:
        return _unmeasured(
            "Drift was not measured: this model has no record of how its sensors agree. Refit to add one."
        )
    if len(lives.units) < FEWEST_UNITS:
        return _unmeasured(f"Drift was not measured: it needs at least {FEWEST_UNITS} units.")
    lives = thinned(lives, MOST_ROWS, seed=0)
    scaler = featuriser.preprocessor.scaler
    cross_check = monitor.cross_check
    z, regime = scaler.transform(lives.values)
    if (regime[lives.last_rows] < 0).mean() > 0.5:
        summary = "Most units run in conditions that training never saw. Check the conditions' units, or refit."
        return _unmeasured(summary, drifted=True)

    z = z.take(cross_check.columns, 1)
    in_use = z.clip(-WIDEST, WIDEST)
    scores = np.zeros(z.shape[1])
    drifted = np.zeros(z.shape[1], bool)
    # A shifted sensor also moves the others' residuals, so it is taken out before they are judged.
    for _ in range(z.shape[1]):
        compared = cross_check.relations.compare(in_use, regime)
        means, ratios = _fleet_scores(compared.residuals, lives, cross_check.agreement, stage_range)
        scores[~drifted] = ratios.max(0)[~drifted]
        if ratios.max() <= 1:
            break
        window = ratios.max(1).argmax()
        worst = (np.abs(means[window]) * (ratios[window] > 1)).argmax()
        drifted[worst] = True
        in_use[:, worst] = np.nan

    recent = np.arange(len(z)) > np.repeat(lives.last_rows - RECENT_ROWS, lives.lengths)
    departures = (z - compared.expected)[recent] * scaler.scale[regime[recent]].take(cross_check.columns, 1)
    table = pd.DataFrame(
        {
            "sensor": cross_check.names(featuriser),
            "shift": pd.DataFrame(departures).median().to_numpy(),
            "score": scores,
            "drifted": drifted,
        }
    ).sort_values(["drifted", "score"], ascending=False, ignore_index=True)
    shifted = table[table["drifted"]]
    return Drift(bool(drifted.any()), shifted["sensor"].tolist(), table, _summary(shifted))


def _summary(shifted: pd.DataFrame) -> str:
    if shifted.empty:
        return "The fleet's sensors agree with each other as they did in training. There is no need to refit."
    readings = ", ".join(
        f"{sensor} reads {abs(shift):.2g} {'high' if shift > 0 else 'low'}"
        for sensor, shift in zip(shifted["sensor"], shifted["shift"], strict=True)
    )
    if len(shifted) > MOST_FAULTS:
        return f"The fleet has moved away from training: {readings}. Refit on recent lives."
    return f"The fleet has moved away from training: {readings}. Correct the readings, or else refit on recent lives."
