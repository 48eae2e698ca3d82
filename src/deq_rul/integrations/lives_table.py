"""Lives as one table with a row for each reading. Columns in brackets are ours, and the others are the readings."""

import numpy as np
import pandas as pd

from deq_rul.fleet.lives import Lives

OF_A_LIFE = ("units", "assets", "outcome", "kinds", "left", "age_known", "folds")
OF_A_ROW = ("time", "age", "position")
ATTRIBUTE = "(attribute) "


def to_table(lives: Lives) -> pd.DataFrame:
    owner = lives.owner
    of_a_life = {f"({name})": getattr(lives, name) for name in OF_A_LIFE}
    of_a_life |= {ATTRIBUTE + name: values for name, values in lives.attributes.items()}
    columns = {
        name: (pd.Categorical(values.astype(str)) if values.dtype == object else values)[owner]
        for name, values in of_a_life.items()
    }
    columns |= {f"({name})": getattr(lives, name) for name in OF_A_ROW}
    return pd.DataFrame(columns | dict(zip(lives.columns, lives.values.T, strict=True)))


def from_table(table: pd.DataFrame) -> Lives:
    first_rows = np.flatnonzero(np.diff(pd.factorize(table["(units)"])[0], prepend=-1))
    firsts = table.iloc[first_rows]
    attributes = [name for name in table.columns if name.startswith(ATTRIBUTE)]
    readings = table.iloc[:, len(OF_A_LIFE) + len(attributes) + len(OF_A_ROW) :]
    return Lives(
        **{name: firsts[f"({name})"].to_numpy(copy=True) for name in OF_A_LIFE},
        **{name: table[f"({name})"].to_numpy(copy=True) for name in OF_A_ROW},
        starts=np.append(first_rows, len(table)),
        values=np.array(readings, np.float32, order="C"),
        columns=tuple(readings.columns),
        attributes={name.removeprefix(ATTRIBUTE): firsts[name].to_numpy(copy=True) for name in attributes},
    )
