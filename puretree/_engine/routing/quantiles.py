"""Quantiles of the rows that share a new row's leaves, with the answers of ``intervals``.

Rows are numbered in the order of their targets, and leaves through the whole forest.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from puretree._engine.jit import helper, kernel, prefetch, u
from puretree.values import Array


def quantile_finder(
    train_leaves: Array, row_weights: Array, per_weight: Array, levels: Array
) -> Callable[[Array], Array]:
    """A function from new rows' leaves, of shape (trees, rows), to the row at each level."""
    starts = np.zeros(len(per_weight) + 2, np.int64)
    mates = np.empty(train_leaves.size, np.int32)
    _list_by_leaf.run(train_leaves, starts, mates)

    # Weight is also added up in buckets of about the root of the rows, so that a level is found
    # by scanning the buckets and then one of them, with no sort.
    rows = len(row_weights)
    shift = rows.bit_length() // 2
    buckets = math.ceil(rows / 2**shift)

    def find(leaves: Array) -> Array:
        found = np.empty((leaves.shape[1], len(levels)), np.int64)
        _find.run(
            np.ascontiguousarray(leaves.T), starts, mates, row_weights, per_weight, levels,
            shift, np.zeros(buckets << shift), np.zeros(buckets), found,
        )  # fmt: skip
        return found

    return find


def _read(element: Any, dimensions: int = 1) -> Any:
    return types.Array(element, dimensions, "C", readonly=True)


@kernel(_read(types.int64, 2), types.int64[::1], types.int32[::1])
def _list_by_leaf(leaves: Array, starts: Array, mates: Array) -> None:
    """A counting sort. The rows of a leaf become ``mates[starts[leaf]:starts[leaf + 1]]``."""
    for tree in range(len(leaves)):
        for leaf in leaves[tree]:
            starts[u(leaf + 2)] += 1
    for leaf in range(2, len(starts)):
        starts[leaf] += starts[leaf - 1]
    for tree in range(len(leaves)):
        for row, leaf in enumerate(leaves[tree]):
            mates[u(starts[u(leaf + 1)])] = row
            starts[u(leaf + 1)] += 1


@helper
def _reached(weights: Array, wanted: float) -> tuple[int, float]:
    """The first place of some weight where ``wanted`` is reached, and what was still wanted there.

    If rounding leaves the total short, it is the last place of some weight.
    """
    place, lacking = 0, wanted
    for i, weight in enumerate(weights):
        if weight > 0:
            place, lacking = i, wanted
            if weight >= wanted:
                break
            wanted -= weight
    return place, lacking


@kernel(
    _read(types.int64, 2), _read(types.int64), _read(types.int32), _read(types.float64),
    _read(types.float64), _read(types.float64), types.int64, types.float64[::1],
    types.float64[::1], types.int64[:, ::1],
)  # fmt: skip
def _find(
    leaves: Array, starts: Array, mates: Array, row_weights: Array, per_weight: Array,
    levels: Array, shift: int, of_row: Array, of_bucket: Array, found: Array,
) -> None:  # fmt: skip
    last = len(leaves) - 1
    for new in range(len(leaves)):
        following, later = leaves[min(new + 1, last)], leaves[min(new + 2, last)]
        for tree, leaf in enumerate(leaves[new]):
            # Leaves lie all over memory, so those of the next two rows are sent for now.
            prefetch(starts, later[tree])
            prefetch(per_weight, later[tree])
            prefetch(mates, starts[u(following[tree])])
            share = per_weight[u(leaf)]
            for at in range(starts[u(leaf)], starts[u(leaf + 1)]):
                row = mates[u(at)]
                weight = row_weights[u(row)] * share
                of_row[u(row)] += weight
                of_bucket[u(row >> shift)] += weight
        total = 0.0
        for weight in of_bucket:
            total += weight
        for k, level in enumerate(levels):
            bucket, lacking = _reached(of_bucket, level * total)
            first = bucket << shift
            found[new, k] = first + _reached(of_row[first : first + (1 << shift)], lacking)[0]
        for leaf in leaves[new]:
            for at in range(starts[u(leaf)], starts[u(leaf + 1)]):
                of_row[u(mates[u(at)])] = 0
        for bucket in range(len(of_bucket)):
            of_bucket[bucket] = 0


KERNELS = (_list_by_leaf, _find)
