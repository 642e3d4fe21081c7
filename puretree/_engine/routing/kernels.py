"""Sending rows down trees in compiled loops, with the same answers as ``in_numpy``."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from puretree._engine.jit import as_bits, choose, helper, input_array, kernel, unsigned
from puretree._engine.routing.layout import (
    COUNT_SHIFT,
    FLAG_BITS,
    HAS_MASK,
    IS_SEARCHED,
    LATER_LEVELS_BIT,
    MISSING_LEFT,
    NODE,
    LeafValues,
    Routes,
)
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_ROWS_PER_TREE = 2**15  # to send down a large tree before the next pushes it out of the cache
_SMALL_TREE = 2**9  # a tree of so few nodes is cheaper to load again than the rows are

# The rows of the scratch array: each moving walker's node, the first cell of its row, and its
# number; and then by number, the leaf that each has found.
_AT, _FIRST, _WALKER, _FOUND = range(4)


class RoutingJob(NamedTuple):
    """The fields of some ``Routes``, and the rows to send along them."""

    nodes: Array
    members: Array
    levels: float
    cells: Array  # the matrix, row after row
    columns: int
    stride: int
    plain: bool  # thresholds alone decide the way


_FLOAT = types.float64
_LONG = types.int64
_FLOATS = input_array(_FLOAT)
_LONGS = input_array(_LONG)
_NODES = input_array(numba.from_dtype(NODE))
JOB = types.Tuple((_NODES, _FLOATS, _FLOAT, _FLOATS, _LONG, _LONG, types.boolean))


def job_for(routes: Routes, matrix: Array) -> tuple[Any, ...]:
    """The fields of a ``RoutingJob``. numba converts the arrays only of a plain tuple."""
    if matrix.shape[1] != routes.columns:  # the kernels check no bounds
        raise ValueError(f"These rows have {matrix.shape[1]} columns, not {routes.columns}.")
    cells = matrix.ravel()
    plain = routes.are_plain(matrix)
    return routes.packed, routes.members, routes.levels, cells, routes.columns, routes.stride, plain


def walk(routes: Routes, matrix: Array, nodes: Array, rows: Array) -> Array:
    """The leaf that is reached from each of the ``nodes`` by the row that is paired with it."""
    leaves = np.empty_like(nodes)
    scratch = np.empty((4, _WALKERS), np.int64)
    _walk_pairs.run(job_for(routes, matrix), nodes, rows, scratch, leaves)
    return leaves


def accumulate(routes: Routes, sums: LeafValues, matrix: Array) -> Array:
    """Each row's sum of the values of its leaves, added in the order of the trees."""
    scores = np.zeros((len(matrix), sums.width))
    scratch = np.empty((4, _WALKERS), np.int64)
    has_small_trees = len(routes.right) <= _SMALL_TREE * len(routes.roots)
    block_rows = _WALKERS if has_small_trees else _ROWS_PER_TREE
    for start in range(0, len(matrix), _ROWS_PER_TREE):  # Python sees Ctrl-C between the calls
        job = job_for(routes, matrix[start : start + _ROWS_PER_TREE])
        block = scores[start : start + _ROWS_PER_TREE]
        _accumulate.run(job, routes.roots, sums.values, sums.slots, block_rows, scratch, block)
    return scores


@helper
def goes_left(job: RoutingJob, at: int, first: int, plain: bool) -> Any:
    """Whether the row that starts at cell ``first`` goes left at a node.

    Thresholds, masks and missing values are all tested with no branch on the row's value.
    """
    node = job.nodes[unsigned(at)]
    members = job.members
    threshold = node["threshold"]
    test = node["test"]
    x = job.cells[unsigned(first + (test >> FLAG_BITS))]
    if plain:
        return x < threshold

    bits = as_bits(threshold)
    level = int(x if abs(x) < LATER_LEVELS_BIT else LATER_LEVELS_BIT)
    level &= 63  # a valid shift of a 64-bit word, even if x is negative
    left = choose((test & HAS_MASK) != 0, (bits >> level) & 1, x < threshold)
    if test & IS_SEARCHED:  # a branch-free binary search of the node's members
        key = at * job.levels + x
        low = bits & ((1 << COUNT_SHIFT) - 1)
        size = bits >> COUNT_SHIFT
        while size > 1:
            half = size >> 1
            low = choose(members[unsigned(low + half)] <= key, low + half, low)
            size -= half
        left = members[unsigned(low)] == key
    return choose(np.isnan(x), test & MISSING_LEFT, left) != 0


@helper
def _step(job: RoutingJob, at: Array, first: Array, plain: bool) -> None:
    """Move each walker down a level."""
    for k in range(unsigned(len(at))):
        left = goes_left(job, at[k], first[k], plain)
        at[k] = choose(left, at[k] + 1, job.nodes[unsigned(at[k])]["right"])


@helper
def _walk(job: RoutingJob, scratch: Array, moving: int, leaves: Array) -> None:
    """Put in ``leaves`` the leaf that each of the first ``moving`` walkers reaches."""
    at = scratch[_AT]
    first = scratch[_FIRST]
    walker = scratch[_WALKER]
    for k in range(unsigned(moving)):
        walker[k] = k
    while moving:
        for _ in range(job.stride):
            if job.plain:  # as a constant, it gets a loop of its own
                _step(job, at[:moving], first, True)
            else:
                _step(job, at[:moving], first, False)

        # Drop the walkers that have arrived. Every walker is copied and every leaf written, which
        # costs less than a branch. A leaf written too early is overwritten later.
        still = 0
        for k in range(unsigned(moving)):
            node = at[k]
            cell = first[k]
            number = walker[k]
            at[unsigned(still)] = node
            first[unsigned(still)] = cell
            walker[unsigned(still)] = number
            leaves[unsigned(number)] = node
            still += job.nodes[unsigned(node)]["right"] != node
        moving = still


@kernel(JOB, _LONGS, _LONGS, types.int64[:, ::1], types.int64[::1])
def _walk_pairs(fields: Any, nodes: Array, rows: Array, scratch: Array, leaves: Array) -> None:
    job = RoutingJob(*fields)
    for start in range(0, len(nodes), _WALKERS):
        count = min(_WALKERS, len(nodes) - start)
        for k in range(unsigned(count)):
            scratch[_AT, k] = nodes[unsigned(start) + k]
            scratch[_FIRST, k] = rows[unsigned(start) + k] * job.columns
        _walk(job, scratch, count, leaves[start:])


@helper
def _add_trees(
    job: RoutingJob,
    roots: Array,
    values: Array,
    slots: Array,
    start: int,
    scratch: Array,
    scores: Array,
) -> None:
    """Walk some trees at once with the rows from ``start`` on, and add to those rows' scores."""
    rows = unsigned(len(scores))
    for tree in range(unsigned(len(roots))):
        for i in range(rows):
            scratch[_AT, tree * rows + i] = roots[tree]
            scratch[_FIRST, tree * rows + i] = (unsigned(start) + i) * unsigned(job.columns)
    _walk(job, scratch, len(roots) * len(scores), scratch[_FOUND])
    for tree in range(unsigned(len(roots))):
        for k in range(unsigned(slots.shape[1])):
            for i in range(rows):
                scores[i, unsigned(slots[tree, k])] += values[
                    unsigned(scratch[_FOUND, tree * rows + i]), k
                ]


@kernel(
    JOB, _LONGS, input_array(_FLOAT, 2), input_array(_LONG, 2), _LONG, _LONG[:, ::1], _FLOAT[:, ::1]
)
def _accumulate(
    fields: Any,
    roots: Array,
    values: Array,
    slots: Array,
    block_rows: int,
    scratch: Array,
    scores: Array,
) -> None:
    """Send each block of rows down every tree, and add to the rows' scores."""
    job = RoutingJob(*fields)
    together = max(_WALKERS // len(scores), 1)  # few rows walk several trees at once
    for block in range(0, len(scores), block_rows):
        for tree in range(0, len(roots), together):
            own_roots = roots[tree : tree + together]
            own_slots = slots[tree : tree + together]
            for start in range(block, min(block + block_rows, len(scores)), _WALKERS):
                own_scores = scores[start : start + _WALKERS]
                _add_trees(job, own_roots, values, own_slots, start, scratch, own_scores)


KERNELS = (_walk_pairs, _accumulate)
