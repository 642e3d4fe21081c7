"""Quantiles of a new row's neighbours, with the answers of ``intervals._finder``.

Rows are numbered in the order of their targets, and nodes in preorder through the whole forest.
"""

from collections.abc import Callable

import numpy as np
from numba import types

from puretree._engine.jit import helper, input_array, kernel, prefetch, unsigned
from puretree.values import Array

# Weight is also added up in buckets of rows, so that two short scans find a level, with no sort.
_BUCKET_BITS = 7
_FIRST_WIDENING = 4  # rows in a node; equals the 4 in ``intervals._finder``

# The fields of a node. Its training rows are ``node_rows[start:stop]``.
_START, _STOP, _PARENT = range(3)
_FIELDS = 3


def finder(
    is_leaf: Array, train_leaves: Array, weights: Array, shares: Array, levels: Array, enough: float
) -> Callable[[Array], Array]:
    """A function from new rows' leaves to the training row at each level, or -1 if it has none."""
    nodes = np.zeros((len(is_leaf), _FIELDS), np.int64)
    node_rows = np.empty(train_leaves.size, np.int32)
    _list_by_node.run(is_leaf, train_leaves, nodes, node_rows)

    def find(leaves: Array) -> Array:
        found = np.full((len(leaves), len(levels)), -1, np.int64)
        of_bucket = np.zeros((len(weights) >> _BUCKET_BITS) + 1)
        of_row = np.zeros(len(of_bucket) << _BUCKET_BITS)
        neighbours = np.empty(len(weights) + 1, np.int32)
        scratch = (of_row, of_bucket, neighbours)
        _find.run(leaves.copy(), nodes, node_rows, weights, shares, levels, enough, *scratch, found)
        return found

    return find


@kernel(
    input_array(types.boolean), input_array(types.int64, 2), types.int64[:, ::1], types.int32[::1]
)
def _list_by_node(is_leaf: Array, leaves: Array, nodes: Array, node_rows: Array) -> None:
    """A counting sort by leaf, which in preorder also brings together the rows of each branch."""
    rows = leaves.shape[1]
    root = 0
    for tree in range(len(leaves)):
        for leaf in leaves[tree]:
            nodes[unsigned(leaf), _START] += 1

        # Turn the counts into where each leaf's rows stop, as far as the end of this tree.
        end = root
        open_subtrees = 1
        placed = tree * rows
        while open_subtrees:
            placed += nodes[end, _START]
            nodes[end, _START] = placed
            nodes[end, _STOP] = placed
            open_subtrees += -1 if is_leaf[end] else 1
            end += 1

        for row, leaf in enumerate(leaves[tree]):
            nodes[unsigned(leaf), _START] -= 1
            node_rows[unsigned(nodes[unsigned(leaf), _START])] = row

        # Go backwards to find the parents. Subtrees that lack one wait on a stack, which is linked
        # through the field for their parents. A branch's children are the top two.
        top = -1
        for node in range(end - 1, root - 1, -1):
            if not is_leaf[node]:
                left = node + 1
                right = nodes[left, _PARENT]
                top = nodes[right, _PARENT]
                nodes[node, _STOP] = nodes[right, _STOP]
                nodes[left, _PARENT] = node
                nodes[right, _PARENT] = node
            nodes[node, _PARENT] = top
            top = node
        root = end


@helper
def _reached(weights: Array, wanted: float) -> tuple[int, float]:
    """Where the cumulative weight first reaches ``wanted``, and how much was lacking just before.

    Only places of positive weight count. If rounding leaves the total short, it is the last.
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


@helper
def _weigh_neighbours(
    own_nodes: Array,
    least_rows: int,
    nodes: Array,
    node_rows: Array,
    weights: Array,
    shares: Array,
    of_row: Array,
    neighbours: Array,
) -> int:
    """Spread each tree's share over the training rows in a new row's node, and list those rows.

    A node with fewer than ``least_rows`` gives way to its parent. Return the length of the list.
    """
    count = 0
    for tree, node in enumerate(own_nodes):
        while nodes[unsigned(node), _STOP] - nodes[unsigned(node), _START] < least_rows:
            node = nodes[unsigned(node), _PARENT]
        own_nodes[tree] = node
        start = nodes[unsigned(node), _START]
        stop = nodes[unsigned(node), _STOP]

        in_node = 0.0
        for at in range(start, stop):
            in_node += weights[unsigned(node_rows[unsigned(at)])]
        per_weight = shares[tree] / in_node if in_node else 0.0

        for at in range(start, stop):
            row = node_rows[unsigned(at)]
            weight = weights[unsigned(row)] * per_weight
            neighbours[unsigned(count)] = (
                row  # a branch-free append, of rows that are new to the list
            )
            count += (of_row[unsigned(row)] == 0) & (weight > 0)
            of_row[unsigned(row)] += weight
    return count


@kernel(
    types.int64[:, ::1],
    input_array(types.int64, 2),
    input_array(types.int32),
    input_array(types.float64),
    input_array(types.float64),
    input_array(types.float64),
    types.float64,
    types.float64[::1],
    types.float64[::1],
    types.int32[::1],
    types.int64[:, ::1],
)
def _find(
    leaves: Array,
    nodes: Array,
    node_rows: Array,
    weights: Array,
    shares: Array,
    levels: Array,
    enough: float,
    of_row: Array,
    of_bucket: Array,
    neighbours: Array,
    found: Array,
) -> None:
    """Fill in ``found``. The weights ``of_row`` and ``of_bucket`` are zero between new rows."""
    last = len(leaves) - 1
    for new in range(len(leaves)):
        own = leaves[new]
        following = leaves[min(new + 1, last)]
        later = leaves[min(new + 2, last)]
        for tree in range(len(own)):  # leaves lie all over memory, so the next rows' are prefetched
            prefetch(nodes, _FIELDS * later[tree])
            prefetch(node_rows, nodes[unsigned(following[tree]), _START])

        least_rows = 0  # it doubles until Kish's effective number of neighbours is enough
        is_done = False
        while not is_done:
            count = _weigh_neighbours(
                own, least_rows, nodes, node_rows, weights, shares, of_row, neighbours
            )
            total = 0.0
            squares = 0.0
            for row in neighbours[:count]:
                total += of_row[unsigned(row)]
                squares += of_row[unsigned(row)] ** 2
                of_bucket[unsigned(row >> _BUCKET_BITS)] += of_row[unsigned(row)]
            is_done = total**2 >= enough * squares or least_rows == len(weights)

            if is_done and count > 0:
                for k in range(len(levels)):
                    # Where nodes were widened, a level moves out to Weibull's plotting position.
                    outwards = (levels[k] - 0.5) * squares / total**2 if least_rows else 0.0
                    bucket, lacking = _reached(of_bucket, (levels[k] + outwards) * total)
                    first = bucket << _BUCKET_BITS
                    end = (bucket + 1) << _BUCKET_BITS
                    found[new, k] = first + _reached(of_row[first:end], lacking)[0]

            for row in neighbours[:count]:
                of_row[unsigned(row)] = 0
                of_bucket[unsigned(row >> _BUCKET_BITS)] = 0
            least_rows = min(max(2 * least_rows, _FIRST_WIDENING), len(weights))


KERNELS = (_list_by_node, _find)
