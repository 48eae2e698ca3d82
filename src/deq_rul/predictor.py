"""One fitted model: save it, load it, and ask it about units."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import safetensors.torch
from pydantic import ValidationError
from torch import Tensor

from deq_rul.calibration.answers import answers
from deq_rul.calibration.calibration import Calibration, units_needed
from deq_rul.calibration.estimates import CHUNK_ROWS, estimate
from deq_rul.config import Compute, Settings
from deq_rul.decisions import drivers, policy
from deq_rul.errors import InputError
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.evaluation import metrics
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.importing.convert import to_lives
from deq_rul.storage import Record, replacing

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MANIFEST = "model.json"
Device = Literal["auto", "cpu", "cuda"]
Units: TypeAlias = pd.DataFrame | Lives


class Manifest(Record):
    """All of a model but its weights."""

    origin: FleetInfo
    settings: Settings
    featuriser: Featuriser
    calibration: Calibration


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def _joined(parts: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}, copy=False
    )


class Predictor:
    """Methods take a DataFrame with the training table's columns, a row for each unit and time."""

    def __init__(self, manifest: Manifest, weights: dict[str, Tensor], device: Device = "cpu") -> None:
        self.manifest, self.weights = manifest, weights
        self.device = choose_device(Compute(device=device))

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.weights, self.manifest.settings, self.manifest.featuriser.shape, self.device)

    @property
    def horizon(self) -> float:
        """The cap on RUL. A value at the horizon means "at least this long"."""
        return self.manifest.featuriser.horizon

    def save(self, path: str | Path) -> None:
        """Write the model folder. It holds the old model until the manifest, which names the weights, is replaced."""
        folder, content = Path(path), safetensors.torch.save(self.weights)
        name = _weights_name(content)
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
        stored = {"format_version": FORMAT_VERSION, "weights": name, **self.manifest.model_dump(mode="json")}
        with replacing(folder / MANIFEST) as scratch:
            scratch.write_text(json.dumps(stored), encoding="utf-8")
        for stale in set(folder.glob("weights-*.safetensors")) - {folder / name}:
            stale.unlink()

    @classmethod
    def load(cls, path: str | Path, device: Device = "cpu") -> Self:
        folder = Path(path)
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} holds no {MANIFEST}. Name a model's folder, such as data/06_models/FD001.")
        try:
            stored = json.loads((folder / MANIFEST).read_bytes())
            version, name = stored.pop("format_version"), Path(stored.pop("weights")).name
            if version != FORMAT_VERSION:
                raise InputError(
                    f"{folder} has model format {version}, and this release reads format {FORMAT_VERSION}. "
                    "Upgrade deq-rul."
                )
            manifest, content = Manifest.model_validate(stored), (folder / name).read_bytes()
        except (
            OSError,
            UnicodeError,
            json.JSONDecodeError,
            ValidationError,
            KeyError,
            TypeError,
            AttributeError,
        ) as error:
            raise InputError(f"The model in {folder} is damaged or incomplete. Copy or fit it again.") from error
        if _weights_name(content) != name:
            raise InputError(f"{folder / name} does not match its checksum. Copy or fit the model again.")
        return cls(manifest, safetensors.torch.load(content), device)

    def histories(self, units: Units, run_to_failure: bool = False) -> Lives:
        if isinstance(units, Lives):
            return units
        return to_lives(units, self.manifest.origin.layout, run_to_failure=run_to_failure)

    def _estimates(self, lives: Lives, all_rows: bool) -> Iterator[dict[str, np.ndarray]]:
        for part in lives.chunks(CHUNK_ROWS):
            yield estimate(part, self.manifest.featuriser, self.sampler, np.arange(len(part.age)) if all_rows else None)

    def _level(self, level: float | None) -> float:
        level, units = (
            self.manifest.settings.uncertainty.level if level is None else level,
            self.manifest.calibration.units,
        )
        if units < (needed := units_needed(level)):
            log.warning(
                "A %g%% interval needs %d failed units to calibrate on, and this model had %d. Its intervals "
                "run from 0 to the horizon. Ask for a level of at most %.2f, or fit on more units.",
                *(100 * level, needed, units, np.floor(100 * units / (units + 1)) / 100),
            )
        return level

    def predict(
        self, units: Units, *, level: float | None = None, all_rows: bool = False, spans: Sequence[float] = ()
    ) -> pd.DataFrame:
        """RUL and its interval at each unit's last row, and the risk of failing within each of `spans`."""
        return _joined(list(self.predict_in_parts(units, level=level, all_rows=all_rows, spans=spans)))

    def predict_in_parts(
        self, units: Units, *, level: float | None = None, all_rows: bool = False, spans: Sequence[float] = ()
    ) -> Iterator[dict[str, np.ndarray]]:
        """The columns of `predict` for a few units at a time, so that they need never all be in memory."""
        level = self._level(level)
        for estimates in self._estimates(self.histories(units), all_rows):
            distribution, trusted = self.manifest.calibration.distribution(estimates), estimates["status"] == OK
            risks = {f"risk_{span:g}": np.where(trusted, distribution.risk(span).round(4), np.nan) for span in spans}
            yield answers(estimates, distribution, level) | risks

    def score(self, units: Units, *, level: float | None = None, all_rows: bool = True) -> pd.DataFrame:
        """Predictions beside the truth. With no RUL or event column, each unit fails at its last row."""
        level, parts = (
            self._level(level),
            self._estimates(self.histories(units, run_to_failure=True), all_rows),
        )
        scored = [metrics.score_rows(pd.DataFrame(part), self.manifest.calibration, level) for part in parts]
        return pd.concat(scored, ignore_index=True)

    def evaluate(self, units: Units, *, level: float | None = None) -> dict[str, float]:
        """Error and coverage on labelled histories, at the last rows and over all rows."""
        rows = self.score(units, level=level)
        if rows["truth"].isna().all():
            raise InputError("No row has a known RUL. Evaluation needs failed units or a column of true RUL.")
        return metrics.last_and_all_rows(rows, self.horizon, level or self.manifest.settings.uncertainty.level)

    def explain(self, units: Units) -> pd.DataFrame:
        """Units by sensors: how much RUL each sensor's drift since new has taken off."""
        names = self.manifest.origin.sensor_names
        return drivers.sensor_effects(self.histories(units), self.manifest.featuriser, self.sampler, names)

    def plan(self, units: Units, *, lead_time: float, failure_cost: float, level: float | None = None) -> pd.DataFrame:
        """The units, most urgent first, with what to do, by when, and the sensors behind it."""
        lives = self.histories(units)
        estimates = _joined(list(self._estimates(lives, all_rows=False)))
        distribution = self.manifest.calibration.distribution(estimates)
        table = policy.plan(estimates, distribution, self._level(level), lead_time, failure_cost)
        named = table["unit"].map(drivers.name_drivers(self.explain(lives), self.horizon))
        return table.assign(drivers=named.where(table["status"] == OK, ""))
