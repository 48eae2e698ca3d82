"""A fitted model for users' tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd

from deq_rul import model_folder
from deq_rul.assessment import CHUNK_ROWS
from deq_rul.calibration.outlook import Outlook
from deq_rul.decisions import drivers, policy
from deq_rul.errors import InputError
from deq_rul.evaluation import metrics
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.lives import Lives
from deq_rul.importing.convert import Purpose, to_lives
from deq_rul.importing.tables import Tables
from deq_rul.model import Model

Units: TypeAlias = pd.DataFrame | Lives
Span: TypeAlias = float | str  # in the fleet's unit of time, or text such as "2W"


class Context(TypedDict, total=False):
    """What may go with a table of readings."""

    log: pd.DataFrame | None  # the maintenance log
    attributes: pd.DataFrame | None  # the asset register
    age: str | None  # the column with an hour meter, an install date or a running flag
    as_of: Any  # the time to answer for. Later rows are left out


def _joined(parts: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    """Each column's parts are let go as it is joined, so the table is never in memory twice."""
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    return pd.DataFrame(columns, copy=False)


class Predictor:
    """Methods take readings with the training table's columns and their `Context`, or else `Lives`."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def horizon(self) -> float:
        """The cap on RUL. A value at the horizon means "at least this long"."""
        return self.model.horizon

    def save(self, path: str | Path) -> None:
        model_folder.save(self.model, path)

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> Self:
        return cls(model_folder.load(path).on(device))

    def lives(self, units: Units, purpose: Purpose = "predict", **context: Unpack[Context]) -> Lives:
        """The tables, read as training read its own."""
        if isinstance(units, Lives):
            return units
        if unknown := context.keys() - Context.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
        tables = Tables(units, context.get("log"), context.get("attributes"))
        layout = self.model.fleet.layout
        return to_lives(tables, layout, purpose=purpose, as_of=context.get("as_of"), age=context.get("age"))

    def _level(self, level: float | None) -> float:
        return self.model.settings.uncertainty.level if level is None else level

    def _outlooks(self, lives: Lives, all_rows: bool) -> Iterator[Outlook]:
        for part in lives.chunks(CHUNK_ROWS):
            yield self.model.outlook(part, np.arange(len(part.age)) if all_rows else None)

    def predict(
        self,
        units: Units,
        *,
        level: float | None = None,
        all_rows: bool = False,
        spans: Sequence[Span] = (),
        uncapped: bool = False,
        **context: Unpack[Context],
    ) -> pd.DataFrame:
        """Each unit's RUL with its interval, and its risk of failing within each of `spans`.

        With `all_rows` there is an answer for each row of the table, in its order and under its index.
        """
        lives = self.lives(units, **context)
        parts = self.predict_in_parts(lives, level=level, all_rows=all_rows, spans=spans, uncapped=uncapped)
        answers = _joined(list(parts))
        if not all_rows or isinstance(units, Lives):
            return answers
        answers.index = units.index[lives.position]
        in_order = (np.diff(lives.position) > 0).all()
        return answers if in_order else answers.iloc[np.argsort(lives.position, kind="stable")]

    def predict_in_parts(
        self,
        units: Units,
        *,
        level: float | None = None,
        all_rows: bool = False,
        spans: Sequence[Span] = (),
        uncapped: bool = False,
        **context: Unpack[Context],
    ) -> Iterator[dict[str, np.ndarray]]:
        """The columns of `predict` for a few units at a time, so that they need never all be in memory."""
        times = [self.model.fleet.layout.span(span) for span in spans]
        for outlook in self._outlooks(self.lives(units, **context), all_rows):
            yield outlook.answers(self._level(level), times, uncapped)

    def score(
        self, units: Units, *, level: float | None = None, all_rows: bool = True, **context: Unpack[Context]
    ) -> pd.DataFrame:
        """Predictions beside the truth. With no RUL, event column or log, each unit fails at its last row."""
        outlooks = self._outlooks(self.lives(units, "score", **context), all_rows)
        return pd.concat([metrics.score_rows(each, self._level(level)) for each in outlooks], ignore_index=True)

    def evaluate(self, units: Units, *, level: float | None = None, **context: Unpack[Context]) -> dict[str, float]:
        """Error and coverage on labelled histories, over all rows and at one row a unit."""
        rows = self.score(units, level=level, **context)
        if rows["truth"].isna().all():
            raise InputError("No row has a known RUL. Evaluation needs failed units or a column of true RUL.")
        return metrics.last_and_all_rows(rows, self.horizon, self._level(level))

    def explain(self, units: Units, **context: Unpack[Context]) -> pd.DataFrame:
        """Units by sensors: how much RUL each sensor's drift since new has taken off."""
        return self.model.sensor_effects(self.lives(units, **context))

    def plan(
        self,
        units: Units,
        *,
        lead_time: Span,
        failure_cost: float | str,
        level: float | None = None,
        capacity: int | None = None,
        period: Span | None = None,
        **context: Unpack[Context],
    ) -> pd.DataFrame:
        """The units, most urgent first, with what to do, by when, and why."""
        lives = self.lives(units, **context)
        lead_time = self.model.fleet.layout.span(lead_time)
        parts = [
            policy.plan(outlook, self._level(level), lead_time, float(failure_cost), self.model.mean_life)
            for outlook in self._outlooks(lives, all_rows=False)
        ]
        table = pd.concat(parts, ignore_index=True)
        named = drivers.name_drivers(self.explain(lives), self.horizon).to_numpy()
        table["drivers"] = np.where(table["status"] == OK, named, "")
        urgency = table["action"].map(policy.ACTIONS.index)
        return table.iloc[np.lexsort((table["rul"], table["service_within"], urgency))].reset_index(drop=True)
