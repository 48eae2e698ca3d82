"""Say which units in service to service, by when and why, as a table and a page."""

from deq_rul.pipelines.plan.pipeline import create_pipeline

__all__ = ["create_pipeline"]
