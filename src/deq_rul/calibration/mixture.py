"""The Gaussian mixture that groups predictions for calibration (the paper's section 3.2)."""

from typing import Self

import numpy as np

from deq_rul.storage import Doubles, Record

FITTING_ROWS = 4000  # ample for a few components in two dimensions


def _pooled(component: np.ndarray, life: np.ndarray, centres: np.ndarray, min_lives: int) -> np.ndarray:
    """Each component's cluster. The cluster with the fewest lives joins its nearest, until all have enough."""
    cluster = np.arange(len(centres))
    counted = life >= 0
    while len(names := np.unique(cluster)) > 1:
        sizes = [len(np.unique(life[counted & (cluster[component] == name)])) for name in names]
        if min(sizes) >= min_lives:
            break
        smallest = cluster == names[np.argmin(sizes)]
        distance = np.linalg.norm(centres[~smallest] - centres[smallest].mean(0), axis=1)
        cluster[smallest] = cluster[~smallest][distance.argmin()]
    return cluster


class Mixture(Record):
    log_weights: Doubles  # (components,), each with its normalising constant
    means: Doubles  # (components, 2)
    roots: Doubles  # (components, 2, 2): Cholesky factors of the precisions
    pools: Doubles  # (components, clusters): 1 where a component belongs to a cluster

    @classmethod
    def fit(cls, points: np.ndarray, life: np.ndarray, components: int, min_lives: int, seed: int) -> Self:
        """`life` numbers each point's life, or is -1 for one that does not count towards `min_lives`."""
        sample = points[np.random.default_rng(seed).permutation(len(points))[:FITTING_ROWS]]
        count = min(components, len(np.unique(sample, axis=0)))
        if count == 1 or len(np.unique(life[life >= 0])) < min_lives:
            return cls(log_weights=np.zeros(1), means=np.zeros((1, 2)), roots=np.eye(2)[None], pools=np.ones((1, 1)))
        from sklearn.mixture import GaussianMixture

        fitted = GaussianMixture(count, reg_covar=1e-4, tol=1e-2, random_state=seed).fit(sample)
        cluster = _pooled(fitted.predict(points), life, fitted.means_ / (points.std(0) + 1e-9), min_lives)
        return cls(
            log_weights=np.log(fitted.weights_ * np.linalg.det(fitted.precisions_cholesky_)),
            means=fitted.means_,
            roots=fitted.precisions_cholesky_,
            pools=cluster[:, None] == np.unique(cluster),
        )

    @property
    def clusters(self) -> int:
        return int(self.pools.shape[1])

    def memberships(self, points: np.ndarray) -> np.ndarray:
        """(points, clusters), each row summing to 1."""
        whitened = (points - self.means[:, None]) @ self.roots
        logits = self.log_weights[:, None] - (whitened[..., 0] ** 2 + whitened[..., 1] ** 2) / 2
        shares = np.exp(logits - logits.max(0))
        return (shares / shares.sum(0)).T @ self.pools
