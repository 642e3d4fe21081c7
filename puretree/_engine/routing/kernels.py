"""Sending rows down trees in compiled loops, with the same answers as ``in_numpy``."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from puretree._engine.jit import as_bits, choose, helper, kernel, u
from puretree._engine.routing.layout import (
    FLAG_BITS,
    LATER,
    MASK,
    MISSING_LEFT,
    NODE,
    SEARCH,
    Routes,
    Sums,
)
from puretree.values import Array

_WALKERS = 128  # rows that step together, so that one's wait for memory hides another's
_STAY = 2**15  # rows to send down a large tree before the next one pushes it out of the cache
_SMALL = 2**9  # nodes of a tree that is fetched again sooner than the rows would be

# The rows of the scratch array: each walker's node, its first cell and its number; each one's leaf.
_AT, _FIRST, _WALKER, _FOUND = range(4)


def read(element: Any, dimensions: int = 1) -> Any:
    """The type of an array that a kernel only reads."""
    return types.Array(element, dimensions, "C", readonly=True)


class Job(NamedTuple):
    """Some routes, and the rows to send along them."""

    nodes: Array
    members: Array
    levels: float
    cells: Array  # the matrix, row after row
    columns: int
    stride: int
    plain: bool


_FLOAT = types.float64
_LONG = types.int64
_FLOATS = read(_FLOAT)
_LONGS = read(_LONG)
_NODES = read(numba.from_dtype(NODE))
JOB = types.Tuple((_NODES, _FLOATS, _FLOAT, _FLOATS, _LONG, _LONG, types.boolean))


def job_for(routes: Routes, matrix: Array) -> tuple[Any, ...]:
    """The fields of a ``Job``. numba converts the arrays only of a plain tuple."""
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


def accumulate(routes: Routes, sums: Sums, matrix: Array) -> Array:
    """Each row's sum of the values of its leaves, added in the order of the trees."""
    scores = np.zeros((len(matrix), sums.width))
    scratch = np.empty((4, _WALKERS), np.int64)
    stay = _WALKERS if len(routes.right) <= _SMALL * len(routes.roots) else _STAY
    for start in range(0, len(matrix), _STAY):  # Python sees Ctrl-C between the calls
        job = job_for(routes, matrix[start : start + _STAY])
        block = scores[start : start + _STAY]
        _accumulate.run(job, routes.roots, sums.values, sums.slots, stay, scratch, block)
    return scores


@helper
def goes_left(job: Job, at: int, first: int, plain: bool) -> Any:
    """Whether the row that starts at cell ``first`` goes left at a node. Only a search branches."""
    node = job.nodes[u(at)]
    members = job.members
    threshold = node["threshold"]
    test = node["test"]
    x = job.cells[u(first + (test >> FLAG_BITS))]
    if plain:
        return x < threshold
    bits = as_bits(threshold)
    level = int(x if abs(x) < LATER else LATER) & 63
    left = choose(test & MASK != 0, bits >> level & 1, x < threshold)
    if test & SEARCH:
        key = at * job.levels + x
        low = bits & 0xFFFFFFFF
        size = bits >> 32
        while size > 1:
            half = size >> 1
            low = choose(members[u(low + half)] <= key, low + half, low)
            size -= half
        left = members[u(low)] == key
    return choose(x != x, test & MISSING_LEFT, left) != 0


@helper
def _step(job: Job, at: Array, first: Array, plain: bool) -> None:
    """Move each walker down a level."""
    for k in range(u(len(at))):
        at[k] = choose(
            goes_left(job, at[k], first[k], plain), at[k] + 1, job.nodes[u(at[k])]["right"]
        )


@helper
def _walk(job: Job, scratch: Array, moving: int, leaves: Array) -> None:
    """Put in ``leaves`` the leaf that each of the first walkers reaches."""
    at = scratch[_AT]
    first = scratch[_FIRST]
    walker = scratch[_WALKER]
    for k in range(u(moving)):
        walker[k] = k
    while moving:
        for _ in range(job.stride):
            if job.plain:  # as a constant, it gets a loop of its own
                _step(job, at[:moving], first, True)
            else:
                _step(job, at[:moving], first, False)
        # Every walker is copied and every leaf written, which costs less than a branch on whether
        # it has arrived. A leaf written too early is overwritten later.
        still = 0
        for k in range(u(moving)):
            node = at[k]
            cell = first[k]
            number = walker[k]
            at[u(still)] = node
            first[u(still)] = cell
            walker[u(still)] = number
            leaves[u(number)] = node
            still += job.nodes[u(node)]["right"] != node
        moving = still


@kernel(JOB, _LONGS, _LONGS, types.int64[:, ::1], types.int64[::1])
def _walk_pairs(fields: Any, nodes: Array, rows: Array, scratch: Array, leaves: Array) -> None:
    job = Job(*fields)
    for start in range(0, len(nodes), _WALKERS):
        count = min(_WALKERS, len(nodes) - start)
        for k in range(u(count)):
            scratch[_AT, k] = nodes[u(start) + k]
            scratch[_FIRST, k] = rows[u(start) + k] * job.columns
        _walk(job, scratch, count, leaves[start:])


@helper
def _add_trees(
    job: Job, roots: Array, values: Array, slots: Array, start: int, scratch: Array, scores: Array
) -> None:
    """Walk some trees at once with the rows from ``start`` on, and add to those rows' scores."""
    rows = u(len(scores))
    for tree in range(u(len(roots))):
        for i in range(rows):
            scratch[_AT, tree * rows + i] = roots[tree]
            scratch[_FIRST, tree * rows + i] = (u(start) + i) * u(job.columns)
    _walk(job, scratch, len(roots) * len(scores), scratch[_FOUND])
    for tree in range(u(len(roots))):
        for k in range(u(slots.shape[1])):
            for i in range(rows):
                scores[i, u(slots[tree, k])] += values[u(scratch[_FOUND, tree * rows + i]), k]


@kernel(JOB, _LONGS, read(_FLOAT, 2), read(_LONG, 2), _LONG, _LONG[:, ::1], _FLOAT[:, ::1])
def _accumulate(
    fields: Any, roots: Array, values: Array, slots: Array, stay: int, scratch: Array, scores: Array
) -> None:
    job = Job(*fields)
    together = max(_WALKERS // len(scores), 1)  # trees, where there are few rows
    for block in range(0, len(scores), stay):
        for tree in range(0, len(roots), together):
            some = roots[tree : tree + together]
            own = slots[tree : tree + together]
            for start in range(block, min(block + stay, len(scores)), _WALKERS):
                _add_trees(job, some, values, own, start, scratch, scores[start : start + _WALKERS])


KERNELS = (_walk_pairs, _accumulate)
