"""Sending rows down trees, in NumPy or in the compiled engine as the size of the job deserves."""

import math

import numpy as np

from puretree._engine.loading import is_compiled
from puretree._engine.routing import in_numpy as routing_numpy
from puretree._engine.routing.layout import Routes, Terms
from puretree.prediction.plans import routes_of
from puretree.records.ensemble import Model
from puretree.records.tree import Tree
from puretree.threads import Threads
from puretree.values import Array

_FEW_ROWS = 100  # however often they are asked for, these never lead to a wait for the compiler
_SMALL_TREE = 7  # nodes; laying out a tree this small takes longer than asking all its branches
_SECONDS_A_STEP = 2e-8  # for NumPy to move one row down one level


def _is_compiled(routes: Routes, rows: int) -> bool:
    if rows <= _FEW_ROWS:
        return is_compiled("routing", 0.0)
    trees = len(routes.roots)
    depth = math.log2(len(routes.nodes) / trees)
    return is_compiled("routing", rows * trees * depth * _SECONDS_A_STEP)


def leaves_in_each_tree(model: Model, matrix: Array) -> Array:
    """The preorder position of each row's leaf in each of a model's trees: shape (trees, rows)."""
    if not model.features:  # so no tree has a split
        return np.zeros((len(routes_of(model).roots), len(matrix)), np.intp)
    routes = routes_of(model)
    if _is_compiled(routes, len(matrix)):
        from puretree._engine.routing import kernels as routing

        return routes.positions[routing.route(routes, matrix)]
    return routes.positions[routing_numpy.route(routes, matrix)]


def leaves_reached(tree: Tree, matrix: Array) -> Array:
    """The preorder position of each row's leaf."""
    if tree.n_nodes <= _SMALL_TREE:
        return routing_numpy.leaves_of_small_tree(tree.table, matrix)
    leaves: Array = leaves_in_each_tree(tree, matrix)[0]
    return leaves


def sum_over_trees(routes: Routes, terms: Terms, matrix: Array, threads: Threads) -> Array:
    """Each row's weighted sum of leaf values. Only compiled code gains from threads."""
    if not _is_compiled(routes, len(matrix)):
        return routing_numpy.accumulate(routes, terms, matrix)
    from puretree._engine.routing import kernels as routing

    if threads.count == 1:
        return routing.accumulate(routes, terms, matrix)
    parts = np.array_split(matrix, threads.count)
    sums = threads.map(lambda i: routing.accumulate(routes, terms, parts[i]), len(parts))
    return np.concatenate(sums)


def directions(tree: Tree, matrix: Array) -> Array:
    """Whether each row would go left at each branch: shape (branches in preorder, rows)."""
    return routing_numpy.directions(tree.table, matrix)
