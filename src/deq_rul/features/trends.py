"""Each unit's health split into a smooth trend and noise."""

import numpy as np
from numpy.polynomial.legendre import legvander

DEGREE = 10
ROUGHNESS_PENALTY = 1e-3  # times the degree to the fourth: enough to fit a life with fewer rows than terms
GRID = 128
TREND_Z_SCORE = 3.5  # noise passes it in one column of 4,000
NEIGHBOURS = 10  # rows on each side that stand in for a row's true health


def around(x: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The mean of each row's neighbours without the row itself, so that it shares none of its noise."""
    rows = np.arange(len(x))
    lengths = np.diff(starts)
    low = np.maximum(rows - NEIGHBOURS, np.repeat(starts[:-1], lengths))
    high = np.minimum(rows + NEIGHBOURS + 1, np.repeat(starts[1:], lengths))
    sums = np.vstack([np.zeros(x.shape[1]), np.cumsum(x, 0, dtype=np.float64)])
    return (sums[high] - sums[low] - x) / np.maximum(high - low - 1, 1)[:, None]


def has_trends(z: np.ndarray, starts: np.ndarray) -> bool:
    """Whether any column is correlated with its own previous row, beyond what chance gives among many columns."""
    centred = np.nan_to_num(z - np.nan_to_num(z).mean(0))
    products = np.delete(centred[1:] * centred[:-1], starts[1:-1] - 1, 0)
    return bool((products.sum(0) > TREND_Z_SCORE * np.sqrt((products**2).sum(0))).any())


def _basis(position: np.ndarray) -> np.ndarray:
    """Legendre polynomials with unit variance on [0, 1]."""
    return legvander(2 * position - 1, DEGREE) * np.sqrt(2 * np.arange(DEGREE + 1) + 1)


def _shrink(coefficients: np.ndarray, noise: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Remove from (units, degree, indices) what noise alone explains, by comparing the units.

    In units of the noise, terms with no excess variance are dropped, and the singular values of the
    rest are shrunk by Gavish and Donoho's rule, sqrt((y^2 - b - 1)^2 - 4b) / y.
    """
    root = np.linalg.cholesky(noise)
    mean = coefficients.mean(0)
    worth = np.sqrt(lengths)[:, None, None]
    white = (coefficients - mean) @ np.linalg.inv(root).T * worth
    rotation = np.linalg.eigh(np.einsum("udi,udj->ij", white, white))[1]
    white = white @ rotation
    strong = (white**2).mean(0) > 1 + 3 * np.sqrt(2 / len(white))
    kept = np.zeros_like(white)
    if strong.any():
        left, values, right = np.linalg.svd(white[:, strong], full_matrices=False)
        longer = max(len(white), strong.sum())
        aspect = len(values) / longer  # b
        y = np.maximum(values / np.sqrt(longer), 1)
        shrunk = np.sqrt(np.maximum((y**2 - aspect - 1) ** 2 - 4 * aspect, 0)) / y * (y > 1 + np.sqrt(aspect))
        kept[:, strong] = left * (shrunk * np.sqrt(longer)) @ right
    return mean + (kept / worth) @ rotation.T @ root.T


def _predictable_part(residuals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """What a row's neighbours can predict of its residual. That is not noise, but a step in load, say."""
    near = around(residuals, starts)
    gain = np.linalg.lstsq(near, residuals, rcond=None)[0]
    shares, axes = np.linalg.eigh((gain + gain.T) / 2)
    return near @ (axes * shares.clip(0, 1)) @ axes.T


def fit_trends(health: np.ndarray, age: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trends on a grid over each unit's history, (units, GRID, indices), and every row's residual."""
    lengths = np.diff(starts)
    first = np.repeat(age[starts[:-1]], lengths)
    last = np.repeat(age[starts[1:] - 1], lengths)
    position = (age - first) / np.maximum(last - first, 1e-12)
    bases = np.split(_basis(position), starts[1:-1])
    penalty = np.diag(ROUGHNESS_PENALTY * np.arange(DEGREE + 1.0) ** 4)
    parts = zip(bases, np.split(health, starts[1:-1]), strict=True)
    coefficients = np.stack([np.linalg.solve(b.T @ b + penalty, b.T @ h) for b, h in parts])

    def residuals() -> np.ndarray:
        return health - np.concatenate([b @ c for b, c in zip(bases, coefficients, strict=True)])

    rough = residuals()
    freedom = max(np.maximum(lengths - DEGREE - 1, 0).sum(), 1)
    coefficients = _shrink(coefficients, rough.T @ rough / freedom + 1e-6 * np.eye(rough.shape[1]), lengths)
    rest = residuals()
    slow = _predictable_part(rest, starts)

    # Lives are laid two apart on one axis, so that one interpolation serves them all.
    grid = np.linspace(0, 1, GRID)
    offsets = 2 * np.arange(len(lengths))
    knots = (offsets[:, None] + grid).ravel()
    along = position + np.repeat(offsets, lengths)
    detail = np.stack([np.interp(knots, along, column) for column in slow.T], 1).reshape(len(lengths), GRID, -1)
    return (_basis(grid) @ coefficients + detail).astype(np.float32), (rest - slow).astype(np.float32)
