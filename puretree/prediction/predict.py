"""What users ask of a model."""

from typing import Any

import numpy as np

from puretree.partitioned.predictions import is_partitioned, predict_lazily
from puretree.prediction.flat import base_models, cached_per_model
from puretree.prediction.outputs import outputs, raw_outputs
from puretree.prediction.query import Query
from puretree.prediction.routes import leaves_in_each_tree, leaves_reached
from puretree.records.ensemble import Ensemble, Model
from puretree.records.schema import Label, label_array
from puretree.records.tree import Tree
from puretree.values import Array, read_only


def as_model(model: object) -> Model:
    """``model``, if it is a tree or an ensemble."""
    if not isinstance(model, Tree | Ensemble):
        raise TypeError(
            f"model is a {type(model).__name__}, not a Tree or an Ensemble. "
            "Pass the model first: one that a learner such as pt.grow returned, or the model_ of "
            "one of puretree's estimators."
        )
    return model


def query_for(model: Model, X: Any, workers: int = 1) -> Query:
    """The rows to predict, from which the columns that no split uses may be absent."""
    return Query(X, model.all_features, workers, model.columns_used)


def _flat(values: Array) -> Array:
    return read_only(values[:, 0] if values.shape[1] == 1 else values)


def answers(classes: tuple[Label, ...] | None, values: Array) -> Array:
    """Predictions from outputs: the likeliest class, the first on a tie, or the values."""
    return _answers(None if classes is None else label_array(classes), values)


@cached_per_model
def _class_labels(model: Model) -> Array | None:
    return None if model.classes is None else label_array(model.classes)


def _answers(labels: Array | None, values: Array) -> Array:
    return _flat(values) if labels is None else read_only(labels[values.argmax(axis=1)])


def predict(model: Model, X: Any, *, workers: int = 1) -> Array:
    """The class, or the value, for each row of a table or a data set, or for one row as a dict.

    In the compiled engine, ``workers`` threads share the rows of an ensemble of trees.

    >>> from puretree import grow, regression
    >>> predict(grow(regression([[1], [3]], [10, 30])), [[0], [2], [None]]).tolist()
    [10.0, 30.0, 30.0]
    """
    if is_partitioned(X):
        return predict_lazily(predict, model, X, workers)
    model = as_model(model)
    return _answers(_class_labels(model), outputs(model, query_for(model, X, workers)))


def predict_proba(model: Model, X: Any, *, workers: int = 1) -> Array:
    """Each row's class probabilities, in the order of ``model.classes``."""
    if is_partitioned(X):
        return predict_lazily(predict_proba, model, X, workers)
    if as_model(model).classes is None:
        raise ValueError(f"{model!r} has no classes to give probabilities for. Use pt.predict.")
    return read_only(outputs(model, query_for(model, X, workers)))


def decision_function(model: Model, X: Any, *, workers: int = 1) -> Array:
    """The raw numbers: a vote's weight for each class, a sum before its link, or else a mean."""
    if is_partitioned(X):
        return predict_lazily(decision_function, model, X, workers)
    model = as_model(model)
    raw = raw_outputs(model, query_for(model, X, workers))
    summed = isinstance(model, Ensemble) and model.how == "sum"
    return _flat(raw) if summed or model.classes is None else read_only(raw)


def apply(model: Model, X: Any) -> Array:
    """The leaf that each row reaches, as its position in ``nodes(tree)``.

    An ensemble gives a column for each of its trees, with those of a nested ensemble in its place.
    """
    members = list(base_models(as_model(model)))
    for member in members:
        if not isinstance(member, Tree):
            raise TypeError(
                f"The member {member!r:.80} is not a tree, so it has no leaves. "
                "Apply the ensemble's trees one at a time."
            )
    matrix = query_for(model, X).matrix
    if isinstance(model, Tree):
        return read_only(leaves_reached(model, matrix))
    if not members:
        return read_only(np.empty((len(matrix), 0), np.intp))
    return read_only(leaves_in_each_tree(model, matrix).T)
