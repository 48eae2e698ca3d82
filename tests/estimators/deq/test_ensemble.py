"""Where members train changes nothing. Runs without Kedro or MLflow."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.common import featurised, recipe
from deq_rul import stages
from deq_rul.equilibrium import fusion
from deq_rul.estimators.deq import ensemble
from deq_rul.fleet.folds import draw_folds
from deq_rul.importing.sources import Source, load_fleet


@pytest.fixture(scope="module")
def prepared(quick):
    fleet, train, _ = load_fleet(Source(name="sim", simulated_units=25))
    return featurised(fleet, train, recipe(**quick))


def weights_under(prepared, **changes):
    readings, setup = prepared
    return ensemble.train_ensemble(readings, replace(setup, settings=setup.settings.changed(changes)), [*range(5)])[0]


def same(first, second):
    return all(np.array_equal(weight, second[name]) for name, weight in first.items())


def test_the_seed_decides_the_weights_and_the_processes_do_not(prepared, monkeypatch):
    here = weights_under(prepared)
    assert not same(here, weights_under(prepared, seed=1))
    monkeypatch.setattr(ensemble, "WORTH_PROCESSES", 0)
    assert same(here, weights_under(prepared))


def test_dask_gives_the_local_result_even_when_a_worker_is_killed(prepared):
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        killed = []

        def kill_a_busy_worker():
            for _ in range(6000):
                for worker in list(cluster.scheduler.workers.values()):
                    if any("_as_job" in str(task.key) for task in list(worker.processing)):
                        time.sleep(0.3)
                        psutil.Process(worker.pid).kill()
                        return killed.append(worker.pid)
                time.sleep(0.01)
            return None

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        remote = weights_under(prepared, compute={"scheduler": cluster.scheduler_address})
        killer.join()
    assert killed and same(remote, weights_under(prepared))


def test_a_single_validation_split_is_kept_from_preprocessing(quick):
    fleet, train, _ = load_fleet(Source(name="sim", simulated_units=25))
    train = draw_folds(train, folds=5, members=1, seed=0)
    arguments = (train, fleet, recipe("paper", **quick).preprocessing, 125, 0)
    before, _ = stages.preprocess(*arguments)
    train.values[(train.folds == 0)[train.owner]] *= 2
    assert stages.preprocess(*arguments)[0].model_dump() == before.model_dump()


@pytest.mark.parametrize("lacking", ["a compiler", "headers"])
def test_without_the_means_to_compile_everything_runs_eagerly(monkeypatch, tmp_path, lacking):
    if lacking == "a compiler":
        monkeypatch.setenv("CXX", "no-such-compiler")
    else:
        monkeypatch.setattr(fusion.sysconfig, "get_path", lambda name: str(tmp_path))
    with fusion.fusing(True):
        assert not fusion.fusable(lambda: torch.compiler.is_compiling())()
