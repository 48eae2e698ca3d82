"""Count the failures to expect among the units in service."""

from deq_rul.pipelines.forecast.pipeline import create_pipeline

__all__ = ["create_pipeline"]
