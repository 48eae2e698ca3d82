"""Independent jobs through joblib: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

import joblib

from deq_rul.errors import InputError

Result = TypeVar("Result")
_IN_JOB = ContextVar("in_job", default=False)


def free_cores() -> int:
    """The cores that new jobs may take. A job has one, so jobs within jobs never oversubscribe."""
    return 1 if _IN_JOB.get() else joblib.cpu_count()


def _as_job(work: Callable[[], Result]) -> Result:
    token = _IN_JOB.set(True)
    try:
        return work()
    finally:
        _IN_JOB.reset(token)


def run_jobs(jobs: Sequence[Callable[[], Result]], scheduler: str | None, in_turn: bool = False) -> list[Result]:
    """The jobs' results, in order. Local jobs run in this process if there is one, or if they must go `in_turn`."""
    if scheduler is None and (in_turn or min(len(jobs), free_cores()) <= 1):
        return [job() for job in jobs]
    with ExitStack() as stack:
        if scheduler is not None:
            try:
                from distributed import Client

                stack.enter_context(Client(scheduler, timeout=10))
            except ImportError:
                raise InputError('compute.scheduler needs Dask: pip install ".[dask]"') from None
            except OSError as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}. Start one there.") from error
            stack.enter_context(joblib.parallel_config(backend="dask"))
        workers = -1 if scheduler else min(len(jobs), free_cores())
        run = joblib.Parallel(workers, batch_size=1, max_nbytes=None, pre_dispatch="all")
        return run(joblib.delayed(_as_job)(job) for job in jobs)
