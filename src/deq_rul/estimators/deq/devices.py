"""Where the network runs."""

import copy
import logging
from functools import cache

import torch

from deq_rul.config import Compute, EstimatorSettings
from deq_rul.errors import InputError
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.stepping import Batch, gradients, stepper

log = logging.getLogger(__name__)

AGREEMENT = 1e-2  # relative. Rounding and the solver's tolerance stay far below it, and a wrong kernel far above


def _flat_gradient(network: Network) -> torch.Tensor:
    return torch.cat([weight.grad.flatten().cpu() for weight in network.parameters() if weight.grad is not None])


def self_test(device: torch.device) -> None:
    """Raise unless two small training steps on the device, run as training runs them, agree with the CPU's."""
    generator = torch.Generator().manual_seed(0)
    on_cpu = Network(EstimatorSettings(), (6, 4), seeds=[0, 1])
    on_device = copy.deepcopy(on_cpu).to(device)
    step = stepper(on_device)
    for _ in range(2):  # the second is a replay
        inputs = torch.randn(2, 6, 4, 32, generator=generator)
        target = torch.rand(2, 32, generator=generator)
        batch = Batch(inputs, target, torch.ones(2, 32), torch.ones(2, sum(on_cpu.head.hidden), 32))
        with torch.enable_grad():
            gradients(on_cpu, batch)
            step(Batch(*(part.to(device) for part in batch)))
        expected = _flat_gradient(on_cpu)
        if not (_flat_gradient(on_device) - expected).norm() <= AGREEMENT * expected.norm():
            raise RuntimeError("its gradients differ from the CPU's")


@cache
def _cuda_fault() -> str | None:
    """`is_available` is true even of a card that this build of torch has no kernels for."""
    try:
        self_test(torch.device("cuda"))
    except Exception as error:
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        log.warning("The GPU failed a self-test, and is not used: %s", fault)
        return fault
    return None


def choose_device(compute: Compute) -> torch.device:
    if compute.device == "cpu":
        return torch.device("cpu")
    fault = _cuda_fault() if torch.cuda.is_available() else "torch finds no CUDA device"
    if fault and compute.device == "cuda":
        raise InputError(f"The device is set to cuda, which cannot be used: {fault}. Use auto or cpu.")
    return torch.device("cpu" if fault else "cuda")
