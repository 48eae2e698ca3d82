import pandas as pd
import pytest

import deq_rul
from deq_rul.fleet.simulator import simulate


@pytest.fixture(scope="session")
def cheap():
    return {"estimators": ["law", "forest"], "selection.trees": 8, "compute.progress": False}


@pytest.fixture(scope="session")
def dated_history():
    """Simulated lives that all start on 1 January 2024, with `failed` set on each one's last row."""

    def make(units, seed):
        rows = simulate(units, seed)
        rows["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.pop("cycle") - 1, "D")
        return rows.assign(failed=(~rows["unit"].duplicated(keep="last")).astype(int))

    return make


@pytest.fixture(scope="session")
def daily(dated_history, cheap):
    return deq_rul.fit(dated_history(40, 0), horizon=120, settings=cheap)
