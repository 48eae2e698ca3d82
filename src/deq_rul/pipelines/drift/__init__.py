"""Say whether the units in service have moved away from training, and in which sensors."""

from deq_rul.pipelines.drift.pipeline import create_pipeline

__all__ = ["create_pipeline"]
