"""What a model answers when one or two columns are changed and the others are left as they are."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any, ClassVar, Self, overload

import attrs
import numpy as np

from puretree import checks
from puretree.data.cells import as_labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.lookup import place_of
from puretree.data.matrix import matching_columns, work_out
from puretree.data.tables import Table, find_name, read_rows
from puretree.inspection.grids import as_array, cell_of, default_grid, given_grid, is_all_trees
from puretree.inspection.leaf_shares import means_by_leaves
from puretree.inspection.sweep import means_by_sweep
from puretree.inspection.varied import varied_column
from puretree.inspection.wording import output_position, quantity
from puretree.prediction.flat import flatten
from puretree.prediction.outputs import aligned
from puretree.prediction.predict import as_model
from puretree.prediction.query import Query
from puretree.prediction.routes import sums_of
from puretree.records.derived import formulas_of, originals
from puretree.records.ensemble import Member, Model
from puretree.records.schema import Feature, Label, in_order
from puretree.values import Array, Value, changed, floats


class Probe:
    """Asks a model, or one of its members, about the same rows with some columns changed.

    The rows are read once, so that a question costs no more than its prediction. They may lack
    the columns that are not ``needed``. Columns that are derived from a changed one follow it.
    """

    def __init__(
        self, model: Model, member: Member, X: Any, features: tuple[Feature, ...], needed: Set[str]
    ) -> None:
        self._member = member
        self._classes = model.classes
        self._query = Query(X, features, used=needed)
        self.matrix = self._query.matrix.copy()
        self._query.matrix = self.matrix
        # Trees read the matrix, but another library's model reads the table for itself.
        self._table = None if is_all_trees(member) else _named_table(X, features)

    def unchanged(self) -> Array:
        return aligned(self._member, self._classes, self._query)

    def shuffled(self, column: int, order: Array) -> Array:
        name = self._query.features[column].name
        cells = {} if self._table is None else {name: self._table.columns[name][order]}
        return self._changed({column: self.matrix[order, column]}, cells)

    def fixed(self, numbers: Mapping[int, float]) -> Array:
        """The outputs with one value in every row of each of some columns, as trees read it."""
        cells = {}
        if self._table is not None:
            for column, number in numbers.items():
                feature = self._query.features[column]
                cell = as_array(feature, (cell_of(feature, number),))
                cells[feature.name] = cell.repeat(len(self.matrix))
        return self._changed(numbers, cells)

    def on_other_rows(self, rows: int, numbers: Mapping[int, Array | float]) -> Array:
        """The outputs for rows of just these columns, from trees that read no others."""
        self._query.matrix = np.zeros((rows, self.matrix.shape[1]))
        self._set(numbers)
        outputs = self.unchanged()
        self._query.matrix = self.matrix
        return outputs

    def _changed(self, numbers: Mapping[int, Array | float], cells: Mapping[str, Array]) -> Array:
        """The outputs with columns replaced: by ``numbers`` for trees, and else by ``cells``."""
        own_numbers = {column: self.matrix[:, column].copy() for column in numbers}
        own_table = self._query.X
        self._set(numbers)
        if self._table is not None:
            columns: dict[str, Any] = {**self._table.columns, **cells}
            self._query.X = columns if self._table.named else np.column_stack([*columns.values()])
        outputs = self.unchanged()
        self._set(own_numbers)
        self._query.X = own_table
        return outputs

    def _set(self, numbers: Mapping[int, Array | float]) -> None:
        features = self._query.features
        for column, own in numbers.items():
            self._query.matrix[:, column] = own
        work_out(self._query.matrix, features, {features[column].name for column in numbers})


def _named_table(X: Any, features: tuple[Feature, ...]) -> Table:
    """The table, with the columns that match ``features`` under their names."""
    table = read_rows(X.X if isinstance(X, Dataset) else X)
    matched = matching_columns(table, [feature.name for feature in originals(features)])
    return attrs.evolve(table, columns={**table.columns, **matched} if table.named else matched)


class _Dependence(Value):
    """What the results for one column and for two share: the classes or outputs come last."""

    __slots__ = ()
    _grid_axes: ClassVar[int]  # how many of the axes of ``values`` belong to the grid
    values: Array
    classes: tuple[Label, ...] | None
    label: Label | None

    @property
    def quantity(self) -> str:
        scale = "prediction" if self.classes is None else "probability"
        return quantity(scale, self.classes, self.label)

    def of(self, label: Label) -> Self:
        """The values for one class, or for the output at one position."""
        if label == self.label:
            return self
        if self.label is not None:
            raise ValueError(
                f"These values describe the {self.quantity} alone. "
                f"Call pt.partial_dependence with label={label!r}, or with none."
            )
        outputs = math.prod(self.values.shape[self._grid_axes :])
        k = output_position(self.classes, outputs, label)
        label = k if self.classes is None else self.classes[k]
        return changed(self, values=floats(self.values[..., k]), label=label)


@attrs.frozen(eq=False, repr=False)
class PartialDependence(_Dependence):
    """The model's mean answer, were every row to have each value of ``grid`` in ``column``.

    ``values`` has an entry for each of those, and then for each of ``classes`` or outputs if it
    describes several. If it describes one of them, that is ``label``.
    """

    _grid_axes: ClassVar[int] = 1
    column: Feature
    points: tuple[Label | None, ...]
    values: Array = attrs.field(converter=floats)
    classes: tuple[Label, ...] | None
    label: Label | None = None

    @property
    def grid(self) -> Array:
        """The ``points`` as an array. Missing is NaN among numbers and ``None`` elsewhere."""
        return as_array(self.column, self.points)

    def __repr__(self) -> str:
        return (
            f"PartialDependence({self.quantity} on {self.column.name!r}, shape {self.values.shape})"
        )


@attrs.frozen(eq=False, repr=False)
class TwoWayDependence(_Dependence):
    """The model's mean answer, were every row to have each pair of values in two ``columns``.

    ``values[i, j]`` is the answer at ``grid[0][i]`` and ``grid[1][j]``. The other fields are as in
    ``PartialDependence``.
    """

    _grid_axes: ClassVar[int] = 2
    columns: tuple[Feature, ...]
    points: tuple[tuple[Label | None, ...], ...]
    values: Array = attrs.field(converter=floats)
    classes: tuple[Label, ...] | None
    label: Label | None = None

    @property
    def grid(self) -> tuple[Array, ...]:
        """Each column's ``points`` as an array."""
        return tuple(map(as_array, self.columns, self.points))

    def __repr__(self) -> str:
        names = " and ".join(repr(column.name) for column in self.columns)
        return f"TwoWayDependence({self.quantity} on {names}, shape {self.values.shape})"


@overload
def partial_dependence(
    model: Model,
    data: Any,
    column: str | int,
    *,
    grid: int | Iterable[Any] = 50,
    label: Label | None = None,
    progress: checks.Progress = None,
) -> PartialDependence: ...


@overload
def partial_dependence(
    model: Model,
    data: Any,
    column: tuple[str | int, str | int] | list[Any],
    *,
    grid: int | Iterable[Any] = 50,
    label: Label | None = None,
    progress: checks.Progress = None,
) -> TwoWayDependence: ...


def partial_dependence(
    model: Model,
    data: Any,
    column: str | int | Sequence[str | int],
    *,
    grid: int | Iterable[Any] = 50,
    label: Label | None = None,
    progress: checks.Progress = None,
) -> PartialDependence | TwoWayDependence:
    """The mean prediction or probabilities on ``data``, as a column is set to each of a grid.

    ``data`` is a table, or a data set whose weights count. ``grid`` lists the values, or says how
    many to take from the data at most: its commonest levels, or its quantiles and any other values
    that the model tells from those.

    ``column`` may be a pair of columns. Then ``grid`` is one number for both, or a pair of grids.

    >>> from puretree import grow, regression
    >>> data = regression({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 4, 5])
    >>> found = partial_dependence(grow(data), data, "a")
    >>> found.grid.tolist(), found.values.tolist()
    ([0.0, 1.0], [0.5, 4.5])
    >>> partial_dependence(grow(data), data, ("a", "b")).values.tolist()
    [[0.0, 1.0], [4.0, 5.0]]
    """
    model = as_model(model)
    if _is_listed(column):
        grids = dict(zip(pair_positions(model, column, "column"), _two_grids(grid), strict=True))
    else:
        grids = {column_position(model, column): grid}
    given = {j: list(own) for j, own in grids.items() if _is_listed(own)}
    features = with_levels(model, data, {j: given.get(j) for j in grids})
    needed = model.columns_used | {features[j].name for j in grids}
    probe = Probe(model, model, data, features, needed)
    weights = data.weights if isinstance(data, Dataset) else np.ones(len(probe.matrix))
    if not len(weights):
        raise ValueError("data has no rows to average over. Pass at least one.")

    numbers = {}
    for j in grids:
        if j in given:
            numbers[j] = given_grid(features[j], given[j])
        else:
            most = checks.whole("grid", grids[j], 1)
            numbers[j] = default_grid(model, features[j], probe.matrix[:, j], weights, most)

    means = _mean_outputs(model, probe, weights, numbers, progress)
    single = model.classes is None and means.shape[-1] == 1
    values = means[..., 0] if single else means
    columns = tuple(features[j] for j in grids)
    points = tuple(tuple(cell_of(features[j], x) for x in numbers[j].tolist()) for j in grids)
    found: PartialDependence | TwoWayDependence
    if len(columns) == 1:
        found = PartialDependence(columns[0], points[0], values, model.classes)
    else:
        found = TwoWayDependence(columns, points, values, model.classes)
    return found if label is None else found.of(label)


def _mean_outputs(
    model: Model,
    probe: Probe,
    weights: Array,
    numbers: Mapping[int, Array],
    progress: checks.Progress,
) -> Array:
    """The mean outputs at each combination of the columns' ``numbers``, by the quickest way."""
    names = {model.features[j].name for j in numbers}
    is_pair = len(numbers) == 2
    if is_pair and is_all_trees(model) and model.columns_used <= names:
        return _on_the_grid_alone(probe, numbers, progress)

    mixes_columns = any(
        len(set(formula.sources)) > 1 and not names.isdisjoint(formula.sources)
        for formula in model.formulas
    )
    if sums_of(model) is not None and not mixes_columns:
        flat = flatten(model)
        varied = [varied_column(model, j, own) for j, own in numbers.items()]
        if is_pair and flat.link == "identity" and flat.final is None:
            return means_by_leaves(model, probe.matrix, weights, varied, progress)
        if flat.baseline:
            return means_by_sweep(model, probe.matrix, weights, varied, progress)
    return _by_brute_force(probe, weights, numbers, progress)


def _by_brute_force(
    probe: Probe, weights: Array, numbers: Mapping[int, Array], progress: checks.Progress
) -> Array:
    """The definition: predict all the rows at each point of the grid, and take the mean."""
    points = list(itertools.product(*numbers.values()))
    means = []
    for i in checks.watched(range(len(points)), progress):
        outputs = probe.fixed(dict(zip(numbers, points[i], strict=True)))
        means.append(np.average(outputs, axis=0, weights=weights))
    return np.reshape(means, (*map(len, numbers.values()), -1))


def _on_the_grid_alone(
    probe: Probe, numbers: Mapping[int, Array], progress: checks.Progress
) -> Array:
    """A model that reads no other column gives every row the same answer, so needs no mean."""
    (first, across), (second, up) = numbers.items()
    lines = [
        probe.on_other_rows(len(up), {first: across[i], second: up})
        for i in checks.watched(range(len(across)), progress)
    ]
    return np.array(lines)


def _is_listed(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _two_grids(grid: Any) -> list[Any]:
    grids = list(grid) if _is_listed(grid) else [grid, grid]
    if len(grids) != 2:
        raise ValueError(
            f"grid={grids!r:.80} is not a grid for each of two columns. Pass one number for both, "
            "or a pair of numbers or lists, such as grid=(20, [0, 1, 2])."
        )
    return grids


def pair_positions(model: Model, columns: Any, option: str) -> list[int]:
    """Where two different columns, given by name or position, stand among the model's."""
    is_in_order = _is_listed(columns) and not isinstance(columns, set | frozenset)
    positions = [column_position(model, column) for column in columns] if is_in_order else []
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(
            f"{option}={columns!r:.80} is not a pair of different columns. "
            "Pass a tuple of two names or positions."
        )
    return positions


def column_position(model: Model, column: object) -> int:
    for formula in formulas_of(model.all_features):
        if column in (formula, formula.name):
            raise ValueError(
                f"column={formula.name!r} is derived, so it can't vary by itself. "
                f"Pass one of its sources, {list(formula.sources)[:20]}."
            )
    names = [feature.name for feature in model.features]
    if isinstance(column, Integral) and str(column) not in names:
        return checks.whole("column", column, 0, len(names) - 1)
    return names.index(find_name(names, str(column), "column names"))


def with_levels(
    model: Model, data: Any, grids: Mapping[int, list[Any] | None]
) -> tuple[Feature, ...]:
    """The model's columns, with the levels to be tried in those that ``grids`` has a key for."""
    return tuple(
        _with_new_levels(model, j, data, grids[j]) if j in grids else feature
        for j, feature in enumerate(model.all_features)
    )


def _with_new_levels(model: Model, j: int, data: Any, grid: list[Any] | None) -> Feature:
    """The column, with any levels of ``data`` that the model lacks and that are to be tried.

    A model holds only the levels that it was trained on, and none of a column that it doesn't use.
    """
    feature = model.features[j]
    if feature.kind != "category" or feature.ordered or (feature.levels and grid is None):
        return feature
    table = read_rows(data.X if isinstance(data, Dataset) else data)
    if feature.name not in table.columns:
        table = _named_table(data, model.features)
    labels = as_labels(read_cells(table.columns[feature.name], feature.name), feature.name).levels
    new = in_order(
        x for x in labels if x is not None and place_of(x, feature) == len(feature.levels)
    )
    if feature.levels:
        new = tuple(level for level in new if level in (grid or ()))
    return attrs.evolve(feature, levels=(*feature.levels, *new))
