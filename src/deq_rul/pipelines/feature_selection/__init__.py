"""Rank the columns, and fit the features and the checks on those that are kept."""

from deq_rul.pipelines.feature_selection.pipeline import create_pipeline

__all__ = ["create_pipeline"]
