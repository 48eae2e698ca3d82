"""A Bayesian Weibull law of lifetimes, with censoring, late entry and proportional hazards in the attributes.

The cumulative hazard is rate * exp(x . effects) * t^shape. With d failures and the prior 1 / rate, the rate
integrates out: given the shape, a new life has S(t) = (1 + exp(x . effects) * t^shape / exposure)^-d, where the
exposure is the sum over the lives of exp(x . effects) * (end^shape - entry^shape). The shape is summed over a grid.
"""

from typing import NamedTuple

import numpy as np

LOG_SHAPES = np.linspace(np.log(0.2), np.log(300), 120)
SHAPES = np.exp(LOG_SHAPES)
# Half of this prior lies between shapes of 1.1 and 5.6, which holds most published wear-out laws.
PRIOR_LOG_SHAPE = np.log(2.5)
PRIOR_LOG_SHAPE_DEVIATION = 1.2
EFFECT_DEVIATIONS = (0.3, 1.0, 3.0)  # priors on a log hazard ratio. The evidence chooses among them and no effect
TABLE_POINTS = 600


def _log_sum_exp(x: np.ndarray) -> np.ndarray:
    """Over the last axis. SciPy's costs ten times as much on arrays this small."""
    largest = x.max(-1)
    return largest + np.log(np.exp(x - largest[..., None]).sum(-1))


class Lifetimes(NamedTuple):
    log_entries: np.ndarray  # -inf for a life seen from new
    log_ends: np.ndarray
    failed: np.ndarray

    def log_exposures(self, shape: np.ndarray | float) -> np.ndarray:
        """log(end^shape - entry^shape) for each life."""
        return shape * self.log_ends + np.log(-np.expm1(shape * (self.log_entries - self.log_ends)))

    def log_posterior(self, log_shape: np.ndarray | float, log_exposure: np.ndarray | float) -> np.ndarray:
        """Of the shape, up to a constant, given the log of the fleet's total exposure."""
        likelihood = (
            self.failed.sum() * (log_shape - log_exposure) + np.exp(log_shape) * self.log_ends[self.failed].sum()
        )
        return likelihood - ((log_shape - PRIOR_LOG_SHAPE) / PRIOR_LOG_SHAPE_DEVIATION) ** 2 / 2


def attribute_effects(lifetimes: Lifetimes, x: np.ndarray) -> np.ndarray:
    """Each column's effect on the log of the lifetime, under the normal prior with the most evidence."""
    from scipy.optimize import minimize

    def fit(design: np.ndarray) -> tuple[float, np.ndarray]:
        """The log evidence by Laplace's approximation, and the effects, under standard normal priors."""

        def log_shares(parameters: np.ndarray) -> np.ndarray:
            return lifetimes.log_exposures(np.exp(parameters[0])) + design @ parameters[1:]

        def cost(parameters: np.ndarray) -> float:
            effects = parameters[1:]
            of_shape = lifetimes.log_posterior(parameters[0], _log_sum_exp(log_shares(parameters)))
            return float(effects @ effects / 2 - of_shape - failed_total @ effects)

        failed_total = design[lifetimes.failed].sum(0)
        bounds = [(LOG_SHAPES[0], LOG_SHAPES[-1])] + [(None, None)] * design.shape[1]
        best = minimize(cost, np.append(PRIOR_LOG_SHAPE, np.zeros(design.shape[1])), bounds=bounds)
        shares = np.exp(log_shares(best.x) - _log_sum_exp(log_shares(best.x)))
        centred = design - shares @ design
        information = lifetimes.failed.sum() * (centred.T * shares) @ centred
        evidence = -best.fun - np.linalg.slogdet(np.eye(design.shape[1]) + information)[1] / 2
        return evidence, -best.x[1:] / np.exp(best.x[0])

    if not x.shape[1]:
        return np.zeros(0)
    fits = {deviation: fit(deviation * x) for deviation in (0.0, *EFFECT_DEVIATIONS)}
    chosen = max(fits, key=lambda deviation: fits[deviation][0])
    return chosen * fits[chosen][1]


def _shape_posterior(lifetimes: Lifetimes) -> tuple[np.ndarray, np.ndarray]:
    """For each of SHAPES, its probability and the log of the fleet's total exposure."""
    log_exposure = np.array([_log_sum_exp(lifetimes.log_exposures(shape)) for shape in SHAPES])
    log_posterior = lifetimes.log_posterior(LOG_SHAPES, log_exposure)
    return np.exp(log_posterior - _log_sum_exp(log_posterior)), log_exposure


def likeliest_weibull(lifetimes: Lifetimes) -> tuple[float, float]:
    """The shape and the scale at the posterior's mode."""
    return _mode(lifetimes, *_shape_posterior(lifetimes))


def _mode(lifetimes: Lifetimes, posterior: np.ndarray, log_exposure: np.ndarray) -> tuple[float, float]:
    mode = posterior.argmax()
    return SHAPES[mode], np.exp((log_exposure[mode] - np.log(lifetimes.failed.sum())) / SHAPES[mode])


def predictive_hazard(lifetimes: Lifetimes) -> tuple[np.ndarray, np.ndarray]:
    """Log times, and at each the log cumulative hazard of a new life, with the uncertainty of the fit."""
    posterior, log_exposure = _shape_posterior(lifetimes)

    # The times crowd around the characteristic life, as closely as the likeliest shape needs.
    shape, scale = _mode(lifetimes, posterior, log_exposure)
    furthest = np.arcsinh(25 * shape)
    log_times = np.log(scale) + np.sinh(np.linspace(-furthest, furthest, TABLE_POINTS)) / shape

    hazards = lifetimes.failed.sum() * np.logaddexp(0, SHAPES * log_times[:, None] - log_exposure)
    failed_by = -np.expm1(-hazards) @ posterior
    early = -np.log1p(-np.minimum(failed_by, 0.5))  # keeps its precision where the hazard is tiny
    late = -_log_sum_exp(np.log(posterior + 1e-300) - hazards)
    return log_times, np.log(np.where(failed_by < 0.5, early, late) + 1e-300)
