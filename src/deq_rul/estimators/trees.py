"""Extremely randomised trees (Geurts et al., 2006): grown by scikit-learn, and stored and run as flat arrays."""

import math
from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.kernels import kernel

FEATURE_SHARE = 0.7  # tried at each split. Thresholds are random, so it takes more than a random forest's third
# These three bound the cost of a tree. Doubling them lowers out-of-fold error by under 1%.
MOST_FEATURES = 64
TREE_ROWS = 2000
MOST_LEAVES = 700
BLOCK_ROWS = 256  # rows that go down a tree together, so that their features stay in the cache


@kernel
def _leaf_means(
    features: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    rows = features.shape[1]
    means = np.zeros((values.shape[1], rows))
    nodes = np.empty(BLOCK_ROWS, np.int32)
    for first in range(0, rows, BLOCK_ROWS):
        block = np.ascontiguousarray(features[:, first : first + BLOCK_ROWS])
        size = block.shape[1]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                moved = False
                for row in range(size):
                    node = nodes[row]
                    nodes[row] = children[node, np.int32(block[columns[node], row] > thresholds[node])]
                    moved |= nodes[row] != node
                if not moved:
                    break
            for output in range(values.shape[1]):
                for row in range(size):
                    means[output, first + row] += values[nodes[row], output]
    return means / len(roots)


class Trees(NamedTuple):
    roots: np.ndarray  # (trees,) each tree's first node
    depths: np.ndarray  # (trees,)
    columns: np.ndarray  # (nodes,) the feature that the node tests
    thresholds: np.ndarray  # (nodes,)
    children: np.ndarray  # (nodes, 2): at or below the threshold, and above it. A leaf is its own child
    values: np.ndarray  # (nodes, outputs): the means over a leaf's training rows

    @classmethod
    def grow(
        cls, features: np.ndarray, target: np.ndarray, outputs: np.ndarray, weights: np.ndarray, trees: int, seed: int
    ) -> Self:
        """Split (features, rows) to explain `target`. Each leaf then holds the weighted means of (rows, outputs)."""
        from sklearn.ensemble import ExtraTreesRegressor

        sampled = len(target) > TREE_ROWS
        forest = ExtraTreesRegressor(
            trees,
            min_samples_leaf=max(min(len(target), TREE_ROWS) // MOST_LEAVES, 1),
            max_features=min(math.ceil(FEATURE_SHARE * len(features)), MOST_FEATURES),
            bootstrap=sampled,
            max_samples=TREE_ROWS if sampled else None,
            random_state=seed,
        )
        by_row = np.ascontiguousarray(features.T)
        grown = [each.tree_ for each in forest.fit(by_row, target, weights).estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in grown])
        nodes = np.arange(roots[-1])

        children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in grown])
        children = np.where(children < 0, nodes[:, None], children + np.repeat(roots[:-1], np.diff(roots))[:, None])
        leaves = np.concatenate([tree.apply(by_row) + root for tree, root in zip(grown, roots, strict=False)])
        totals = [np.bincount(leaves, np.tile(weights * column, trees), len(nodes)) for column in (1, *outputs.T)]
        return cls(
            roots=roots[:-1].astype(np.int32),
            depths=np.array([tree.max_depth for tree in grown], np.int32),
            columns=np.concatenate([tree.feature for tree in grown]).clip(0).astype(np.int32),
            thresholds=np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
            children=children.astype(np.int32),
            values=(np.column_stack(totals[1:]) / np.maximum(totals[0], 1e-300)[:, None]).astype(np.float32),
        )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(outputs, rows): the mean over the trees of each row's leaf."""
        return _leaf_means(features, *self)
