"""The kernels that prediction calls."""

import numpy as np

from puretree.kernels.layout import Routes
from puretree.values import Array

_WALKERS = 2**13  # pairs of a row and a tree that take a step together


def _walk(routes: Routes, cells: Array, first: Array, node: Array, gaps: bool) -> Array:
    """The leaves reached from ``node`` by the rows that start at ``cells[first]``."""
    reached, walker = np.empty_like(node), np.arange(len(node))
    while True:
        test = routes.test.take(node)
        moving = test >= 0
        if not moving.all():
            reached[walker] = node
            rest = np.flatnonzero(moving)
            if not len(rest):
                return reached
            node, test, first, walker = (a.take(rest) for a in (node, test, first, walker))
        x = cells.take(first + (test >> 2))
        left = x < routes.threshold.take(node)
        if len(routes.subsets):
            asked = np.flatnonzero(test & 2)
            keys = node.take(asked) << 32 | np.fmax(x.take(asked), 0).astype(np.int64)
            left[asked] = (
                routes.subsets.take(routes.subsets.searchsorted(keys), mode="clip") == keys
            )
        if gaps:
            left = np.where(np.isnan(x), test & 1 == 1, left)
        node = np.where(left, node + 1, routes.link.take(node))


def route(routes: Routes, matrix: Array) -> Array:
    """The node of the leaf that each row reaches in each tree: shape (trees, rows)."""
    trees, (rows, width) = len(routes.roots), matrix.shape
    cells, gaps = matrix.ravel(), bool(np.isnan(matrix).any())
    leaves = np.empty(trees * rows, np.int64)
    for a in range(0, len(leaves), _WALKERS):
        tree, row = np.divmod(np.arange(a, min(a + _WALKERS, len(leaves))), rows)
        leaves[a : a + _WALKERS] = _walk(routes, cells, row * width, routes.roots[tree], gaps)
    return leaves.reshape(trees, rows)


def accumulate(routes: Routes, matrix: Array, weights: Array, slots: Array, width: int) -> Array:
    """Each row's weighted sum of leaf values, tree by tree, from column ``slots[tree]`` on."""
    sums, span = np.zeros((len(matrix), width)), routes.values.shape[1]
    step = max(1, 2**22 // max(len(weights), 1))
    for a in range(0, len(matrix), step):
        leaves = routes.link.take(route(routes, matrix[a : a + step]))
        for leaf, weight, slot in zip(leaves, weights, slots, strict=True):
            sums[a : a + step, slot : slot + span] += weight * routes.values.take(leaf, axis=0)
    return sums
