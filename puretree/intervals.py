"""Ranges that a target is likely to fall in."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from puretree import checks
from puretree._engine.loading import is_compiled
from puretree.data.dataset import Dataset, as_dataset, rows_at
from puretree.ensembles.bagging import was_bagged_on
from puretree.ensembles.combining import listed
from puretree.interrupts import stop_if_called_off
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import as_model, predict, query_for
from puretree.prediction.routes import leaves_in_each_tree
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.tree import Tree
from puretree.scoring import check_task, wanted_outputs
from puretree.values import Array, read_only, spans

_ROUNDING = 1e-10  # a share of the weight that is this close to a level has reached it
_ROWS_AT_ONCE = 2**12  # bounds the memory, and the wait for Ctrl-C
_SECONDS_A_ROW = 1e-4  # for NumPy to find one row's quantiles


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
    values = outputs(model, query_for(model, calibration))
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
    leaf as the new row. A quantile is the least target with that much weight at or below it.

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
    first_nodes = np.cumsum([0, *(tree.n_nodes for tree in trees)], dtype=np.int64)

    def leaves_of(matrix: Array) -> Array:
        """Shape (trees, rows), with nodes numbered through the whole forest."""
        leaves: Array = leaves_in_each_tree(model, matrix) + first_nodes[:-1, None]
        return leaves

    # Meinshausen's weight for a row of a leaf: its share of the leaf, times the tree's share.
    train_leaves = leaves_of(query_for(model, train).matrix)
    per_weight = np.zeros(first_nodes[-1])
    for leaves, share, (first, end) in zip(
        train_leaves, shares, pairwise(first_nodes), strict=True
    ):
        totals = np.bincount((leaves - first).astype(np.intp), train.weights, end - first)
        np.divide(share, totals, out=per_weight[first:end], where=totals > 0)

    matrix = query_for(model, X).matrix
    finder = _quantile_finder
    if is_compiled("quantiles", len(matrix) * _SECONDS_A_ROW):
        from puretree._engine.routing import quantiles

        finder = quantiles.quantile_finder
    find = finder(train_leaves, train.weights, per_weight, wanted - _ROUNDING)
    rows = np.empty((len(matrix), len(wanted)), np.intp)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        stop_if_called_off()
        block = slice(start, start + _ROWS_AT_ONCE)
        leaves = leaves_of(matrix[block])
        alone = ~per_weight[leaves].any(axis=0)
        if alone.any():
            raise ValueError(
                f"No row of train shares a leaf with row {start + alone.argmax()} of X. "
                "Pass the data that the model was grown on."
            )
        rows[block] = find(leaves)
    return read_only(train.y[rows])


def _quantile_finder(
    train_leaves: Array, row_weights: Array, per_weight: Array, levels: Array
) -> Callable[[Array], Array]:
    """A function from new rows' leaves to the training row at each level, for rows in order."""
    order = train_leaves.argsort(axis=None, kind="stable")
    rows_by_leaf = order % len(row_weights)
    sizes = np.bincount(train_leaves.ravel().astype(np.intp), minlength=len(per_weight))
    starts = sizes.cumsum() - sizes

    def rows_at_levels(leaves: Array) -> Array:
        mates = rows_by_leaf[spans(starts[leaves], sizes[leaves])]
        weights = row_weights[mates] * per_weight[leaves].repeat(sizes[leaves])
        mates, weights = mates[weights > 0], weights[weights > 0]
        by_target = mates.argsort()
        running = weights[by_target].cumsum()
        found: Array = mates[by_target[running.searchsorted(levels * running[-1])]]
        return found

    return lambda leaves: np.array([rows_at_levels(own) for own in leaves.T])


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
