"""Figures quoted from Table 3 of Plakias and Boutalis (2025): RMSE and score on FD001 to FD004."""

import pandas as pd

from deq_rul.fleet.info import FleetInfo
from deq_rul.importing.cmapss import SUBSETS

PAPER = "Deep equilibrium model (the paper)"
_TABLE_3 = {
    "Multi-scale CNN": (2020, (11.44, 19.35, 11.67, 22.22), (196.22, 3747, 241.87, 4844)),
    "Hybrid prognostics model": (2020, (12.67, 16.19, 12.82, 19.15), (262.71, 1401.95, 333.79, 2282.23)),
    "LSTM with multi-layer attention": (
        2021,
        (11.56, 14.02, 12.13, 17.21),
        (252.86, 899.18, 370.39, 1558.48),
    ),
    "Genetic RNN-LSTM": (2021, (11.19, 19.33, 11.47, 19.74), (None, None, None, None)),
    "Variational encoding": (2022, (13.42, 14.92, 12.51, 16.37), (323.82, 1379.17, 256.36, 1845.99)),
    "BiGRU with temporal attention": (2022, (12.56, 18.94, 12.45, 20.47), (213.35, 2264.13, 232.86, 3610.34)),
    "Embedded attention network": (2023, (12.11, 15.68, 12.52, 18.12), (245.32, 1126.49, 266.69, 2050.72)),
    "Neural ODE": (2023, (13.65, 14.30, 12.56, 15.06), (235, 886, 270, 947)),
    "Spatial-temporal graph network": (2024, (11.62, 13.04, 11.52, 13.62), (203, 738, 198, 816)),
    PAPER: (2025, (10.06, 11.96, 11.19, 11.82), (175.98, 776.86, 227.31, 648.08)),
}


def published(fleet: FleetInfo) -> pd.DataFrame:
    """The quoted results on a C-MAPSS subset. Any other fleet has none."""
    rows = [
        (method, year, errors[SUBSETS.index(fleet.name)], scores[SUBSETS.index(fleet.name)], "quoted")
        for method, (year, errors, scores) in _TABLE_3.items()
        if fleet.kind == "cmapss"
    ]
    return pd.DataFrame(rows, columns=["method", "year", "rmse", "score", "source"])
