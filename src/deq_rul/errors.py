"""The errors that users are meant to read."""

import sqlite3


class InputError(ValueError):
    """Something the user supplied cannot be used. The message gives the cause and the remedy."""


def plain_cause(error: BaseException | None) -> str | None:
    """What to tell the user, if bad input or their storage lies behind the error. Otherwise it is a bug: None.

    The earliest cause is told: a full disk also fails whatever tries to record the failure.
    """
    if error is None:
        return None
    if isinstance(error, InputError):
        return str(error)
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    if cause := plain_cause(earlier):
        return cause
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"SQLite: {error}" if isinstance(error, sqlite3.OperationalError) else None
