"""Rows to predict, laid out for a model's features."""

import datetime as dt
from typing import Any

import numpy as np

from puretree.data.cells import Cells, Ordered, as_labels, as_numbers, kinds, read_cells
from puretree.data.dataset import Dataset, labels_of
from puretree.data.spelling import refuse_misspelt
from puretree.data.tables import Table, default_names, find_column, read_table
from puretree.records.schema import KINDS, Feature, kind_of
from puretree.values import Array

_PLAIN = "?efd" + np.typecodes["AllInteger"]  # dtypes that become float64 with no overflow


def to_matrix(X: Any, features: tuple[Feature, ...]) -> Array:
    """Float64 rows: an ordered value, a level's position (one past the last if unseen), or NaN.

    ``X`` is a table or a data set. Named columns are matched by name, and bare ones by position.
    """
    if not features:  # an ensemble of users' own models, which read X for themselves
        return np.empty((len(X) if isinstance(X, Dataset) else read_table(X).rows, 0))
    plain = type(X) is np.ndarray and X.dtype.char in _PLAIN and X.shape[1:] == (len(features),)
    if plain and all(feature.kind == "number" for feature in features):
        return np.ascontiguousarray(X, dtype=float)
    if isinstance(X, Dataset) and (X.features is features or X.features == features):
        return np.stack([X.columns.decode(j) for j in range(len(features))], axis=1)
    if isinstance(X, Dataset):
        names = [feature.name for feature in X.features]
        table = Table({name: j for j, name in enumerate(names)}, len(X))
        cells = [_dataset_cells(X, j) for j in matching_columns(table, features)]
    else:
        table = read_table(X)
        if not table.rows and not table.columns:
            return np.empty((0, len(features)))
        pairs = zip(matching_columns(table, features), features, strict=True)
        cells = [read_cells(column, f"Column {feature.name!r}") for column, feature in pairs]
    matrix = np.empty((len(features), table.rows))
    for j, feature in enumerate(features):
        matrix[j] = (_positions if feature.kind == "category" else _numbers)(cells[j], feature)
    return np.ascontiguousarray(matrix.T)


def matching_columns(table: Table, features: tuple[Feature, ...]) -> list[Any]:
    """The table's column for each feature."""
    names = [feature.name for feature in features]
    nameless = names == default_names(len(names)) and table.columns.keys().isdisjoint(names)
    if table.named and not (nameless and len(table.columns) == len(names)):
        return [find_column(table, name, "the model needs") for name in names]
    if len(table.columns) != len(names):
        raise ValueError(
            f"X has {len(table.columns)} columns, but the model has {len(names)}. "
            f"Pass named columns, or exactly these in order: {names[:20]}."
        )
    return list(table.columns.values())


def _dataset_cells(data: Dataset, j: int) -> Cells:
    feature = data.features[j]
    return (
        Ordered("number", data.columns.decode(j))
        if feature.kind == "number"
        else labels_of(data, j)
    )


def _positions(cells: Cells, feature: Feature) -> Array:
    labels = as_labels(cells, f"Column {feature.name!r}")
    known, unseen = feature.positions, len(feature.levels)
    levels = [x if x in known else _same_day(x) for x in labels.levels]
    refuse_misspelt([level for level in levels if level is not None], feature)
    place = [np.nan if x is None else known.get(x, unseen) for x in levels]
    return np.array(place, dtype=float)[labels.index]


def _same_day(level: Any) -> Any:
    """A date as its midnight, and the reverse, since libraries differ in which they hand over."""
    if type(level) is dt.date:
        return dt.datetime.combine(level, dt.time())
    midnight = type(level) is dt.datetime and not level.tzinfo and level.time() == dt.time()
    return level.date() if midnight else level


def _numbers(cells: Cells, feature: Feature) -> Array:
    title = f"Column {feature.name!r}"
    if kinds(cells) <= {feature.kind}:
        return as_numbers(cells, title)
    labels = as_labels(cells, title)
    present = [level for level in labels.levels if level is not None]
    if not present:
        return np.full(len(labels.index), np.nan)
    odd = next((x for x in present if kind_of(x) != feature.kind), present[0])
    found = KINDS[cells.kind if isinstance(cells, Ordered) else kind_of(odd)]
    blank = ", or on only missing values" if feature.kind == "number" else ""
    raise ValueError(
        f"{title} holds {'text' if isinstance(odd, str) else found} such as {odd!r}, but the "
        f"model was trained on {KINDS[feature.kind]} there{blank}. Convert it to those."
    )
