"""CSV in which users' text stays text."""

from typing import Any

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula, unless it is just a signed number.
_FORMULA = r"(?![+-]?\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def _replace_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    """In the header and in the cells. Each distinct text is searched once."""

    def changes(values: Any) -> dict[str, str]:
        texts = pd.Series([value for value in values if isinstance(value, str)], dtype=object)
        replaced = texts.str.replace(pattern, replacement, regex=True)
        return {old: new for old, new in zip(texts, replaced, strict=True) if old != new}

    columns = table.select_dtypes(["object", "str"]).items()
    cells = {name: changed for name, column in columns if (changed := changes(column.unique()))}
    return (table.replace(cells) if cells else table).rename(columns=changes(table.columns))


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that would run as a formula."""
    return _replace_text(table, f"^{_FORMULA}", "'")


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    return _replace_text(table, f"^'{_FORMULA}", "")


def write_csv(table: pd.DataFrame, target: Any, header: bool = True) -> None:
    """Write the guarded table as UTF-8 to a path or a stream."""
    guarded(table).to_csv(target, header=header, index=False, lineterminator="\n")
