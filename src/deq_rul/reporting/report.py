"""Self-contained HTML pages: the fleets compared, and a maintenance plan."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from plotly import io, offline

from deq_rul.fleet.info import FleetInfo
from deq_rul.reporting.figures import BLUE, GREEN, ORANGE

MAX_UNITS = 300  # with a chart, in each fleet
POINTS = 60  # along each unit's life
DRIVERS = 5


@dataclass(frozen=True)
class FleetResults:
    fleet: FleetInfo
    metrics: dict[str, Any]
    estimators: pd.DataFrame
    coverage: pd.DataFrame
    reliability: pd.DataFrame
    back_test: pd.DataFrame
    rows: pd.DataFrame  # predictions through life
    effects: pd.DataFrame  # `unit`, then a column a sensor


def _text(value: object) -> str:
    """Plotly reads tags in its labels, and decodes entities."""
    return html.escape(str(value), quote=False)


def _chart(data: list[dict[str, Any]], layout: dict[str, Any], height: int) -> Markup:
    frame = {"height": height, "margin": {"t": 50, "r": 10, "b": 50}, "font": {"size": 13}}
    figure = {"data": data, "layout": frame | layout}
    config = {"displayModeBar": False, "responsive": True}
    return Markup(
        io.to_html(figure, config, include_plotlyjs=False, full_html=False, validate=False, default_height=height)
    )


def unit_chart(rows: pd.DataFrame, effects: pd.DataFrame, time_unit: str) -> Markup:
    """RUL through life and the driving sensors, with a menu of the units in the order of `effects`."""
    series = rows.reindex(columns=["age", "lower", "upper", "rul", "truth"]).to_numpy(float)
    positions, views = rows.groupby("unit", sort=False).indices, {}
    for unit, effect in effects.head(MAX_UNITS).iterrows():
        shown = positions[unit][np.unique(np.linspace(0, len(positions[unit]) - 1, POINTS).round().astype(int))]
        age, *curves = ([float(f"{value:.5g}") for value in column] for column in series[shown].T)
        top = effect.sort_values().tail(DRIVERS)
        views[_text(unit)] = {
            "x": [*[age] * 4, top.round(3).tolist()],
            "y": [*curves, [*map(_text, top.index)]],
        }
    traces: list[dict[str, Any]] = [
        {"mode": "lines", "line": {"width": 0}, "showlegend": False, "name": "lower"},
        {
            "mode": "lines",
            "line": {"width": 0},
            "fill": "tonexty",
            "fillcolor": "rgba(0,114,178,0.2)",
            "name": "interval",
        },
        {"mode": "lines+markers", "line": {"color": BLUE}, "marker": {"size": 4}, "name": "predicted RUL"},
        {
            "mode": "lines",
            "line": {"color": "black", "dash": "dash", "width": 1},
            "name": "true RUL",
            "showlegend": "truth" in rows,
        },
        {
            "type": "bar",
            "orientation": "h",
            "xaxis": "x2",
            "yaxis": "y2",
            "marker": {"color": ORANGE},
            "showlegend": False,
            "name": "",
        },
    ]
    first = next(iter(views.values()))
    buttons = [{"label": f"unit {unit}", "method": "restyle", "args": [view]} for unit, view in views.items()]
    layout = {
        "updatemenus": [{"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.1, "bgcolor": "white"}],
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1.09},
        "xaxis": {"title": {"text": f"age ({time_unit})"}},
        "yaxis": {"title": {"text": f"capped RUL ({time_unit})"}, "domain": [0.42, 1], "rangemode": "tozero"},
        "xaxis2": {
            "title": {"text": f"RUL taken off by the sensor's drift ({time_unit})"},
            "anchor": "y2",
            "domain": [0.3, 1],
        },
        "yaxis2": {"domain": [0, 0.25], "anchor": "x2", "type": "category"},
    }
    return _chart(
        [trace | {"x": x, "y": y} for trace, x, y in zip(traces, first["x"], first["y"], strict=True)],
        layout,
        580,
    )


def reliability_chart(table: pd.DataFrame, time_unit: str) -> Markup:
    ideal = {
        "x": [0, 1],
        "y": [0, 1],
        "mode": "lines",
        "line": {"color": "black", "dash": "dash", "width": 1},
    }
    styles = zip((BLUE, ORANGE, GREEN), ("circle", "square", "triangle-up"), strict=True)
    curves = [
        {
            "x": bins["predicted"].round(3).tolist(),
            "y": bins["observed"].round(3).tolist(),
            "name": f"within {span:.3g} {time_unit}",
            "marker": {"color": colour, "symbol": symbol, "size": 8},
        }
        for (span, bins), (colour, symbol) in zip(table.groupby("span"), styles, strict=False)
    ]
    axes = {
        "xaxis": {"title": {"text": "predicted probability of failure"}},
        "yaxis": {"title": {"text": "share that failed"}},
    }
    return _chart([ideal | {"name": "perfectly calibrated"}, *curves], axes, 360)


def _number(value: float, figures: int = 3) -> str:
    return "–" if pd.isna(value) else np.format_float_positional(value, figures, fractional=False, trim="-")


def _render(template: str, **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deq_rul.reporting"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["number"] = _number
    environment.filters["percent"] = lambda value: "–" if pd.isna(value) else f"{value:.1%}"
    charts = {"unit_chart": unit_chart, "reliability_chart": reliability_chart, "max_units": MAX_UNITS}
    return environment.get_template(template).render(plotly=Markup(offline.get_plotlyjs()), **charts, **context)


def fleets_page(summary: pd.DataFrame, fleets: Sequence[FleetResults]) -> str:
    return _render("fleets.html", summary=summary.to_dict("records"), fleets=fleets)


def plan_page(plan: pd.DataFrame, rows: pd.DataFrame, effects: pd.DataFrame, origin: FleetInfo, **terms: float) -> str:
    return _render("plan.html", plan=plan.to_dict("records"), rows=rows, effects=effects, origin=origin, **terms)
