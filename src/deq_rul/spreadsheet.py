"""CSV in which users' text stays text."""

from typing import Any

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula, unless it is just a signed number.
_FORMULA = r"^(?![+-]?\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def write_csv(table: pd.DataFrame, target: Any, header: bool = True) -> None:
    """Write UTF-8 to a path or stream, with an apostrophe before any text that would run as a formula."""
    guarded = {}
    for name, column in table.select_dtypes(["object", "str"]).items():
        values = pd.Series(column.dropna().unique(), dtype=object)
        risky = values[values.astype(str).astype(object).str.contains(_FORMULA)]
        if len(risky):
            guarded[str(name)] = column.mask(column.isin(risky), "'" + column.astype(str))
    table.assign(**guarded).to_csv(target, header=header, index=False, lineterminator="\n")
