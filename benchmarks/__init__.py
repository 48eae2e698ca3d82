"""Benchmarks, run as modules: see docs/performance.md."""
