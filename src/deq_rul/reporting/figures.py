"""The reporting stage's image files."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deq_rul.features.preprocessing import Preprocessor
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.reporting.charts import BAND_OPACITY, BLACK, BLUE, GREY, ORANGE, RED, Chart, life_chart, reliability_chart

WIDTH = 9  # inches
MOST_COLUMNS = 25  # in the chart of importances
# Matplotlib spends most of its time on ticks and on measuring text. So ticks are few, and labels are placed
# at fixed distances, in inches, where it would measure the ticks to place them.
TICKS = 5
X_LABEL_BELOW = 0.28
Y_LABEL_LEFT = 0.46


def _plain(text: str) -> str:
    """Users' text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def _figure(
    fleet: FleetInfo, title: str, rows: int = 1, columns: int = 1, height: float = 4.5, left: float = 0.09
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, height), dpi=100)
    figure.suptitle(_plain(f"{fleet.title}: {title}"))
    grid = {
        "hspace": 0.42,
        "wspace": 0.22,
        "left": left,
        "right": 0.98,
        "bottom": 0.55 / height,
        "top": 1 - 0.6 / height,
    }
    axes = list(figure.subplots(rows, columns, squeeze=False, gridspec_kw=grid).flat)
    for axis in axes:
        box = axis.get_position()
        axis.spines[["top", "right"]].set_visible(False)
        axis.locator_params(nbins=TICKS)
        axis.xaxis.set_label_coords(0.5, -X_LABEL_BELOW / (box.height * height))
        axis.yaxis.set_label_coords(-Y_LABEL_LEFT / (box.width * WIDTH), 0.5)
        axis.set_title("", y=1)
    return figure, axes


def _name(axis: Axes, title: str) -> None:
    axis.set_title(_plain(title), fontsize=10, y=1)


def _draw(axis: Axes, chart: Chart, columns: Any) -> None:
    for style, label, colour, names in chart.series:
        x, y, *rest = (np.asarray(columns[name]) for name in names)
        if style == "band":
            axis.fill_between(x, y, rest[0], color=colour, alpha=BAND_OPACITY, lw=0, label=label)
        elif style == "points":
            axis.plot(x, y, color=colour, lw=1)
            axis.scatter(x, y, (0.75 * rest[0]) ** 2, colour, label=label)  # pixels to points, squared
        else:
            axis.plot(x, y, "--" if style == "dashed" else "-", color=colour, lw=1.3, label=label)
    axis.set(xlabel=chart.x_title, ylabel=chart.y_title, ylim=0)


def sorted_units(last: pd.DataFrame, fleet: FleetInfo, level: float) -> Figure:
    """The paper's Figure 6."""
    figure, (axis,) = _figure(fleet, "one prediction a unit, sorted by true RUL")
    last = last.sort_values(["truth", "rul"])
    rank = np.arange(1, len(last) + 1)
    hit = last["covered"].to_numpy()
    band = f"{100 * level:g}% interval"
    axis.fill_between(rank, last["lower"], last["upper"], step="mid", color=BLUE, alpha=BAND_OPACITY, lw=0, label=band)
    axis.plot(rank, last["truth"], color=BLACK, lw=1.2, label="true RUL")
    axis.scatter(rank[hit], last["rul"][hit], 10, BLUE, label="prediction, interval holds the truth")
    axis.scatter(rank[~hit], last["rul"][~hit], 36, RED, marker="x", label="prediction, interval misses")
    axis.set(xlabel="units in order of true RUL", ylabel=f"capped RUL ({fleet.layout.time_unit})")
    axis.legend(loc="upper left", frameon=False)
    return figure


def lives(rows: pd.DataFrame, fleet: FleetInfo, level: float) -> Figure:
    figure, axes = _figure(fleet, "the units followed closest to failure", 2, 2, height=6)
    closest = rows[rows["failed"]].groupby("unit", sort=False)["remaining"].min().nsmallest(len(axes)).index
    chart = life_chart(fleet.layout.time_unit, level, with_truth=True)
    for axis, unit in zip(axes, closest, strict=False):
        _draw(axis, chart, rows[rows["unit"] == unit])
        _name(axis, f"unit {unit}")
    for axis in axes[len(closest) :]:
        axis.remove()
    if len(closest):
        axes[0].legend(loc="lower left", frameon=False)
    return figure


def convergence(curves: pd.DataFrame, fleet: FleetInfo, tolerance: float) -> Figure:
    """The paper's Figure 7."""
    if curves.empty:
        figure = Figure(figsize=(WIDTH, 0.6))
        figure.suptitle(_plain(f"{fleet.title}: the network was not trained, so no solver ran"), y=0.7)
        return figure
    figure, (left, right) = _figure(fleet, "the solver during training, as means over samples", 1, 2, height=4)
    mean = curves.groupby("epoch").mean()
    left.plot(mean["residual"] / tolerance, color=BLUE)
    left.set(xlabel="epoch", ylabel=f"final relative residual / {tolerance:g}", ylim=0)
    right.plot(mean["forward_steps"], color=BLUE, label="forward")
    right.plot(mean["backward_steps"], "--", color=ORANGE, label="backward")
    right.set(xlabel="epoch", ylabel="evaluations of the cell", ylim=0)
    right.legend(loc="lower right", frameon=False)
    return figure


def smoothing(train: Lives, preprocessor: Preprocessor, ranking: pd.DataFrame, fleet: FleetInfo) -> Figure:
    """The paper's Figure 5, for the first unit and the two most important sensors."""
    unit = next(train.chunks(1))
    figure, axes = _figure(fleet, f"smoothing, unit {unit.units[0]}", 1, 2, height=4)
    z = preprocessor.score(unit, unit.last_rows).z
    smoothed = preprocessor.smoothed(z, unit)
    most_important = np.argsort(-ranking["importance"].to_numpy()[1:])  # the first row ranks age
    for axis, column in zip(axes, most_important, strict=False):
        name = unit.columns[column]
        axis.plot(unit.age, z[:, column], ".", color=GREY, ms=3, label="reading")
        axis.plot(unit.age, smoothed[:, column], color=BLUE, lw=2, label="smoothed")
        axis.set(xlabel=f"age ({fleet.layout.time_unit})", ylabel="z-score within the regime")
        _name(axis, fleet.sensor_names.get(name, name))
    axes[0].legend(loc="upper center", frameon=False)
    return figure


def importances(ranking: pd.DataFrame, fleet: FleetInfo, threshold: float) -> Figure:
    shown = ranking.nlargest(MOST_COLUMNS, "importance")[::-1]
    figure, (axis,) = _figure(fleet, "importance of each column", height=1.6 + 0.2 * len(shown), left=0.34)
    axis.barh(range(len(shown)), shown["importance"], color=np.where(shown["kept"], BLUE, ORANGE))
    axis.axvline(threshold, color=BLACK, ls="--", lw=1, label="threshold: columns below it are dropped")
    axis.set_yticks([])
    for row, name in enumerate(shown["column"]):
        label = _plain(fleet.sensor_names.get(name, name)[:44])
        axis.text(-0.01, row, label, transform=axis.get_yaxis_transform(), ha="right", va="center", fontsize=8)
    axis.set_xscale("symlog", linthresh=max(threshold, 1e-6))
    axis.xaxis.set_major_formatter("{x:g}")
    axis.set(xlabel="share of importance (logarithmic above the threshold)")
    axis.legend(loc="lower right", frameon=False)
    return figure


def reliability(table: pd.DataFrame, fleet: FleetInfo) -> Figure:
    figure, (axis,) = _figure(fleet, "reliability of the risks of failure", height=4)
    _draw(axis, *reliability_chart(table, fleet.layout.time_unit))
    axis.legend(loc="upper left", frameon=False)
    return figure
