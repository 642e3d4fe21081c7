"""Rows to predict, laid out for a model's features."""

import contextlib
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import attrs
import numpy as np

from puretree.data.cells import Cells, Measurements, as_labels, as_numbers, read_cells
from puretree.data.dataset import Dataset, cells_of, with_gaps
from puretree.data.encoding import Encoded
from puretree.data.lookup import place_among_some, place_of
from puretree.data.tables import (
    Table,
    find_name,
    first_row,
    for_each_column,
    is_one_row,
    named_row,
    read_rows,
    refuse_reordered_series,
)
from puretree.records.derived import formulas_of, originals
from puretree.records.schema import Feature, Label, as_label, default_names
from puretree.values import Array

_NUMBERS = (float, int)
_PLAIN = "?efd" + np.typecodes["AllInteger"]  # dtypes that become float64 with no overflow


def to_matrix(X: Any, features: tuple[Feature, ...], used: Set[str] | None = None) -> Array:
    """Float64 rows: a number or a time, a level's position (one past the last if unseen), or NaN.

    ``X`` is a table, a data set, or one row with names. Named columns are matched by name, and bare
    ones by position. A column whose name is not in ``used`` may be absent. Derived columns
    are never read from ``X``, but worked out from their sources.
    """
    if not features:  # an ensemble of users' own models, which read X for themselves
        return np.empty((len(X) if isinstance(X, Dataset) else read_rows(X).rows, 0))
    if features[-1].formula is not None:
        return with_derived(to_matrix(X, originals(features), used), features, used)
    if _is_plain(X, features):
        return np.ascontiguousarray(X, dtype=float)
    with contextlib.suppress(KeyError, OverflowError, TypeError, ValueError):
        if (row := _only_row(X)) is not None:
            return _from_row(row, features, used)  # if this fails, the slow path below says why

    if isinstance(X, Dataset):
        table = _positions_in(X, features)
    else:
        table = read_rows(X)
        refuse_reordered_series(table)
    if not table.rows and not table.columns:
        return np.empty((0, len(features)))

    position = {feature.name: j for j, feature in enumerate(features)}
    table = _with_model_names(table, list(position))
    columns = np.zeros((len(features), table.rows))

    def fill(name: str) -> None:
        j = position[name]
        needed = used is None or name in used
        column = _needed_column(table, name) if needed else table.columns.get(name)
        if column is None:
            return
        if isinstance(X, Dataset):
            columns[j] = _recoded(X, column, features[j])
        else:
            columns[j] = _places(read_cells(column, f"Column {name!r}"), features[j])

    for_each_column(position, fill)
    return np.ascontiguousarray(columns.T)


def with_derived(
    given: Array, features: tuple[Feature, ...], used: Set[str] | None = None
) -> Array:
    """The matrix for ``features``, given the one for their original columns."""
    matrix = np.zeros((len(given), len(features)))
    matrix[:, : given.shape[1]] = given
    work_out(matrix, features, used)
    return matrix


def work_out(matrix: Array, features: tuple[Feature, ...], names: Set[str] | None) -> None:
    """Fill in the derived columns that have a source among ``names``, or else all of them."""
    position = {feature.name: j for j, feature in enumerate(features)}
    for formula in formulas_of(features):
        if names is None or not names.isdisjoint(formula.sources):
            sources = [matrix[:, position[name]] for name in formula.sources]
            matrix[:, position[formula.name]] = formula.evaluate(*sources)


def _positions_in(data: Dataset, features: tuple[Feature, ...]) -> Table:
    """A table of the positions of a data set's columns. Derived ones count only if asked for."""
    asked = {feature.name for feature in features}
    own = enumerate(data.features)
    return Table({f.name: j for j, f in own if f.formula is None or f.name in asked}, len(data))


def encoded_like(X: Any, features: tuple[Feature, ...]) -> list[Encoded]:
    """A table's columns, read as a model of these features reads them.

    Such a model can't tell a column's unseen levels apart, so they become one.
    """
    encoded = []
    for feature, places in zip(features, to_matrix(X, features).T, strict=True):
        own = with_gaps(feature, bool(np.isnan(places).any()))
        if own.kind != "category":
            encoded.append(Encoded(own, np.ascontiguousarray(places)))
            continue
        if (places == len(own.levels)).any():
            unseen = max(map(str, own.levels), default="") + "?"  # which sorts after every level
            own = attrs.evolve(own, levels=(*own.levels, unseen))
        encoded.append(Encoded(own, np.nan_to_num(places + 1).astype(np.int32)))
    return encoded


def _recoded(data: Dataset, j: int, feature: Feature) -> Array:
    """A data set's column, encoded for a model's feature.

    If the column has all of the model's levels, its other levels are unseen, not misspelt.
    """
    own = data.features[j]
    if own is feature or own == feature:
        return data.columns.decode(j)
    is_unordered = own.kind == feature.kind == "category" and not feature.ordered
    if is_unordered and feature.positions.keys() <= own.positions.keys():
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
    table = _with_model_names(table, names)
    return for_each_column(names, lambda name: _needed_column(table, name))


def _is_plain(X: Any, features: tuple[Feature, ...]) -> bool:
    """Whether ``X`` is an array of numbers that needs no reading."""
    fits = type(X) is np.ndarray and X.dtype.char in _PLAIN and X.shape[1:] == (len(features),)
    return fits and all(feature.kind == "number" for feature in features)


def _only_row(X: Any) -> Mapping[Any, Any] | None:
    """The values by name, if ``X`` is one row that has names, or a table of only that."""
    if type(X) is list and len(X) == 1:
        return named_row(X[0])
    if hasattr(type(X), "columns") and getattr(X, "shape", [0])[0] == 1:
        return first_row(X)
    return named_row(X) if is_one_row(X) else None


def _from_row(
    row: Mapping[str, Any], features: tuple[Feature, ...], used: Set[str] | None
) -> Array:
    """One row, without the cost of making a column of each value."""
    places = []
    # A model that was trained on an array may have to match by position, as only the slow path can.
    all_needed = used is None or features[0].name == "x0"
    for feature in features:
        cell = row.get(feature.name)
        place: float | None
        if type(cell) is str:
            place = feature.positions.get(cell)
        elif type(cell) in _NUMBERS and feature.kind == "number":
            place = cell
        else:
            place = None
        if place is None:  # it is neither a known level nor a plain number
            if feature.name not in row and (all_needed or feature.name in (used or ())):
                raise KeyError(feature.name)
            place = place_of(as_label(cell, feature.name), feature)
        places.append(place)
    return np.fromiter(places, float, len(places))[None]


def _with_model_names(table: Table, names: Sequence[str]) -> Table:
    """The table, with the model's names given by position if either has none of its own."""
    if table.named and not _goes_by_position(table, list(names)):
        return table
    if len(table.columns) != len(names):
        raise ValueError(
            f"X has {len(table.columns)} columns, but the model has {len(names)}. "
            f"Pass named columns, or exactly these in order: {list(names)[:20]}."
        )
    renamed = dict(zip(table.columns, names, strict=True))
    columns = {renamed[name]: column for name, column in table.columns.items()}
    lacking = {renamed[name]: row for name, row in table.lacking.items()}
    return Table(columns, table.rows, lacking=lacking)


def _goes_by_position(table: Table, names: list[str]) -> bool:
    """Whether the model was trained on an array, and the table's names are no help.

    Names that could be matched either way are refused.
    """
    theirs = table.columns.keys()
    width = len(names)
    if names != default_names(width) or theirs >= set(names):
        return False
    counts_from_1 = "x0" not in theirs and f"x{width}" in theirs
    unrelated = len(theirs) == width and theirs.isdisjoint(names)
    if table.has_order and (unrelated or list(theirs) == default_names(width + 1)[1:]):
        return True
    elsewhere = [name for name, own in zip(names, theirs, strict=False) if own != name]
    moved = table.has_order and len(theirs) == width and not theirs.isdisjoint(elsewhere)
    if unrelated or counts_from_1 or moved:
        raise ValueError(
            f"X has the columns {list(theirs)[:20]}, but the model knows only {names[:20]}, as "
            "it was trained on an array. Pass an array in that order, or use those names."
        )
    return False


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
    """A column as the numbers that splits compare. ``place`` encodes each distinct label."""
    title = f"Column {feature.name!r}"
    if isinstance(cells, Measurements) and cells.kind == feature.kind:
        return as_numbers(cells, title)
    labels = as_labels(cells, title)
    places = np.array([place(label, feature) for label in labels.levels], dtype=float)
    return places[labels.index]
