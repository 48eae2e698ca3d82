"""Find the regimes, z-score within them, smooth, and cap the labels."""

from deq_rul.pipelines.preprocessing.pipeline import create_pipeline

__all__ = ["create_pipeline"]
