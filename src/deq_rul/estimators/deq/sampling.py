"""Monte Carlo dropout: one solve, then many passes through the head."""

import numpy as np
import torch
from torch import Tensor

from deq_rul.config import Settings
from deq_rul.estimators.deq.likelihood import capped_mean, location_and_log_scale
from deq_rul.estimators.deq.network import Network

MOMENTS = ("rul", "location", "scale", "spread", "disagreement", "rul_without_dropout", "solver_steps", "converged")
DECIMALS = 6  # of the horizon: the last bits depend on the threads and on the batch, and must not reach a model
WORKING_VALUES = 400_000  # in the largest tensor of a batch, which then stays in cache


class Sampler:
    """An ensemble ready to predict. The passes are shared out among its members.

    Every sample meets the same dropout masks, and the arithmetic is in float64, so a history's
    answer does not depend on the batch around it or on the device.
    """

    def __init__(
        self, weights: dict[str, Tensor], settings: Settings, shape: tuple[int, int], device: torch.device
    ) -> None:
        self.network = Network.holding(weights, settings, shape).to(device, torch.float64).requires_grad_(False)
        head, rate, members = self.network.head, settings.network.dropout, self.network.members
        self.device, self.passes = device, max(-(-settings.uncertainty.passes // settings.training.members), 2)
        # RandomState's stream is frozen across NumPy releases, so stored models keep their answers.
        # All members get the same masks, so that each is the same alone, out of fold, as in the ensemble.
        dice = np.random.RandomState(settings.seed).rand(1, self.passes, 1, sum(head.hidden))
        masks = np.concatenate([np.ones_like(dice[:, :1]), (dice >= rate) / (1 - rate)], 1)  # pass 0: no dropout
        first, second = torch.from_numpy(masks).to(device).split(list(head.hidden), 3)
        assert head.second.bias is not None and head.last.bias is not None
        # A fixed mask scales the columns of the next layer's weights, so all passes are one product.
        self.second = (head.second.weight[:, None] * first).flatten(1, 2)
        self.second_bias = head.second.bias.repeat(1, self.passes + 1, 1)
        self.last, self.last_bias = head.last.weight[:, None] * second, head.last.bias[:, None]
        widest = max(self.second.shape[1], 2 * self.network.encoder.norm.weight.shape[1] * shape[1])
        self.batch = 8192 if device.type == "cuda" else max(WORKING_VALUES // (members * widest), 32)

    def _moments(self, x: Tensor) -> Tensor:
        state, found = self.network(x.expand(self.network.members, *x.shape))
        hidden = torch.baddbmm(self.second_bias, self.second, self.network.head.first(state).relu_()).relu_()
        outputs = (self.last @ hidden.unflatten(1, (self.passes + 1, -1))).add_(self.last_bias).transpose(1, 2)
        if outputs.shape[1] == 1:
            location = rul = outputs[:, 0]  # (member, pass, sample)
            scale = torch.zeros_like(location)
        else:
            location, log_scale = location_and_log_scale(outputs)
            scale = log_scale.exp_()
            rul = capped_mean(location, scale)
        passes = torch.stack([rul, location, scale])[:, :, 1:]
        centre = passes.mean(2, keepdim=True)
        # The spread is of the passes within each member, and the disagreement is between the members.
        spread = (passes[0] - centre[0]).square_().sum(1).mean(0).div_(self.passes - 1).sqrt_()
        mean, solve = centre.mean((1, 2)), found.forward
        disagreement = location[:, 0].std(0, correction=int(self.network.members > 1))
        # A learnt scale already holds the noise of dropout, since it was learnt under dropout.
        total = torch.hypot(spread if outputs.shape[1] == 1 else mean[2], disagreement).clamp_min_(1e-4)
        plain, steps, converged = rul[:, 0].mean(0), solve.steps.amax((0, 1)), solve.converged.all(0)[0]
        return torch.stack([mean[0], mean[1], total, spread, disagreement, plain, steps, converged])

    @torch.inference_mode()
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(MOMENTS, samples) from (channels, positions, samples). Times are in horizons."""
        parts = torch.from_numpy(inputs).to(self.device).split(self.batch, 2)
        doubles = (x.to(torch.float64, memory_format=torch.contiguous_format) for x in parts)
        return torch.cat([self._moments(x) for x in doubles], 1).cpu().numpy().round(DECIMALS)
