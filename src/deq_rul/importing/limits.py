"""How much input is accepted."""

from deq_rul.errors import InputError

LIMITS = {
    "rows": 100_000_000,
    "columns": 2_000,
    "files": 50_000,
    "bytes": 16 * 10**9,
    "Excel bytes": 10**8,
    "cells as a wide table": 2 * 10**9,
}


def check_limit(what: str, count: int, source: object) -> None:
    if count > LIMITS[what]:
        raise InputError(
            f"{source} has {count:,} {what} or more, and the limit is {LIMITS[what]:,}. "
            "Export fewer units, rows or columns."
        )
