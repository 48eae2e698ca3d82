"""Estimators by the names that the setting `estimators` gives them."""

import pkgutil

from deq_rul.errors import InputError
from deq_rul.estimators.base import Estimator

# Each is imported on first use, so a model whose network earned no weight never loads torch.
SHIPPED = {
    "network": "deq_rul.estimators.deq.estimator.EquilibriumNetwork",
    "law": "deq_rul.estimators.law.LifetimeLaw",
    "forest": "deq_rul.estimators.forest.CappedForest",
    "ratio_forest": "deq_rul.estimators.forest.RatioForest",
    "kernel_ridge": "deq_rul.estimators.kernel_ridge.RatioKernelRidge",
}


def estimator_class(name: str) -> type[Estimator]:
    """One that ships, or a user's own by its import path."""
    advice = f"Name one of {', '.join(SHIPPED)}, or the import path of a subclass of Estimator."
    try:
        named = pkgutil.resolve_name(SHIPPED.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The estimator '{name}' cannot be imported ({error}). {advice}") from None
    if not (isinstance(named, type) and issubclass(named, Estimator)):
        raise InputError(f"'{name}' is not an estimator. {advice}")
    return named
