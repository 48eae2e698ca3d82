"""The reporting stage's figures, in Okabe and Ito's colours, which colour-blind readers can tell apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deq_rul.features.preprocessing import Preprocessor
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives

BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#555555"


def _plain(text: str) -> str:
    """Users' text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def _figure(
    fleet: FleetInfo, title: str, rows: int = 1, columns: int = 1, height: float = 4.5
) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure(figsize=(9, height), dpi=110)
    figure.suptitle(f"{fleet.title}: {title}")
    margins = {"left": 0.09, "right": 0.98, "bottom": 0.55 / height, "top": 1 - 0.6 / height}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw={"hspace": 0.42, "wspace": 0.22, **margins})
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
        axis.locator_params(nbins=6)
    return figure, list(axes.flat)


def sorted_units(last: pd.DataFrame, fleet: FleetInfo, level: float) -> Figure:
    """The paper's Figure 6."""
    figure, (axis,) = _figure(fleet, "each unit's last prediction, sorted by true RUL")
    last = last.sort_values(["truth", "rul"])
    rank, hit = np.arange(1, len(last) + 1), last["covered"].to_numpy()
    band = f"{level:.0%} interval"
    axis.fill_between(rank, last["lower"], last["upper"], step="mid", color=BLUE, alpha=0.2, lw=0, label=band)
    axis.plot(rank, last["truth"], color="black", lw=1.2, label="true RUL")
    axis.scatter(rank[hit], last["rul"][hit], 10, BLUE, label="prediction, interval holds the truth")
    axis.scatter(rank[~hit], last["rul"][~hit], 36, RED, marker="x", label="prediction, interval misses")
    axis.set(xlabel="units in order of true RUL", ylabel=f"capped RUL ({fleet.layout.time_unit})")
    axis.legend(loc="upper left", frameon=False)
    return figure


def lives(rows: pd.DataFrame, fleet: FleetInfo, level: float) -> Figure:
    figure, axes = _figure(fleet, "the four units followed closest to failure", 2, 2, height=6)
    closest = rows[rows["failed"]].groupby("unit", sort=False)["remaining"].min().nsmallest(4).index
    unit_of_time = fleet.layout.time_unit
    for axis, unit in zip(axes, closest, strict=False):
        life = rows[rows["unit"] == unit]
        axis.fill_between(
            life["age"],
            life["lower"],
            life["upper"],
            color=BLUE,
            alpha=0.2,
            lw=0,
            label=f"{level:.0%} interval",
        )
        axis.plot(life["age"], life["rul"], color=BLUE, label="prediction")
        axis.plot(life["age"], life["truth"], "--", color="black", lw=1, label="true RUL")
        axis.set_title(_plain(f"unit {unit}"), fontsize=10)
        axis.set(xlabel=f"age ({unit_of_time})", ylabel=f"capped RUL ({unit_of_time})", ylim=0)
    axes[0].legend(loc="lower left", frameon=False)
    return figure


def convergence(curves: pd.DataFrame, fleet: FleetInfo, tolerance: float) -> Figure:
    """The paper's Figure 7."""
    figure, (left, right) = _figure(fleet, "the solver during training, as means over samples", 1, 2, height=4)
    mean = curves.reindex(columns=["epoch", "residual", "forward_steps", "backward_steps"]).groupby("epoch").mean()
    left.plot(mean["residual"] / tolerance, color=BLUE)
    left.set(xlabel="epoch", ylabel=f"final relative residual / {tolerance:g}", ylim=(0, None))
    right.plot(mean["forward_steps"], color=BLUE, label="forward")
    right.plot(mean["backward_steps"], "--", color=ORANGE, label="backward")
    right.set(xlabel="epoch", ylabel="evaluations of the cell", ylim=(0, None))
    right.legend(loc="lower right", frameon=False)
    return figure


def smoothing(train: Lives, preprocessor: Preprocessor, ranking: pd.DataFrame, fleet: FleetInfo) -> Figure:
    """The paper's Figure 5, for the first unit and the two most important sensors."""
    unit = next(train.chunks(1))
    figure, axes = _figure(fleet, _plain(f"smoothing, unit {unit.units[0]}"), 1, 2, height=4)
    z = preprocessor.score(unit, unit.last_rows).z
    smoothed = preprocessor.smoothed(z, unit)
    for axis, column in zip(axes, np.argsort(-ranking["importance"].to_numpy()[1:]), strict=False):
        name = unit.columns[column]
        axis.plot(unit.age, z[:, column], ".", color=GREY, ms=3, label="reading")
        axis.plot(unit.age, smoothed[:, column], color=BLUE, lw=2, label="smoothed")
        axis.set_title(_plain(fleet.sensor_names.get(name, name)), fontsize=10)
        axis.set(xlabel=f"age ({fleet.layout.time_unit})", ylabel="z-score within the regime")
    axes[0].legend(frameon=False)
    return figure


def importances(ranking: pd.DataFrame, fleet: FleetInfo, threshold: float) -> Figure:
    shown = ranking.nlargest(25, "importance")[::-1]
    figure, (axis,) = _figure(fleet, "importance of each column", height=1.6 + 0.2 * len(shown))
    names = [_plain(fleet.sensor_names.get(name, name))[:44] for name in shown["column"]]
    axis.barh(range(len(shown)), shown["importance"], color=np.where(shown["kept"], BLUE, ORANGE))
    axis.axvline(threshold, color="black", ls="--", lw=1, label="threshold: columns below it are dropped")
    axis.set_yticks(range(len(shown)), names, fontsize=8)
    axis.set_xscale("symlog", linthresh=max(threshold, 1e-6))
    axis.set(xlabel="share of importance (logarithmic above the threshold)")
    axis.set_position(axis.get_position().from_extents(0.34, axis.get_position().y0, 0.98, axis.get_position().y1))
    axis.legend(loc="lower right", frameon=False)
    return figure


def reliability(table: pd.DataFrame, fleet: FleetInfo) -> Figure:
    figure, (axis,) = _figure(fleet, "reliability of the failure probabilities", height=4)
    axis.plot([0, 1], [0, 1], "--", color="black", lw=1, label="perfectly calibrated")
    for (span, bins), colour, marker in zip(table.groupby("span"), (BLUE, ORANGE, GREEN), "os^", strict=False):
        label = f"within {span:.3g} {fleet.layout.time_unit}"
        axis.plot(bins["predicted"], bins["observed"], color=colour, marker=marker, label=label)
    axis.set(xlabel="predicted probability of failure", ylabel="share that failed")
    axis.legend(loc="upper left", frameon=False)
    return figure
