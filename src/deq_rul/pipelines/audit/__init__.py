"""Replay the model's advice over what has happened since a date."""

from deq_rul.pipelines.audit.pipeline import create_pipeline

__all__ = ["create_pipeline"]
