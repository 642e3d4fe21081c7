"""Two-way partial dependence of a model that is linear in its leaves' values, such as a forest.

A row reaches a leaf if it passes the tests of the two columns, which depend only on the point of
the grid, and those of the other columns, which depend only on the row. So

    mean(a, b) = sum over the leaves of  value * share * [a passes] * [b passes]

where ``share`` is the share of the rows' weight that passes the other columns' tests. Friedman's
weighted traversal takes that share from the training weights. Here it is counted on the given rows,
so the result is that of brute force.
"""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from puretree import checks
from puretree._engine.routing.in_numpy import pairs
from puretree._engine.routing.layout import Routes
from puretree.inspection.varied import VariedColumn
from puretree.prediction.flat import flatten
from puretree.prediction.outputs import finished
from puretree.prediction.routes import router, routes_of, sums_of
from puretree.records.ensemble import Model
from puretree.values import Array

_WALKERS = 2**17  # pairs of a row and a node that are routed at once, which bounds the memory


def means_by_leaves(
    model: Model,
    matrix: Array,
    weights: Array,
    varied: Sequence[VariedColumn],
    progress: checks.Progress,
) -> Array:
    """The mean outputs at each point of the grid of the two ``varied`` columns."""
    routes = routes_of(model)
    sums = sums_of(model)
    assert sums is not None
    first, second = varied
    stopping = _stopping_at(routes, np.append(first.splits, second.splits))
    forks = min(len(first), len(second))  # roughly the most walks that a row takes in a tree
    walk = partial(router(routes, len(matrix) * forks).walk, stopping, matrix)
    ends = np.append(routes.roots[1:], len(routes.right))
    shares = weights / weights.sum()
    totals = np.zeros((len(first), len(second), sums.width))
    for tree in checks.watched(range(len(ends)), progress):
        nodes = range(routes.roots[tree], ends[tree])
        reaching = _shares_of_leaves(routes, nodes, walk, shares)
        [leaves] = reaching.nonzero()
        across = _passes(routes, nodes, first)[leaves]
        up = _passes(routes, nodes, second)[leaves].astype(float)
        terms = reaching[leaves, None] * sums.values[nodes.start + leaves]
        for slot, own in zip(sums.slots[tree], terms.T, strict=True):
            totals[:, :, slot] += (across.T * own) @ up
    return finished(flatten(model), totals.reshape(-1, sums.width)).reshape(totals.shape)


def _stopping_at(routes: Routes, splits: Array) -> Routes:
    """The trees cut into pieces: each of the ``splits`` is a leaf, and its children are roots."""
    nodes = np.arange(len(routes.right))
    stops = np.isin(nodes, splits)
    owners = (routes.members[:-1] // routes.levels).astype(np.intp)
    return attrs.evolve(
        routes,
        roots=np.sort(np.concatenate([routes.roots, splits + 1, routes.right[splits]])),
        right=np.where(stops, nodes, routes.right),
        threshold=np.where(stops, -np.inf, routes.threshold),
        mask=np.where(stops, 0, routes.mask),
        is_searched=routes.is_searched & ~stops,
        members=routes.members[np.append(~stops[owners], True)],
    )


def _shares_of_leaves(
    routes: Routes, nodes: range, walk: Callable[[Array, Array], Array], shares: Array
) -> Array:
    """The weight at each of one tree's ``nodes``, if rows go both ways wherever a walk stops."""
    reaching = np.zeros(len(nodes))
    pending = [pairs(np.array([nodes.start]), len(shares))]
    while pending:
        node, row = pending.pop()
        if len(node) > _WALKERS:
            pending.append((node[_WALKERS:], row[_WALKERS:]))
            node = node[:_WALKERS]
            row = row[:_WALKERS]
        node = walk(node, row)
        right = routes.right[node]
        reaching += np.bincount(node - nodes.start, shares[row], len(nodes))
        [forks] = (right != node).nonzero()
        if len(forks):
            pending.append((np.append(node[forks] + 1, right[forks]), np.tile(row[forks], 2)))
    is_leaf = routes.right[nodes.start : nodes.stop] == np.arange(nodes.start, nodes.stop)
    return np.where(is_leaf, reaching, 0)


def _passes(routes: Routes, nodes: range, column: VariedColumn) -> Array:
    """For each of one tree's ``nodes``, which of the column's values pass the tests above it.

    A split bars each value from one of its subtrees, which is a run of nodes in preorder. So a
    running sum of the starts and ends of those runs counts the splits that bar it from a node.
    """
    own = slice(*column.splits.searchsorted([nodes.start, nodes.stop]))
    splits = column.splits[own]
    left = column.left[own].astype(np.int32)
    changes = np.zeros((len(nodes) + 1, len(column)), np.int32)
    changes[splits + 1 - nodes.start] += 1 - left
    changes[routes.right[splits] - nodes.start] += 2 * left - 1
    np.subtract.at(changes, column.last[own] + 1 - nodes.start, left)
    passes: Array = changes[:-1].cumsum(axis=0, dtype=np.int32) == 0
    return passes
