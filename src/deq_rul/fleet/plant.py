"""A seeded, simulated plant: pumps that are renewed at each failure or planned service, as its systems export them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

NOMINAL = {"temperature": 60.0, "vibration": 2.0, "flow": 9.0}
WEAR = {"bearing": (1.0, 1.0, -0.3), "seal": (0.6, 0.0, -1.5)}  # each sensor's drift by the time of failure
MEAN_LIFE = {"Acme": 170, "Borg": 260}  # days, by supplier
NOISE = 0.06
PLANNED = 0.25  # of the lives, which end early in a preventive renewal
INSPECTION_DAYS = 90


class Plant(NamedTuple):
    historian: pd.DataFrame  # a row for each pump and day
    work_orders: pd.DataFrame
    assets: pd.DataFrame
    lives: pd.DataFrame  # the historian's rows as a tidy table of lives, with each life's age and outcome

    def save(self, folder: str | Path) -> None:
        """Write each table as CSV, and the historian in its long form too."""
        long = self.historian.melt(["timestamp", "asset"], var_name="tag")
        for name, table in (self._asdict() | {"historian_long": long}).items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)


def simulate_plant(pumps: int = 20, days: int = 1095, seed: int = 0) -> Plant:
    """All pumps are new on the first day. A work order has the date of the last reading before the repair."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2022-01-01", periods=days)
    assets = pd.DataFrame({"asset": [f"P-{101 + i}" for i in range(pumps)], "supplier": np.resize([*MEAN_LIFE], pumps)})
    lives: list[pd.DataFrame] = []
    orders = []
    for asset, supplier in assets.itertuples(index=False):
        orders += [(asset, date, "inspection") for date in dates[rng.integers(INSPECTION_DAYS) :: INSPECTION_DAYS]]
        day = 0
        while day < days:
            life, kind = _simulate_life(rng, MEAN_LIFE[supplier])
            has_ended = day + len(life) < days
            life = life.head(days - day)
            life.insert(0, "timestamp", dates[day : day + len(life)])
            life.insert(1, "asset", asset)
            lives.append(life.assign(life=len(lives) + 1, supplier=supplier, failed=int(has_ended and kind in WEAR)))
            day += len(life)
            if has_ended:
                orders.append((asset, dates[day - 1], kind))
    rows = pd.concat(lives, ignore_index=True)
    work_orders = pd.DataFrame(orders, columns=["asset", "date", "type"]).sort_values("date", ignore_index=True)
    tidy = rows[["life", "age", "supplier", "failed", *NOMINAL]]
    return Plant(rows[["timestamp", "asset", *NOMINAL]], work_orders, assets, tidy)


def _simulate_life(rng: np.random.Generator, mean_life: float) -> tuple[pd.DataFrame, str]:
    """Its daily readings, and the kind of work order that ends it."""
    length = max(int(mean_life * rng.lognormal(0, 0.2)), 30)
    mode = str(rng.choice([*WEAR]))
    is_planned = rng.random() < PLANNED
    age = np.arange(1, int(length * rng.uniform(0.5, 0.9) if is_planned else length) + 1)
    drift = (age / length)[:, None] ** 3 * WEAR[mode]
    readings = np.array([*NOMINAL.values()]) + drift + rng.normal(0, NOISE, drift.shape)
    return pd.DataFrame(readings.round(3), columns=[*NOMINAL]).assign(age=age), "preventive" if is_planned else mode
