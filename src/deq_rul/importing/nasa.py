"""NASA's C-MAPSS layout: 26 numbers a line with no header, and the test units' answers in a file of their own."""

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names

COLUMNS = ("unit", "cycle", *(f"setting_{i}" for i in (1, 2, 3)), *(f"sensor_{i}" for i in range(1, 22)))


def refuse_if_cut_off(lines: list[str], source: str) -> None:
    """Refuse a file that ends, with no line end, on fewer decimals than the lines before it have."""
    decimals = [len(line.split()[-1].partition(".")[2]) for line in lines[-4:] if line.strip()]
    if not lines[-1][-1].isspace() and len(decimals) > 1 and decimals[-1] < min(decimals[:-1]):
        raise InputError(f"{source}, line {len(lines)} stops in the middle of a row. Get a whole copy of the file.")


def true_rul(readings: pd.DataFrame, unit: str, answers: str, source: str) -> np.ndarray:
    """Each row's RUL, from the text of a file with a line for each unit: its RUL after its last row.

    The lines follow the units' numbers, or else their order in the readings. Where time is not one column of
    numbers, only each unit's last row gets its RUL.
    """
    lines = [line.strip() for line in answers.splitlines() if line.strip()]
    left = pd.to_numeric(pd.Series(lines), errors="coerce")
    if len(left) and pd.isna(left[0]):
        left = left[1:]  # a header
    unit_numbers = pd.to_numeric(readings[unit].astype(str), errors="coerce")
    are_numbered = unit_numbers.notna().all()
    codes, units = pd.factorize(unit_numbers if are_numbered else readings[unit], sort=are_numbered)
    if left.isna().any() or len(left) != len(units):
        raise InputError(
            f"{source} must hold one number for each of the {len(units)} test units, and has {left.count()}. "
            "Get whole copies of both files."
        )
    at_last_row = left.to_numpy()[codes]
    clocks = names.matching(names.TIME, readings.columns)
    if len(clocks) == 1 and readings[clocks[0]].dtype.kind in "if":
        time = readings[clocks[0]]
        return at_last_row + (time.groupby(codes).transform("max") - time).to_numpy()
    return np.where(pd.Series(codes).duplicated(keep="last"), np.nan, at_last_row)
