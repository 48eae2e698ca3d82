"""Predict for the units in service with the stored model."""

from deq_rul.pipelines.prediction.pipeline import create_pipeline

__all__ = ["create_pipeline"]
