"""What a model answers when one column is changed and the others are left as they are."""

from collections.abc import Iterable, Set
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.matrix import matching_columns, to_matrix
from puretree.data.tables import Table, read_rows
from puretree.inspection.wording import output_position, quantity
from puretree.prediction.flat import parts_of
from puretree.prediction.outputs import aligned
from puretree.prediction.predict import as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Feature, Label, from_number
from puretree.records.tree import Tree
from puretree.values import Array, Value, floats, read_only


class Probe:
    """Asks a model, or one of its members, about the same rows with one column changed.

    The rows are read once, so that a question costs no more than its prediction. They may lack
    the columns that are not ``needed``.
    """

    def __init__(self, model: Model, member: Member, X: Any, needed: Set[str]) -> None:
        self._member, self._classes = member, model.classes
        self._query = Query(X, model.features, used=needed)
        self.matrix = self._query.matrix = self._query.matrix.copy()
        # Trees read the matrix, but another library's model reads the table for itself.
        all_trees = all(isinstance(part, Tree) for part in parts_of(member))
        self._table = None if all_trees else _named_table(X, model.features)

    def columns_read(self) -> list[int]:
        """The positions of the columns that can change the answer."""
        features = self._query.features
        if self._table is not None:
            return list(range(len(features)))
        assert isinstance(self._member, Tree | Ensemble)
        names = self._member.columns_used
        return [j for j, feature in enumerate(features) if feature.name in names]

    def unchanged(self) -> Array:
        return aligned(self._member, self._classes, self._query)

    def shuffled(self, column: int, order: Array) -> Array:
        name = self._query.features[column].name
        cells = None if self._table is None else self._table.columns[name][order]
        return self._changed(column, self.matrix[order, column], cells)

    def fixed(self, column: int, number: float, cell: Label | None) -> Array:
        """With one value in every row: ``cell``, which trees read as ``number``."""
        if self._table is None:
            return self._changed(column, number, None)
        numeric = self._query.features[column].kind == "number"
        cells = np.array([number] if numeric else [cell], float if numeric else object)
        return self._changed(column, number, cells.repeat(len(self.matrix)))

    def _changed(self, column: int, numbers: Array | float, cells: Array | None) -> Array:
        own_numbers, own_table = self.matrix[:, column].copy(), self._query.X
        self.matrix[:, column] = numbers
        if self._table is not None:
            name = self._query.features[column].name
            columns: dict[str, Any] = {**self._table.columns, name: cells}
            self._query.X = columns if self._table.named else np.column_stack([*columns.values()])
        outputs = self.unchanged()
        self.matrix[:, column], self._query.X = own_numbers, own_table
        return outputs


def _named_table(X: Any, features: tuple[Feature, ...]) -> Table:
    """The table, with the columns that match ``features`` under their names."""
    table = read_rows(X.X if isinstance(X, Dataset) else X)
    matched = matching_columns(table, [feature.name for feature in features])
    return attrs.evolve(table, columns={**table.columns, **matched} if table.named else matched)


@attrs.frozen(eq=False, repr=False)
class PartialDependence(Value):
    """The model's mean answer, were every row to have each value of ``grid`` in ``column``.

    ``values`` has an entry for each of those, and then for each of ``classes`` or outputs if it
    describes several. If it describes one of them, that is ``label``.
    """

    column: Feature
    points: tuple[Label | None, ...]
    values: Array = attrs.field(converter=floats)
    classes: tuple[Label, ...] | None
    label: Label | None = None

    @property
    def grid(self) -> Array:
        """The ``points`` as an array. Missing is NaN among numbers and ``None`` elsewhere."""
        if self.column.kind == "number":
            return floats(self.points)
        return read_only(np.array(self.points, dtype=object))

    @property
    def quantity(self) -> str:
        scale = "prediction" if self.classes is None else "probability"
        return quantity(scale, self.classes, self.label)

    def of(self, label: Label) -> "PartialDependence":
        """The values for one class, or for the output at one position."""
        if label == self.label:
            return self
        if self.label is not None:
            raise ValueError(
                f"These values describe the {self.quantity} alone. "
                f"Call pt.partial_dependence with label={label!r}, or with none."
            )
        k = output_position(self.classes, np.size(self.values[0]), label)
        label = k if self.classes is None else self.classes[k]
        return attrs.evolve(self, values=self.values[:, k], label=label)

    def __repr__(self) -> str:
        return (
            f"PartialDependence({self.quantity} on {self.column.name!r}, shape {self.values.shape})"
        )


def partial_dependence(
    model: Model,
    data: Any,
    column: str | int,
    *,
    grid: int | Iterable[Any] = 50,
    label: Label | None = None,
    progress: checks.Progress = None,
) -> PartialDependence:
    """The mean prediction or probabilities on ``data``, as one column is set to each of a grid.

    ``data`` is a table, or a data set whose weights count. ``grid`` lists the values, or says how
    many to take from the data at most: its quantiles, or its commonest levels.

    >>> from puretree import grow, regression
    >>> data = regression({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 4, 5])
    >>> found = partial_dependence(grow(data), data, "a")
    >>> found.grid.tolist(), found.values.tolist()
    ([0.0, 1.0], [0.5, 4.5])
    """
    j = _column_position(as_model(model), column)
    feature = model.features[j]
    probe = Probe(model, model, data, model.columns_used | {feature.name})
    weights = as_dataset(data).weights if isinstance(data, Dataset) else np.ones(len(probe.matrix))
    if not len(weights):
        raise ValueError("data has no rows to average over. Pass at least one.")
    if isinstance(grid, str) or not isinstance(grid, Iterable):
        numbers = _usual_values(feature, probe.matrix[:, j], weights, checks.whole("grid", grid, 1))
        points = [_cell(feature, number) for number in numbers]
    else:
        numbers, points = _chosen_values(feature, list(grid))
    means = [
        np.average(probe.fixed(j, numbers[i], points[i]), axis=0, weights=weights)
        for i in checks.watched(range(len(points)), progress)
    ]
    single = model.classes is None and len(means[0]) == 1
    values = np.ravel(means) if single else np.array(means)
    found = PartialDependence(feature, tuple(points), values, model.classes)
    return found if label is None else found.of(label)


def _column_position(model: Model, column: str | int) -> int:
    positions = {feature.name: j for j, feature in enumerate(model.features)}
    if isinstance(column, Integral) and str(column) not in positions:
        return checks.whole("column", column, 0, len(positions) - 1)
    if str(column) not in positions:
        raise ValueError(
            f"The model has no column {column!r}. Pass one of {list(positions)!r:.400}."
        )
    return positions[str(column)]


def _usual_values(feature: Feature, numbers: Array, weights: Array, most: int) -> list[float]:
    """Every value that the column has, or else its commonest levels or evenly spaced quantiles."""
    is_category = feature.kind == "category"
    known = numbers < len(feature.levels) if is_category else np.isfinite(numbers)
    known &= weights > 0
    if not known.any():
        raise ValueError(
            f"Column {feature.name!r} has no value in this data that the model knows. "
            "Pass the values to try as grid=."
        )
    values, which = np.unique(numbers[known], return_inverse=True)
    totals = np.bincount(which, weights[known])
    if len(values) > most and is_category:
        values = values[np.argsort(-totals, kind="stable")[:most]]
    elif len(values) > most:
        middles = (np.arange(most) + 0.5) / most  # so that no outlier stretches the grid
        values = np.quantile(values, middles, weights=totals, method="inverted_cdf")
    return sorted(set(values.tolist()))


def _chosen_values(feature: Feature, grid: list[Any]) -> tuple[list[float], list[Label | None]]:
    """A user's values as trees read them, and as built-in values."""
    if not grid:
        raise ValueError("grid is empty. Pass at least one value, or how many to take.")
    numbers = to_matrix({feature.name: grid}, (feature,))[:, 0].tolist()
    for number, given in zip(numbers, grid, strict=True):
        if feature.kind == "category" and number == len(feature.levels):
            raise ValueError(
                f"grid holds {given!r}, which is not a level of {feature.name!r}. "
                f"Pass some of {list(feature.levels)!r:.400}."
            )
    return numbers, [_cell(feature, number) for number in numbers]


def _cell(feature: Feature, number: float) -> Label | None:
    if np.isnan(number):
        return None
    if feature.kind == "category":
        return feature.levels[int(number)]
    return from_number(number, feature.kind)
