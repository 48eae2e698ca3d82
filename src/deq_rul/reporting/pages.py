"""What the pages share. Each is one file that works offline."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from deq_rul.decisions import wording
from deq_rul.reporting.charts import BAND_OPACITY, ORANGE, Chart

MOST_UNITS = 5000  # of a fleet, on a page
FLEET_POINTS = 50_000  # in the charts of all its units
POINTS = (20, 60)  # the fewest and the most along one unit's life
DRIVERS = 5
ABSENT = "–"


def charted_rows(starts: np.ndarray) -> np.ndarray:
    """Rows spread evenly over each life, from its first to its last. Life i has the rows starts[i]:starts[i + 1]."""
    points = np.clip(FLEET_POINTS // (len(starts) - 1), *POINTS)
    return np.unique(np.linspace(starts[:-1], starts[1:] - 1, points).round().astype(int))


def _compact(values: np.ndarray) -> list[float | None]:
    return [None if value != value else float(f"{value:.5g}") for value in values.tolist()]


def unit_charts(chart: Chart, rows: pd.DataFrame, effects: pd.DataFrame, units: list[str]) -> dict[str, Any]:
    """What the page needs to draw any of `units`: its columns of `rows`, and its largest `effects` if it has any."""
    columns = {name: rows[name].to_numpy(float) for series in chart.series for name in series.columns}
    positions = rows.groupby("unit", sort=False).indices
    taken_off = dict(zip(effects.index, effects.to_numpy(), strict=True))
    sensors = effects.columns.to_numpy(object)
    views = []
    for unit in units:
        view: dict[str, Any] = {name: _compact(values[positions[unit]]) for name, values in columns.items()}
        if unit in taken_off and taken_off[unit].any():
            largest = np.argsort(taken_off[unit])[-DRIVERS:]
            view |= {"sensors": sensors[largest].tolist(), "effects": _compact(taken_off[unit][largest])}
        views.append(view)
    return {"chart": chart, "units": views}


def _number(value: float, figures: int = 3) -> str:
    if pd.isna(value):
        return ABSENT
    whole_digits = len(f"{abs(value):.0f}")
    return np.format_float_positional(value, max(figures, whole_digits), fractional=False, trim="-")


def _percent(share: float) -> str:
    return ABSENT if pd.isna(share) else f"{100 * share:.1f}".removesuffix(".0") + "%"


def _when(time: Any) -> str:
    """A date, with its time of day if it has one, or a number."""
    if pd.isna(time):
        return ABSENT
    if isinstance(time, pd.Timestamp | np.datetime64):
        return f"{pd.Timestamp(time):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return _number(time)


def _css_string(text: str) -> Markup:
    return Markup('"' + "".join(f"\\{ord(character):06x}" for character in text) + '"')


def _asset(name: str) -> Markup:
    return Markup((files("deq_rul.reporting") / "templates" / name).read_text(encoding="utf-8"))


def render(template: str, **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deq_rul.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"number": _number, "percent": _percent, "when": _when, "css_string": _css_string}
    environment.filters |= {"chance": wording.chance, "amount": wording.amount}
    environment.globals |= {"asset": _asset, "plotly": Markup(get_plotlyjs()), "most_units": MOST_UNITS}
    environment.globals |= {"style": {"bandOpacity": BAND_OPACITY, "barColour": ORANGE}}
    return environment.get_template(template).render(**context)
