"""Monte Carlo dropout (the paper's section 3.2): one solve, then several passes through the head."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from deq_rul.estimators.deq.likelihood import capped_mean, location_and_log_scale
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.threads import torch_threads

# Values in the largest tensor of a batch: on a CPU it then stays in the cache, and on a GPU it takes 64 MB.
WORKING_VALUES = {"cpu": 300_000, "cuda": 16_000_000}


class Moments(NamedTuple):
    """For each sample, with times in the network's unit."""

    rul: np.ndarray  # the capped mean, over passes and members
    scale: np.ndarray  # the learnt scale, or else the dropout spread, joined with the members' disagreement
    spread: np.ndarray  # the standard deviation of the passes within a member
    rul_without_dropout: np.ndarray
    solver_steps: np.ndarray
    converged: np.ndarray


class Sampler:
    """A network ready to predict, with so many `passes` for each member.

    Every sample meets the same dropout masks and stops at its own tolerance, so the batch around a history
    changes its answer by rounding alone.
    """

    def __init__(self, network: Network, passes: int, device: torch.device) -> None:
        self.network = network.to(device).requires_grad_(False)
        self.passes = passes
        self.device = device
        head = network.head
        rate = network.settings.network.dropout
        # RandomState's stream is frozen across NumPy releases, so stored models keep their answers.
        # All members get the same masks, so that each is the same alone, out of fold, as in the ensemble.
        uniforms = np.random.RandomState(network.settings.seed).rand(1, passes, 1, sum(head.hidden))
        no_dropout = np.ones_like(uniforms[:, :1])
        masks = np.concatenate([no_dropout, (uniforms >= rate) / (1 - rate)], 1, dtype=np.float32)
        first_masks, second_masks = torch.from_numpy(masks).to(device).split(list(head.hidden), 3)

        # A fixed mask scales the columns of the next layer's weights, so all passes are one product.
        assert head.second.bias is not None and head.last.bias is not None
        self.second = (head.second.weight[:, None] * first_masks).flatten(1, 2)
        self.second_bias = head.second.bias.repeat(1, passes + 1, 1)
        self.last = head.last.weight[:, None] * second_masks
        self.last_bias = head.last.bias[:, None]
        widest = max(self.second.shape[1], 2 * network.encoder.norm.weight.shape[1] * network.shape[1])
        self.batch = max(WORKING_VALUES.get(device.type, 0) // (network.members * widest), 32)

    def _outputs(self, state: Tensor) -> Tensor:
        """(member, output, pass, sample), where pass 0 has no dropout."""
        hidden = torch.baddbmm(self.second_bias, self.second, self.network.head.first(state).relu_()).relu_()
        return (self.last @ hidden.unflatten(1, (self.passes + 1, -1))).add_(self.last_bias).transpose(1, 2)

    def moments(self, x: Tensor) -> Tensor:
        """(Moments, samples) from (channels, positions, samples)."""
        members = self.network.members
        state, equilibrium = self.network(x.expand(members, *x.shape))
        outputs = self._outputs(state)
        learnt_scale = None
        if outputs.shape[1] == 1:
            location = rul = outputs[:, 0]  # (member, pass, sample)
        else:
            location, log_scale = location_and_log_scale(outputs)
            learnt_scale = log_scale.exp_()
            rul = capped_mean(location, learnt_scale)

        member_means = rul[:, 1:].mean(1, keepdim=True)
        spread = (rul[:, 1:] - member_means).square_().sum(1).mean(0).div_(self.passes - 1).sqrt_()
        disagreement = (location[:, 0] - location[:, 0].mean(0)).square_().sum(0).div_(max(members - 1, 1)).sqrt_()
        # A learnt scale already holds the noise of dropout, since it was learnt under dropout.
        scale = torch.hypot(spread if learnt_scale is None else learnt_scale[:, 1:].mean((0, 1)), disagreement)
        solve = equilibrium.forward
        convergence = [solve.steps.amax((0, 1)), solve.converged.all(0)[0]]
        return torch.stack([member_means.mean((0, 1)), scale.clamp_min_(1e-4), spread, rul[:, 0].mean(0), *convergence])

    @torch.inference_mode()
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """`moments` in batches, as float64."""
        batches = torch.from_numpy(inputs).to(self.device).split(self.batch, 2)
        with torch_threads(1):
            return torch.cat([self.moments(x.contiguous()) for x in batches], 1).cpu().numpy().astype(float)
