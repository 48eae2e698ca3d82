"""Amounts as a planner would say them."""

import math


def amount(value: float) -> str:
    """Whole from 10 up, and to two figures below."""
    if abs(value) >= 10 or value == 0:
        return f"{value:,.0f}"
    return f"{round(value, 1 - math.floor(math.log10(abs(value)))):g}"


def duration(span: float, time_unit: str) -> str:
    number = amount(span)
    return f"{number} {time_unit.removesuffix('s') if number == '1' else time_unit}"


def chance(probability: float) -> str:
    """Never 0% or 100%, which no model knows."""
    if math.isnan(probability):
        return "unknown"
    if probability < 0.001:
        return "under 0.1%"
    if probability > 0.99:
        return "over 99%"
    return f"{amount(100 * probability)}%"
