"""A request for predictions, as the server and the MLflow model both take it."""

import json
import math
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BeforeValidator, Field, ValidationError

from deq_rul.errors import InputError
from deq_rul.predictor import Predictor
from deq_rul.storage import Record

MAX_ROWS = 1_000_000  # in one request


def _none_if_blank(given: Any) -> Any:
    """MLflow's parameters cannot be null."""
    return None if given == "" else given


def _records(given: Any) -> Any:
    """MLflow's parameters cannot be tables, so there one is JSON text."""
    return json.loads(given or "null") if isinstance(given, str) else given


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | float | int) else given


Records = Annotated[list[dict[str, Any]] | None, BeforeValidator(_records)]
NumberOrText = Annotated[float | str | None, BeforeValidator(_none_if_blank)]
Spans = Annotated[tuple[float | str, ...], BeforeValidator(_listed)]


class Options(Record):
    """A request's `params`: the keywords of `Predictor.predict`."""

    level: float | None = None
    all_rows: bool = False
    spans: Spans = Field((), validation_alias=AliasChoices("spans", "risk"))
    uncapped: bool = False
    as_of: NumberOrText = None
    age: NumberOrText = None
    log: Records = None
    attributes: Records = None


def _options(params: Any) -> dict[str, Any]:
    try:
        options = dict(Options.model_validate(params or {}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, ('params', *fault['loc'][:1])))}: {fault['msg']}. "
            f"The params are {', '.join(Options.model_fields)}."
        ) from None
    return options | {name: pd.DataFrame(options[name]) if options[name] else None for name in ("log", "attributes")}


def _as_json(column: np.ndarray) -> list[Any]:
    """Times as text, and None for what is not a finite number."""
    if column.dtype.kind == "M":
        return pd.Series(column).astype(str).tolist()
    if column.dtype.kind == "f":
        return [value if math.isfinite(value) else None for value in column.tolist()]
    return list(column.tolist())


def answer(predictor: Predictor, readings: pd.DataFrame, params: Any) -> dict[str, list[Any]]:
    """The columns of `predict`, as lists that JSON can hold."""
    if len(readings) > MAX_ROWS:
        raise InputError(f"A request may hold {MAX_ROWS:,} rows, not {len(readings):,}. Split it by unit.")
    options = _options(params)
    # Only `predict` puts rows back in the request's order, but for one history its table costs a third of the time.
    parts: list[Any] = (
        [predictor.predict(readings, **options)]
        if options["all_rows"]
        else list(predictor.predict_in_parts(readings, **options))
    )
    return {name: _as_json(np.concatenate([part[name] for part in parts])) for name in parts[0]}
