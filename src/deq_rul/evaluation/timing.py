"""What training and prediction cost (the paper's section 4.8)."""

import timeit

import pandas as pd

from deq_rul.calibration.estimates import estimate
from deq_rul.estimators.deq.sampling import Sampler
from deq_rul.features.featuriser import Featuriser
from deq_rul.fleet.lives import Lives

REPEATS = 9


def costs(curves: pd.DataFrame, train: Lives, featuriser: Featuriser, sampler: Sampler) -> dict[str, float]:
    """Latency is from one unit's raw history to its moments. The overhead is against two passes."""
    unit = next(train.chunks(1))
    network = sampler.network
    fewest = network.settings.changed({"uncertainty.passes": 2})
    few = Sampler(network.state_dict(), fewest, network.shape, sampler.device)

    def seconds(chosen: Sampler) -> float:
        return min(timeit.repeat(lambda: estimate(unit, featuriser, chosen), number=1, repeat=REPEATS))

    latency, epoch = seconds(sampler), float(curves["seconds"].iloc[0])
    return {
        "parameters": network.size,
        "members": network.members,
        "train_seconds": epoch * curves["epoch"].max(),
        "epoch_seconds": epoch,
        "latency_ms": 1000 * latency,
        "dropout_overhead": latency / seconds(few) - 1,
    }
