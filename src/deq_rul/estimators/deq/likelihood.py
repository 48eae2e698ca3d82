"""What the head's outputs mean, and their loss. RUL is in the network's unit of time, and is capped at 1.

Two outputs are the location and scale of a logistic distribution of the uncapped RUL. A row beyond
the horizon and a row of a unit that has not failed then say the same kind of thing: "at least this".
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, softplus

LIKELIHOOD_WEIGHT = 0.1  # enough to learn the scale, while the squared error decides the mean
# A few lives defy their readings: a unit repaired off the record, or a removal entered as a failure.
HUBER_DELTA = 0.25  # an error beyond this pulls no harder
LOG_LIKELIHOOD_FLOOR = math.log(0.02)  # and an unlikelier label pulls less and less


def location_and_log_scale(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """From (member, 2, ...). The softplus gives finer steps near failure, and zeros are a plausible answer."""
    location, log_scale = outputs.unbind(1)
    return 0.6 * softplus(2 * location + 0.5) - 0.05, (log_scale - 2.5).clamp(-7, 2)


def capped_mean(location: Tensor, scale: Tensor) -> Tensor:
    """E[min(RUL, 1)]."""
    return 1 - scale * softplus((1 - location) / scale)


def loss(outputs: Tensor, target: Tensor, exact: Tensor) -> Tensor:
    """Each member's mean loss. `target` is capped, and only a lower bound where `exact` is 0."""
    if outputs.shape[1] == 1:
        error = outputs[:, 0] - target
        return torch.where((exact > 0) | (target >= 1), error, error.clamp_max(0)).square().mean(1)
    location, log_scale = location_and_log_scale(outputs)
    scale = log_scale.exp()
    standard = (target - location) / scale
    log_survival = -softplus(standard)
    with torch.no_grad():
        # A lower bound is completed to E[min(RUL, 1) | RUL > bound], which leaves the mean unbiased.
        low = standard.clamp_max(30)
        high = ((1 - location) / scale).clamp_max(60)
        beyond = scale * (softplus(-low) - softplus(-high)) / torch.sigmoid(-low)
        completed = (target + (1 - exact) * beyond).clamp_max(1)
    log_likelihood = log_survival + exact * (log_survival + standard - log_scale)
    error = 2 * huber_loss(capped_mean(location, scale), completed, reduction="none", delta=HUBER_DELTA)
    return (error - LIKELIHOOD_WEIGHT * softplus(log_likelihood - LOG_LIKELIHOOD_FLOOR)).mean(1)
