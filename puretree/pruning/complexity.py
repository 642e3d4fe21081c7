"""Cost-complexity pruning: the subtree with the least ``loss + alpha * leaves``."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, rows_at
from puretree.data.folds import Folds, folds_of
from puretree.growth import grow
from puretree.pruning.validation import TIE, Pruned, RowLoss, row_loss
from puretree.pruning.weakest_links import (
    links_cut,
    loss_curve,
    loss_removed,
    metric_curve,
    weakest_links,
)
from puretree.records.edit import as_tree, with_root
from puretree.records.nodes import Branch, Leaf, as_leaf, with_children
from puretree.records.tree import Tree, fold
from puretree.scoring import MetricLike, as_metric, check_task
from puretree.values import Array

_MOST_SCORED = 200  # alphas, when each takes a pass over all the held-out rows


def prune_at(tree: Tree, alpha: float) -> Tree:
    """The smallest subtree with the least training ``loss + alpha * leaves``."""
    alpha = checks.real("alpha", alpha, 0, ends="[]") * (1 + TIE)

    # A subtree's cost is counted from that of a leaf in its place.
    def leaf(node: Leaf) -> Pruned:
        return Pruned(node, 0.0)

    def branch(node: Branch, left: Pruned, right: Pruned) -> Pruned:
        cost = alpha - loss_removed(tree, node) + left.cost + right.cost
        if cost >= 0:
            return Pruned(as_leaf(node), 0.0)
        return Pruned(with_children(node, left.node, right.node), cost)

    return with_root(tree, fold(as_tree(tree), leaf, branch).node)


def pruning_path(tree: Tree) -> tuple[tuple[float, int], ...]:
    """``(alpha, leaves)`` for each tree that ``prune_at`` can return, from alpha 0 to the root."""
    links = weakest_links(as_tree(tree))
    splits_cut = [0, *accumulate(link.splits for link in links)]
    least_alpha: dict[int, float] = {}  # for each number of leaves
    for alpha in [0.0, *(link.alpha for link in links if link.alpha > 0)]:
        least_alpha.setdefault(tree.n_leaves - splits_cut[links_cut(links, alpha)], alpha)
    return tuple((alpha, leaves) for leaves, alpha in least_alpha.items())


def best_alpha(
    data: Dataset,
    *,
    learner: Callable[..., Tree] = grow,
    k: int = 5,
    folds: Folds = None,
    standard_errors: float = 0.0,
    loss: RowLoss | None = None,
    metric: MetricLike = None,
    groups: Any = None,
    seed: int = 0,
    progress: checks.Progress = None,
) -> float:
    """The largest alpha whose ``k``-fold loss is within ``standard_errors`` of the least.

    It is meant for ``prune_at(learner(data, seed=seed), alpha)``. ``loss`` is as in ``prune``,
    and ``metric`` may be any metric, such as ``pt.metrics.auc``. ``folds`` are pairs
    ``(train, held)`` to use in place of ``k`` random ones.
    """
    checks.function("learner", learner, "of (data, *, seed) that returns a tree")
    standard_errors = checks.real("standard_errors", standard_errors, 0)
    pairs = folds_of(data, folds, k, seed, groups)
    if standard_errors and len(pairs) < 2:
        raise ValueError(
            f"standard_errors={standard_errors} needs the spread of several folds, but there is "
            "one. Pass more folds, or leave it at 0."
        )
    if metric is not None:
        metric = as_metric(metric, data.classes, data)
    full = as_tree(learner(rows_at(data, np.flatnonzero(data.weights)), seed=seed))
    check_task(full, data)
    loss = row_loss(full, loss, metric)

    # Each pruning of the full tree is tried at the geometric middle of its alphas, as in CART.
    steps = np.array([alpha for alpha, _ in pruning_path(full)])
    middles = np.sqrt(steps[:-1]) * np.sqrt(steps[1:])
    if loss is None:
        middles = _thinned(middles)
    alphas = np.append(middles, math.inf)

    curves = []
    weights = []
    for i in checks.watched(range(len(pairs)), progress):
        train, held = (rows_at(data, rows) for rows in pairs[i])
        tree = as_tree(learner(train, seed=seed))
        if loss is not None:
            curves.append(loss_curve(tree, held, loss, alphas))
        elif metric is not None:
            curves.append(metric_curve(tree, held, metric, alphas))
        weights.append(held.weights.sum())

    mean = np.average(curves, axis=0, weights=weights)
    best = int(mean.argmin())
    if not math.isfinite(mean[best]):
        raise ValueError(f"{metric!r} is {mean[best]} at every alpha. Choose by another metric.")
    degrees_of_freedom = max(len(pairs) - 1, 1)
    standard_error = np.std([curve[best] for curve in curves]) / math.sqrt(degrees_of_freedom)
    good_enough = mean <= mean[best] + TIE * abs(mean[best]) + standard_errors * standard_error
    return float(min(alphas[good_enough].max(), steps[-1]))


def _thinned(alphas: Array) -> Array:
    """At most ``_MOST_SCORED`` of the alphas: all of the largest, and ever fewer of the rest."""
    if len(alphas) <= _MOST_SCORED:
        return alphas
    from_the_end = np.unique(np.geomspace(1, len(alphas), _MOST_SCORED).round().astype(int))
    kept: Array = alphas[-from_the_end[::-1]]
    return kept
