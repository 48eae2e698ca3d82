"""Compare variants of the recipe, and the solvers, on the training units alone."""

from deq_rul.pipelines.study.pipeline import create_pipeline

__all__ = ["create_pipeline"]
