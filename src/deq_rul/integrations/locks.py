"""One run at a time works on a fleet. The operating system frees a lock when its process dies, so none goes stale."""

import logging
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.pipeline import Pipeline

from deq_rul.integrations.loader import configured_fleets
from deq_rul.integrations.namespaces import nodes_by_fleet

logger = logging.getLogger(__name__)


class Locks:
    def __init__(self) -> None:
        self._folder = Path("data")
        self._held = ExitStack()

    def _acquire(self, name: str) -> None:
        folder = self._folder / "02_intermediate" / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / f"{name}.lock", thread_local=False)
        try:
            self._held.enter_context(lock.acquire(blocking=False))
        except Timeout:
            logger.warning("Another run is working on %s. Waiting for it to finish.", name)
            self._held.enter_context(lock.acquire())

    def release(self) -> None:
        self._held.close()

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        data = context.config_loader["globals"].get("data", "data")
        self._folder = context.project_path / ("data" if "://" in data else data)

    @hook_impl(tryfirst=True)
    def before_pipeline_run(self, pipeline: Pipeline) -> None:
        for fleet in sorted(nodes_by_fleet(pipeline, configured_fleets())):  # in one order, so no two runs deadlock
            self._acquire(fleet)

    @hook_impl
    def before_dataset_loaded(self, dataset_name: str) -> None:
        """Runs of different fleets share the summary, which the last to finish must write."""
        if dataset_name == "all_results":
            self._acquire("the summary")


LOCKS = Locks()
