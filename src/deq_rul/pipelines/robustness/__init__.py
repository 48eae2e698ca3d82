"""Score the stored model on corrupted histories."""

from deq_rul.pipelines.robustness.pipeline import create_pipeline

__all__ = ["create_pipeline"]
