"""The tables that describe a fleet."""

from typing import NamedTuple

import pandas as pd


class Tables(NamedTuple):
    readings: pd.DataFrame  # a row for each asset and time, or for each asset, time and tag
    log: pd.DataFrame | None = None  # a row for each work order or other event
    attributes: pd.DataFrame | None = None  # the asset register: a row for each asset
