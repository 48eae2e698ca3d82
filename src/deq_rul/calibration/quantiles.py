"""Quantiles of the scaled error, from out-of-fold rows."""

import numpy as np

from deq_rul.calibration.curves import LOG_ODDS, PROBABILITIES
from deq_rul.fleet.survival import kaplan_meier

PRIOR_LIVES = 1.0  # the next life may be unlike those seen, as in the n + 1 of conformal prediction
PRIOR_WIDENING = 3.0  # over the count of lives: few lives understate the width, as few values do a variance
_PRIOR_LOG_ODDS = np.linspace(-14, 14, 561)
_PRIOR_MASS = np.gradient(1 / (1 + np.exp(-_PRIOR_LOG_ODDS)))
# Student's t with two degrees of freedom, with the quartiles of a standard logistic.
_PRIOR_ERRORS = np.sinh(_PRIOR_LOG_ODDS / 2) * np.sqrt(3) * np.log(3)


def _rising(quantiles: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(quantiles) + 1e-6 * LOG_ODDS


def error_quantiles(errors: np.ndarray, exact: np.ndarray, evidence: float) -> np.ndarray:
    """Quantiles at LOG_ODDS, by Kaplan-Meier under a Dirichlet prior (Susarla and Van Ryzin, 1976).

    Rows of one life are not independent, so all the rows together weigh as much as `evidence` observations.
    A heavy-tailed prior weighs PRIOR_LIVES. It carries the uncertainty of a fit on few failures, and
    gives way to the errors themselves as failures accumulate.
    """
    typical = np.median(np.abs(errors[exact])) / np.log(3) if exact.any() else 1.0
    width = max(typical, 1.0)  # of the errors seen, or as the estimators claim
    prior = _PRIOR_ERRORS * width * (1 + PRIOR_WIDENING / max(evidence, 1))
    weights = np.append(np.full(len(errors), max(evidence, 1) / max(len(errors), 1)), PRIOR_LIVES * _PRIOR_MASS)
    values, survival = kaplan_meier(
        np.append(errors, prior), np.append(exact, np.ones(len(prior), bool)), None, weights
    )
    drops = -np.diff(survival, prepend=1.0)
    steps = drops > 0
    return _rising(np.interp(PROBABILITIES, (1 - survival - drops / 2)[steps], values[steps]))


def symmetric_quantiles(errors: np.ndarray) -> np.ndarray:
    """The paper's Eq. 19: its factor k at every level, as the quantiles -k and +k."""
    return _rising(np.sign(LOG_ODDS) * np.quantile(np.abs(errors), np.abs(2 * PROBABILITIES - 1)))
