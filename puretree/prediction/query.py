"""Rows to predict, read once, and given to each of a model's members in the form that it needs.

Trees read a matrix. A user's own model, such as a scikit-learn one, reads a table for itself.
"""

import copy
from collections.abc import Set
from typing import Any

import numpy as np

from puretree.data.cells import Labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns, to_matrix, with_derived
from puretree.data.tables import Table, is_one_row, pandas_index, read_rows
from puretree.records.derived import originals
from puretree.records.ensemble import classes_of
from puretree.records.schema import Feature, Label, default_names
from puretree.records.text import is_padded, unpadded
from puretree.threads import Threads
from puretree.values import Array


class Query:
    """``X`` as the user gave it, and as a matrix laid out for ``features``.

    With ``used``, columns of other names may be absent.
    """

    def __init__(
        self, X: Any, features: tuple[Feature, ...], workers: int = 1, used: Set[str] | None = None
    ) -> None:
        self.X = X
        self.features = features
        self.matrix = to_matrix(X, features, used)
        self.threads = Threads(workers)

    def matrix_for(self, features: tuple[Feature, ...]) -> Array:
        """The matrix for a member, whose columns and levels are among this query's.

        It may have derived columns of its own, as when a learner has added the parts of a date.
        """
        if self._serves(features):
            return self.matrix
        if features and features[-1].formula is not None:
            return with_derived(self.matrix_for(originals(features)), features)
        place = {feature.name: j for j, feature in enumerate(self.features)}
        matrix = self.matrix.take([place[feature.name] for feature in features], axis=1)
        for j, feature in enumerate(features):
            shared = self.features[place[feature.name]]
            if feature.kind == "category" and feature is not shared:
                matrix[:, j] = _renumbered(matrix[:, j], shared, feature)
        return matrix

    def _serves(self, features: tuple[Feature, ...]) -> bool:
        """Whether the matrix suits a member as it is.

        It does if the member has the same columns, though it may hold some without their levels.
        """
        if features is self.features:
            return True
        if len(features) != len(self.features):
            return False
        pairs = zip(features, self.features, strict=True)
        return all(its is ours or its in (ours.bare, ours) for its, ours in pairs)

    def narrowed(self, features: tuple[Feature, ...]) -> "Query":
        """The query for a nested ensemble, as if the user had asked it directly."""
        if not features or features is self.features or features == self.features:
            return self
        query = copy.copy(self)
        query.features = features
        query.matrix = self.matrix_for(features)
        if isinstance(self.X, Dataset):
            return query
        table = read_rows(self.X)
        if not table.named:
            columns = matching_columns(
                table, [feature.name for feature in originals(self.features)]
            )
            query.X = np.column_stack([columns[feature.name] for feature in originals(features)])
        return query


def _renumbered(column: Array, old: Feature, new: Feature) -> Array:
    """Positions among the levels of ``old`` as positions among those of ``new``.

    Only the levels that occur are looked up, so that a few rows cost little among many levels.
    """
    missing = len(old.levels) + 1
    unseen = len(new.levels)
    positions = np.where(np.isnan(column), missing, column).astype(np.intp)
    translation = np.full(missing + 1, float(unseen))
    translation[missing] = np.nan
    for i in np.bincount(positions)[: len(old.levels)].nonzero()[0].tolist():
        translation[i] = new.positions.get(old.levels[i], unseen)
    return translation[positions]


def foreign_outputs(model: Any, query: Query) -> Array:
    """A column of probabilities for each of the model's classes, or its predicted values."""
    classes = classes_of(model)
    rows = len(query.matrix)
    if not rows:  # which scikit-learn would refuse
        return np.empty((0, len(classes) if classes else 1))
    X = _with_derived_columns(model, query)
    answer = _ask(model, _as_trained(model, X, originals(query.features)), classes)
    values = answer[:, None] if answer.ndim == 1 else answer
    shape = (rows, len(classes)) if classes else (rows, *values.shape[-1:])
    if values.shape != shape or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(
            f"The member {model!r:.80} answered {answer!r:.80}, of shape {answer.shape}, for "
            f"{rows} rows. It must give each row finite numbers, not NaN; or else, if it has a "
            "classes_ attribute, one of those labels or a probability for each."
        )
    return values.astype(float)


def _with_derived_columns(model: Any, query: Query) -> Any:
    """The query's table, with those of its derived columns that the model names as its own."""
    given = originals(query.features)
    if given is query.features:
        return query.X
    names = names_of(model)
    derived = {
        feature.name: query.matrix[:, j]
        for j, feature in enumerate(query.features)
        if feature.formula is not None and feature.name in names
    }
    if not derived:
        return query.X
    table = read_rows(query.X.X if isinstance(query.X, Dataset) else query.X)
    matched = matching_columns(table, [feature.name for feature in given])
    return {**table.columns, **matched, **derived}


def _ask(model: Any, X: Any, classes: tuple[Label, ...] | None) -> Array:
    """Its values or probabilities. Bare labels become one-hot rows, or NaN if they are unknown."""
    if classes is None:
        return np.asarray(model.predict(X))
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    one_hot = dict(zip(classes, np.eye(len(classes)), strict=True))
    unknown = np.full(len(classes), np.nan)
    labels = np.ravel(model.predict(X)).tolist()
    return np.array([one_hot.get(unpadded(label), unknown) for label in labels])


def _as_trained(model: Any, X: Any, features: tuple[Feature, ...]) -> Any:
    """The rows in the form that the model says it was fitted on; otherwise as they were given.

    ``features`` are the ensemble's: the order of a bare array's columns, coming in or going out.
    """
    table = read_rows(X.X if isinstance(X, Dataset) else X)
    ours = [f.name for f in features]
    if not isinstance(X, Dataset):
        _refuse_padded(table, features)
    names = names_of(model)
    if names:
        if ours and not table.named and not set(map(unpadded, names)).isdisjoint(ours):
            table = Table(matching_columns(table, ours), table.rows)
        return _as_frame(model, table, names)
    if table.named and (isinstance(X, Dataset) or hasattr(model, "n_features_in_")):
        if ours:
            names = ours
        elif isinstance(X, Dataset) and table.columns:
            names = list(table.columns)
        else:
            names = list(default_names(model.n_features_in_))
        return np.column_stack(list(matching_columns(table, names).values()))
    if is_one_row(X) or isinstance(X, dict):
        return {name: _by_position(column) for name, column in table.columns.items()}
    return X


def names_of(model: Any) -> list[Any]:
    """The columns that it was fitted on, as scikit-learn, CatBoost or LightGBM tell them."""
    told = (
        getattr(model, key, None) for key in ("feature_names_in_", "feature_names_", "feature_name")
    )
    found: Any = next((names for names in told if names is not None), [])
    names = list(found() if callable(found) else found)
    made_up = all(name in (str(j), f"Column_{j}") for j, name in enumerate(names))
    return [] if made_up else names


def _by_position(column: Any) -> Any:
    """The column without its pandas index, so that columns are not aligned by their labels."""
    return column if pandas_index(column) is None else column.reset_index(drop=True)


def _as_frame(model: Any, table: Table, names: list[Any]) -> Any:
    """A pandas frame of these columns, with the dtypes that the model was fitted on."""
    import pandas

    series = map(pandas.Series, matching_columns(table, list(map(str, names))).values())
    frame = pandas.DataFrame(dict(zip(names, map(_by_position, series), strict=True)))
    blank = [name for name in names if frame[name].dtype == object and frame[name].isna().all()]
    categories = [names[j] for j in _category_columns(model, frame)]
    return frame.astype(dict.fromkeys(blank, float) | dict.fromkeys(categories, "category"))


def _category_columns(model: Any, frame: Any) -> list[int]:
    """Where LightGBM or XGBoost had pandas categories. Each then numbers the levels as it did."""
    if hasattr(model, "get_booster"):
        booster = model.get_booster()
    else:
        booster = getattr(model, "booster_", model)
    if hasattr(booster, "get_categories"):
        return [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    count = len(getattr(booster, "pandas_categorical", None) or ())
    if count in (0, sum(frame.dtypes == "category")):
        return []
    declared = booster.params.get("categorical_column", ())  # all but the ordered ones
    is_text = [frame[name].dtype.kind == "O" and frame[name].notna().any() for name in frame]
    return [j for j in range(len(is_text)) if j in declared or is_text[j]]


def _refuse_padded(table: Table, features: tuple[Feature, ...]) -> None:
    """Refuse padded text, since nothing says if the member learnt it stripped or as it is."""
    categories = [feature for feature in features if feature.kind == "category"]
    if not categories:
        return
    columns = matching_columns(table, [feature.name for feature in features])
    for feature in categories:
        cells = read_cells(columns[feature.name], f"Column {feature.name!r}")
        if not isinstance(cells, Labels):
            continue
        for label in cells.levels:
            if is_padded(label) and label not in feature.positions:
                raise ValueError(
                    f"Column {feature.name!r} holds the padded text {label!r}, which a member "
                    "of your own may or may not know. Strip the column for training and "
                    "prediction, or name it in categorical= to keep its padding."
                )
