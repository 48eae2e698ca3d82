"""Estimate each training row with estimators that never saw its asset, the network with Monte Carlo dropout."""

from deq_rul.pipelines.mc_inference.pipeline import create_pipeline

__all__ = ["create_pipeline"]
