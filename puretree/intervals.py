"""Ranges that a target is likely to fall in."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from puretree import checks
from puretree._engine.loading import is_compiled
from puretree.data.dataset import Dataset, as_dataset, rows_at
from puretree.data.fingerprints import shares_rows
from puretree.ensembles.bagging import was_bagged_on
from puretree.ensembles.combining import listed
from puretree.interrupts import stop_if_called_off
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import as_model, predict, query_for
from puretree.prediction.routes import leaves_in_each_tree
from puretree.records.ensemble import Ensemble, Member, Model, own_members
from puretree.records.table import LEAF, THRESHOLD, subtree_ends
from puretree.records.tree import Tree
from puretree.scoring import check_task, wanted_outputs
from puretree.values import Array, read_only, spans

_ROUNDING = 1e-10  # a share of the weight that is this close to a level has reached it
_ROWS_AT_ONCE = 2**12  # bounds the memory, and the wait for Ctrl-C
_ENOUGH_NEIGHBOURS = 15  # with fewer, a range from 5% to 95% holds far less than 90%
_SECONDS_A_ROW = 2e-4  # for NumPy to find one row's quantiles


def predict_interval(model: Model, held: Dataset, X: Any, coverage: float = 0.9) -> Array:
    """A lower and an upper end for each row of ``X``, by split conformal prediction.

    The interval is the prediction plus or minus the ``ceil((n + 1) * coverage)``-th smallest
    absolute error on the ``n`` rows of ``held``, which the model has not learnt from. It holds
    the target of a new row like them with at least that probability. For a model of counts or
    amounts, such as a Poisson or a gamma one, it starts no lower than zero.

    >>> from puretree import grow, regression
    >>> always_ten = grow(regression([[0]], [10]))
    >>> held = regression([[0]] * 4, [9, 12, 13, 50])
    >>> predict_interval(always_ten, held, [[0]], coverage=0.6).round(9).tolist()
    [[7.0, 13.0]]
    """
    coverage = checks.real("coverage", coverage, 0, 1, ends="()")
    calibration = _rows_of_targets(model, held, "held")
    if _learnt_from(model, held):
        raise ValueError(
            "held has rows that the model was grown on, where its errors are too small. "
            "Set rows aside before fitting, with pt.holdout."
        )
    values = outputs(model, query_for(model, calibration))
    errors = np.abs(wanted_outputs(calibration, values) - values)
    margins = [_conformal_margin(column, calibration, coverage) for column in errors.T]
    predicted = predict(model, X)
    floor = 0 if _is_for_amounts(model) and calibration.targets.min() >= 0 else -np.inf
    lower = np.maximum(predicted - margins, floor)
    upper = predicted + margins
    return read_only(np.stack([lower, upper], axis=-1))


def _learnt_from(model: Model, data: Dataset) -> bool:
    """Whether the model was trained on any of these rows.

    A model that ``combine`` made has no fingerprint, but its members have theirs. One that was
    stored has none either, and only a bag then knows its training set, as a whole.
    """
    if model.fingerprint.hashes:
        return shares_rows(model.fingerprint, [feature.name for feature in model.features], data)
    members = own_members(model.members) if isinstance(model, Ensemble) else []
    return was_bagged_on(model, data) or any(_learnt_from(member, data) for member in members)


def _is_for_amounts(model: Member) -> bool:
    """Whether it was fitted by a loss or a criterion that takes no negative target."""
    if isinstance(model, Ensemble):
        return model.link == "log" or any(map(_is_for_amounts, model.members))
    return isinstance(model, Tree) and model.criterion == "poisson"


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
    if error == 0:
        return error
    return math.nextafter(error, math.inf)  # the subtraction that gave it may have rounded down


def predict_quantiles(model: Model, train: Dataset, X: Any, levels: Any) -> Array:
    """The target's quantile at each of ``levels``, for each row of ``X`` (Meinshausen, 2006).

    Each tree of a forest shares out its weight among the rows of ``train`` that reach the same
    leaf as the new row. A quantile is the least target with that much weight at or below it.
    While that weight is on too few rows to show a spread, small leaves give way to their parents.

    >>> from puretree import grow, regression
    >>> train = regression([[0]] * 4 + [[1]] * 2, [1, 2, 3, 4, 10, 20])
    >>> predict_quantiles(grow(train), train, [[0], [1]], [0.25, 0.75]).tolist()
    [[1.0, 3.0], [10.0, 20.0]]
    """
    levels = [checks.real("levels", x, 0, 1, ends="[]") for x in listed("levels", levels)]
    wanted = np.array(levels) - _ROUNDING
    train = _rows_of_targets(model, train, "train")
    if train.targets.shape[1] > 1:
        raise ValueError(
            f"train has {train.targets.shape[1]} targets, and quantiles are of one. "
            "Pass pt.regression(train, y) with each in turn."
        )

    trees, shares = zip(*_trees_with_shares(model, 1.0), strict=True)
    if model.monotone:
        raise ValueError(
            f"The model keeps to monotone={dict(model.monotone)}, but its quantiles would not, as "
            "they come from the targets in its leaves. For a constrained quantile, use "
            "pt.gradient_boost with loss=pt.losses.quantile(level) and monotone=. For free ones, "
            "pass attrs.evolve(model, monotone=())."
        )

    train = rows_at(train, train.y.argsort(kind="stable"))
    roots = np.cumsum([0, *(tree.n_nodes for tree in trees[:-1])], dtype=np.int64)
    is_leaf = np.concatenate([tree.table.kind for tree in trees]) == LEAF
    train_leaves = leaves_in_each_tree(model, query_for(model, train).matrix) + roots[:, None]

    # A small table asks for fewer neighbours, and a tiny one for none.
    surplus = _effective_rows(train.weights) - 2 * _ENOUGH_NEIGHBOURS
    enough = min(_ENOUGH_NEIGHBOURS, surplus / 4) - _ROUNDING

    matrix = query_for(model, X).matrix
    finder = _finder
    if is_compiled("quantiles", len(matrix) * _SECONDS_A_ROW):
        from puretree._engine.routing import quantiles

        finder = quantiles.finder
    find = finder(is_leaf, train_leaves, train.weights, np.array(shares), wanted, enough)
    rows = np.empty((len(matrix), len(wanted)), np.intp)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        stop_if_called_off()
        block = slice(start, start + _ROWS_AT_ONCE)
        rows[block] = find(leaves_in_each_tree(model, matrix[block]).T + roots)

    alone = rows[:, 0] < 0
    if alone.any():
        raise ValueError(
            f"No row of train shares a leaf with row {alone.argmax()} of X. "
            "Pass the data that the model was grown on."
        )
    return read_only(train.y[rows])


def _effective_rows(weights: Array) -> float:
    """Kish's effective sample size: how many rows of equal weight would give as steady a mean."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights**2).sum())


def _finder(
    is_leaf: Array, train_leaves: Array, weights: Array, shares: Array, levels: Array, enough: float
) -> Callable[[Array], Array]:
    """A function from new rows' leaves to the training row at each level, or -1 if there is none.

    Rows are in the order of their targets, and nodes in preorder through the whole forest.
    """
    rows_by_leaf = train_leaves.argsort(axis=None, kind="stable") % len(weights)
    in_leaf = np.bincount(train_leaves.ravel().astype(np.intp), minlength=len(is_leaf))
    starts = in_leaf.cumsum() - in_leaf

    # A branch for each tree but one, put in front, makes the forest into one tree.
    joins = len(shares) - 1
    ends = subtree_ends(np.append(np.full(joins, THRESHOLD), np.where(is_leaf, LEAF, THRESHOLD)))
    ends = ends[joins:] - joins
    branches = np.flatnonzero(~is_leaf)
    sizes = in_leaf.cumsum()[ends - 1] - starts
    parents = np.zeros_like(ends)
    parents[branches + 1] = branches
    parents[ends[branches + 1]] = branches  # a right child follows its sibling's subtree

    def rows_at_levels(nodes: Array, least: int = 0) -> Array:
        """The weighted quantiles, once each node has climbed to one of at least ``least`` rows."""
        while (is_small := sizes[nodes] < least).any():
            nodes = np.where(is_small, parents[nodes], nodes)
        rows = rows_by_leaf[spans(starts[nodes], sizes[nodes])]
        tree = np.arange(len(nodes)).repeat(sizes[nodes])
        given = weights[rows] / np.bincount(tree, weights[rows])[tree] * shares[tree]
        neighbours, which = np.unique(rows[given > 0], return_inverse=True)
        if not len(neighbours):
            return np.full(len(levels), -1)

        totals = np.bincount(which, given[given > 0])
        effective = _effective_rows(totals)
        if effective < enough and least < len(weights):
            return rows_at_levels(nodes, min(max(2 * least, 4), len(weights)))

        wanted = levels
        if least > 0:
            # Weibull's plotting position: of n rows, the one at rank a (n + 1) has a share a of
            # new rows below it.
            wanted = levels + (levels - 0.5) / effective
        found: Array = neighbours[totals.cumsum()[:-1].searchsorted(wanted * totals.sum())]
        return found

    return lambda leaves: np.array([rows_at_levels(own) for own in leaves])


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
