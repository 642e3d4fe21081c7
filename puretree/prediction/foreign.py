"""Asking a user's own model, such as a scikit-learn one, for its answers."""

from typing import Any

import numpy as np

from puretree.data.cells import Labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns
from puretree.data.tables import Table, is_one_row, pandas_index, read_rows
from puretree.records.ensemble import classes_of
from puretree.records.schema import Feature, Label, is_padded, unpadded
from puretree.values import Array


def foreign_outputs(model: Any, X: Any, features: tuple[Feature, ...], rows: int) -> Array:
    """A column of probabilities for each of the model's classes, or its predicted values."""
    classes = classes_of(model)
    answer = _ask(model, _as_trained(model, X, features), classes)
    values = answer[:, None] if answer.ndim == 1 else answer
    shape = (rows, len(classes)) if classes else (rows, *values.shape[-1:])
    if values.shape != shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(
            f"The member {model!r:.80} answered {answer!r:.80}, of shape {answer.shape}, for "
            f"{rows} rows. It must give each row finite numbers, not NaN; or else, if it has a "
            "classes_ attribute, one of those labels or a probability for each."
        )
    return values.astype(float)


def _ask(model: Any, X: Any, classes: tuple[Label, ...] | None) -> Array:
    if classes is None:
        return np.asarray(model.predict(X))
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    one_hot = dict(zip(classes, np.eye(len(classes)), strict=True))
    unknown = np.full(len(classes), np.nan)
    return np.array([one_hot.get(label, unknown) for label in np.ravel(model.predict(X)).tolist()])


def _as_trained(model: Any, X: Any, features: tuple[Feature, ...]) -> Any:
    """The rows in the form that the model says it was fitted on; otherwise as they were given.

    ``features`` are the ensemble's: the order of a bare array's columns, coming in or going out.
    """
    if isinstance(X, Dataset):
        table = read_rows(X.X)
    else:
        X = _plain_columns(X)
        table = read_rows(X)
        _refuse_padded(table, features)
    ours = [feature.name for feature in features]
    if hasattr(model, "feature_names_in_"):
        return _as_frame(table, list(model.feature_names_in_), ours)
    if table.named and (isinstance(X, Dataset) or hasattr(model, "n_features_in_")):
        columns = matching_columns(table, ours) if ours else table.columns
        return np.column_stack(list(columns.values()))
    return X


def _plain_columns(X: Any) -> Any:
    """A dict as columns that pair by position: one row becomes lists, and series lose an index."""
    if is_one_row(X):
        return {name: [cell] for name, cell in X.items()}
    if isinstance(X, dict) and any(pandas_index(column) is not None for column in X.values()):
        return {name: _by_position(column) for name, column in X.items()}
    return X


def _by_position(column: Any) -> Any:
    return column if pandas_index(column) is None else column.reset_index(drop=True)


def _as_frame(table: Table, names: list[Any], ours: list[str]) -> Any:
    import pandas

    wanted = list(map(str, names))
    if not table.named and set(map(unpadded, wanted)) <= set(map(unpadded, ours)):
        table = Table(matching_columns(table, ours), table.rows)
    series = map(pandas.Series, matching_columns(table, wanted).values())
    return pandas.DataFrame(dict(zip(names, map(_by_position, series), strict=True)))


def _refuse_padded(table: Table, features: tuple[Feature, ...]) -> None:
    """Refuse padded text, since nothing says if the member learnt it stripped or as it is."""
    categories = [feature for feature in features if feature.kind == "category"]
    if not categories:
        return
    columns = matching_columns(table, [feature.name for feature in features])
    for feature in categories:
        cells = read_cells(columns[feature.name], f"Column {feature.name!r}")
        for label in cells.levels if isinstance(cells, Labels) else ():
            if is_padded(label) and label not in feature.positions:
                raise ValueError(
                    f"Column {feature.name!r} holds the padded text {label!r}, which a member "
                    "of your own may or may not know. Strip the column for training and "
                    "prediction, or name it in categorical= to keep its padding."
                )
