"""Kedro's project settings."""

from deq_rul.integrations import loader as configuration
from deq_rul.integrations.hooks import TrackingHooks

HOOKS = (TrackingHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONF_SOURCE = configuration.CONF_SOURCE
CONFIG_LOADER_CLASS = configuration.FleetConfigLoader
CONFIG_LOADER_ARGS = configuration.LOADER_ARGUMENTS
