"""Sending rows down trees, in NumPy or in the compiled engine as the size of the job deserves."""

import math
from functools import partial
from types import ModuleType

import numpy as np

from puretree._engine.loading import is_compiled
from puretree._engine.routing import in_numpy
from puretree._engine.routing.layout import LeafValues, Routes, lay_out
from puretree.prediction.flat import base_models, cached_per_model, flatten
from puretree.records.ensemble import Model
from puretree.records.tree import Tree
from puretree.threads import Threads
from puretree.values import Array

_FEW_ROWS = 100  # however often they are asked for, these never lead to a wait for the compiler
_SECONDS_A_STEP = 2e-8  # for NumPy to move one row down one level
_PAIRS_HELD = 2**18  # pairs of a row and a tree that are routed at once, which bounds the memory


@cached_per_model
def routes_of(model: Model) -> Routes:
    """The model's trees, laid out for rows with the model's own columns and levels."""
    trees = [member for member in base_models(model) if isinstance(member, Tree)]
    return lay_out(trees, model.features)


@cached_per_model
def sums_of(model: Model) -> LeafValues | None:
    """What each node of ``routes_of(model)`` adds, if the model's terms are trees of one width."""
    flat = flatten(model)
    if not flat.trees or len({term.width for term in flat.terms}) > 1:
        return None
    pairs = zip(flat.terms, flat.trees, strict=True)
    values = np.concatenate([term.adds(tree.table.value) for term, tree in pairs])
    slots = np.add.outer([term.first for term in flat.terms], np.arange(values.shape[1]))
    return LeafValues(values, slots, flat.width)


def thresholds_of(model: Model, name: str) -> Array:
    """The finite thresholds at which the model's trees cut a column, in order."""
    if name not in model.columns_used:
        return np.empty(0)
    routes = routes_of(model)
    j = [feature.name for feature in model.features].index(name)
    return np.unique(routes.threshold[(routes.column == j) & np.isfinite(routes.threshold)])


def router(routes: Routes, rows: int) -> ModuleType:
    """``in_numpy`` or ``kernels``, which both have ``walk`` and ``accumulate``."""
    trees = len(routes.roots)
    steps = rows * trees * math.log2(len(routes.right) / trees)
    if not is_compiled("routing", steps * _SECONDS_A_STEP if rows > _FEW_ROWS else 0.0):
        return in_numpy
    from puretree._engine.routing import kernels

    return kernels


def leaves_in_each_tree(model: Model, matrix: Array) -> Array:
    """The preorder position of each row's leaf in each of a model's trees: shape (trees, rows)."""
    routes = routes_of(model)
    rows = len(matrix)
    walk = router(routes, rows).walk
    leaves = np.empty((len(routes.roots), rows), np.intp)
    together = 1 + _PAIRS_HELD // (1 + rows)
    for start in range(0, len(leaves), together):
        roots = routes.roots[start : start + together]
        found = walk(routes, matrix, *in_numpy.pairs(roots, rows))
        leaves[start : start + together] = found.reshape(len(roots), rows) - roots[:, None]
    return leaves


def leaves_reached(tree: Tree, matrix: Array) -> Array:
    """The preorder position of each row's leaf."""
    routes = routes_of(tree)
    rows = len(matrix)
    walk = router(routes, rows).walk
    leaves: Array = walk(routes, matrix, np.zeros(rows, np.intp), np.arange(rows))
    return leaves


def sum_over_trees(routes: Routes, sums: LeafValues, matrix: Array, threads: Threads) -> Array:
    """Each row's scores. Only compiled code gains from threads."""
    chosen = router(routes, len(matrix))
    if chosen is in_numpy or threads.count == 1:
        scores: Array = chosen.accumulate(routes, sums, matrix)
        return scores
    blocks = np.array_split(matrix, threads.count)
    return np.concatenate(threads.map(partial(chosen.accumulate, routes, sums), blocks))
