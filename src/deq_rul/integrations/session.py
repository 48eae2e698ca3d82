"""A Kedro session that lets go of what it holds however a run ends, and reports ordinary failures in a few lines."""

from typing import Any

import click
from kedro.config import MissingConfigException
from kedro.framework.session import KedroSession
from kedro.io import DatasetError
from yaml import YAMLError

from deq_rul.errors import plain_cause
from deq_rul.integrations.locks import LOCKS
from deq_rul.integrations.runs import ending_open_runs


class Session(KedroSession):
    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with ending_open_runs():
                return super().run(*args, **kwargs)
        except Exception as error:
            in_the_configuration = isinstance(error, DatasetError | MissingConfigException | YAMLError)
            message = plain_cause(error) or (str(error) if in_the_configuration else None)
            if message and click.get_current_context(silent=True):  # in a notebook the error stays as it is
                raise click.ClickException(message) from error
            raise
        finally:
            LOCKS.release()
