"""Opt-in `torch.compile` for small pure functions, which otherwise run eagerly."""

import functools
import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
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


def can_compile() -> bool:
    """`torch.compile` builds a Python extension, which takes a C++ compiler and Python's headers."""
    has_compiler = shutil.which(os.environ.get("CXX", "g++")) is not None
    return has_compiler and Path(sysconfig.get_path("include"), "Python.h").is_file()


@contextmanager
def fusing(wanted: bool) -> Iterator[None]:
    """Turn compilation on for this block, if it is wanted and possible."""
    if not (wanted and can_compile()):
        yield
        return
    token = _FUSING.set(True)
    try:
        # Each fleet has its own shapes, and torch stops compiling a function after eight.
        with torch._dynamo.config.patch(recompile_limit=128):
            yield
    finally:
        _FUSING.reset(token)
