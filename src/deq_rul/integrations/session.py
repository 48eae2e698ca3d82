"""A Kedro session that lets go of what it holds however a run ends, and reports ordinary failures in a few lines."""

from typing import Any

import click
from kedro.config import MissingConfigException
from kedro.framework.session import KedroSession
from kedro.io import DatasetError
from yaml import YAMLError

from deq_rul.errors import InputError, plain_cause
from deq_rul.integrations.locks import LOCKS
from deq_rul.integrations.runs import ending_open_runs


def _explanation(error: Exception) -> str | None:
    """None for what looks like a bug, whose traceback is worth having."""
    if isinstance(error, DatasetError) and not isinstance(error.__cause__, InputError):
        return str(error)  # which names the dataset as well as the cause
    if isinstance(error, MissingConfigException | YAMLError):
        return str(error)
    return plain_cause(error)


class Session(KedroSession):
    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with ending_open_runs():
                return super().run(*args, **kwargs)
        except Exception as error:
            message = _explanation(error)
            if message and click.get_current_context(silent=True):  # in a notebook the error stays as it is
                raise click.ClickException(message) from error
            raise
        finally:
            LOCKS.release()
