"""The kernels that prediction calls. ``plain`` documents them."""

import numpy as np

from puretree.kernels.compiled.jit import as_bits, choose, helper, kernel, u
from puretree.kernels.layout import ITEM, Routes
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_STAY = 2**13  # rows to send down a large tree before the next one pushes it out of the cache


@helper
def _is_member(subsets: Array, where: int, key: int) -> bool:
    """Whether ``key`` is among the ``where >> 32`` keys from ``where & ITEM`` on."""
    low, size = where & ITEM, where >> 32
    while size > 1:
        half = size >> 1
        low = choose(subsets[u(low + half)] <= key, low + half, low)
        size -= half
    return bool(subsets[u(low)] == key)


@helper
def _walk(
    nodes: Array, subsets: Array, cells: Array, width: int, root: int, rows: int,
    walkers: Array, leaves: Array,
) -> None:  # fmt: skip
    """Put in ``leaves`` the leaf that each of the first ``rows`` rows reaches."""
    for i in range(rows):
        walkers[i] = root << 32 | i
    moving = u(rows)
    while moving:
        still = u(0)
        for k in range(moving):
            at, i = walkers[k] >> 32, walkers[k] & ITEM
            node = nodes[u(at)]
            test = np.int64(node["test"])
            x = cells[u(i * width + ((test & ~(test >> 63)) >> 2))]
            right = x >= node["threshold"]
            if test & 2 and x == x:
                right = not _is_member(subsets, as_bits(node["threshold"]), at << 32 | int(x))
            right |= (x != x) & (test & 1 == 0)
            walkers[still] = np.int64(node["left"]) + right << 32 | i
            leaves[u(i)] = ~(test >> 2)
            still += u(test >= 0)
        moving = still


@kernel("i8[] node[] i8[] f8[] i8 i8[]! i8[,]!")
def _route(
    roots: Array, nodes: Array, subsets: Array, cells: Array, width: int,
    walkers: Array, leaves: Array,
) -> None:  # fmt: skip
    for tree in range(len(roots)):
        for a in range(0, leaves.shape[1], _WALKERS):
            rows, found = min(_WALKERS, leaves.shape[1] - a), leaves[tree, a:]
            _walk(nodes, subsets, cells[a * width :], width, roots[tree], rows, walkers, found)


def route(routes: Routes, matrix: Array) -> Array:
    leaves = np.empty((len(routes.roots), len(matrix)), np.int64)
    _route(*routes[:3], matrix.ravel(), matrix.shape[1], np.empty(_WALKERS, np.int64), leaves)
    return leaves


@kernel("i8[] node[] i8[] f8[,] f8[] i8 f8[] i8[] i8[]! i8[]! f8[,]!")
def _accumulate(
    roots: Array, nodes: Array, subsets: Array, values: Array, cells: Array, width: int,
    weights: Array, slots: Array, walkers: Array, leaves: Array, sums: Array,
) -> None:  # fmt: skip
    stay = _STAY if len(nodes) > 4 * _STAY else _WALKERS  # small trees all fit in the cache
    for start in range(0, len(sums), stay):
        for tree in range(len(roots)):
            for a in range(start, min(start + stay, len(sums)), _WALKERS):
                rows = min(_WALKERS, len(sums) - a)
                _walk(nodes, subsets, cells[a * width :], width, roots[tree], rows, walkers, leaves)
                for k in range(u(values.shape[1])):
                    weight, slot = weights[tree], u(slots[tree]) + k
                    for i in range(u(rows)):
                        sums[u(a) + i, slot] += weight * values[u(leaves[i]), k]


def accumulate(routes: Routes, matrix: Array, weights: Array, slots: Array, width: int) -> Array:
    sums, scratch = np.zeros((len(matrix), width)), np.empty((2, _WALKERS), np.int64)
    _accumulate(*routes, matrix.ravel(), matrix.shape[1], weights, slots, *scratch, sums)
    return sums
