"""The Gaussian mixture that groups predictions for calibration (the paper's section 3.2)."""

from typing import Self

import numpy as np

from deq_rul.storage import Doubles, Record

FITTING_ROWS = 4000


class Mixture(Record):
    log_weights: Doubles  # (components,), each with its normalising constant
    means: Doubles  # (components, 2)
    roots: Doubles  # (components, 2, 2): Cholesky factors of the precisions
    pools: Doubles  # (components, clusters): 1 where a component belongs to a cluster

    @classmethod
    def fit(cls, points: np.ndarray, unit: np.ndarray, components: int, min_units: int, seed: int) -> Self:
        """Components whose rows come from fewer than `min_units` units are pooled with their nearest."""
        from sklearn.mixture import GaussianMixture

        sample = points[np.random.default_rng(seed).permutation(len(points))[:FITTING_ROWS]]
        count = min(components, len(np.unique(sample, axis=0)))
        found = GaussianMixture(count, reg_covar=1e-4, tol=1e-2, random_state=seed).fit(sample)
        component, cluster, centres = (
            found.predict(points),
            np.arange(count),
            found.means_ / (points.std(0) + 1e-9),
        )
        while len(names := np.unique(cluster)) > 1:
            sizes = [len(np.unique(unit[cluster[component] == name])) for name in names]
            if min(sizes) >= min_units:
                break
            small = cluster == names[np.argmin(sizes)]
            distance = np.linalg.norm(centres[~small] - centres[small].mean(0), axis=1)
            cluster[small] = cluster[~small][distance.argmin()]
        roots = found.precisions_cholesky_
        return cls(
            log_weights=np.log(found.weights_ * np.linalg.det(roots)),
            means=found.means_,
            roots=roots,
            pools=cluster[:, None] == np.unique(cluster),
        )

    def memberships(self, points: np.ndarray) -> np.ndarray:
        """(points, clusters), each row summing to 1."""
        white = (points - self.means[:, None]) @ self.roots
        logits = self.log_weights[:, None] - (white[..., 0] ** 2 + white[..., 1] ** 2) / 2
        shares = np.exp(logits - logits.max(0))
        return (shares / shares.sum(0)).T @ self.pools
