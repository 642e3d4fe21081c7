"""Ranges that a target is likely to fall in."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset, rows_at
from puretree.ensembles.bagging import was_bagged_on
from puretree.ensembles.combining import listed
from puretree.interrupts import stop_if_called_off
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import apply, as_model, predict
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.tree import Tree
from puretree.scoring import check_task, wanted_outputs
from puretree.values import Array, read_only, spans

_ROUNDING = 1e-10  # a share of the weight that is this close to a level has reached it
_NEIGHBOURS_AT_ONCE = 2**16  # bounds the memory, and keeps the work in the processor's cache


def predict_interval(model: Model, held: Dataset, X: Any, coverage: float = 0.9) -> Array:
    """A lower and an upper end for each row of ``X``, by split conformal prediction.

    The interval is the prediction plus or minus the ``ceil((n + 1) * coverage)``-th smallest
    absolute error on the ``n`` rows of ``held``, which the model has not learnt from. It holds
    the target of a new row like them with at least that probability.

    >>> from puretree import grow, regression
    >>> always_ten = grow(regression([[0]], [10]))
    >>> held = regression([[0]] * 4, [9, 12, 13, 50])
    >>> predict_interval(always_ten, held, [[0]], coverage=0.6).round(9).tolist()
    [[7.0, 13.0]]
    """
    coverage = checks.real("coverage", coverage, 0, 1, ends="()")
    calibration = _rows_of_targets(model, held, "held")
    if was_bagged_on(model, held):
        raise ValueError(
            "held is the data that the model was grown on, where its errors are too small. "
            "Set rows aside before fitting, with pt.holdout."
        )
    values = outputs(model, Query(calibration, model.features))
    errors = np.abs(wanted_outputs(calibration, values) - values)
    margins = [_conformal_margin(column, calibration, coverage) for column in errors.T]
    predicted = predict(model, X)
    return read_only(np.stack([predicted - margins, predicted + margins], axis=-1))


def _conformal_margin(errors: Array, held: Dataset, coverage: float) -> float:
    """The errors' quantile at ``coverage``, with the new row's own counted as infinite.

    The new row is taken to weigh as much as the heaviest, with its copies, since it might.
    """
    row = np.unique(held.origin, return_inverse=True)[1]
    weights = held.weights / np.bincount(row, held.weights).max()
    order = errors.argsort()
    covered = weights[order].cumsum() / (weights.sum() + 1)
    place = covered.searchsorted(coverage - _ROUNDING)
    if place == len(errors):
        needed = math.ceil(coverage / (1 - coverage) - _ROUNDING)
        raise ValueError(
            f"coverage={coverage} needs at least {needed} held-out rows, but held weighs as much "
            f"as {weights.sum():.4g} of its heaviest. Hold out more rows, or ask for less."
        )
    error = float(errors[order[place]])
    return error and math.nextafter(error, math.inf)  # its subtraction may have rounded down


def predict_quantiles(model: Model, train: Dataset, X: Any, levels: Any) -> Array:
    """The target's quantile at each of ``levels``, for each row of ``X`` (Meinshausen, 2006).

    Each tree of a forest shares out its weight among the rows of ``train`` that reach the same
    leaf as the new row. A quantile is the least target with that share of the weight at or below it.

    >>> from puretree import grow, regression
    >>> train = regression([[0]] * 4 + [[1]] * 2, [1, 2, 3, 4, 10, 20])
    >>> predict_quantiles(grow(train), train, [[0], [1]], [0.25, 0.75]).tolist()
    [[1.0, 3.0], [10.0, 20.0]]
    """
    wanted = np.array([checks.real("levels", x, 0, 1, ends="[]") for x in listed("levels", levels)])
    train = _rows_of_targets(model, train, "train")
    if train.targets.shape[1] > 1:
        raise ValueError(
            f"train has {train.targets.shape[1]} targets, and quantiles are of one. "
            "Pass pt.regression(train, y) with each in turn."
        )
    train = rows_at(train, train.y.argsort(kind="stable"))
    trees, shares = zip(*_trees_with_shares(model, 1.0), strict=True)

    # Nodes are numbered through the whole forest. A visit is one row of train in one tree's leaf.
    roots = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    leaves = apply(model, X).reshape(-1, len(trees)) + roots[:-1]
    visited = (apply(model, train).reshape(-1, len(trees)) + roots[:-1]).ravel()
    visit_weights = _visit_weights(visited, train.weights, np.array(shares))
    counted = np.flatnonzero(visit_weights)
    by_leaf = _sorted_within(visited[counted], counted, len(visited))
    leaf_sizes = np.bincount(visited[counted], minlength=roots[-1])
    leaf_starts = leaf_sizes.cumsum() - leaf_sizes

    sizes = leaf_sizes[leaves].sum(axis=1)
    if not sizes.all():
        raise ValueError(
            f"No row of train shares a leaf with row {sizes.argmin()} of X. "
            "Pass the data that the model was grown on."
        )
    quantiles = np.empty((len(leaves), len(wanted)))
    for block in _blocks(sizes):
        stop_if_called_off()
        own_leaves = leaves[block].ravel()
        visits = by_leaf[spans(leaf_starts[own_leaves], leaf_sizes[own_leaves])]
        row = np.arange(len(sizes[block])).repeat(sizes[block])
        visits = _sorted_within(row, visits, len(visited))  # and so by target
        reached = _places_of_quantiles(visit_weights[visits], sizes[block], wanted)
        quantiles[block] = train.y[visits[reached] // len(trees)]
    return read_only(quantiles)


def _rows_of_targets(model: Model, data: Dataset, name: str) -> Dataset:
    """The rows of positive weight, if both they and the model are for regression."""
    if as_model(model).classes is not None:
        raise ValueError(f"{model!r} predicts classes, which have no range. Use pt.predict_proba.")
    check_task(model, as_dataset(data, name))
    return rows_at(data, np.flatnonzero(data.weights))


def _trees_with_shares(model: Member, share: float) -> list[tuple[Tree, float]]:
    """Each tree, in the order of ``apply``, with its share of the mean."""
    if isinstance(model, Tree):
        return [(model, share)]
    if not isinstance(model, Ensemble) or model.how != "mean":
        raise ValueError(
            f"Quantiles come from a tree or a mean of trees, which {model!r:.80} is not. "
            "Pass a forest, or use pt.predict_interval, which takes any regression model."
        )
    per_weight = share / sum(model.weights)
    return [
        pair
        for member, weight in zip(model.members, model.weights, strict=True)
        for pair in _trees_with_shares(member, weight * per_weight)
    ]


def _visit_weights(visited: Array, row_weights: Array, tree_shares: Array) -> Array:
    """For each visit, its row's share of the leaf times its tree's share of the forest."""
    weights = row_weights.repeat(len(tree_shares))
    weights /= np.bincount(visited, weights)[visited]
    shares: Array = weights.reshape(-1, len(tree_shares)) * tree_shares
    return shares.ravel()


def _sorted_within(groups: Array, items: Array, bound: int) -> Array:
    """Whole numbers below ``bound``, in order of their group and then of their own value."""
    bits = bound.bit_length()
    keys = groups.astype(np.int64) << bits | items  # one sort is many times faster than lexsort
    keys.sort()
    ordered: Array = keys & (1 << bits) - 1
    return ordered


def _blocks(sizes: Array) -> list[slice]:
    """Runs of rows whose sizes add up to about ``_NEIGHBOURS_AT_ONCE``."""
    block = sizes.cumsum() // _NEIGHBOURS_AT_ONCE
    starts = np.flatnonzero(np.diff(block, prepend=-1)).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(sizes)])]


def _places_of_quantiles(weights: Array, sizes: Array, levels: Array) -> Array:
    """In each run of ``sizes`` weights, the first place where each level of its total is reached."""
    running = np.r_[0, weights.cumsum()]
    ends = sizes.cumsum()[:, None]
    starts = ends - sizes[:, None]
    totals = running[ends] - running[starts]
    places = running[1:].searchsorted(running[starts] + (levels - _ROUNDING) * totals)
    within: Array = places.clip(starts, ends - 1)
    return within
