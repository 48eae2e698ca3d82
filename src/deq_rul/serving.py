"""The loader that models in MLflow name in their MLmodel file, those of earlier releases too."""

from deq_rul.integrations.pyfunc import load as _load_pyfunc

__all__ = ["_load_pyfunc"]
