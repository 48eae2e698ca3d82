"""Kedro's project settings."""

from deq_rul.integrations import console, loader
from deq_rul.integrations.locks import LOCKS
from deq_rul.integrations.quiet import quieten_libraries
from deq_rul.integrations.session import Session
from deq_rul.integrations.stamps import StampHooks
from deq_rul.integrations.tracking import TrackingHooks

# Of the hooks that ask to go first, the last one listed does: a run takes its locks before it reads any stamp.
HOOKS = (console.ConsoleHooks(), TrackingHooks(), StampHooks(), LOCKS, loader.ParameterHooks())
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
SESSION_CLASS = Session
CONF_SOURCE = loader.CONF_SOURCE
CONFIG_LOADER_CLASS = loader.FleetConfigLoader
CONFIG_LOADER_ARGS = loader.LOADER_ARGUMENTS

quieten_libraries()
