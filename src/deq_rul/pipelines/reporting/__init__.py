"""Metrics, tables, figures and the report."""

from deq_rul.pipelines.reporting.pipeline import compare_fleets, create_pipeline

__all__ = ["compare_fleets", "create_pipeline"]
