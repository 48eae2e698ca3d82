"""Every estimator, fitted once without each fold and once for new lives."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import safetensors.numpy
from threadpoolctl import threadpool_limits

from deq_rul.estimators.base import Estimator, Setup, State
from deq_rul.estimators.failure_kinds import FailureKinds
from deq_rul.estimators.registry import estimator_class
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import NO_FOLD

FAILURE_KINDS = "(failure kinds)"
_INDEX = "(index)"


def pack_states(states: Mapping[str, State]) -> bytes:
    """Named states as one safetensors file. Their JSON values go in as an array of bytes."""
    index = json.dumps({name: state.values for name, state in states.items()}).encode()
    arrays = {
        f"{name}/{key}": np.ascontiguousarray(array)
        for name, state in states.items()
        for key, array in state.arrays.items()
    }
    return safetensors.numpy.save(arrays | {_INDEX: np.frombuffer(index, np.uint8)})


def unpack_states(content: bytes) -> dict[str, State]:
    arrays = safetensors.numpy.load(content)
    states = {name: State(values, {}) for name, values in json.loads(arrays.pop(_INDEX).tobytes()).items()}
    for path, array in arrays.items():
        name, _, key = path.partition("/")
        states[name].arrays[key] = array.copy()
    return states


class Trained(NamedTuple):
    """The states of the fitted estimators, which is how they pass from one stage to the next."""

    states: dict[str, State]  # by "<fold> <estimator>", and FAILURE_KINDS if there are several kinds

    def state(self, name: str, fold: int) -> State:
        return self.states[f"{fold} {name}"]

    def estimators(self, fold: int, setup: Setup) -> dict[str, Estimator]:
        """Those that never saw this fold. Under NO_FOLD, those for new lives."""
        return {
            name: estimator_class(name).restore(self.state(name, fold), setup) for name in setup.settings.estimators
        }

    def sizes(self, setup: Setup) -> dict[str, int]:
        """Every estimator's counts for the report."""
        return {key: count for each in self.estimators(NO_FOLD, setup).values() for key, count in each.size().items()}

    def to_bytes(self) -> bytes:
        return pack_states(self.states)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(unpack_states(content))


def train_estimators(readings: Readings, setup: Setup) -> tuple[Trained, pd.DataFrame]:
    """The estimators and their training curves. The first runs in this thread, and the others beside it."""
    first, *others = [estimator_class(name) for name in setup.settings.estimators]
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as beside:
        pending = [beside.submit(copy_context().run, each.cross_fit, readings, setup) for each in others]
        kinds = beside.submit(FailureKinds.fit, readings, setup)
        try:
            fitted = [first.cross_fit(readings, setup), *(future.result() for future in pending)]
        except BaseException:
            beside.shutdown(cancel_futures=True)
            raise
    states = {}
    curves = []
    for name, by_fold in zip(setup.settings.estimators, fitted, strict=True):
        for fold, estimator in by_fold.items():
            states[f"{fold} {name}"] = estimator.state()
            curves.append(estimator.curves())
    if (classifier := kinds.result()) is not None:
        states[FAILURE_KINDS] = classifier.state()
    return Trained(states), next(
        (each for each in curves if each is not None), pd.DataFrame({"member": [], "epoch": []})
    )
