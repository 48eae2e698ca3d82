"""Weigh the estimators and calibrate their blend on the out-of-fold rows, which completes the model."""

from deq_rul.pipelines.calibration.pipeline import create_pipeline

__all__ = ["create_pipeline"]
