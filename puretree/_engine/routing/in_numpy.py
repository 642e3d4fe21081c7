"""Sending rows down trees in NumPy, for small jobs and where there is no compiler."""

import numpy as np

from puretree._engine.routing.layout import LATER_LEVELS_BIT, MISSING_BIT, LeafValues, Routes
from puretree.values import Array

_WALKERS = 2**13  # pairs of a row and a tree that take a step together
_ASKED_AT_ONCE = 2**14  # a lone row is tested at every node of a model that has no more than this
_VALUES_HELD = 2**19  # at a time, while summing


def cells_of(routes: Routes, matrix: Array) -> tuple[Array, Array | None]:
    """The matrix row after row; and, if it matters, the bit of a mask that each cell tests."""
    cells = matrix.ravel()
    if routes.are_plain(matrix):
        return cells, None
    positions = np.minimum(np.abs(cells), LATER_LEVELS_BIT)  # which keeps NaN
    positions = np.fmin(positions, MISSING_BIT)  # which replaces it
    return cells, 1 << positions.astype(np.int64)


def goes_left(
    routes: Routes, cells: Array, bits: Array | None, node: Array | slice, first: Array | None
) -> Array:
    """Whether the row that starts at each ``first`` cell goes left at each ``node``.

    A lone row needs no ``first``, and may test all the nodes with a slice.
    """
    cell = routes.column[node] if first is None else first + routes.column[node]
    left: Array = cells.take(cell) < routes.threshold[node]
    if bits is not None:
        left |= (bits.take(cell) & routes.mask[node]).astype(bool)
    if len(routes.members) > 1:  # the last is only a sentinel
        [searched] = routes.is_searched[node].nonzero()
        owner = searched if isinstance(node, slice) else node[searched]
        keys = owner * routes.levels + cells[cell[searched]]
        left[searched] |= routes.members[routes.members.searchsorted(keys)] == keys
    return left


def _step(
    routes: Routes, cells: Array, bits: Array | None, node: Array, first: Array | None
) -> Array:
    """Move each walker down a level. ``node + node`` is faster than ``2 * node`` on few rows."""
    child: Array = routes.children[node + node + goes_left(routes, cells, bits, node, first)]
    return child


def walk(routes: Routes, matrix: Array, nodes: Array, rows: Array) -> Array:
    """The leaf that is reached from each of the ``nodes`` by the row that is paired with it."""
    if len(matrix) == 1:
        return _walk_alone(routes, matrix, nodes)
    cells, bits = cells_of(routes, matrix)
    leaves = np.empty_like(nodes)
    for start in range(0, len(nodes), _WALKERS):
        block = slice(start, start + _WALKERS)
        node = nodes[block]
        first = rows[block] * routes.columns
        walker = np.arange(start, start + len(node))
        while True:
            for _ in range(routes.stride):
                node = _step(routes, cells, bits, node, first)
            leaves[walker] = node
            [moving] = (routes.right[node] != node).nonzero()
            if not len(moving):
                break
            walker = walker[moving]
            node = node[moving]
            first = first[moving]
    return leaves


def _walk_alone(routes: Routes, row: Array, node: Array) -> Array:
    """For one row NumPy's cost is in its calls, so a small model's nodes are all tested at once."""
    cells, bits = cells_of(routes, row)
    if len(routes.right) <= _ASKED_AT_ONCE:
        left = goes_left(routes, cells, bits, slice(None), None)
        following = np.where(left, routes.children[1::2], routes.right)
        for _ in range(routes.depth):
            node = following[node]
        return node
    while np.count_nonzero(routes.right[node] != node):
        for _ in range(routes.stride):
            node = _step(routes, cells, bits, node, None)
    return node


def pairs(nodes: Array, rows: int) -> tuple[Array, Array]:
    """Each node paired with every row in turn."""
    return nodes.repeat(rows), np.arange(rows)[None].repeat(len(nodes), axis=0).ravel()


def accumulate(routes: Routes, sums: LeafValues, matrix: Array) -> Array:
    """Each row's sum of the values of its leaves, added in the order of the trees."""
    if len(matrix) == 1:
        values = sums.values.take(_walk_alone(routes, matrix, routes.roots), axis=0)
        return np.bincount(sums.slots.ravel(), values.ravel(), sums.width)[None]
    scores = np.zeros((len(matrix), sums.width))
    step = 1 + _VALUES_HELD // sums.slots.size
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step]
        own = scores[start : start + step].ravel()
        leaves = walk(routes, block, *pairs(routes.roots, len(block)))
        places = sums.slots[:, None] + np.arange(0, len(own), sums.width)[:, None]
        np.add.at(own, places.ravel(), sums.values.take(leaves, axis=0).ravel())
    return scores
