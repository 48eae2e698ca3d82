"""Where members train changes nothing. Runs without Kedro or MLflow."""

import threading
import time

import numpy as np
import pandas as pd
import pytest
import torch

import deq_rul
from benchmarks.common import recipe
from deq_rul import stages
from deq_rul.equilibrium.fusion import fusable, fusing
from deq_rul.estimators.deq import ensemble
from deq_rul.fleet.simulator import simulate
from deq_rul.importing.sources import Source, load_fleet


@pytest.fixture(scope="module")
def prepared(quick):
    (origin, train, _), settings = load_fleet(Source(name="sim", simulated_units=25)), recipe(**quick)
    featuriser, _ = stages.select_features(train, *stages.preprocess(train, origin, settings), settings)
    return train, featuriser, settings


def same(first, second):
    return all(torch.equal(weight, second.ensemble.weights[name]) for name, weight in first.ensemble.weights.items())


def test_folds_split_by_unit_and_spread_the_failures(prepared):
    train, _, settings = prepared
    left = np.where(np.arange(25) < 10, 0, np.nan)
    folds = ensemble.assign_folds(type(train)(**vars(train) | {"left": left}), settings)
    assert np.bincount(folds).tolist() == [5] * 5 and np.bincount(folds[:10]).tolist() == [2] * 5


def test_the_seed_decides_the_weights_and_the_processes_do_not(prepared, monkeypatch):
    train, featuriser, settings = prepared
    here = ensemble.train_ensemble(*prepared)
    assert not same(here, ensemble.train_ensemble(train, featuriser, settings.changed({"seed": 1})))
    monkeypatch.setattr(ensemble, "WORTH_PROCESSES", 0)
    assert same(here, ensemble.train_ensemble(*prepared))


def test_a_later_stage_keeps_the_folds_that_were_trained_on(prepared):
    (train, _, settings), trained = prepared, ensemble.train_ensemble(*prepared).ensemble
    first, second = (stages.infer_held_out(train, trained, settings.changed({"seed": seed})) for seed in (0, 1))
    pd.testing.assert_frame_equal(first, second)


def test_dask_gives_the_local_result_even_when_a_worker_is_killed(prepared):
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    train, featuriser, settings = prepared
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
        remote = ensemble.train_ensemble(
            train, featuriser, settings.changed({"compute.scheduler": cluster.scheduler_address})
        )
        killer.join()
    assert killed and same(remote, ensemble.train_ensemble(*prepared))


def test_a_single_validation_split_is_kept_from_preprocessing(quick):
    origin, train, _ = load_fleet(Source(name="sim", simulated_units=25))
    settings = recipe("paper", **quick)
    before, _ = stages.preprocess(train, origin, settings)
    train.values[(ensemble.assign_folds(train, settings) == 0)[train.owner]] *= 2
    assert stages.preprocess(train, origin, settings)[0].model_dump() == before.model_dump()


def test_without_a_compiler_everything_runs_eagerly(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with fusing(True):
        assert not fusable(lambda: torch.compiler.is_compiling())()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_cuda_without_one_is_a_clear_error():
    with pytest.raises(deq_rul.InputError, match="no CUDA device"):
        deq_rul.fit(simulate(6, 0), settings={"compute.device": "cuda"})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_model_from_one_device_agrees_on_the_other(device, quick, tmp_path, in_service):
    deq_rul.fit(simulate(40, 0), settings=quick | {"compute.device": device}).save(tmp_path)
    on_cpu, on_gpu = (deq_rul.Predictor.load(tmp_path, each).predict(in_service) for each in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(on_cpu, on_gpu, atol=2e-3)
