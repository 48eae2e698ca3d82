"""The charts that appear both as image files and on the pages, each described once.

Colours are Okabe and Ito's, which colour-blind readers can tell apart.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
GREY = "#555555"
BLACK = "#000000"
BAND_OPACITY = 0.2
FEWEST_IN_BIN = 20  # rows. The share that failed in a smaller bin is mostly chance


class Series(NamedTuple):
    """Its `columns` name x and then y. A band has y's two bounds, and points have their diameters after y."""

    style: Literal["band", "line", "dashed", "points"]
    label: str
    colour: str
    columns: tuple[str, ...]


class Chart(NamedTuple):
    x_title: str
    y_title: str
    series: list[Series]


def life_chart(time_unit: str, level: float, with_truth: bool) -> Chart:
    """One unit's predictions through its life."""
    series = [
        Series("band", f"{100 * level:g}% interval", BLUE, ("age", "lower", "upper")),
        Series("line", "predicted RUL", BLUE, ("age", "rul")),
    ]
    if with_truth:
        series.append(Series("dashed", "true RUL", BLACK, ("age", "truth")))
    return Chart(f"age ({time_unit})", f"capped RUL ({time_unit})", series)


def reliability_chart(table: pd.DataFrame, time_unit: str) -> tuple[Chart, dict[str, list[float]]]:
    """With its columns. A point's area shows how many rows its bin holds."""
    series = [Series("dashed", "perfectly calibrated", BLACK, ("diagonal", "diagonal"))]
    columns = {"diagonal": [0.0, 1.0]}
    shown = table[table["count"] >= FEWEST_IN_BIN]
    for (span, bins), colour in zip(shown.groupby("span"), (BLUE, ORANGE, GREEN), strict=False):
        label = f"within {span:.3g} {time_unit} ({bins['count'].min():,} to {bins['count'].max():,} rows a point)"
        diameters = 4 + 12 * np.sqrt(bins["count"] / shown["count"].max())
        own = {f"x {span}": bins["predicted"], f"y {span}": bins["observed"], f"diameter {span}": diameters}
        series.append(Series("points", label, colour, tuple(own)))
        columns |= {name: values.round(3).tolist() for name, values in own.items()}
    return Chart("predicted risk of failure", "share that failed", series), columns
