"""A fitted scikit-learn tree, forest or gradient boosting model."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from puretree import checks
from puretree.importing import conversion
from puretree.importing.conversion import ImportedColumn, PendingBranch, boosted, column, refusal
from puretree.records.ensemble import Ensemble, Link, Model, classes_of
from puretree.records.nodes import Leaf, Node
from puretree.records.schema import Feature, default_names
from puretree.records.table import LEAF, THRESHOLD, NodeTable
from puretree.records.tree import Tree, fold

_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_LOSSES: Mapping[str, tuple[Link, str]] = {
    "squared_error": ("identity", "squared"),
    "absolute_error": ("identity", "absolute"),
    "huber": ("identity", "huber with a moving delta"),
    "quantile": ("identity", "quantile({})"),
    "poisson": ("log", "poisson"),
    "gamma": ("log", "gamma"),
    "log_loss": ("logit", "logistic"),
    "exponential": ("half_logit", "exponential"),
}


def from_sklearn(estimator: Any) -> Any:
    """A fitted tree as a ``Tree``, or a forest or gradient boosting model as an ``Ensemble``."""
    ensemble = checks.optional("sklearn.ensemble", "sklearn")
    from sklearn.tree import BaseDecisionTree
    from sklearn.utils.validation import check_is_fitted

    for family, convert in _FAMILIES.items():
        kinds = tuple(getattr(ensemble, family + task) for task in ("Classifier", "Regressor"))
        if isinstance(estimator, (*kinds, BaseDecisionTree)):
            check_is_fitted(estimator)
            return convert(estimator, _columns(estimator))
    raise TypeError(
        f"estimator is a {type(estimator).__name__}, which from_sklearn can't convert. Pass a "
        f"decision tree, or one of {', '.join(_FAMILIES)}: of a pipeline, its last step."
    )


def _columns(estimator: Any) -> list[ImportedColumn]:
    names = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
    columns = [column(str(name)) for name in names]
    if getattr(estimator, "is_categorical_", None) is not None:
        if not hasattr(estimator, "_predictors"):
            raise refusal("categorical_features in a tree or forest", "Refit it with puretree.")
        each = estimator._preprocessor.named_transformers_["encoder"].categories_
        for j, levels in zip(np.flatnonzero(estimator.is_categorical_), each, strict=True):
            without_nan = {code: level for code, level in enumerate(levels) if level == level}
            columns[j] = column(names[j], without_nan)
    return columns


def _directions(estimator: Any) -> Iterable[int]:
    """The sign of each column's monotone constraint."""
    given = getattr(estimator, "monotonic_cst", None)
    if isinstance(given, Mapping):
        return [given.get(name, 0) for name in estimator.feature_names_in_]
    return () if given is None else given


def _tree_or_forest(estimator: Any, columns: list[ImportedColumn]) -> Model:
    if estimator.n_outputs_ > 1 and hasattr(estimator, "classes_"):
        raise refusal(f"classes in {estimator.n_outputs_} outputs", "Fit a model for each.")
    features = tuple(each.feature for each in columns)
    classes = classes_of(estimator)
    monotone = {f.name: sign for f, sign in zip(features, _directions(estimator), strict=False)}
    if not hasattr(estimator, "estimators_"):
        return _tree(estimator, features, classes, monotone)
    trees = [_tree(each, features, classes, monotone) for each in estimator.estimators_]
    return Ensemble(features, classes, trees, [1.0] * len(trees), monotone=monotone)


def _objective(estimator: Any, level: float) -> tuple[Link, str]:
    if estimator.n_trees_per_iteration_ > 1:
        return "softmax", "softmax"
    if not isinstance(estimator.loss, str):
        raise refusal(f"the loss object {estimator.loss!r}")
    link, loss = _LOSSES[estimator.loss]
    return link, loss.format(level)


def _boosting(estimator: Any, columns: list[ImportedColumn]) -> Ensemble:
    if estimator.init not in (None, "zero"):
        raise refusal(f"init={estimator.init!r} for a baseline")
    features = tuple(each.feature for each in columns)

    def root(member: Any) -> Node:
        """Branches get new values, since scikit-learn's line search updates only the leaves."""
        return fold(_tree(member, features, None, {}), lambda leaf: leaf, conversion.pooled)

    rounds = [[root(member) for member in members] for members in estimator.estimators_]
    baseline = estimator._raw_predict_init(np.zeros((1, len(columns))))[0]
    objective = _objective(estimator, getattr(estimator, "alpha", 0))
    return boosted(estimator, columns, rounds, baseline, objective, rate=estimator.learning_rate)


def _histogram_boosting(estimator: Any, columns: list[ImportedColumn]) -> Ensemble:
    # Its trees number the categorical columns first.
    inner = sorted(columns, key=lambda each: each.feature.kind != "category")

    def root(predictor: Any) -> Node:
        nodes: dict[int, Node] = {}
        for i, node in reversed(list(enumerate(predictor.nodes))):
            if node["is_leaf"]:
                nodes[i] = Leaf(node["value"], int(node["count"]), node["count"])
                continue
            left = nodes[node["left"]]
            right = nodes[node["right"]]
            missing_left = bool(node["missing_go_to_left"])
            branch = PendingBranch(
                inner[node["feature_idx"]], left, right, missing_left, node["gain"]
            )
            if node["is_categorical"]:
                codes = conversion.codes_in(predictor.raw_left_cat_bitsets[node["bitset_idx"]])
                nodes[i] = branch.among(codes, unseen_left=missing_left)
            else:
                nodes[i] = branch.below(math.nextafter(node["num_threshold"], math.inf))
        return nodes[0]

    rounds = [[root(predictor) for predictor in each] for each in estimator._predictors]
    baseline = estimator._baseline_prediction.ravel()
    objective = _objective(estimator, getattr(estimator, "quantile", 0))
    return boosted(estimator, columns, rounds, baseline, objective, _directions(estimator))


_FAMILIES = {
    "RandomForest": _tree_or_forest,
    "ExtraTrees": _tree_or_forest,
    "GradientBoosting": _boosting,
    "HistGradientBoosting": _histogram_boosting,
}


def _preorder(left: list[int], right: list[int]) -> list[int]:
    order = []
    waiting = [0]
    while waiting:
        node = waiting.pop()
        order.append(node)
        if left[node] >= 0:
            waiting += right[node], left[node]
    return order


def _tree(estimator: Any, features: tuple[Feature, ...], classes: Any, monotone: Any) -> Tree:
    """A tree converted array by array, since a forest has too many nodes to make records of."""
    theirs = estimator.tree_
    order = _preorder(theirs.children_left.tolist(), theirs.children_right.tolist())
    left = theirs.children_left[order]
    right = theirs.children_right[order]
    is_branch = left >= 0
    weight = theirs.weighted_n_node_samples[order]
    loss = theirs.impurity * theirs.weighted_n_node_samples
    decrease = np.maximum(loss[order] - loss[left] - loss[right], 0)
    threshold = conversion.past_float32(theirs.threshold[order])
    threshold[np.isnan(threshold)] = -np.inf  # versions 1.6 to 1.8 store NaN to send numbers right
    table = NodeTable(
        kind=np.where(is_branch, THRESHOLD, LEAF),
        feature=np.where(is_branch, theirs.feature[order], 0),
        threshold=np.where(is_branch, threshold, 0),
        missing_left=np.where(is_branch, theirs.missing_go_to_left[order], False),
        value=theirs.value[order].reshape(len(order), -1),
        rows=theirs.n_node_samples[order],
        weight=weight,
        gain=np.where(is_branch, decrease / weight, 0),
        subsets=(),
    )
    name = _CRITERIA.get(estimator.criterion, str(estimator.criterion))
    return Tree(features, classes, name, table, name == "absolute_error", monotone=monotone)
