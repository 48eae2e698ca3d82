"""What can be shown of the GPU path without a GPU, and the tests that need one."""

import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import deq_rul
from benchmarks.common import recipe
from deq_rul.config import Compute
from deq_rul.estimators.deq import devices
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.estimators.deq.stepping import Batch, gradients
from deq_rul.fleet.simulator import simulate

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


class AllOnTheDevice(TorchDispatchMode):
    """Every tensor must be on the `meta` device, which has no values: a read by the host raises."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        for tensor in tree_leaves([arguments, keywords, result]):
            assert not isinstance(tensor, torch.Tensor) or tensor.is_meta or not tensor.dim(), operation
        return result


def step_on_meta(network):
    sizes = [(2, *network.shape, 8), (2, 8), (2, 8), (2, sum(network.head.hidden), 8)]
    batch = Batch(*(torch.empty(size, device="meta") for size in sizes))
    network = network.to("meta")
    with AllOnTheDevice():
        return gradients(network, batch, budget=3)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_recordable_step_stays_on_the_device_and_never_asks_the_host(name):
    network = Network(recipe(name), (6, 4), [0, 1])
    assert step_on_meta(network).is_meta and all(weight.grad.is_meta for weight in network.parameters())


@pytest.mark.parametrize("fault", [lambda x: x * x.sum().item(), lambda x: x + torch.ones(1).sum(0, True).to(x)])
def test_that_check_catches_a_read_by_the_host_and_a_tensor_on_it(fault):
    network = Network(recipe(), (6, 4), [0, 1])
    network.encoder.register_forward_hook(lambda module, inputs, output: fault(output))
    with pytest.raises((RuntimeError, AssertionError)):
        step_on_meta(network)


def test_the_inference_batch_follows_the_networks_width():
    def batch(channels):
        network = Network(recipe(**{"network.channels": channels}), (6, 4), [0])
        return Sampler(network, 2, torch.device("cpu")).batch

    assert batch(32) == pytest.approx(4 * batch(128), rel=0.01)


def test_the_self_test_passes_a_sound_device_and_fails_one_that_computes_wrongly(monkeypatch):
    devices.self_test(torch.device("cpu"))
    monkeypatch.setattr(
        devices, "stepper", lambda network: lambda batch: gradients(network, batch._replace(inputs=-batch.inputs))
    )
    with pytest.raises(RuntimeError, match="differ from the CPU's"):
        devices.self_test(torch.device("cpu"))


@without_gpu
def test_a_card_that_cannot_run_is_left_with_a_warning_unless_it_was_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_cuda_fault", devices._cuda_fault.__wrapped__)  # without the cache
    assert devices.choose_device(Compute()).type == "cpu" and "failed a self-test" in caplog.text
    with pytest.raises(deq_rul.InputError, match="cannot be used"):
        devices.choose_device(Compute(device="cuda"))


@without_gpu
def test_asking_for_cuda_without_one_is_a_clear_error():
    with pytest.raises(deq_rul.InputError, match="no CUDA device"):
        deq_rul.fit(simulate(6, 0), event="none", settings={"compute.device": "cuda"})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_model_from_one_device_agrees_on_the_other(device, quick, tmp_path, in_service):
    deq_rul.fit(simulate(40, 0), horizon=100, settings=quick | {"compute.device": device}).save(tmp_path)
    on_cpu, on_gpu = (deq_rul.Predictor.load(tmp_path, each).predict(in_service) for each in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(on_cpu, on_gpu, atol=0.1)
