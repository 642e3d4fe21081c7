"""The kernels that prediction calls. ``plain`` documents them."""

import numpy as np

from puretree.kernels.compiled.jit import helper, kernel, u
from puretree.kernels.layout import Routes
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_STAY = 2**13  # rows to send down a tree before the next one pushes it out of the cache
_ROUTES = "i8[] f8[] i4[] i4[] i8[] f8[,]"


@helper
def _is_member(subsets: Array, first: int, key: int) -> bool:
    """Whether ``key`` is there. Keys only rise, so it lies no further on than its level says."""
    low, size = first, min(key - subsets[first] + 1, len(subsets) - first)
    while size > 1:
        half = size >> 1
        low += half * (subsets[u(low + half)] <= key)
        size -= half
    return bool(subsets[u(low)] == key)


@helper
def _walk(
    threshold: Array, link: Array, test: Array, subsets: Array, cells: Array, width: int,
    root: int, first_row: int, rows: int, node: Array, active: Array,
) -> None:  # fmt: skip
    """Leave in ``node`` the leaf that each of these rows reaches."""
    for i in range(rows):
        node[i], active[i] = root, i
    moving, base = u(rows if test[root] >= 0 else 0), first_row * width
    while moving:
        still = u(0)
        for k in range(moving):
            i = u(active[k])
            at = u(node[i])
            flags = test[at]
            x = cells[u(base + np.int64(i) * width + (flags >> 2))]
            left = x < threshold[at]
            if flags & 2 and x == x:
                left = _is_member(subsets, int(threshold[at]), np.int64(at) << 32 | int(x))
            left |= (x != x) & (flags & 1 == 1)
            right = np.int64(link[at])
            node[i] = child = right + left * (np.int64(at) + 1 - right)
            active[still] = i
            still += u(test[u(child)] >= 0)
        moving = still


@kernel(f"{_ROUTES} f8[] i8 i8[,]!")
def _route(
    roots: Array, threshold: Array, link: Array, test: Array, subsets: Array, values: Array,
    cells: Array, width: int, leaves: Array,
) -> None:  # fmt: skip
    node, active = np.empty(_WALKERS, np.int64), np.empty(_WALKERS, np.int64)
    for tree in range(len(roots)):
        for a in range(0, leaves.shape[1], _WALKERS):
            rows = min(_WALKERS, leaves.shape[1] - a)
            _walk(threshold, link, test, subsets, cells, width, roots[tree], a, rows, node, active)
            for i in range(rows):
                leaves[tree, a + i] = node[i]


def route(routes: Routes, matrix: Array) -> Array:
    leaves = np.empty((len(routes.roots), len(matrix)), np.int64)
    _route(*routes, matrix.ravel(), matrix.shape[1], leaves)
    return leaves


@kernel(f"{_ROUTES} f8[] i8 f8[] i8[] f8[,]!")
def _accumulate(
    roots: Array, threshold: Array, link: Array, test: Array, subsets: Array, values: Array,
    cells: Array, width: int, weights: Array, slots: Array, sums: Array,
) -> None:  # fmt: skip
    node, active = np.empty(_WALKERS, np.int64), np.empty(_WALKERS, np.int64)
    stay = _STAY if len(test) > _STAY else _WALKERS  # small trees all fit in the cache
    for start in range(0, len(sums), stay):
        for tree in range(len(roots)):
            for a in range(start, min(start + stay, len(sums)), _WALKERS):
                rows = min(_WALKERS, len(sums) - a)
                _walk(
                    threshold, link, test, subsets, cells, width, roots[tree], a, rows, node, active
                )
                for k in range(u(values.shape[1])):
                    weight, slot = weights[tree], u(slots[tree]) + k
                    for i in range(u(rows)):
                        sums[u(a) + i, slot] += weight * values[u(link[u(node[i])]), k]


def accumulate(routes: Routes, matrix: Array, weights: Array, slots: Array, width: int) -> Array:
    sums = np.zeros((len(matrix), width))
    _accumulate(*routes, matrix.ravel(), matrix.shape[1], weights, slots, sums)
    return sums
