"""What users ask of a model."""

from typing import Any

from puretree.data.matrix import to_matrix
from puretree.prediction.outputs import outputs, raw_outputs
from puretree.prediction.query import Query
from puretree.prediction.routes import leaves_reached
from puretree.records.edit import as_tree
from puretree.records.ensemble import Ensemble, Model
from puretree.records.schema import Label, label_array
from puretree.records.tree import Tree
from puretree.values import Array, read_only


def as_model(model: object) -> Model:
    """``model``, if it is a tree or an ensemble."""
    if not isinstance(model, Tree | Ensemble):
        raise TypeError(
            f"model is a {type(model).__name__}, not a Tree or an Ensemble. "
            "Pass the model first: one that a learner such as pt.grow returned."
        )
    return model


def _flat(values: Array) -> Array:
    return read_only(values[:, 0] if values.shape[1] == 1 else values)


def answers(classes: tuple[Label, ...] | None, values: Array) -> Array:
    """Predictions from outputs: the likeliest class, the first on a tie, or the values."""
    return (
        _flat(values) if classes is None else read_only(label_array(classes)[values.argmax(axis=1)])
    )


def predict(model: Model, X: Any, *, workers: int = 1) -> Array:
    """The class, or the value, for each row of a table or a data set.

    With the compiled kernels, ``workers`` threads share the rows of an ensemble of trees.

    >>> from puretree import grow, regression
    >>> predict(grow(regression([[1], [3]], [10, 30])), [[0], [2], [None]]).tolist()
    [10.0, 30.0, 30.0]
    """
    model = as_model(model)
    return answers(model.classes, outputs(model, Query(X, model.features, workers)))


def predict_proba(model: Model, X: Any, *, workers: int = 1) -> Array:
    """Each row's class probabilities, in the order of ``model.classes``."""
    if as_model(model).classes is None:
        raise ValueError(f"{model!r} has no classes to give probabilities for. Use pt.predict.")
    return read_only(outputs(model, Query(X, model.features, workers)))


def decision_function(model: Model, X: Any, *, workers: int = 1) -> Array:
    """The raw numbers: a vote's weight for each class, a sum before its link, or else a mean."""
    model = as_model(model)
    raw = raw_outputs(model, Query(X, model.features, workers))
    summed = isinstance(model, Ensemble) and model.how == "sum"
    return _flat(raw) if summed or model.classes is None else read_only(raw)


def apply(tree: Tree, X: Any) -> Array:
    """The leaf that each row reaches, as its position in ``nodes(tree)``."""
    return read_only(leaves_reached(as_tree(tree), to_matrix(X, tree.features)))
