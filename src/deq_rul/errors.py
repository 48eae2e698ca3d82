"""The errors that users are meant to read."""

import sqlite3


class InputError(ValueError):
    """Something the user supplied cannot be used. The message gives the cause and the remedy."""


def plain_cause(error: BaseException | None) -> str | None:
    """What to tell the user, if bad input or their storage lies behind the error. Otherwise it is a bug: None."""
    match error:
        case None:
            return None
        case InputError():
            return str(error)
        case OSError(strerror=str(reason)):
            return f"{reason}: {error.filename}" if error.filename else reason
        case sqlite3.OperationalError():
            return f"SQLite: {error}"
    return plain_cause(error.__cause__ or error.__context__)
