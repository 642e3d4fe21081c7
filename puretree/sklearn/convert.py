"""A fitted scikit-learn tree or forest as a puretree value."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from puretree.records.ensemble import Ensemble, Model
from puretree.records.schema import Feature, Label, default_names
from puretree.records.table import LEAF, THRESHOLD, NodeTable
from puretree.records.tree import Tree
from puretree.values import Array

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_OUR_NAMES = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def from_sklearn(estimator: Any) -> Model:
    """A fitted decision tree, random forest or extra-trees model, with the same predictions."""
    single = isinstance(estimator, BaseDecisionTree)
    if not (single or isinstance(estimator, _FORESTS)):
        raise TypeError(
            f"estimator is a {type(estimator).__name__}, which from_sklearn can't convert. Pass a "
            "decision tree, a random forest or an extra-trees model: of a pipeline, its last step."
        )
    check_is_fitted(estimator)
    features, classes = _schema(estimator)
    if single:
        return _tree(estimator, features, classes)
    members = [_tree(member, features, classes) for member in estimator.estimators_]
    return Ensemble(features, classes, members, [1.0] * len(members))


def _schema(estimator: Any) -> tuple[tuple[Feature, ...], tuple[Label, ...] | None]:
    classes = getattr(estimator, "classes_", None)
    if classes is not None and estimator.n_outputs_ > 1:
        raise ValueError(
            f"The classifier has {estimator.n_outputs_} outputs, but a puretree classifier has "
            "one. Fit a model for each output."
        )
    if getattr(estimator, "is_categorical_", None) is not None:
        raise ValueError(
            "The estimator has categorical_features, whose splits scikit-learn keeps private. "
            "Refit with pt.grow or pt.random_forest, which take categories as they are."
        )
    names = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
    labels = None if classes is None else tuple(np.array(classes.tolist()).tolist())
    return tuple(Feature(str(name)) for name in names), labels


def _strict(threshold: Array) -> Array:
    """The ``t`` for which ``x < t`` is scikit-learn's ``float32(x) <= threshold``, for every x.

    That is the point halfway to the next float32, or just past it if that point rounds down.
    """
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(float) + above) / 2
        rounds_up = halfway.astype(np.float32) > below
    strict = np.where(rounds_up, halfway, np.nextafter(halfway, np.inf))
    # With missing values, versions 1.6 to 1.8 can store NaN, which sends every number right.
    return np.where(np.isnan(threshold), -np.inf, strict)


def _preorder(left: list[int], right: list[int]) -> list[int]:
    order, waiting = [], [0]
    while waiting:
        node = waiting.pop()
        order.append(node)
        if left[node] >= 0:
            waiting += right[node], left[node]
    return order


def _tree(estimator: Any, features: tuple[Feature, ...], classes: tuple[Label, ...] | None) -> Tree:
    """From their columns to ours, since a forest has too many nodes to make records of."""
    theirs = estimator.tree_
    order = _preorder(theirs.children_left.tolist(), theirs.children_right.tolist())
    left, right = theirs.children_left[order], theirs.children_right[order]
    is_branch = left >= 0
    weight = theirs.weighted_n_node_samples[order]
    loss = theirs.impurity * theirs.weighted_n_node_samples
    decrease = np.maximum(loss[order] - loss[left] - loss[right], 0)
    table = NodeTable(
        kind=np.where(is_branch, THRESHOLD, LEAF),
        feature=np.where(is_branch, theirs.feature[order], 0),
        threshold=np.where(is_branch, _strict(theirs.threshold[order]), 0),
        missing_left=np.where(is_branch, theirs.missing_go_to_left[order], False),
        value=theirs.value[order].reshape(len(order), -1),
        rows=theirs.n_node_samples[order],
        weight=weight,
        gain=np.where(is_branch, decrease / weight, 0),
        subsets=(),
    )
    name = _OUR_NAMES.get(estimator.criterion, str(estimator.criterion))
    return Tree(features, classes, name, table, custom_value=name == "absolute_error")
