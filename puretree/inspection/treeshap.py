"""Exact path-dependent Shapley values of one tree, for a block of rows at a time.

On the way to a leaf, let ``z`` be the share of the training weight that passes a column's splits,
and ``o`` be 1 if the row passes them and 0 if not. The leaf's part in the column's Shapley value is

    value * integral from 0 to 1 of (o - z) / f(t) * F(t) dt,    f(t) = z + t (o - z),

where ``F`` is the product of ``f`` over the columns on the path. The integrand is a polynomial of
lower degree than there are such columns, so Gauss-Legendre quadrature on half as many points is
exact. Leaves share the work: one pass down multiplies up ``F``, one pass up sums ``value * F``, and
each node credits its column with the change that it made to ``(o - z) / f``.
"""

from typing import NamedTuple

import numpy as np

from puretree.records.table import LEAF, SUBSET, THRESHOLD, NodeTable, right_children
from puretree.records.tree import Tree
from puretree.values import Array

_CELLS = 2**18  # nodes times rows times points in a block: about what a cache holds


class _Paths(NamedTuple):
    """The nodes in breadth-first order, in which each pair of children is side by side."""

    node: Array  # its position in the table
    parent: Array
    levels: list[slice]  # the nodes at each depth from 1
    column: Array  # the one that its parent splits on
    previous: Array  # its nearest ancestor to be split off on that column, or else the root
    share: Array  # of its parent's weight


def _paths(table: NodeTable) -> _Paths:
    right, generations, levels = right_children(table.kind), [np.zeros(1, int)], [slice(0, 1)]
    while len(above := generations[-1][table.kind[generations[-1]] != LEAF]):
        generations.append(np.stack([above + 1, right[above]], axis=1).ravel())
        levels.append(slice(levels[-1].stop, levels[-1].stop + 2 * len(above)))
    node = np.concatenate(generations)
    parent = np.r_[0, np.flatnonzero(table.kind[node] != LEAF).repeat(2)]
    column = np.r_[-1, table.feature[node[parent[1:]]]]
    previous, unsure = parent.copy(), np.arange(len(node))
    while len(
        unsure := unsure[(previous[unsure] > 0) & (column[previous[unsure]] != column[unsure])]
    ):
        previous[unsure] = parent[previous[unsure]]
    pairs = table.weight[node[1:]].reshape(-1, 2)
    pairs = np.where(pairs.any(axis=1, keepdims=True), pairs, 1)  # no weights: half each
    share = np.r_[1, (pairs / pairs.sum(axis=1, keepdims=True)).ravel()]
    return _Paths(node, parent, levels[1:], column, previous, share)


def _factors(paths: _Paths) -> tuple[Array, Array, Array]:
    """Each node's share of all the weight; and by its state and point, its factor and its credit.

    The state is 0 if the row failed an earlier split on the column, 1 if it fails first at this
    one, and 2 if it passes them all.
    """
    z, reach, columns = paths.share.copy(), paths.share.copy(), 1 * (paths.previous == 0)
    for level in paths.levels:
        z[level] *= z[paths.previous[level]]
        reach[level] *= reach[paths.parent[level]]
        columns[level] += columns[paths.parent[level]]
    t, w = np.polynomial.legendre.leggauss(max(columns.max() // 2, 1))  # the root counted as one
    t, w, z = (t + 1) / 2, w / 2, z[:, None]
    f = z + t * (1 - z)
    f_before, gain = f[paths.previous], (1 - z) / f
    factor, credit = np.zeros((2, len(z), 3, len(t)))
    factor[:, 0], factor[:, 1], factor[:, 2] = (
        paths.share[:, None],
        z * (1 - t) / f_before,
        f / f_before,
    )
    credit[:, 1], credit[:, 2] = -1 / (1 - t) - gain[paths.previous], gain - gain[paths.previous]
    return reach, factor.reshape(-1, len(t)), (credit * w).reshape(-1, len(t))


def _goes_left(table: NodeTable, branches: Array, cells: Array) -> Array:
    """Branches by rows, from ``cells``, which is columns by rows."""
    x, kind = cells[table.feature[branches]], table.kind[branches]
    left = x < np.where(kind == THRESHOLD, table.threshold[branches], -np.inf)[:, None]
    if len(table.subsets):
        asked = np.flatnonzero(kind == SUBSET)
        keys = branches[asked, None] << 32 | np.fmax(x[asked], 0).astype(np.int64)
        left[asked] = table.subsets.take(table.subsets.searchsorted(keys), mode="clip") == keys
    return np.where(np.isnan(x), table.missing_left[branches, None], left)


def _states(table: NodeTable, paths: _Paths, cells: Array) -> Array:
    """Nodes by rows: where to look up each one's factor and credit."""
    passes = np.ones((len(paths.node), cells.shape[1]), bool)
    passes[1::2] = _goes_left(table, paths.node[paths.parent[1::2]], cells)
    passes[2::2] = ~passes[1::2]
    for level in paths.levels:
        passes[level] &= passes.take(paths.previous[level], axis=0)
    state = passes.view(np.int8) + passes.take(paths.previous, axis=0)
    states: Array = 3 * np.arange(len(passes))[:, None] + state
    return states


def tree_shap(tree: Tree, values: Array, matrix: Array) -> tuple[Array, Array]:
    """Shapley values as (outputs, columns, rows), and the mean, of leaves that hold ``values``."""
    table, paths = tree.table, _paths(tree.table)
    reach, factor, credit = _factors(paths)
    values = values[paths.node].T * (table.kind[paths.node] == LEAF)
    means = (values * reach).sum(axis=1)
    values -= means[:, None]  # a constant has no Shapley values, but would add rounding error
    order = np.argsort(paths.column, kind="stable")
    columns, starts = np.unique(paths.column[order], return_index=True)
    found = np.zeros((len(values), *matrix.shape[::-1]))
    step = max(_CELLS // (len(reach) * factor.shape[1]), 16)
    for rows in (slice(a, a + step) for a in range(0, len(matrix), step)):
        states = _states(table, paths, np.ascontiguousarray(matrix[rows].T))
        products, credits = factor.take(states, axis=0), credit.take(states, axis=0)
        for level in paths.levels:
            products[level] *= products.take(paths.parent[level], axis=0)
        for k, value in enumerate(values):
            sums = products * value[:, None, None]
            for level in reversed(paths.levels):
                sums[paths.parent[level][::2]] = sums[level][::2] + sums[level][1::2]
            parts = np.einsum("nrq,nrq->nr", sums, credits)
            found[k, columns[1:], rows] = np.add.reduceat(parts[order], starts)[1:]
    return found, means
