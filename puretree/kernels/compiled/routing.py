"""The kernels that prediction calls. ``plain`` documents them."""

from typing import Any

import numpy as np

from puretree.kernels.compiled.jit import as_bits, choose, helper, kernel, u
from puretree.kernels.layout import ITEM, Routes
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_STRIDE = 3  # steps between looks at which of them have arrived; a leaf leads to itself
_STAY = 2**15  # rows to send down a large tree before the next one pushes it out of the cache
_CACHED = 2**15  # nodes that all stay in the cache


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
def _step(nodes: Array, subsets: Array, cells: Array, at: Array, first: Array, plain: bool) -> None:
    """Move each walker down a level. With no gaps and no subsets, the step is ``plain``."""
    for k in range(u(len(at))):
        node = nodes[u(at[k])]
        test: Any = np.int64(node["test"])
        x = cells[u(first[k] + (max(test, 0) >> 2))]
        right = x >= node["threshold"]
        if not plain:
            if test & 2 and x == x:
                right = not _is_member(subsets, as_bits(node["threshold"]), at[k] << 32 | int(x))
            right |= (x != x) & (test & 1 == 0)
        at[k] = node["left"] + right


@helper
def _walk(
    nodes: Array, subsets: Array, cells: Array, width: int, root: int, rows: int, plain: bool,
    scratch: Array, leaves: Array,
) -> None:  # fmt: skip
    """Put in ``leaves`` the leaf that each of the first ``rows`` rows reaches."""
    at, first, row = scratch[0], scratch[1], scratch[2]
    for i in range(u(rows)):
        at[i], first[i], row[i] = root, i * u(width), i
    moving = rows
    while moving:
        for _ in range(_STRIDE):
            if plain:  # as a constant, it gets a loop of its own
                _step(nodes, subsets, cells, at[:moving], first, True)
            else:
                _step(nodes, subsets, cells, at[:moving], first, False)
        still = 0
        for k in range(u(moving)):
            a, b, c = at[k], first[k], row[k]
            test = nodes[u(a)]["test"]
            at[u(still)], first[u(still)], row[u(still)], leaves[u(c)] = a, b, c, ~(test >> 2)
            still += test >= 0
        moving = still


def _shared(routes: Routes, matrix: Array) -> tuple[Any, ...]:
    """The first arguments of both kernels."""
    plain = not len(routes.subsets) and not np.isnan(matrix.min(initial=0))
    return *routes[:3], matrix.ravel(), matrix.shape[1], plain, np.empty((4, _WALKERS), np.int64)


@kernel("i8[] node[] i8[] f8[] i8 b1 i8[,]! i8[,]!")
def _route(
    roots: Array, nodes: Array, subsets: Array, cells: Array, width: int, plain: bool,
    scratch: Array, leaves: Array,
) -> None:  # fmt: skip
    for tree, root in enumerate(roots):
        for a in range(0, leaves.shape[1], _WALKERS):
            rows, found = min(_WALKERS, leaves.shape[1] - a), leaves[tree, a:]
            _walk(nodes, subsets, cells[a * width :], width, root, rows, plain, scratch, found)


def route(routes: Routes, matrix: Array) -> Array:
    leaves = np.empty((len(routes.roots), len(matrix)), np.int64)
    _route(*_shared(routes, matrix), leaves)
    return leaves


@kernel("i8[] node[] i8[] f8[] i8 b1 i8[,]! f8[,] f8[] i8[] f8[,]!")
def _accumulate(
    roots: Array, nodes: Array, subsets: Array, cells: Array, width: int, plain: bool,
    scratch: Array, values: Array, weights: Array, slots: Array, sums: Array,
) -> None:  # fmt: skip
    stay, found = _STAY if len(nodes) > _CACHED else _WALKERS, scratch[3]
    for start in range(0, len(sums), stay):
        for tree, root in enumerate(roots):
            for a in range(start, min(start + stay, len(sums)), _WALKERS):
                rows = min(_WALKERS, len(sums) - a)
                _walk(nodes, subsets, cells[a * width :], width, root, rows, plain, scratch, found)
                for k in range(u(values.shape[1])):
                    weight, slot = weights[tree], u(slots[tree]) + k
                    for i in range(u(rows)):
                        sums[u(a) + i, slot] += weight * values[u(found[i]), k]


def accumulate(routes: Routes, matrix: Array, weights: Array, slots: Array, width: int) -> Array:
    sums = np.zeros((len(matrix), width))
    _accumulate(*_shared(routes, matrix), routes.values, weights, slots, sums)
    return sums
