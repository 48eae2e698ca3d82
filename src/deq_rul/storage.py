"""Values that round-trip through JSON, and writes that are never seen half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


def _array_of(dtype: type) -> PlainValidator:
    return PlainValidator(lambda value: np.array(value, dtype=dtype, order="C"))


_AS_LIST = PlainSerializer(lambda array: array.tolist(), return_type=list[Any])
Singles = Annotated[np.ndarray, _array_of(np.float32), _AS_LIST]
Doubles = Annotated[np.ndarray, _array_of(np.float64), _AS_LIST]
Integers = Annotated[np.ndarray, _array_of(np.int64), _AS_LIST]


class Record(BaseModel):
    """An immutable value whose JSON form has exactly its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
