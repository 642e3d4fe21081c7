"""The kernels that prediction calls."""

import numpy as np

from puretree.kernels.layout import Routes
from puretree.values import Array

_WALKERS = 2**13  # pairs of a row and a tree that take a step together
_STRIDE = 4  # steps between looks at which of them have arrived; a leaf leads to itself


def _walk(routes: Routes, cells: Array, first: Array, node: Array, gaps: bool) -> Array:
    """The leaves reached from ``node`` by the rows that start at ``cells[first]``."""
    reached, walker = np.empty_like(node), np.arange(len(node))
    while len(node):
        for _ in range(_STRIDE):
            here = routes.nodes.take(node)
            test = here["test"].astype(np.intp)
            x = cells.take(first + (test >> 2), mode="clip")
            right = x >= here["threshold"]
            if len(routes.subsets):
                asked = (test & 2 > 0).nonzero()[0]
                keys = node.take(asked) << 32 | np.fmax(x.take(asked), 0).astype(np.int64)
                found = routes.subsets.take(routes.subsets.searchsorted(keys), mode="clip")
                right[asked] = found != keys
            if gaps:
                missing = np.isnan(x).nonzero()[0]
                right[missing] = test.take(missing) & 1 == 0
            node = np.add(here["left"], right, dtype=np.intp)
        if test.min() < 0:
            reached[walker] = ~(test >> 2)
            moving = (test >= 0).nonzero()[0]
            node, first, walker = node.take(moving), first.take(moving), walker.take(moving)
    return reached


def route(routes: Routes, matrix: Array) -> Array:
    """The number of the leaf that each row reaches in each tree: shape (trees, rows)."""
    (rows, width), leaves = matrix.shape, np.empty((len(routes.roots), len(matrix)), np.int64)
    for a in range(0, rows, _WALKERS):
        block = matrix[a : a + _WALKERS]
        gaps, step = bool(np.isnan(block).any()), _WALKERS // len(block)
        for tree in range(0, len(leaves), step):
            roots = routes.roots[tree : tree + step]
            first = np.tile(width * np.arange(len(block)), len(roots))
            found = _walk(routes, block.ravel(), first, roots.repeat(len(block)), gaps)
            leaves[tree : tree + step, a : a + _WALKERS] = found.reshape(len(roots), -1)
    return leaves


def accumulate(routes: Routes, matrix: Array, weights: Array, slots: Array, width: int) -> Array:
    """Each row's weighted sum of leaf values, tree by tree, from column ``slots[tree]`` on."""
    sums, span = np.zeros((len(matrix), width)), routes.values.shape[1]
    step = min(max(1, 2**22 // len(weights)), _WALKERS)
    for a in range(0, len(matrix), step):
        leaves = route(routes, matrix[a : a + step])
        for leaf, weight, slot in zip(leaves, weights.tolist(), slots.tolist(), strict=True):
            sums[a : a + step, slot : slot + span] += weight * routes.values.take(leaf, axis=0)
    return sums
