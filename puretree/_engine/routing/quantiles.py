"""Quantiles of a new row's neighbours, with the answers of ``intervals._finder``.

Rows are numbered in the order of their targets, and nodes in preorder through the whole forest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from puretree._engine.jit import helper, kernel, prefetch, u
from puretree.values import Array

# Weight is also added up in buckets of rows, so that two short scans find a level, with no sort.
_BUCKET_BITS = 7
_START, _STOP, _PARENT = range(3)  # a node's rows are ``mates[start:stop]``


def finder(
    is_leaf: Array, train_leaves: Array, weights: Array, shares: Array, levels: Array, enough: float
) -> Callable[[Array], Array]:
    nodes = np.zeros((len(is_leaf), 3), np.int64)
    mates = np.empty(train_leaves.size, np.int32)
    _list_by_node.run(is_leaf, train_leaves, nodes, mates)

    def find(leaves: Array) -> Array:
        found = np.full((len(leaves), len(levels)), -1, np.int64)
        of_bucket = np.zeros((len(weights) >> _BUCKET_BITS) + 1)
        of_row = np.zeros(len(of_bucket) << _BUCKET_BITS)
        room = of_row, of_bucket, np.empty(len(weights) + 1, np.int32)
        _find.run(leaves.copy(), nodes, mates, weights, shares, levels, enough, *room, found)
        return found

    return find


def _read(element: Any, dimensions: int = 1) -> Any:
    return types.Array(element, dimensions, "C", readonly=True)


@kernel(_read(types.boolean), _read(types.int64, 2), types.int64[:, ::1], types.int32[::1])
def _list_by_node(is_leaf: Array, leaves: Array, nodes: Array, mates: Array) -> None:
    """A counting sort by leaf, which in preorder also brings together the rows of each branch."""
    rows = leaves.shape[1]
    root = 0
    for tree in range(len(leaves)):
        for leaf in leaves[tree]:
            nodes[u(leaf), _START] += 1
        end = root
        owed = 1
        placed = tree * rows
        while owed:
            placed += nodes[end, _START]
            nodes[end, _START] = nodes[end, _STOP] = placed
            owed += 1 - 2 * is_leaf[end]
            end += 1
        for row, leaf in enumerate(leaves[tree]):
            nodes[u(leaf), _START] -= 1
            mates[u(nodes[u(leaf), _START])] = row
        orphan = -1  # the top of a stack of subtrees, linked by the field for their parents
        for node in range(end - 1, root - 1, -1):
            if not is_leaf[node]:
                right = nodes[node + 1, _PARENT]
                orphan = nodes[right, _PARENT]
                nodes[node, _STOP] = nodes[right, _STOP]
                nodes[node + 1, _PARENT] = nodes[right, _PARENT] = node
            nodes[node, _PARENT] = orphan
            orphan = node
        root = end


@helper
def _reached(weights: Array, wanted: float) -> tuple[int, float]:
    """The first place of some weight where ``wanted`` is reached, and what was still wanted there.

    If rounding leaves the total short, it is the last place of some weight.
    """
    place = 0
    lacking = wanted
    for i, weight in enumerate(weights):
        if weight > 0:
            place = i
            lacking = wanted
            if weight >= wanted:
                break
            wanted -= weight
    return place, lacking


@kernel(
    types.int64[:, ::1], _read(types.int64, 2), _read(types.int32), _read(types.float64),
    _read(types.float64), _read(types.float64), types.float64, types.float64[::1],
    types.float64[::1], types.int32[::1], types.int64[:, ::1],
)  # fmt: skip
def _find(
    places: Array, nodes: Array, mates: Array, weights: Array, shares: Array, levels: Array,
    enough: float, of_row: Array, of_bucket: Array, neighbours: Array, found: Array,
) -> None:  # fmt: skip
    last = len(places) - 1
    for new in range(len(places)):
        own = places[new]
        following = places[min(new + 1, last)]
        later = places[min(new + 2, last)]
        for tree in range(len(own)):  # leaves lie all over memory, so the next are sent for now
            prefetch(nodes, 3 * later[tree])
            prefetch(mates, nodes[u(following[tree]), _START])
        least = 0
        is_done = False
        while not is_done:
            count = 0
            for tree, node in enumerate(own):
                while nodes[u(node), _STOP] - nodes[u(node), _START] < least:
                    node = nodes[u(node), _PARENT]
                own[tree] = node
                start = nodes[u(node), _START]
                stop = nodes[u(node), _STOP]
                in_node = 0.0
                for at in range(start, stop):
                    in_node += weights[u(mates[u(at)])]
                per_weight = shares[tree] / in_node if in_node else 0.0
                for at in range(start, stop):
                    row = neighbours[u(count)] = mates[u(at)]
                    weight = weights[u(row)] * per_weight
                    count += (of_row[u(row)] == 0) & (weight > 0)
                    of_row[u(row)] += weight
            total = squares = 0.0
            for row in neighbours[:count]:
                total = total + of_row[u(row)]
                squares = squares + of_row[u(row)] ** 2
                of_bucket[u(row >> _BUCKET_BITS)] += of_row[u(row)]
            is_done = total**2 >= enough * squares or least == len(weights)
            for k in range(len(levels) if is_done and count else 0):
                outwards = (levels[k] - 0.5) * squares / total**2 if least else 0.0
                bucket, lacking = _reached(of_bucket, (levels[k] + outwards) * total)
                first = bucket << _BUCKET_BITS
                end = (bucket + 1) << _BUCKET_BITS
                found[new, k] = first + _reached(of_row[first:end], lacking)[0]
            for row in neighbours[:count]:
                of_row[u(row)] = of_bucket[u(row >> _BUCKET_BITS)] = 0
            least = min(max(2 * least, 4), len(weights))


KERNELS = (_list_by_node, _find)
