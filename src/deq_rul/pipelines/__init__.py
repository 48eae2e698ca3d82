"""Kedro pipelines, each written for one fleet. The registry puts a copy of each in every fleet's namespace."""

from collections.abc import Iterable

# What the pipelines for units in service start from.
IN_SERVICE = ["model", "in_service_readings", "log", "attributes", "params:data.as_of"]


def by_keyword(datasets: Iterable[str], parameters: Iterable[str]) -> dict[str, str]:
    """A node's inputs, each passed as the keyword of its own name."""
    return {name: name for name in datasets} | {name: f"params:{name}" for name in parameters}
