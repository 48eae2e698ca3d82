"""One fitted model, which gives the distribution of remaining life for any lives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from deq_rul.assessment import CHUNK_ROWS, Assessment, with_remarks
from deq_rul.calibration.calibration import Calibration
from deq_rul.calibration.outlook import Outlook
from deq_rul.config import Compute, Settings
from deq_rul.estimators.base import Estimator, Setup, State
from deq_rul.estimators.blend import Blend
from deq_rul.estimators.failure_kinds import FailureKinds
from deq_rul.estimators.occlusion import sensor_effects
from deq_rul.estimators.registry import estimator_class
from deq_rul.estimators.trained import FAILURE_KINDS
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.fingerprints import has_fingerprint
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.monitor import Monitor
from deq_rul.storage import Record

FINGERPRINTS = "(fingerprints)"


class Manifest(Record):
    """The parts of a model that are stored as JSON."""

    fleet: FleetInfo
    settings: Settings
    featuriser: Featuriser
    monitor: Monitor
    blend: Blend
    calibration: Calibration
    mean_life: float
    life_shape: float | None = None  # of the Weibull that has that mean. Models of format 1 have none


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    states: dict[str, State]  # of the estimators with a weight, FINGERPRINTS, and any FAILURE_KINDS
    device: str = "cpu"

    @property
    def fleet(self) -> FleetInfo:
        return self.manifest.fleet

    @property
    def settings(self) -> Settings:
        return self.manifest.settings

    @property
    def featuriser(self) -> Featuriser:
        return self.manifest.featuriser

    @property
    def monitor(self) -> Monitor:
        return self.manifest.monitor

    @property
    def blend(self) -> Blend:
        return self.manifest.blend

    @property
    def calibration(self) -> Calibration:
        return self.manifest.calibration

    @property
    def horizon(self) -> float:
        """The cap on RUL. A value at the horizon means "at least this long"."""
        return self.calibration.horizon

    @property
    def step(self) -> float:
        """The usual time between rows."""
        return self.calibration.step

    @property
    def mean_life(self) -> float:
        return self.manifest.mean_life

    @property
    def life_shape(self) -> float | None:
        return self.manifest.life_shape

    def trained_on(self, lives: Lives) -> np.ndarray:
        """The lives that share a reading with training. A model of format 1 cannot tell, and says none."""
        if FINGERPRINTS not in self.states:
            return np.zeros(len(lives.units), bool)
        known = self.states[FINGERPRINTS].arrays["hashes"]
        return np.concatenate([has_fingerprint(part, known) for part in lives.chunks(CHUNK_ROWS)])

    def on(self, device: str) -> "Model":
        return replace(self, device=device)

    @cached_property
    def estimators(self) -> dict[str, Estimator]:
        """Those that earned a weight."""
        settings = self.settings.model_copy(update={"compute": Compute.model_validate({"device": self.device})})
        setup = Setup(self.featuriser, settings, settings.uncertainty.passes)
        return {name: estimator_class(name).restore(self.states[name], setup) for name in self.blend.members}

    def _assess(self, lives: Lives, rows: np.ndarray | None = None) -> Assessment:
        return Assessment(lives, rows, self.featuriser, self.monitor, self.estimators)

    def outlook(self, lives: Lives, rows: np.ndarray | None = None) -> Outlook:
        """At ascending `rows`, or else for each life now. Give many lives in chunks of about CHUNK_ROWS rows."""
        assessment = self._assess(lives, rows)
        capped = self.blend.capped(assessment.estimates)
        particulars = with_remarks(assessment.rows, [assessment.estimates(name) for name in self.blend.weights])
        distribution = self.calibration.distribution(
            particulars, capped, lambda: self.blend.uncapped(assessment.estimates)
        )
        return Outlook(particulars, distribution, self.calibration)

    def sensor_effects(self, lives: Lives) -> pd.DataFrame:
        """Units by sensors: the RUL that each sensor's drift since new has taken off.

        The estimator with the most weight speaks for all that use the sensors.
        """
        on_sensors = {name: weight for name, weight in self.blend.weights.items() if self.estimators[name].uses_sensors}
        parts = []
        for part in lives.chunks(CHUNK_ROWS):
            effects = np.zeros((len(part.units), len(self.featuriser.kept)))
            if on_sensors:
                assessment = self._assess(part)
                heaviest = self.estimators[max(on_sensors, key=on_sensors.__getitem__)].for_explaining()
                at_anchors = sensor_effects(heaviest, assessment.readings, assessment.anchors, self.featuriser)
                effects = sum(on_sensors.values()) * at_anchors[assessment.order]
            parts.append(effects)
        names = [self.fleet.sensor_names.get(column, column) for column in self.featuriser.columns]
        return pd.DataFrame(np.concatenate(parts), lives.units, names)

    def failure_kinds(self, lives: Lives) -> pd.DataFrame:
        """Units by kinds of failure: the chance of each. There are no columns unless training had several kinds."""
        if FAILURE_KINDS not in self.states:
            return pd.DataFrame(index=lives.units)
        kinds = FailureKinds.restore(self.states[FAILURE_KINDS])
        assessments = (self._assess(part) for part in lives.chunks(CHUNK_ROWS))
        parts = [kinds.probabilities(each.readings, each.anchors, self.featuriser)[each.order] for each in assessments]
        return pd.DataFrame(np.concatenate(parts), lives.units, kinds.names)
