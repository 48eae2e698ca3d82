"""Models of earlier formats, rewritten in today's terms as they are loaded."""

from typing import Any

import numpy as np
import safetensors.numpy

from deq_rul.calibration.calibration import EMPIRICAL_FAILURES, Calibration
from deq_rul.calibration.curves import LOG_ODDS, PROBABILITIES
from deq_rul.calibration.quantiles import error_quantiles
from deq_rul.config import Settings
from deq_rul.estimators.base import State
from deq_rul.estimators.blend import Blend
from deq_rul.features.attributes import AttributeCoding
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.info import FleetInfo
from deq_rul.model import Manifest, Model
from deq_rul.monitoring.monitor import Monitor

FORMAT_1_AT_HORIZON = 0.975
UNDATED_WIDENING = 2.0  # format 1 has no quantiles for histories of unknown age, whose errors are larger


def _with_prior(quantiles: np.ndarray, failures: int) -> np.ndarray:
    """Format 1 allowed for the count of failures when an interval was read. Format 2 has that in the quantiles."""
    errors = np.interp((np.arange(20_000) + 0.5) / 20_000, PROBABILITIES, quantiles)
    return error_quantiles(errors, np.ones(len(errors), bool), failures)


def _calibration(stored: dict[str, Any]) -> Calibration:
    quantiles = np.array(stored["quantiles"])
    if not stored["symmetric"] or stored["units"] < EMPIRICAL_FAILURES:
        quantiles = np.apply_along_axis(_with_prior, 2, quantiles, stored["units"])
    new, late = quantiles + 1e-6 * LOG_ODDS
    return Calibration(
        horizon=stored["horizon"],
        step=stored["step"],
        failures=stored["units"],
        reach=stored["horizon"],
        at_horizon=FORMAT_1_AT_HORIZON,
        symmetric=stored["symmetric"],
        mixture=stored["mixture"],
        quantiles=np.array([new, late, UNDATED_WIDENING * late]),
    )


def _fleet(stored: dict[str, Any]) -> FleetInfo:
    """Format 1 kept `day_first` in the calendar."""
    layout = dict(stored["layout"])
    if layout["calendar"]:
        layout["calendar"] = dict(layout["calendar"])
        layout["day_first"] = layout["calendar"].pop("day_first")
    return FleetInfo.model_validate(stored | {"layout": layout})


def from_format_1(stored: dict[str, Any], weights: bytes) -> Model:
    """Format 1 held the network alone, with the horizon as its unit of time and as the scale of its features."""
    features = dict(stored["featuriser"])
    horizon = features["preprocessor"]["horizon"]
    features["new_z"] = features.pop("fresh")
    features["new_health"] = features.pop("origin")
    featuriser = Featuriser.model_validate(features | {"time_scale": horizon, "attributes": AttributeCoding()})
    manifest = Manifest(
        fleet=_fleet(stored["origin"]),
        settings=Settings.model_validate(stored["settings"] | {"estimators": ["network"]}),
        featuriser=featuriser,
        monitor=Monitor.of(featuriser),
        blend=Blend(weights={"network": 1.0}),
        calibration=_calibration(stored["calibration"]),
        mean_life=stored["calibration"]["mean_life"],
    )
    return Model(manifest, {"network": State({"time_unit": horizon}, safetensors.numpy.load(weights))})
