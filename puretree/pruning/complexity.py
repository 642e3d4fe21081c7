"""Cost-complexity pruning: the subtree with the least ``loss + alpha * leaves``."""

import heapq
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.data.rows import take
from puretree.growth.grow import grow
from puretree.pruning.folding import live_folds
from puretree.pruning.validation import TIE, RowLoss, losses_as_leaves
from puretree.records.edit import as_tree
from puretree.records.table import LEAF, collapse, generations, right_children
from puretree.records.tree import Tree
from puretree.values import Array, remembered


def _critical_alphas(tree: Tree) -> Array:
    """The least alpha at which each node is a leaf, or is gone.

    A branch lasts as long as some subtree under it decreases the loss by more than alpha a split.
    Its best subtree takes in the groups of splits below it, strongest first, while they help.
    """
    table = tree.table
    decreases = (table.gain * (table.weight / (table.weight[0] or 1))).tolist()
    alphas = np.zeros(len(table))
    groups: list[list[tuple[float, float, int]]] = []  # a heap for each finished subtree
    for node, kind in zip(range(len(table) - 1, -1, -1), table.kind[::-1].tolist(), strict=True):
        if kind == LEAF:
            groups.append([])
            continue
        few, below = sorted((groups.pop(), groups.pop()), key=len)
        for group in few:
            heapq.heappush(below, group)
        decrease, splits = decreases[node], 1
        while below and -below[0][0] >= decrease / splits:
            _, more, count = heapq.heappop(below)
            decrease, splits = decrease + more, splits + count
        heapq.heappush(below, (-decrease / splits, decrease, splits))
        groups.append(below)
        alphas[node] = max(decrease / splits, 0)
    right = right_children(table.kind)
    for generation in generations(table.kind):
        parents = generation[table.kind[generation] != LEAF]
        for children in (parents + 1, right[parents]):
            alphas[children] = np.minimum(alphas[children], alphas[parents])
    return alphas


def _alphas(tree: Tree) -> Array:
    return remembered(as_tree(tree), "alphas", lambda: _critical_alphas(tree))


def prune_at(tree: Tree, alpha: float) -> Tree:
    """The smallest subtree with the least training ``loss + alpha * leaves``."""
    cut = _alphas(tree) <= checks.real("alpha", alpha, 0, ends="[]") * (1 + TIE)
    return attrs.evolve(tree, table=collapse(tree.table, cut))


def pruning_path(tree: Tree) -> tuple[tuple[float, int], ...]:
    """``(alpha, leaves)`` for each tree that ``prune_at`` can return, from alpha 0 to the root."""
    alphas = np.sort(_alphas(tree)[tree.table.kind != LEAF])
    steps = np.r_[0.0, alphas]
    leaves = len(alphas) + 1 - np.searchsorted(alphas, steps * (1 + TIE), "right")
    new = np.diff(leaves, prepend=0) != 0
    return tuple(zip(steps[new].tolist(), leaves[new].tolist(), strict=True))


def best_alpha(
    data: Dataset,
    *,
    learner: Callable[..., Tree] = grow,
    k: int = 5,
    standard_errors: float = 0.0,
    loss: RowLoss | None = None,
    groups: Any = None,
    seed: int = 0,
    progress: checks.Progress = None,
) -> float:
    """The largest alpha whose ``k``-fold loss is within ``standard_errors`` of the least.

    It is meant for ``prune_at(learner(data, seed=seed), alpha)``. ``loss`` is as in ``prune``.
    """
    checks.function("learner", learner, "of (data, *, seed) that returns a tree")
    standard_errors = checks.real("standard_errors", standard_errors, 0)
    data, fold = live_folds(data, k, seed, groups)
    steps = np.sqrt([alpha for alpha, _ in pruning_path(learner(data, seed=seed))])
    tried = np.r_[steps[:-1] * steps[1:], math.inf]  # the geometric middle of each step
    curves, weights = [], []
    for i in checks.watched(range(k), progress):
        held = take(data, fold == i)
        losses = _losses_at(learner(take(data, fold != i), seed=seed), held, loss, tried)
        curves.append(losses / (held.weights / held.weights.max()).sum())
        weights.append(held.weights.sum())
    mean = np.average(curves, axis=0, weights=weights)
    error = np.std([curve[mean.argmin()] for curve in curves], ddof=1) / math.sqrt(k)
    bar = mean.min() + TIE * abs(mean.min()) + standard_errors * error
    return float(min(tried[mean <= bar][-1], steps[-1] ** 2))


def _losses_at(tree: Tree, held: Dataset, loss: RowLoss | None, alphas: Array) -> Array:
    """The loss on ``held`` of ``prune_at(tree, alpha)`` for each alpha, without building any."""
    losses, kind = losses_as_leaves(tree, held, loss), tree.table.kind
    if np.isinf(losses).any():
        raise ValueError(
            f"The loss {checks.name_of(loss)!r} is infinite on a held-out row, so folds can't be "
            "averaged. Bound it: clip probabilities away from 0 before taking logs."
        )
    branches = np.flatnonzero(kind != LEAF)
    branches = branches[np.argsort(_alphas(tree)[branches])]
    added = losses[branches] - losses[branches + 1] - losses[right_children(kind)[branches]]
    collapsed = np.searchsorted(_alphas(tree)[branches], alphas * (1 + TIE), "right")
    curve: Array = losses[kind == LEAF].sum() + np.r_[0, added.cumsum()][collapsed]
    return curve
