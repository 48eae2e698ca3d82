"""Turn a fleet's tables into lives, and draw their folds."""

from deq_rul.pipelines.ingestion.pipeline import create_pipeline

__all__ = ["create_pipeline"]
