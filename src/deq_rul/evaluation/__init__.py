"""Metrics, the maintenance policy, explanations, figures and the report."""
