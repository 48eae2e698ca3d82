"""NASA's C-MAPSS layout: 26 numbers a line, separated by spaces, with no header."""

import re
from pathlib import Path

import pandas as pd

from deq_rul.errors import InputError
from deq_rul.importing.spelling import NUMBER

COLUMNS = ("unit", "cycle", *(f"setting_{i}" for i in (1, 2, 3)), *(f"sensor_{i}" for i in range(1, 22)))


def is_nasa(head: list[str]) -> bool:
    cells = next(filter(None, map(str.split, head)), [])
    return len(cells) == len(COLUMNS) and all(re.match(NUMBER, cell) for cell in cells[:2])


def read_nasa(path: Path) -> pd.DataFrame:
    """The table, indexed by line number. A file that stops in the middle of a row is refused."""
    try:
        frame = pd.read_csv(
            path, sep=r"\s+", names=COLUMNS, skip_blank_lines=False, keep_default_na=False, na_values=[""]
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path} is not in NASA's layout ({str(error).strip()}). Get a new copy.") from None
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all")
    short = frame.index[frame[COLUMNS[-1]].isna()]
    if len(short) or _stops_inside_a_number(path):
        line = short[0] if len(short) else frame.index[-1]
        raise InputError(f"{path}, line {line} stops in the middle of a row. Get a whole copy of the file.")
    return frame


def with_answers(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add the uncapped `rul` to the rows of `test_X.txt`, if `RUL_X.txt` lies beside it."""
    answers = path.with_name(path.name.replace("test_", "RUL_", 1))
    if not path.name.startswith("test_") or not answers.is_file():
        return frame
    left = pd.to_numeric(pd.Series(answers.read_text("utf-8-sig").split()), errors="coerce")
    left.index += 1
    if left.isna().any() or set(frame["unit"]) != set(left.index):
        raise InputError(
            f"{answers} must hold one number for each of the {frame['unit'].nunique()} units of {path}, "
            f"and has {left.count()}. Get whole copies of both files."
        )
    cycle = pd.to_numeric(frame["cycle"], errors="coerce")
    return frame.assign(rul=frame["unit"].map(left) + cycle.groupby(frame["unit"]).transform("max") - cycle)


def _stops_inside_a_number(path: Path) -> bool:
    """Whether the file ends, with no line end, on fewer decimals than the line before has."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2048, 0))
        tail = file.read()
    decimals = [len(line.split()[-1].partition(b".")[2]) for line in tail.splitlines() if line.strip()]
    return not tail[-1:].isspace() and len(decimals) > 1 and decimals[-1] < min(decimals[-4:-1])
