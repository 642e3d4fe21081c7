"""Sending rows down trees in compiled loops, with the same answers as ``routing_numpy``."""

from typing import Any

import numba
import numpy as np
from numba import types

from puretree._engine.jit import as_bits, choose, helper, kernel, u
from puretree._engine.routing.layout import IS_SUBSET, LOW_HALF, MISSING_LEFT, NODE, Routes, Terms
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_STRIDE = 3  # steps between looks at which of them have arrived
_STAY = 2**15  # rows to send down a large tree before the next one pushes it out of the cache
_CACHED = 2**15  # nodes that all stay in the cache

# The rows of the scratch array: each walker's node, its first cell and its row; each row's leaf.
_AT, _FIRST, _ROW, _FOUND = range(4)


def _read(element: Any, dimensions: int = 1) -> Any:
    return types.Array(element, dimensions, "C", readonly=True)


_WALK_TYPES = (
    _read(types.int64),  # roots
    _read(numba.from_dtype(NODE)),  # nodes
    _read(types.int64),  # subsets
    _read(types.float64),  # cells: the matrix, row after row
    types.int64,  # width
    types.boolean,  # plain: there are no subsets and no missing values
    types.int64[:, ::1],  # scratch
)


def route(routes: Routes, matrix: Array) -> Array:
    """The number of the leaf that each row reaches in each tree: shape (trees, rows)."""
    leaves = np.empty((len(routes.roots), len(matrix)), np.int64)
    _route.run(*_walk_arguments(routes, matrix), leaves)
    return leaves


def accumulate(routes: Routes, terms: Terms, matrix: Array) -> Array:
    """Each row's sum of the terms, added in the order of the trees."""
    sums = np.zeros((len(matrix), terms.width))
    stay = _STAY if len(routes.nodes) > _CACHED else _WALKERS
    for start in range(0, len(matrix), _STAY):  # Python sees Ctrl-C between the calls
        block = slice(start, start + _STAY)
        walk = _walk_arguments(routes, matrix[block])
        _accumulate.run(*walk, terms.values, terms.weights, terms.slots, stay, sums[block])
    return sums


def _walk_arguments(routes: Routes, matrix: Array) -> tuple[Any, ...]:
    plain = not len(routes.subsets) and not np.isnan(matrix.min(initial=0))
    scratch = np.empty((4, _WALKERS), np.int64)
    if matrix.shape[1] != routes.columns:  # the kernels check no bounds
        raise ValueError(f"These rows have {matrix.shape[1]} columns, not {routes.columns}.")
    cells = matrix.ravel()
    return routes.roots, routes.nodes, routes.subsets, cells, routes.columns, plain, scratch


@helper
def _is_member(subsets: Array, where: int, key: int) -> bool:
    """Binary search for ``key`` among the ``where >> 32`` keys from ``where & LOW_HALF`` on."""
    low, size = where & LOW_HALF, where >> 32
    while size > 1:
        half = size >> 1
        low = choose(subsets[u(low + half)] <= key, low + half, low)
        size -= half
    return bool(subsets[u(low)] == key)


@helper
def _step(nodes: Array, subsets: Array, cells: Array, at: Array, first: Array, plain: bool) -> None:
    """Move each walker down a level."""
    for k in range(u(len(at))):
        node = nodes[u(at[k])]
        test: Any = np.int64(node["test"])
        x = cells[u(first[k] + (max(test, 0) >> 2))]
        right = x >= node["threshold"]
        if not plain:
            if test & IS_SUBSET and x == x:
                right = not _is_member(subsets, as_bits(node["threshold"]), at[k] << 32 | int(x))
            right |= (x != x) & (test & MISSING_LEFT == 0)
        at[k] = node["left"] + right


@helper
def _walk(
    nodes: Array, subsets: Array, cells: Array, width: int, root: int, rows: int, plain: bool,
    scratch: Array, leaves: Array,
) -> None:  # fmt: skip
    """Put in ``leaves`` the leaf that each of the first ``rows`` rows reaches."""
    at, first, row = scratch[_AT], scratch[_FIRST], scratch[_ROW]
    for i in range(u(rows)):
        at[i], first[i], row[i] = root, i * u(width), i
    moving = rows
    while moving:
        for _ in range(_STRIDE):
            if plain:  # as a constant, it gets a loop of its own
                _step(nodes, subsets, cells, at[:moving], first, True)
            else:
                _step(nodes, subsets, cells, at[:moving], first, False)
        # Every walker is copied and every leaf written, which costs less than a branch on whether
        # it has arrived. A leaf written too early is overwritten later.
        still = 0
        for k in range(u(moving)):
            its_node, its_first, its_row = at[k], first[k], row[k]
            test = nodes[u(its_node)]["test"]
            at[u(still)], first[u(still)], row[u(still)] = its_node, its_first, its_row
            leaves[u(its_row)] = ~(test >> 2)
            still += test >= 0
        moving = still


@kernel(*_WALK_TYPES, types.int64[:, ::1])
def _route(
    roots: Array, nodes: Array, subsets: Array, cells: Array, width: int, plain: bool,
    scratch: Array, leaves: Array,
) -> None:  # fmt: skip
    for tree, root in enumerate(roots):
        for start in range(0, leaves.shape[1], _WALKERS):
            rows, found = min(_WALKERS, leaves.shape[1] - start), leaves[tree, start:]
            _walk(nodes, subsets, cells[start * width :], width, root, rows, plain, scratch, found)


@kernel(
    *_WALK_TYPES,
    _read(types.float64, 2),
    _read(types.float64),
    _read(types.int64),
    types.int64,
    types.float64[:, ::1],
)
def _accumulate(
    roots: Array, nodes: Array, subsets: Array, cells: Array, width: int, plain: bool,
    scratch: Array, values: Array, weights: Array, slots: Array, stay: int, sums: Array,
) -> None:  # fmt: skip
    found = scratch[_FOUND]
    for block in range(0, len(sums), stay):
        for tree, root in enumerate(roots):
            for start in range(block, min(block + stay, len(sums)), _WALKERS):
                rows, own_cells = min(_WALKERS, len(sums) - start), cells[start * width :]
                _walk(nodes, subsets, own_cells, width, root, rows, plain, scratch, found)
                for k in range(u(values.shape[1])):
                    weight, slot = weights[tree], u(slots[tree]) + k
                    for i in range(u(rows)):
                        sums[u(start) + i, slot] += weight * values[u(found[i]), k]


KERNELS = (_route, _accumulate)
