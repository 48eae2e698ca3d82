"""The first half of every answer, in training and in service: check the readings, then ask the estimators."""

from collections.abc import Mapping

import numpy as np

from deq_rul.errors import InputError
from deq_rul.estimators.base import Estimates, Estimator
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.lives import RUNNING, Lives
from deq_rul.monitoring.monitor import Monitor

CHUNK_ROWS = 50_000  # assessed at a time, which bounds the memory
UNSEEN_DOUBT = 1.5  # on the scale, for an attribute's value that training never saw


class Assessment:
    """Ascending `rows` of some lives, or else each life now: at its last row, and if it runs on, `left` later."""

    def __init__(
        self,
        lives: Lives,
        rows: np.ndarray | None,
        featuriser: Featuriser,
        monitor: Monitor,
        estimators: Mapping[str, Estimator],
    ) -> None:
        if rows is None:
            rows = lives.last_rows
            waited = np.where(lives.outcome == RUNNING, lives.left, 0.0)
        else:
            waited = np.zeros(len(rows))
        checked = monitor.check(lives, featuriser, rows, waited)
        self.readings = checked.readings
        self.anchors, self.order = np.unique(checked.anchors, return_inverse=True)
        self._estimators = estimators
        self._horizon = featuriser.horizon
        self._estimates: dict[str, Estimates] = {}

        life = lives.owner_of(rows)
        used = checked.readings.lives
        used_life = used.owner_of(checked.anchors)
        unwatched = (used.entries - featuriser.step) / (featuriser.settings.baseline * featuriser.time_scale)
        self.rows = {
            "unit": lives.units[life],
            "asset": lives.assets[life],
            "fold": lives.folds[life],
            "cycle": lives.time[rows],
            "position": lives.position[rows],
            "age": lives.age[rows] + waited,
            "last": rows == lives.last_rows[life],
            "history_rows": rows - lives.starts[life] + 1,
            "remaining": lives.ends[life] - lives.age[rows] - waited,  # a lower bound unless `failed`
            "failed": lives.failed[life],
            "regime": checked.readings.regime[checked.anchors],
            "lateness": unwatched.clip(0, 1)[used_life],  # the share of the unit's youth that was not seen
            "age_known": used.age_known[used_life],
            "elapsed": checked.elapsed,
            "doubt": checked.doubt,
            "least_risk": checked.least_risk,
            "renewal_chance": checked.renewal_chance,
            "missing": checked.missing,
            "status": checked.status,
            "notes": checked.notes,
        }
        for name, unseen in featuriser.attributes.unseen(lives).items():
            self._widen(unseen[life], f"training saw no such value of {name}")

    def _widen(self, own: np.ndarray, note: str) -> None:
        if own.any():
            notes = self.rows["notes"]
            self.rows["doubt"] = np.where(own, np.maximum(self.rows["doubt"], UNSEEN_DOUBT), self.rows["doubt"])
            self.rows["notes"] = np.where(own, np.where(notes == "", note, notes + f"; {note}"), notes)

    def estimates(self, name: str) -> Estimates:
        """One estimator's, made when they are first asked for."""
        if name not in self._estimates:
            at_anchors = self._estimators[name].estimate(self.readings, self.anchors)
            if not np.isfinite([at_anchors.rul, at_anchors.deviation]).all():
                raise InputError(f"The estimator '{name}' gave a RUL or a deviation that is not a finite number.")
            self._estimates[name] = at_anchors.at(self.order, self._horizon)
        return self._estimates[name]


def with_remarks(rows: Mapping[str, np.ndarray], estimates: list[Estimates]) -> dict[str, np.ndarray]:
    """The rows with these estimators' details, and with their refusals as statuses."""
    rows = dict(rows)
    for each in estimates:
        rows |= each.details
        for reason, refused in each.refusals.items():
            if refused.any():
                rows["status"] = np.where(refused & (rows["status"] == OK), reason, rows["status"])
    return rows
