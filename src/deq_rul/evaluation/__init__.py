"""Metrics that allow for censoring, and the paper's tables."""
