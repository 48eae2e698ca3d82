"""An HTTP server that speaks MLflow's scoring protocol.

MLflow's own server drops any column that is not spelt as in training, and lets pandas turn unit 007 into 7.
"""

import asyncio
import io
import json
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from deq_rul.errors import InputError
from deq_rul.importing.files import read_table
from deq_rul.integrations.request import MAX_ROWS, answer
from deq_rul.predictor import Predictor

MAX_BYTES = 1000 * MAX_ROWS  # room for about forty columns of JSON records
FILE_TYPES = {"text/csv": "request.csv", "application/vnd.apache.parquet": "request.parquet"}
TABLE_KEYS = ("dataframe_records", "dataframe_split", "inputs", "instances")


def _from_json(body: bytes) -> tuple[pd.DataFrame, Any]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        try:
            document = json.loads(body)  # slower, but it takes the bare NaN that Python's clients send
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body is not valid JSON: {error}.") from None
    given = [key for key in TABLE_KEYS if isinstance(document, dict) and key in document]
    if len(given) != 1:
        raise InputError(f"The JSON must be an object with exactly one of {', '.join(TABLE_KEYS)}.")
    (key,) = given
    table = document.pop(key)
    params = document.pop("params", None) or {}
    try:
        # The log and the register may stand beside the readings as well as among the params.
        params = document | params
        if key == "dataframe_split":
            return pd.DataFrame(table["data"], columns=table["columns"]), params
        return pd.DataFrame(table), params
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"`{key}` is not a table, or `params` is not an object ({error}).") from None


def _from_file(body: bytes, name: str, unit: str | None) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, name).write_bytes(body)
        try:
            return read_table([Path(scratch, name)], unit)
        except InputError as error:
            raise InputError(str(error).replace(str(Path(scratch, name)), name)) from None


def _json(content: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def _refusal(message: str, status: int) -> Response:
    return _json({"error_code": "BAD_REQUEST", "message": message}, status)


def create_app(predictor: Predictor) -> Starlette:
    worker = ThreadPoolExecutor(1)  # predictions take turns, as threads would only contend, while /ping still answers

    def respond(body: bytes, content_type: str, query: dict[str, Any]) -> Response:
        try:
            if content_type in FILE_TYPES:
                readings = _from_file(body, FILE_TYPES[content_type], predictor.model.fleet.layout.unit)
                params: dict[str, Any] = {}
            else:
                readings, params = _from_json(body)
            columns = answer(predictor, readings, query | params)
        except InputError as error:
            return _refusal(str(error), 400)
        records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return _json({"predictions": records})

    async def invocations(request: Request) -> Response:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if content_type not in ("application/json", *FILE_TYPES):
            return _refusal(f"The Content-Type must be application/json, {' or '.join(FILE_TYPES)}.", 415)
        body = io.BytesIO()
        async for chunk in request.stream():
            if body.write(chunk) and body.tell() > MAX_BYTES:
                return _refusal(f"A request may hold {MAX_BYTES:,} bytes. Split it by unit.", 413)
        given = request.query_params
        query = {name: given.getlist(name) if name in ("spans", "risk") else given[name] for name in given}
        return await asyncio.get_running_loop().run_in_executor(worker, respond, body.getvalue(), content_type, query)

    async def ping(request: Request) -> Response:
        return Response("\n", media_type="application/json")

    async def release(request: Request) -> Response:
        return Response(version("deq-rul"), media_type="text/plain")

    routes = [Route("/ping", ping), Route("/health", ping), Route("/version", release)]
    return Starlette(routes=[Route("/invocations", invocations, methods=["POST"]), *routes])


def serve(predictor: Predictor, host: str, port: int) -> None:
    """In this process, until it is interrupted."""
    logging.getLogger("deq_rul").setLevel(logging.ERROR)  # remarks on a request are in its answer
    uvicorn.run(create_app(predictor), host=host, port=port, access_log=False)
