"""Exact path-dependent Shapley values of a sum of trees, for a block of rows at a time.

On the way to a leaf, let ``z`` be the share of the training weight that passes a column's splits,
and ``o`` be 1 if the row passes them and 0 if not. To the column's Shapley value the leaf adds

    value * integral from 0 to 1 of (o - z) / f(t) * F(t) dt,    f(t) = z + t (o - z),

where ``F`` is the product of ``f`` over the columns on the path. The integrand is a polynomial of
lower degree than there are such columns, so Gauss-Legendre quadrature on half as many points is
exact. Leaves share the work: one pass down multiplies up ``F``, one pass up sums ``value * F``, and
each node credits its column with the change that it made to ``(o - z) / f``.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from puretree._engine.loading import is_compiled
from puretree._engine.routing.in_numpy import cells_of, goes_left, pairs
from puretree._engine.routing.layout import Routes, lay_out
from puretree.records.schema import Feature
from puretree.records.tree import Tree
from puretree.values import Array

_CELLS = 2**19  # nodes times outputs times rows in a block
_FEWEST_ROWS = 8  # in a block, however large the trees are
_SECONDS_A_CELL = 1e-8  # in NumPy, for each quadrature point


class Paths(NamedTuple):
    """All that TreeSHAP needs of some trees' nodes, whatever the rows. A root is its own parent."""

    routes: Routes
    levels: list[Array]  # the nodes at each depth from 1, left children before right
    parent: Array
    previous: Array  # its nearest ancestor to be split off on its parent's column, or else the root
    share: Array  # of its parent's weight
    z: Array  # the product of the shares along the chain of ``previous``
    values: Array  # outputs by nodes: a leaf's, less its tree's mean
    means: Array  # the trees' mean for each output, added up
    rule: Array  # a row for each point of the quadrature on [0, 1], with its weight
    largest: int  # the most nodes in one tree


def paths_of(trees: Sequence[Tree], values: Array, features: tuple[Feature, ...]) -> Paths:
    """The paths of trees whose nodes, one tree after another, hold ``values``."""
    routes = lay_out(trees, features)
    nodes = np.arange(len(routes.right))
    levels = []
    is_branch = routes.right != nodes
    parent = nodes.copy()
    generation = routes.roots
    while is_branch[generation].any():
        branches = generation[is_branch[generation]]
        generation = np.concatenate([branches + 1, routes.right[branches]])
        parent[generation] = np.tile(branches, 2)
        levels.append(generation)
    previous = _previous(parent, routes.column[parent])

    weight = np.concatenate([tree.table.weight for tree in trees])
    share = np.ones(len(nodes))
    children = np.stack([nodes + 1, routes.right])[:, is_branch]
    weights = weight[children]
    weights[:, ~weights.any(axis=0)] = 1  # two children of no weight take half each
    share[children] = weights / weights.sum(axis=0)

    # Each tree's mean is taken out: a constant has no Shapley values, but adds rounding error.
    reach = _products(share, parent, levels) * ~is_branch
    means = np.add.reduceat(values * reach[:, None], routes.roots)
    sizes = [tree.n_nodes for tree in trees]
    centred = (values - means.repeat(sizes, axis=0)).T * ~is_branch

    distinct = np.zeros(len(nodes), int)  # the columns on the way to each node
    for level in levels:
        is_new_column = parent[previous[level]] == previous[level]  # its ``previous`` is a root
        distinct[level] = distinct[parent[level]] + is_new_column
    points, weights = np.polynomial.legendre.leggauss(max((distinct.max() + 1) // 2, 1))
    rule = np.column_stack([points + 1, weights]) / 2  # from [-1, 1] to [0, 1]

    return Paths(
        routes=routes,
        levels=levels,
        parent=parent,
        previous=previous,
        share=share,
        z=_products(share, previous, levels),
        values=np.ascontiguousarray(centred),
        means=means.sum(axis=0),
        rule=rule,
        largest=max(sizes),
    )


def _previous(parent: Array, column: Array) -> Array:
    """Every node climbs until it meets its root, or an ancestor with its own column."""
    ancestor = parent.copy()
    climbing = np.arange(len(parent))
    while len(climbing):
        at = ancestor[climbing]
        climbing = climbing[(at != parent[at]) & (column[at] != column[climbing])]
        ancestor[climbing] = parent[ancestor[climbing]]
    return ancestor


def _products(factors: Array, above: Array, levels: list[Array]) -> Array:
    """Each node's factor, times those of the chain of nodes that ``above`` links it to."""
    products = factors.copy()
    for level in levels:
        products[level] = products.take(level, axis=0) * products.take(above[level], axis=0)
    return products


def tree_shap(paths: Paths, matrix: Array) -> Array:
    """The Shapley values of the sum of the trees: outputs by columns by rows."""
    passes = _passes
    seconds = paths.values.size * len(matrix) * len(paths.rule) * _SECONDS_A_CELL
    if is_compiled("explaining", seconds):
        from puretree._engine.routing.shapley import passes
    step = max(_CELLS // paths.values.size, _FEWEST_ROWS)
    blocks = [passes(paths, matrix[start : start + step]) for start in range(0, len(matrix), step)]
    return np.concatenate([np.empty((len(paths.values), matrix.shape[1], 0)), *blocks], axis=2)


def _passes(paths: Any, matrix: Array) -> Array:
    """Down the trees and up again for each point. Arrays are nodes by rows."""
    routes = paths.routes
    rows, columns = matrix.shape
    nodes = len(paths.parent)
    entry = _states(paths, matrix) * nodes + np.arange(nodes)[:, None]
    integrals = np.zeros((len(paths.values), nodes, rows))
    for t, weight in paths.rule:
        factors_by_state, credits_by_state = _terms(paths, t, weight)
        factors = np.concatenate(factors_by_state).take(entry)
        credits = np.concatenate(credits_by_state).take(entry)
        F = _products(factors, paths.parent, paths.levels)
        for integral, values in zip(integrals, paths.values, strict=True):
            below = F * values[:, None]
            for level in reversed(paths.levels):
                left, right = below.take(level.reshape(2, -1), axis=0)
                below[paths.parent[level[: len(left)]]] = left + right
            integral += below * credits

    places = (routes.column[paths.parent, None] * rows + np.arange(rows)).ravel()
    contributions = [
        np.bincount(places, integral.ravel(), columns * rows) for integral in integrals
    ]
    return np.reshape(contributions, (-1, columns, rows))


def _terms(paths: Paths, t: float, weight: float) -> tuple[list[Array], list[Array]]:
    """For each state: ``F`` at a node over ``F`` at its parent; and its weighted credit."""
    z = paths.z
    f_passing = z + t * (1 - z)
    f_failing = z * (1 - t)
    ratio_passing = (1 - z) / f_passing  # each ratio is (o - z) / f
    ratio_failing = -1 / (1 - t)
    f_before = f_passing[paths.previous]
    ratio_before = ratio_passing[paths.previous]
    factors = [paths.share, f_failing / f_before, f_passing / f_before]
    changes = [np.zeros(len(z)), ratio_failing - ratio_before, ratio_passing - ratio_before]
    return factors, [change * weight for change in changes]


def _states(paths: Paths, matrix: Array) -> Array:
    """How each row fares, on the way to each node, at the splits on the column of its parent.

    The state is 0 if the row failed an earlier one, 1 if it first fails at the parent, and 2 if it
    passes them all.
    """
    routes = paths.routes
    nodes = np.arange(len(paths.parent))
    branches = nodes[routes.right != nodes]
    branch, row = pairs(branches, len(matrix))
    left = goes_left(routes, *cells_of(routes, matrix), branch, row * routes.columns)
    left = left.reshape(len(branches), len(matrix))
    goes_there = np.ones((len(nodes), len(matrix)), bool)
    goes_there[branches + 1] = left
    goes_there[routes.right[branches]] = ~left
    passes = _products(goes_there, paths.previous, paths.levels)
    return np.add(passes.take(paths.previous, axis=0), passes, dtype=np.intp)
