"""Sending rows down trees, in NumPy or in the compiled engine as the size of the job deserves."""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from puretree._engine.loading import is_compiled
from puretree._engine.routing import in_numpy
from puretree._engine.routing.layout import MAX_BIT_LEAVES, LeafValues, Routes, lay_out
from puretree.prediction.flat import base_models, cached_per_model, flatten
from puretree.records.ensemble import Model
from puretree.records.tree import Tree
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array

_FEW_ROWS = 100  # however often they are asked for, these never lead to a wait for the compiler
_SECONDS_A_STEP = 2e-8  # for NumPy to move one row down one level
_ROWS_WORTH_BITS = 256
_STEPS_WORTH_A_CELL = 4  # of a walk, which take as long as ranking a cell among the thresholds
_PAIRS_HELD = 2**18  # pairs of a row and a tree that are routed at once, which bounds the memory


@cached_per_model
def routes_of(model: Model) -> Routes:
    """The model's trees, laid out for rows with the model's own columns and levels."""
    trees = [member for member in base_models(model) if isinstance(member, Tree)]
    return lay_out(trees, model.all_features)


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
    if name not in model.columns_tested:
        return np.empty(0)
    routes = routes_of(model)
    j = [feature.name for feature in model.all_features].index(name)
    return np.unique(routes.threshold[(routes.column == j) & np.isfinite(routes.threshold)])


def _steps_a_row(routes: Routes) -> float:
    trees = len(routes.roots)
    return trees * math.log2(len(routes.right) / trees)


def _seconds(routes: Routes, rows: int) -> float:
    """Roughly how long a walk takes in NumPy, or 0 for a job that should never load the engine."""
    return rows * _steps_a_row(routes) * _SECONDS_A_STEP if rows > _FEW_ROWS else 0.0


def router(routes: Routes, rows: int) -> ModuleType:
    """``in_numpy`` or ``kernels``, which both have ``walk`` and ``accumulate``."""
    if not is_compiled("routing", _seconds(routes, rows)):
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


def sum_over_trees(model: Model, sums: LeafValues, matrix: Array, threads: Threads) -> Array:
    """Each row's scores. Only compiled code gains from threads."""
    routes = routes_of(model)
    accumulate: Callable[[Array], Array]
    if _suits_bits(routes, len(matrix)) and is_compiled("scoring", _seconds(routes, len(matrix))):
        from puretree._engine.routing import by_bits

        accumulate = partial(by_bits.accumulate, _bit_forest_of(model), sums.width)
    else:
        chosen = router(routes, len(matrix))
        accumulate = partial(chosen.accumulate, routes, sums)
        if chosen is in_numpy:
            threads = ONE_THREAD
    if threads.count == 1:
        return accumulate(matrix)
    return np.concatenate(threads.map(accumulate, np.array_split(matrix, threads.count)))


def _suits_bits(routes: Routes, rows: int) -> bool:
    """Scoring by bits has a cost for each block of rows, each cell and each leaf."""
    if rows < _ROWS_WORTH_BITS or routes.most_leaves > MAX_BIT_LEAVES:
        return False
    return _steps_a_row(routes) >= _STEPS_WORTH_A_CELL * routes.columns


@cached_per_model
def _bit_forest_of(model: Model) -> Any:
    from puretree._engine.routing.bit_layout import lay_out_bits  # which imports numba

    sums = sums_of(model)
    assert sums is not None
    return lay_out_bits(routes_of(model), sums)
