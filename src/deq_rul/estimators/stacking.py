"""Weights that minimise a blend's out-of-fold squared error (stacking; Breiman, 1996).

The errors are kept as products: for each asset the matrix G for which w' G w is its squared error under the weights w.
"""

import numpy as np

from deq_rul.fleet.logistic import capped_mean_beyond, log_likelihood, matching_logistic
from deq_rul.fleet.survival import known_labels

BOOTSTRAPS = 64
# Until about this many failures, the estimators' errors are partly taken as independent, which evens out the weights.
SHRINKAGE_FAILURES = 5
LEAST_WEIGHT = 0.05  # an estimator with less changes the error by a fraction of a per cent, and is dropped
SCALE_FACTORS = 2.0 ** np.arange(-1, 2.5, 0.5)  # tried on each estimator's own scale, which is not calibrated
LEAST_LIKELIHOOD = 0.01  # so that one stray life cannot rule an estimator out
LIKELIHOOD_ROWS = 4000


def error_products(errors: np.ndarray, asset: np.ndarray) -> np.ndarray:
    """(assets, estimators, estimators), from (rows, estimators)."""
    products = [[np.bincount(asset, first * second) for second in errors.T] for first in errors.T]
    return np.array(products).transpose(2, 0, 1)


def censored_error_products(
    rul: np.ndarray, deviation: np.ndarray, remaining: np.ndarray, failed: np.ndarray, asset: np.ndarray
) -> np.ndarray:
    """From (rows, estimators), with times in horizons. A censored label is completed (Buckley and James, 1979).

    Dropping such rows would leave only the shortest lives of a young fleet, and reward an estimator that expects
    all lives to be short. Half of the error is against the completion by the estimators that the censored
    likelihood favours. The other half is against each one's own, in case those are wrong.
    """
    label = np.minimum(remaining, 1)[:, None]
    censored = ~known_labels(remaining, failed, 1)
    errors = rul - label
    if not censored.any():
        return error_products(errors, asset)
    location, scale = matching_logistic(rul, deviation)
    sample = slice(None, None, 1 + len(label) // LIKELIHOOD_ROWS)
    exact = (failed & (remaining < 1))[sample, None]
    likelihoods = log_likelihood(label[sample], exact, location[sample], SCALE_FACTORS[:, None, None] * scale[sample])
    by_factor = np.logaddexp(likelihoods, np.log(LEAST_LIKELIHOOD)).mean(1) * (asset.max() + 1)  # an asset counts once
    support = np.exp(by_factor.max(0) - by_factor.max())
    completed = capped_mean_beyond(
        label[censored], location[censored], SCALE_FACTORS[by_factor.argmax(0)] * scale[censored]
    )

    products = []
    for labels in (completed, (completed @ support / support.sum())[:, None]):
        errors[censored] = rul[censored] - labels
        products.append(error_products(errors, asset))
    return np.mean(products, 0)


def best_weights(products: np.ndarray) -> np.ndarray:
    """The w >= 0 that sum to 1 and minimise w' G w: a multiple of the v >= 0 that minimises v' G v + (1 - sum v)^2."""
    from scipy.optimize import nnls

    count = len(products)
    regular = products + (1e-10 * products.trace() + 1e-300) * np.eye(count)  # two estimators may agree exactly
    root = np.linalg.cholesky(regular / regular.diagonal().min()).T
    solution = nnls(np.vstack([root, np.ones(count)]), np.append(np.zeros(count), 1))[0]
    return solution / solution.sum()


def stack(products: np.ndarray, failures: int, rng: np.random.Generator) -> np.ndarray:
    """The best weights, averaged over Bayesian bootstraps of the assets (Rubin, 1981), without the negligible ones."""
    shrunk = products * (1 + np.eye(products.shape[1]) * SHRINKAGE_FAILURES / max(failures, 1))
    resampled = np.tensordot(rng.exponential(size=(BOOTSTRAPS, len(products))), shrunk, 1)
    weights = np.mean([best_weights(each) for each in resampled], 0)
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return (weights / weights.sum()).round(6)


def confidence_in_gain(products: np.ndarray, baseline: np.ndarray) -> float:
    """That all the estimators together beat those marked `baseline`, by a paired t-test over the assets.

    Each asset is scored under weights from other assets.
    """
    from scipy.special import stdtr

    if len(products) < 2:
        return 0.5
    group = np.argsort(np.argsort(-products.trace(axis1=1, axis2=2), kind="stable")) % 10
    gains = np.zeros(len(products))
    for held in np.unique(group):
        others = products[group != held].sum(0)
        together = best_weights(others)
        alone = np.zeros(len(together))
        alone[baseline] = best_weights(others[baseline][:, baseline])
        own = products[group == held]
        gains[group == held] = own @ alone @ alone - own @ together @ together
    return float(stdtr(len(gains) - 1, gains.mean() * len(gains) ** 0.5 / (gains.std(ddof=1) + 1e-300)))
