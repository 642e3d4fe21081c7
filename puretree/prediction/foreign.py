"""Asking a user's own model, such as a scikit-learn one, for its answers."""

from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns
from puretree.data.tables import read_table
from puretree.records.ensemble import Ensemble, Member
from puretree.records.schema import Feature, Label
from puretree.records.tree import Tree
from puretree.values import Array


def classes_of(model: Member) -> tuple[Label, ...] | None:
    """A model's classes in the order of its probabilities, or ``None`` for regression."""
    if isinstance(model, Tree | Ensemble):
        return model.classes
    classes = getattr(model, "classes_", None)
    return None if classes is None else tuple(np.asarray(classes).tolist())


def _as_trained(model: Any, X: Any, features: tuple[Feature, ...]) -> Any:
    """The rows in the form that the model says it was fitted on; otherwise as they were given."""
    names = getattr(model, "feature_names_in_", None)
    if names is None and not isinstance(X, Dataset) and not hasattr(model, "n_features_in_"):
        return X
    table = read_table(X.X if isinstance(X, Dataset) else X)
    if names is not None:
        import pandas

        columns = matching_columns(table, tuple(Feature(str(name)) for name in names))
        return pandas.DataFrame(dict(zip(names, map(pandas.Series, columns), strict=True)))
    if not table.named:
        return X
    columns = matching_columns(table, features) if features else list(table.columns.values())
    return np.column_stack(columns)


def foreign_outputs(model: Any, X: Any, features: tuple[Feature, ...], rows: int) -> Array:
    """A column of probabilities for each of the model's classes, or its predicted values."""
    X, classes = _as_trained(model, X, features), classes_of(model)
    if classes is None or hasattr(model, "predict_proba"):
        values = np.asarray(model.predict(X) if classes is None else model.predict_proba(X), float)
    else:
        values = np.eye(len(classes))[
            [classes.index(x) for x in np.ravel(model.predict(X)).tolist()]
        ]
    if values.shape[:1] != (rows,) or not np.isfinite(values).all():
        raise ValueError(
            f"The member {model!r:.80} answered with shape {values.shape} for {rows} rows, or with "
            "NaN or infinity. It must give finite numbers for each row."
        )
    return values if values.ndim == 2 else values[:, None]
