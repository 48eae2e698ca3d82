"""How many of the present lives will end in failure within a span.

Units fail independently given one error that they all share: the model's own. It is the one-factor normal model
(Vasicek, 2002), in which a unit with the risk p fails with the chance Phi((Phi^-1(p) + sqrt(r) z) / sqrt(1 - r)).
"""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from deq_rul.assessment import CHUNK_ROWS
from deq_rul.calibration.distribution import check_level
from deq_rul.decisions.terms import attribute
from deq_rul.errors import InputError
from deq_rul.fleet.lives import Lives
from deq_rul.model import Model

log = logging.getLogger(__name__)

SHARED_ERRORS = np.linspace(-4, 4, 65)  # the values of z that are summed over
# The share r of a unit's error that no number of failures removes: a model's misfit, and a fleet's slow change.
LEAST_CORRELATION = 0.02
BATCH_RISKS = 1_000_000  # convolved at a time, which bounds the memory


def shared_correlation(failures: int) -> float:
    """r. A centre estimated from n failures is off by 1 / n of one failure's variance."""
    return LEAST_CORRELATION + (1 - LEAST_CORRELATION) / (failures + 2)


def poisson_binomial(risks: np.ndarray) -> np.ndarray:
    """(cases, units) to (cases, units + 1): the chance of each count of independent failures.

    The units' generating polynomials are multiplied in pairs, by the fast Fourier transform.
    """
    cases, units = risks.shape
    padded = np.pad(risks, ((0, 0), (0, 2 ** (units - 1).bit_length() - units)))
    polynomials = np.stack([1 - padded, padded], axis=-1)
    while polynomials.shape[1] > 1:
        degree = 2 * (polynomials.shape[2] - 1)
        spectra = np.fft.rfft(polynomials, 2 * degree)
        polynomials = np.fft.irfft(spectra[:, 0::2] * spectra[:, 1::2])[..., : degree + 1]
    return polynomials.reshape(cases, -1)[:, : units + 1].clip(0)


def count_distribution(risks: np.ndarray, correlation: float) -> np.ndarray:
    """The chance of each count of failures, from none to all."""
    from scipy.special import ndtr, ndtri

    chances = np.zeros(len(risks) + 1)
    batches = min(1 + len(risks) * len(SHARED_ERRORS) // BATCH_RISKS, len(SHARED_ERRORS))
    for errors in np.array_split(SHARED_ERRORS, batches):
        given_error = ndtr((ndtri(risks) + np.sqrt(correlation) * errors[:, None]) / np.sqrt(1 - correlation))
        chances += np.exp(-(errors**2) / 2) @ poisson_binomial(given_error)
    return chances / chances.sum()


def count_quantile(risks: np.ndarray, correlation: float, probability: float) -> int:
    return int(np.searchsorted(count_distribution(risks, correlation).cumsum(), probability))


def _risks(model: Model, lives: Lives, spans: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """(spans, units) twice: each risk, which is NaN where the model cannot say, and the least that it can be."""
    risks = []
    least = []
    for part in lives.chunks(CHUNK_ROWS):
        outlook = model.outlook(part)
        distribution = outlook.distribution
        within_reach = [distribution.risk(min(span, distribution.reach)) for span in spans]
        risk = np.where(outlook.answered, [distribution.risk(span) for span in spans], np.nan)
        risks.append(risk)
        least.append(np.fmax(risk, np.where(outlook.answered, within_reach, 0)))
    return np.hstack(risks), np.hstack(least)


def forecast(model: Model, lives: Lives, spans: Sequence[float], level: float, by: str | None = None) -> pd.DataFrame:
    """A row for each span: for the fleet, and then for each value of the attribute `by`.

    A unit whose risk is unknown counts as average in `expected`, as safe as it can be in `lower` and as failing in
    `upper`. There is no `expected` where most risks are unknown.
    """
    check_level(level)
    if not spans:
        raise InputError("A forecast needs a span to look over, such as --within 30.")
    groups: list[tuple[object, np.ndarray]] = [("all", np.arange(len(lives.units)))]
    if by is not None:
        values = pd.Series(attribute(lives, by)).replace("", None)
        members = values.groupby(values).indices
        groups += members.items()
        if values.isna().any():
            groups.append(("(missing)", np.flatnonzero(values.isna())))

    risks, least = _risks(model, lives, spans)
    unknown = np.isnan(risks)
    if unknown.any():
        log.warning(
            "The model cannot give a risk for %d of the units, which widens the interval.", unknown.any(0).sum()
        )
    average = np.nansum(risks, 1) / np.where(unknown.mean(1) < 0.5, (~unknown).sum(1), np.nan)
    likeliest = np.where(unknown, np.maximum(average[:, None], least), risks)
    most = np.where(unknown, 1, risks)
    correlation = shared_correlation(model.calibration.failures)

    rows = []
    for name, units in groups:
        for index, span in enumerate(spans):
            expected = likeliest[index, units].sum().round(2)
            lower = count_quantile(least[index, units], correlation, (1 - level) / 2)
            upper = count_quantile(most[index, units], correlation, (1 + level) / 2)
            rows.append((name, span, expected, lower, upper))
    table = pd.DataFrame(rows, columns=["group", "within", "expected", "lower", "upper"])
    # Counts are whole, so their mean can lie outside their quantiles. The interval is widened to hold it.
    table["lower"] = np.fmin(table["lower"], np.floor(table["expected"])).astype(int)
    table["upper"] = np.fmax(table["upper"], np.ceil(table["expected"])).astype(int)
    if by is None:
        return table.drop(columns="group")
    return table if by in table else table.rename(columns={"group": by})
