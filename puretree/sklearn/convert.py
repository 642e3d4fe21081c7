"""A fitted scikit-learn tree or forest as a puretree value."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from puretree.data.tables import default_names
from puretree.records.ensemble import Ensemble, Model
from puretree.records.schema import Feature, Label
from puretree.records.table import LEAF, THRESHOLD, NodeTable
from puretree.records.tree import Tree
from puretree.values import Array

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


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
    """The ``t`` for which ``x < t`` is scikit-learn's ``float32(x) <= threshold``, for every x."""
    with np.errstate(over="ignore"):
        near = threshold.astype(np.float32)
        below = np.where(near > threshold, np.nextafter(near, np.float32(-np.inf)), near)
        halfway = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_up = halfway.astype(np.float32) > below
    strict: Array = np.where(rounds_up, halfway, np.nextafter(halfway, np.inf))
    return strict


def _preorder(left: list[int], right: list[int]) -> list[int]:
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        if left[node] >= 0:
            waiting += right[node], left[node]
    return order


def _tree(estimator: Any, features: tuple[Feature, ...], classes: tuple[Label, ...] | None) -> Tree:
    theirs = estimator.tree_
    left, right, weight = (
        theirs.children_left,
        theirs.children_right,
        theirs.weighted_n_node_samples,
    )
    branch, loss = left >= 0, theirs.impurity * weight
    name = {"log_loss": "entropy", "friedman_mse": "squared_error"}.get(
        estimator.criterion, str(estimator.criterion)
    )
    columns = {
        "kind": np.where(branch, THRESHOLD, LEAF),
        "feature": branch * theirs.feature,
        "threshold": np.where(branch, _strict(theirs.threshold), 0),
        "missing_left": branch * theirs.missing_go_to_left,
        "value": theirs.value.reshape(len(left), -1),
        "rows": theirs.n_node_samples,
        "weight": weight,
        "gain": branch * np.maximum(loss - loss[left] - loss[right], 0) / weight,
    }
    order = _preorder(left.tolist(), right.tolist())
    table = NodeTable(**{field: column[order] for field, column in columns.items()}, subsets=())
    return Tree(features, classes, name, table, custom_value=name == "absolute_error")
