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

from puretree.prediction.routes import directions
from puretree.records.table import LEAF, NodeTable, right_children
from puretree.records.tree import Tree
from puretree.values import Array

_CELLS = 2**18  # nodes times rows times points in a block: about what a cache holds
_FEWEST_ROWS = 16  # in a block, below which NumPy's cost for each call takes over

# A row's state at a node: what it did at the path's splits on the column that leads to the node.
_FAILED_EARLIER, _FAILS_HERE, _PASSES = _STATES = range(3)
_LEFT, _RIGHT = slice(1, None, 2), slice(2, None, 2)  # the children, in breadth-first order


class Shares(NamedTuple):
    parts: Array  # outputs by columns by rows
    means: Array  # for each output


class _Paths(NamedTuple):
    """The nodes in breadth-first order: the root, and then pairs of children."""

    node: Array  # its position in preorder
    parent: Array
    levels: list[slice]  # the nodes at each depth from 1
    column: Array  # the one that its parent splits on
    previous: Array  # its nearest ancestor to be split off on that column, or else the root
    share: Array  # of its parent's weight
    asked: Array  # for each pair of children, their parent's place among the branches in preorder


class _Terms(NamedTuple):
    """What a node does to the integrand, by node, state and quadrature point."""

    factor: Array  # F at the node, over F at its parent
    credit: Array  # its change to (o - z) / f, times the point's weight


def tree_shap(tree: Tree, values: Array, matrix: Array) -> Shares:
    """The Shapley values of a tree whose nodes, in preorder, hold ``values``."""
    paths = _paths(tree.table)
    terms = _terms(paths)
    is_leaf = tree.table.kind[paths.node] == LEAF
    reach = _products(paths.share, paths.parent, paths.levels)
    values = values[paths.node].T * is_leaf
    means = (values * reach).sum(axis=1)
    values -= means[:, None]  # a constant has no Shapley values, but would add rounding error

    by_column = 1 + np.argsort(paths.column[1:], kind="stable")  # every node but the root
    columns, starts = np.unique(paths.column[by_column], return_index=True)
    parts = np.zeros((len(values), matrix.shape[1], len(matrix)))
    nodes, states, points = terms.factor.shape
    step = max(_CELLS // (nodes * points), _FEWEST_ROWS)
    for first in range(0, len(matrix), step):
        rows = slice(first, first + step)
        entry = states * np.arange(nodes)[:, None] + _states(tree, paths, matrix[rows])
        factors = terms.factor.reshape(-1, points).take(entry, axis=0)
        credits = terms.credit.reshape(-1, points).take(entry, axis=0)
        F = _products(factors, paths.parent, paths.levels)
        for output, value in enumerate(values):
            below = _sums_of_leaves(F * value[:, None, None], paths)
            integrals = np.einsum("nrp,nrp->nr", below, credits)
            parts[output, columns, rows] = np.add.reduceat(integrals[by_column], starts)
    return Shares(parts, means)


def _paths(table: NodeTable) -> _Paths:
    is_branch, right = table.kind != LEAF, right_children(table.kind)
    generation = np.array([0])
    generations, levels, seen = [generation], [], 1
    while is_branch[generation].any():
        branches = generation[is_branch[generation]]
        generation = np.column_stack([branches + 1, right[branches]]).ravel()
        generations.append(generation)
        levels.append(slice(seen, seen + len(generation)))
        seen += len(generation)
    node = np.concatenate(generations)
    parent = np.append(0, np.flatnonzero(is_branch[node]).repeat(2))
    column = table.feature[node[parent]]

    weights = table.weight[node[1:]].reshape(-1, 2)
    weights[~weights.any(axis=1)] = 1  # children of no weight take half each
    share = np.append(1, weights / weights.sum(axis=1, keepdims=True))
    asked = is_branch.cumsum()[node[parent[_LEFT]]] - 1
    return _Paths(node, parent, levels, column, _previous(parent, column), share, asked)


def _previous(parent: Array, column: Array) -> Array:
    """Every node climbs until it meets the root, or an ancestor with its own column."""
    ancestor = parent.copy()
    climbing = np.arange(len(parent))
    while len(climbing):
        at = ancestor[climbing]
        climbing = climbing[(at != 0) & (column[at] != column[climbing])]
        ancestor[climbing] = parent[ancestor[climbing]]
    return ancestor


def _products(factors: Array, above: Array, levels: list[slice]) -> Array:
    """Each node's factor, times those of the chain of nodes that ``above`` links it to."""
    products = factors.copy()
    for level in levels:
        products[level] *= products.take(above[level], axis=0)
    return products


def _sums_of_leaves(sums: Array, paths: _Paths) -> Array:
    """Overwrite each branch's entry with the sum of those of its leaves."""
    for level in reversed(paths.levels):
        children, parents = sums[level], paths.parent[level]
        sums[parents[::2]] = children[::2] + children[1::2]
    return sums


def _terms(paths: _Paths) -> _Terms:
    distinct = np.zeros(len(paths.node), int)  # the columns on the way to each node
    for level in paths.levels:
        distinct[level] = distinct[paths.parent[level]] + (paths.previous[level] == 0)
    points, weights = np.polynomial.legendre.leggauss(max((distinct.max() + 1) // 2, 1))
    t, weights = (points + 1) / 2, weights / 2  # from [-1, 1] to [0, 1]

    z = _products(paths.share, paths.previous, paths.levels)[:, None]
    f_passing, f_failing = z + t * (1 - z), z * (1 - t)
    ratio_passing, ratio_failing = (1 - z) / f_passing, -1 / (1 - t)  # (o - z) / f
    f_before, ratio_before = f_passing[paths.previous], ratio_passing[paths.previous]

    factor, credit = np.zeros((2, len(z), len(_STATES), len(t)))
    factor[:, _FAILED_EARLIER] = paths.share[:, None]
    factor[:, _FAILS_HERE] = f_failing / f_before
    factor[:, _PASSES] = f_passing / f_before
    credit[:, _FAILS_HERE] = ratio_failing - ratio_before
    credit[:, _PASSES] = ratio_passing - ratio_before
    return _Terms(factor, credit * weights)


def _states(tree: Tree, paths: _Paths, matrix: Array) -> Array:
    """Nodes by rows: the row's state there."""
    goes_there = np.ones((len(paths.node), len(matrix)), bool)
    goes_there[_LEFT] = directions(tree, matrix)[paths.asked]
    goes_there[_RIGHT] = ~goes_there[_LEFT]
    passes = _products(goes_there, paths.previous, paths.levels)
    passed_earlier = passes.take(paths.previous, axis=0)
    return np.add(passed_earlier, passes, dtype=np.int8)
