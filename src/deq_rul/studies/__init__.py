"""Experiments on a fleet: variants of the recipe, the solvers, and corrupted sensors."""
