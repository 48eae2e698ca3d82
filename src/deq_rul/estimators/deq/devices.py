"""Where the network runs."""

import torch

from deq_rul.config import Compute
from deq_rul.errors import InputError


def choose_device(compute: Compute) -> torch.device:
    if compute.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if compute.device == "cuda":
        raise InputError("The device is set to cuda, but torch finds no CUDA device. Use auto or cpu.")
    return torch.device("cpu")
