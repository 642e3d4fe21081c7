"""Rows to predict, laid out for a model's features."""

import contextlib
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from puretree.data.cells import Cells, Measurements, as_labels, as_numbers, read_cells
from puretree.data.dataset import Dataset, cells_of
from puretree.data.lookup import place_among_some, place_of
from puretree.data.tables import (
    Table,
    find_name,
    for_each_column,
    is_one_row,
    read_rows,
)
from puretree.records.features import only_used
from puretree.records.labels import as_label
from puretree.records.schema import Feature, Label, default_names
from puretree.values import Array

_NUMBERS = (float, int)
_PLAIN = "?efd" + np.typecodes["AllInteger"]  # dtypes that become float64 with no overflow


def to_matrix(X: Any, features: tuple[Feature, ...], used: Set[str] | None = None) -> Array:
    """Float64 rows: a number or a time, a level's position (one past the last if unseen), or NaN.

    ``X`` is a table, a data set, or one row as a dict. Named columns are matched by name, and bare
    ones by position. A column whose name is not in ``used`` may be absent.
    """
    if not features:  # an ensemble of users' own models, which read X for themselves
        return np.empty((len(X) if isinstance(X, Dataset) else read_rows(X).rows, 0))
    row = X[0] if type(X) is list and len(X) == 1 else X
    if type(row) is dict and is_one_row(row):
        with contextlib.suppress(KeyError, OverflowError, TypeError, ValueError):
            return _from_dict(row, features, used)  # on a fault, the checks below say what it is
    if _is_plain(X, features):
        return np.ascontiguousarray(X, dtype=float)
    if isinstance(X, Dataset) and only_used(X.features, ()) == only_used(features, ()):
        return np.stack([_recoded(X, j, feature) for j, feature in enumerate(features)], axis=1)
    if isinstance(X, Dataset):
        table = Table({f.name: j for j, f in enumerate(X.features)}, len(X))
    else:
        table = read_rows(X)
    if not table.rows and not table.columns:
        return np.empty((0, len(features)))
    place = {feature.name: j for j, feature in enumerate(features)}
    table = _under_our_names(table, list(place))
    columns = np.zeros((len(features), table.rows))

    def fill(name: str) -> None:
        needed = used is None or name in used
        column = _needed_column(table, name) if needed else table.columns.get(name)
        if column is not None:
            title = f"Column {name!r}"
            feature = features[place[name]]
            if isinstance(X, Dataset):
                columns[place[name]] = _recoded(X, column, feature)
            else:
                columns[place[name]] = _places(read_cells(column, title), feature)

    for_each_column(place, fill)
    return np.ascontiguousarray(columns.T)


def _recoded(data: Dataset, j: int, feature: Feature) -> Array:
    """A data set's column. If it has all of the model's levels, its others are not misspellings."""
    own = data.features[j]
    if own is feature or own == feature:
        return data.columns.decode(j)
    is_free = own.kind == feature.kind == "category" and not feature.ordered
    if is_free and feature.positions.keys() <= own.positions.keys():
        places = np.full(len(own.levels) + 1, float(len(feature.levels)))
        places[0] = np.nan
        places[[own.positions[level] + 1 for level in feature.levels]] = range(len(feature.levels))
        return np.asarray(places.take(data.columns.codes[j]))
    return _places(cells_of(data, j), feature)


def column_for_split(X: Any, feature: Feature) -> Array:
    """One column of a table as in ``to_matrix``, for a feature that knows only some levels."""
    column = _needed_column(read_rows(X), feature.name, "the split names")
    return _places(read_cells(column, f"Column {feature.name!r}"), feature, place_among_some)


def matching_columns(table: Table, names: Sequence[str]) -> dict[str, Any]:
    """The table's column for each of a model's column names."""
    table = _under_our_names(table, names)
    return for_each_column(names, lambda name: _needed_column(table, name))


def _is_plain(X: Any, features: tuple[Feature, ...]) -> bool:
    """Whether ``X`` is an array of numbers that needs no reading."""
    fits = type(X) is np.ndarray and X.dtype.char in _PLAIN and X.shape[1:] == (len(features),)
    return fits and all(feature.kind == "number" for feature in features)


def _from_dict(
    row: Mapping[str, Any], features: tuple[Feature, ...], used: Set[str] | None
) -> Array:
    """One row, without the cost of making a column of each value."""
    places = []
    for feature in features:
        cell = row.get(feature.name)
        place: float | None
        if type(cell) is str:
            place = feature.positions.get(cell)
        else:
            place = cell if type(cell) in _NUMBERS and feature.kind == "number" else None
        if place is None:  # so far only known text and plain numbers have been placed
            if feature.name not in row and (used is None or feature.name in used):
                raise KeyError(feature.name)
            place = place_of(as_label(cell, feature.name), feature)
        places.append(place)
    return np.fromiter(places, float, len(places))[None]


def _under_our_names(table: Table, names: Sequence[str]) -> Table:
    """The table, with the model's names given by position if either has none of its own."""
    same_width = len(table.columns) == len(names)
    nameless = table.columns.keys().isdisjoint(names) and list(names) == default_names(len(names))
    if table.named and not (nameless and same_width):
        return table
    if not same_width:
        raise ValueError(
            f"X has {len(table.columns)} columns, but the model has {len(names)}. "
            f"Pass named columns, or exactly these in order: {list(names)[:20]}."
        )
    ours = dict(zip(table.columns, names, strict=True))
    columns = {ours[name]: column for name, column in table.columns.items()}
    return Table(columns, table.rows, lacking={ours[name]: i for name, i in table.lacking.items()})


def _needed_column(table: Table, name: str, role: str = "the model needs") -> Any:
    name = find_name(table.columns, name, role)
    if name in table.lacking:
        raise ValueError(
            f"Row {table.lacking[name]} of X has no column {name!r}, which {role}. "
            "Add that key, with None if the value is missing."
        )
    return table.columns[name]


def _places(
    cells: Cells, feature: Feature, place: Callable[[Label | None, Feature], float] = place_of
) -> Array:
    title = f"Column {feature.name!r}"
    if isinstance(cells, Measurements) and cells.kind == feature.kind:
        return as_numbers(cells, title)
    labels = as_labels(cells, title)
    places = np.array([place(label, feature) for label in labels.levels], dtype=float)
    return places[labels.index]
