"""Fit every estimator, once without each fold and once for new lives."""

from deq_rul.pipelines.training.pipeline import create_pipeline

__all__ = ["create_pipeline"]
