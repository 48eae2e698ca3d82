"""The paper's input: the last few smoothed rows."""

import numpy as np

from deq_rul.config import Inputs


def window_shape(columns: int, settings: Inputs) -> tuple[int, int]:
    return (settings.window, columns) if settings.channels == "cycles" else (columns, settings.window)


def make_windows(table: np.ndarray, starts: np.ndarray, rows: np.ndarray, settings: Inputs) -> np.ndarray:
    """(*window_shape, rows). A history shorter than the window repeats its first row."""
    first = starts[np.searchsorted(starts, rows, side="right") - 1]
    picked = table[np.maximum(rows + np.arange(1 - settings.window, 1)[:, None], first)]
    return picked.transpose((0, 2, 1) if settings.channels == "cycles" else (2, 0, 1))
