"""Kedro's datasets, loader and hooks; MLflow; serving."""
