"""Opt-in `torch.compile` for small pure functions, which otherwise run eagerly."""

import functools
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import torch

Function = TypeVar("Function", bound=Callable[..., Any])
_FUSING = ContextVar("fusing", default=False)


def fusable(function: Function) -> Function:
    """Compile `function` for the calls made inside `fusing`."""
    compiled = functools.cache(lambda: torch.compile(function, dynamic=False))

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled()(*args) if _FUSING.get() else function(*args)

    return cast(Function, call)


@contextmanager
def fusing(wanted: bool) -> Iterator[None]:
    """Turn compilation on for this block, if it is wanted and there is a C++ compiler."""
    if not wanted or shutil.which(os.environ.get("CXX", "g++")) is None:
        yield
        return
    token = _FUSING.set(True)
    try:
        # Each fleet has its own shapes, and torch stops compiling a function after eight.
        with torch._dynamo.config.patch(recompile_limit=128):
            yield
    finally:
        _FUSING.reset(token)
