"""A fitted model for users' tables."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd

from deq_rul import model_folder
from deq_rul.assessment import CHUNK_ROWS
from deq_rul.calibration.outlook import Outlook
from deq_rul.decisions import audit
from deq_rul.decisions.forecast import forecast
from deq_rul.decisions.plan import as_of_newest, make_plan
from deq_rul.decisions.schedule import Shop
from deq_rul.decisions.terms import Terms
from deq_rul.errors import InputError
from deq_rul.evaluation import metrics
from deq_rul.fleet.lives import Lives
from deq_rul.importing.convert import Purpose, to_lives
from deq_rul.importing.tables import Tables
from deq_rul.model import Model
from deq_rul.monitoring.drift import Drift, measure_drift

logger = logging.getLogger(__name__)

Units: TypeAlias = pd.DataFrame | Lives
Span: TypeAlias = float | str  # in the fleet's unit of time, or text such as "2W"


class Context(TypedDict, total=False):
    """What may go with a table of readings."""

    log: pd.DataFrame | None  # the maintenance log
    attributes: pd.DataFrame | None  # the asset register
    age: str | float | None  # the column with an hour meter, an install date or a running flag, or a starting age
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

    def present_lives(self, units: Units, **context: Unpack[Context]) -> Lives:
        """Each asset's present life, as of the time given, or else of the newest reading where time is dates.

        Units that are marked as having failed for good before then have none.
        """
        layout = self.model.fleet.layout
        lives = as_of_newest(self.lives(units, **context), layout)
        if isinstance(units, Lives) or layout.event not in units or layout.log or layout.runs_on:
            return lives
        history = self.lives(units, "audit", **context)
        marked = pd.Index(lives.units).isin(history.units[history.failed & (history.left == 0)])
        gone = marked & ((lives.left > 0) | (context.get("as_of") is not None))
        if gone.all():
            raise InputError(f"Every unit is marked as failed in '{layout.event}'. Give the units that are in service.")
        if gone.any():
            logger.info("%d units that have already failed are left out.", gone.sum())
        return lives.keep_units(~gone)

    def _audited_lives(self, units: Units, **context: Unpack[Context]) -> Lives:
        """Histories that mark no failure are taken to end in one only if their readings bear that out."""
        lives = self.lives(units, "audit", **context)
        if not lives.failed.any():
            with suppress(InputError):
                return self.lives(units, "score", **context)
        return lives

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
        """Error and coverage on labelled histories, over all rows and then at one row a unit.

        That is its last, unless the histories run to failure, when the last is no test and a random row is taken.
        """
        rows = self.score(units, level=level, **context)
        if rows["truth"].isna().all():
            raise InputError("No row has a known RUL. Evaluation needs failed units or a column of true RUL.")
        rows = metrics.one_row_a_unit(rows, self.model.step, self.model.settings.seed)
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
        """The units, most urgent first, with what to do, by when, and why.

        The lead time and the failure cost may each be an attribute's name. With a `capacity` of services for each
        `period`, units get slots.
        """
        layout = self.model.fleet.layout
        lives = self.present_lives(units, **context)
        terms = Terms.of(lives, layout, lead_time, failure_cost)
        shop = None
        if capacity is not None and period is not None:
            shop = Shop.of(capacity, layout.span(period), terms.lead_time, self.horizon)
        elif capacity is not None or period is not None:
            raise InputError("A capacity is a number of services for each period. Give both, or neither.")
        return make_plan(self.model, lives, terms, self._level(level), shop)

    def forecast(
        self,
        units: Units,
        *,
        within: Span | Sequence[Span],
        level: float = 0.9,
        by: str | None = None,
        **context: Unpack[Context],
    ) -> pd.DataFrame:
        """How many of the present lives will end in failure within each span, in all and `by` an attribute."""
        spans = [self.model.fleet.layout.span(span) for span in np.atleast_1d(np.array(within, object))]
        return forecast(self.model, self.present_lives(units, **context), spans, level, by)

    def drift(self, units: Units, **context: Unpack[Context]) -> Drift:
        """Whether the fleet as a whole has moved away from training, in which sensors, and whether to refit."""
        return measure_drift(self.model.monitor, self.model.featuriser, self.present_lives(units, **context))

    def audit(
        self,
        units: Units,
        *,
        since: Any,
        lead_time: Span,
        failure_cost: float | str,
        level: float | None = None,
        against: "Predictor | None" = None,
        **context: Unpack[Context],
    ) -> dict[str, Any]:
        """How the plans since a time would have turned out, in values that JSON can hold."""
        level = self._level(level)
        layout = self.model.fleet.layout
        if against is not None and against.model.fleet.layout.time_unit != layout.time_unit:
            raise InputError("The two models count time in different units, so they cannot be compared.")

        def advice(predictor: Predictor) -> pd.DataFrame:
            lives = predictor._audited_lives(units, **context)
            terms = Terms.of(lives, layout, lead_time, failure_cost)
            return audit.advice_since(predictor.model, lives, layout.instant(since), terms, level)

        rows = advice(self)
        drift = self.drift(units, **context)
        report = audit.audit(rows, self.model, level)
        report["drift"] = {"drifted": drift.drifted, "sensors": drift.sensors, "summary": drift.summary}
        if against is not None:
            report["against"] = audit.compare(rows, advice(against), self.model, against.model, level)
        return audit.plain(report)
