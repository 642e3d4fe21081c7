"""Asking a user's own model, such as a scikit-learn one, for its answers."""

from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns
from puretree.data.tables import Table, read_table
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
    """The rows in the form that the model says it was fitted on; otherwise as they were given.

    ``features`` are the ensemble's: the order of a bare array's columns, coming in or going out.
    """
    names = getattr(model, "feature_names_in_", None)
    if names is None and not isinstance(X, Dataset) and not hasattr(model, "n_features_in_"):
        return X
    table = read_table(X.X if isinstance(X, Dataset) else X)
    if names is None:
        columns = matching_columns(table, features) if features else list(table.columns.values())
        return np.column_stack(columns) if table.named else X
    import pandas

    known = [feature.name for feature in features]
    if not table.named and set(names) <= set(known):
        table = Table(dict(zip(known, matching_columns(table, features), strict=True)), table.rows)
    columns = matching_columns(table, tuple(Feature(str(name)) for name in names))
    return pandas.DataFrame(dict(zip(names, map(pandas.Series, columns), strict=True)))


def foreign_outputs(model: Any, X: Any, features: tuple[Feature, ...], rows: int) -> Array:
    """A column of probabilities for each of the model's classes, or its predicted values."""
    X, classes = _as_trained(model, X, features), classes_of(model)
    if classes is None or hasattr(model, "predict_proba"):
        answer = np.asarray(model.predict(X) if classes is None else model.predict_proba(X))
    else:
        one_hot = dict(zip(classes, np.eye(len(classes)), strict=True))
        unknown = np.full(len(classes), np.nan)
        answer = np.array([one_hot.get(x, unknown) for x in np.ravel(model.predict(X)).tolist()])
    values = answer[:, None] if answer.ndim == 1 else answer
    shape = (rows, len(classes)) if classes else (rows, *values.shape[-1:])
    if values.shape != shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(
            f"The member {model!r:.80} answered {answer!r:.80}, of shape {answer.shape}, for "
            f"{rows} rows. It must give each row finite numbers, not NaN; or else, if it has a "
            "classes_ attribute, one of those labels or a probability for each."
        )
    return values.astype(float)
