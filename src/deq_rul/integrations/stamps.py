"""Each node of `full` stamps its outputs with the data and settings behind them, and later nodes check the stamps.

A stamp is blanked before the first output is saved and written after the last, so a killed node leaves none.
"""

import logging
from operator import attrgetter
from typing import Any

import joblib
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import CatalogProtocol
from kedro.pipeline import Node, Pipeline

from deq_rul.config import merge
from deq_rul.errors import InputError
from deq_rul.integrations.loader import current_loader
from deq_rul.integrations.namespaces import STAGES, fleet_of, nodes_by_fleet, parameters_of, stage_of
from deq_rul.integrations.parameters import leaves, parse_fleet
from deq_rul.storage import Record

logger = logging.getLogger(__name__)

NO_EFFECT_ON_A_FIT = ("compute.", "data.in_service", "data.as_of", "data.raw_folder", "data.addresses", "data.timeout")


class Stamp(Record):
    key: str = ""  # a hash of the settings, the parents' keys and any raw data. Blank while the outputs are unfinished
    parents: dict[str, str] = {}  # the key of each node whose outputs were read
    settings: dict[str, Any] = {}
    from_command_line: list[str] = []  # those of the settings that no file holds


def settings_of(node: Node, catalog: CatalogProtocol) -> dict[str, Any]:
    """By dotted key, with their values in this run."""
    taken = leaves({key: catalog.load(name) for key, name in parameters_of(node).items()})
    return {key: value for key, value in taken.items() if not key.startswith(NO_EFFECT_ON_A_FIT)}


def _dataset(node: Node) -> str:
    return f"{fleet_of(node)}.{node.name.rpartition('.')[2]}_stamp"


def _read(node: Node, catalog: CatalogProtocol) -> Stamp:
    catalog.release(_dataset(node))  # or a remote store's listing would be cached
    return catalog.load(_dataset(node)) if catalog.exists(_dataset(node)) else Stamp()


def _refusal(stale: Node, reason: str) -> InputError:
    stage = stage_of(stale)
    rerun = "full" if stage == STAGES[0] else ",".join(STAGES[STAGES.index(stage) :])
    return InputError(
        f"The stored outputs of {stage} for {fleet_of(stale)} {reason}. Rerun {stage} and what follows it: "
        f"kedro run --pipelines {rerun} --namespaces {fleet_of(stale)}"
    )


def _stamped() -> list[Node]:
    return [node for node in pipelines["full"].nodes if node.namespace]


def _parents(node: Node) -> list[Node]:
    return [other for other in _stamped() if set(other.outputs) & set(node.inputs)]


def _ancestors(node: Node) -> list[Node]:
    """Earliest first. A model is whole in itself, so a node that reads no other stored output has none."""
    wanted = set(node.inputs)
    ancestors = []
    for other in reversed(_stamped()):
        if wanted & set(other.outputs):
            ancestors.append(other)
            wanted |= set(other.inputs)
    stored = {name for other in ancestors for name in other.outputs if name in node.inputs}
    return ancestors[::-1] if stored != {f"{fleet_of(node)}.model"} else []


def _carry_over(fleet: str, earlier: list[Node], running: list[Node], catalog: CatalogProtocol) -> None:
    """What an earlier stage was given on the command line holds for the later ones, unless they are given another."""
    loader = current_loader()
    configured = leaves(loader.fleets[fleet])
    given = leaves(loader.command_line(fleet))
    stamps = [_read(node, catalog) for node in earlier]
    carried = {key: stamp.settings[key] for stamp in stamps for key in stamp.from_command_line if key not in given}
    carried = {key: value for key, value in carried.items() if value != configured.get(key)}
    if not carried:
        return
    listed = ", ".join(f"{key}={value}" for key, value in carried.items())
    logger.info("%s: keeping %s, as given to the earlier stages.", fleet, listed)
    settled = parse_fleet(merge(loader.fleets[fleet], carried))
    sections = {key.partition(".")[0] for key in carried}
    taken = {key: name for node in [*earlier, *running] for key, name in parameters_of(node).items()}
    for key, name in taken.items():
        if key.partition(".")[0] in sections:
            catalog[name] = attrgetter(key)(settled)


class StampHooks:
    def __init__(self) -> None:
        self._written: dict[str, str] = {}  # node -> its key, in this run
        self._saving: dict[str, tuple[CatalogProtocol, Stamp, set[str]]] = {}  # node -> its outputs yet to be saved

    @hook_impl(tryfirst=True)  # before kedro-mlflow records any parameter
    def before_pipeline_run(self, pipeline: Pipeline, catalog: CatalogProtocol) -> None:
        """Refuse at once what can be refused, before any input is loaded or any time is spent."""
        self._written.clear()
        for fleet, nodes in nodes_by_fleet(pipeline, current_loader().fleets).items():
            earlier = {ancestor for node in nodes for ancestor in _ancestors(node)} - set(nodes)
            _carry_over(fleet, sorted(earlier), nodes, catalog)
            for node in nodes:
                if set(_ancestors(node)) <= earlier:
                    self._check(node, catalog)

    def _check(self, node: Node, catalog: CatalogProtocol) -> dict[str, str]:
        """The keys of the node's ancestors, once they are known to belong together."""
        keys: dict[str, str] = {}
        for ancestor in _ancestors(node):
            stamp = _read(ancestor, catalog)
            if stamp.key != self._written.get(ancestor.name, stamp.key):
                raise _refusal(ancestor, "were replaced during this run by a run elsewhere")
            if not stamp.key:
                raise _refusal(ancestor, "are missing or unfinished")
            if any(keys.get(parent) != key for parent, key in stamp.parents.items()):
                raise _refusal(ancestor, "came from other data or settings than the stage before now holds")
            wanted = settings_of(ancestor, catalog)
            for name in wanted | stamp.settings:
                if wanted.get(name) != stamp.settings.get(name):
                    raise _refusal(
                        ancestor, f"were made with {name}={stamp.settings.get(name)}, not {wanted.get(name)}"
                    )
            keys[ancestor.name] = stamp.key
        return keys

    @hook_impl
    def before_node_run(self, node: Node, catalog: CatalogProtocol) -> None:
        self._check(node, catalog)

    @hook_impl
    def after_node_run(self, node: Node, catalog: CatalogProtocol, outputs: dict[str, Any]) -> None:
        ancestors = self._check(node, catalog)
        if node not in _stamped():
            return
        settings = settings_of(node, catalog)
        parents = {parent.name: ancestors[parent.name] for parent in _parents(node)}
        given = leaves(current_loader().command_line(fleet_of(node)))
        stamp = Stamp(
            key=joblib.hash([settings, parents or outputs]),
            parents=parents,
            settings=settings,
            from_command_line=[key for key in settings if key in given],
        )
        catalog.save(_dataset(node), Stamp())
        self._saving[node.name] = (catalog, stamp, set(node.outputs))

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, node: Node) -> None:
        if node.name not in self._saving:
            return
        catalog, stamp, unsaved = self._saving[node.name]
        unsaved.discard(dataset_name)
        if not unsaved:
            catalog.save(_dataset(node), stamp)
            self._written[node.name] = stamp.key
            del self._saving[node.name]
