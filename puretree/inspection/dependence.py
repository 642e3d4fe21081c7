"""What a model answers when one column is changed and the others are left as they are."""

from collections.abc import Iterable, Iterator, Set
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree._engine.routing.in_numpy import cells_of, goes_left, pairs
from puretree.data.cells import as_labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.lookup import place_of
from puretree.data.matrix import matching_columns, to_matrix, work_out
from puretree.data.tables import Table, find_name, read_rows
from puretree.inspection.wording import output_position, quantity
from puretree.prediction.flat import base_models, flatten
from puretree.prediction.outputs import aligned, finished
from puretree.prediction.predict import as_model
from puretree.prediction.query import Query
from puretree.prediction.routes import (
    leaves_in_each_tree,
    router,
    routes_of,
    sums_of,
    thresholds_of,
)
from puretree.records.derived import formulas_of, originals
from puretree.records.ensemble import Member, Model
from puretree.records.schema import Feature, Label, from_number, in_order
from puretree.records.tree import Tree
from puretree.values import Array, Value, floats, read_only

_LEAVES_HELD = 2**22  # rows times trees in one block of a sweep, which bounds its memory


class Probe:
    """Asks a model, or one of its members, about the same rows with one column changed.

    The rows are read once, so that a question costs no more than its prediction. They may lack
    the columns that are not ``needed``. Columns that are derived from the changed one follow it.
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
        self._table = None if _is_all_trees(member) else _named_table(X, features)

    def unchanged(self) -> Array:
        return aligned(self._member, self._classes, self._query)

    def shuffled(self, column: int, order: Array) -> Array:
        name = self._query.features[column].name
        cells = None if self._table is None else self._table.columns[name][order]
        return self._changed(column, self.matrix[order, column], cells)

    def fixed(self, column: int, number: float) -> Array:
        """The outputs with one value in every row of the column. Trees read it as ``number``."""
        if self._table is None:
            return self._changed(column, number, None)
        feature = self._query.features[column]
        numeric = feature.kind == "number"
        cells = np.array([number]) if numeric else np.array([_cell(feature, number)], object)
        return self._changed(column, number, cells.repeat(len(self.matrix)))

    def _changed(self, column: int, numbers: Array | float, cells: Array | None) -> Array:
        """The outputs with the column replaced: by ``numbers`` for trees, and else by ``cells``."""
        own_numbers = self.matrix[:, column].copy()
        own_table = self._query.X
        name = self._query.features[column].name
        self._set(column, numbers)
        if self._table is not None:
            columns: dict[str, Any] = {**self._table.columns, name: cells}
            self._query.X = columns if self._table.named else np.column_stack([*columns.values()])
        outputs = self.unchanged()
        self._set(column, own_numbers)
        self._query.X = own_table
        return outputs

    def _set(self, column: int, numbers: Array | float) -> None:
        features = self._query.features
        self.matrix[:, column] = numbers
        work_out(self.matrix, features, {features[column].name})


def _is_all_trees(model: Member) -> bool:
    return all(isinstance(member, Tree) for member in base_models(model))


def _named_table(X: Any, features: tuple[Feature, ...]) -> Table:
    """The table, with the columns that match ``features`` under their names."""
    table = read_rows(X.X if isinstance(X, Dataset) else X)
    matched = matching_columns(table, [feature.name for feature in originals(features)])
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
    many to take from the data at most: its commonest levels, or its quantiles and any other values
    that the model tells from those.

    >>> from puretree import grow, regression
    >>> data = regression({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 4, 5])
    >>> found = partial_dependence(grow(data), data, "a")
    >>> found.grid.tolist(), found.values.tolist()
    ([0.0, 1.0], [0.5, 4.5])
    """
    j = _column_position(as_model(model), column)
    chosen = None if isinstance(grid, str) or not isinstance(grid, Iterable) else list(grid)
    feature = _with_levels(model, j, data, chosen)
    features = (*model.all_features[:j], feature, *model.all_features[j + 1 :])
    probe = Probe(model, model, data, features, model.columns_used | {feature.name})
    weights = data.weights if isinstance(data, Dataset) else np.ones(len(probe.matrix))
    if not len(weights):
        raise ValueError("data has no rows to average over. Pass at least one.")

    if chosen is None:
        numbers = _default_grid(
            model, feature, probe.matrix[:, j], weights, checks.whole("grid", grid, 1)
        )
    else:
        numbers = _given_grid(feature, chosen)

    flat = flatten(model)
    is_sum_of_trees = flat.baseline and sums_of(model)
    if is_sum_of_trees and not _is_source(model, feature):
        means = np.zeros((len(numbers), model.outputs or 0))
        for i, rows, total in _sweep(model, probe.matrix, j, numbers, progress):
            means[i] += (weights[rows, None] * finished(flat, total)).sum(axis=0)
        means /= weights.sum()
    else:
        answers = (
            probe.fixed(j, numbers[i]) for i in checks.watched(range(len(numbers)), progress)
        )
        means = np.array([np.average(each, axis=0, weights=weights) for each in answers])

    points = tuple(_cell(feature, number) for number in numbers.tolist())
    single = model.classes is None and len(means[0]) == 1
    values = np.ravel(means) if single else means
    found = PartialDependence(feature, points, values, model.classes)
    return found if label is None else found.of(label)


def _is_source(model: Model, feature: Feature) -> bool:
    return any(feature.name in formula.sources for formula in model.formulas)


def _column_position(model: Model, column: str | int) -> int:
    for formula in formulas_of(model.all_features):
        if formula.name == column:
            raise ValueError(
                f"column={column!r} is derived, so it can't vary by itself. "
                f"Pass one of its sources, {list(formula.sources)[:20]}."
            )
    names = [feature.name for feature in model.features]
    if isinstance(column, Integral) and str(column) not in names:
        return checks.whole("column", column, 0, len(names) - 1)
    return names.index(find_name(names, str(column), "column names"))


def _with_levels(model: Model, j: int, data: Any, grid: list[Any] | None) -> Feature:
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


def _default_grid(model: Model, feature: Feature, cells: Array, weights: Array, most: int) -> Array:
    """Every value of the column; or if there are too many, its commonest levels or quantiles."""
    is_category = feature.kind == "category"
    known = (cells < len(feature.levels) if is_category else np.isfinite(cells)) & (weights > 0)
    if not known.any():
        raise ValueError(
            f"Column {feature.name!r} has no value in this data that the model knows. "
            "Pass the values to try as grid=."
        )
    values, which = np.unique(cells[known], return_inverse=True)
    totals = np.bincount(which, weights[known])
    if len(values) <= most or is_category:
        return np.sort(values[np.argsort(-totals, kind="stable")[:most]])
    has_known_cuts = _is_all_trees(model) and not _is_source(model, feature)
    cuts = thresholds_of(model, feature.name) if has_known_cuts else values
    return values[_grid_positions(cuts.searchsorted(values, "right"), totals, most)]


def _grid_positions(ranges: Array, totals: Array, most: int) -> Array:
    """Positions among sorted values, which a model tells apart only if their ``ranges`` differ.

    They are evenly spaced quantiles, so that no outlier stretches the grid. But quantiles that
    share a range, as those of a column of mostly zeros do, give way to ranges that have none.
    """
    middles = (np.arange(most) + 0.5) / most
    places: Array = np.arange(len(totals))
    quantiles: Array = np.quantile(places, middles, weights=totals, method="inverted_cdf")
    reached, first = np.unique(ranges[quantiles], return_index=True)
    occupied, starts, sizes = np.unique(ranges, return_index=True, return_counts=True)
    missed = (starts + sizes // 2)[~np.isin(occupied, reached)]

    # One quantile for each range comes first, then ranges that have none, then the other quantiles.
    chosen: Array = quantiles[first]
    for more in (missed, np.setdiff1d(quantiles, chosen)):
        spaced = np.linspace(len(more) - 1, 0, min(most - len(chosen), len(more)))
        chosen = np.union1d(chosen, more[spaced.round().astype(int)])
    return chosen


def _given_grid(feature: Feature, grid: list[Any]) -> Array:
    """A user's values as trees read them."""
    if not grid:
        raise ValueError("grid is empty. Pass at least one value, or how many to take.")
    numbers = to_matrix({feature.name: grid}, (feature,))[:, 0]
    for number, given in zip(numbers, grid, strict=True):
        if feature.kind == "category" and number == len(feature.levels):
            raise ValueError(
                f"grid holds {given!r}, which is not a level of {feature.name!r}. "
                f"Pass some of {list(feature.levels)!r:.400}."
            )
    return numbers


def _cell(feature: Feature, number: float) -> Label | None:
    """The value in a table that trees read as ``number``."""
    if np.isnan(number):
        return None
    if feature.kind == "category":
        return feature.levels[int(number)]
    return from_number(number, feature.kind)


def _sweep(
    model: Model, matrix: Array, j: int, numbers: Array, progress: checks.Progress
) -> Iterator[tuple[int, slice, Array]]:
    """For each of the ``numbers`` in column ``j``: its position, some rows, and their scores.

    From one number to the next, few splits flip to their other side. Only the rows below those are
    routed again, and their raw scores updated.
    """
    routes = routes_of(model)
    sums = sums_of(model)
    assert sums is not None
    flipped = _flipped_splits(model, j, numbers)
    step = 1 + _LEAVES_HELD // len(routes.roots)
    walk = router(routes, len(matrix)).walk
    starts = range(0, len(matrix), step)
    for task in checks.watched(range(len(starts) * len(numbers)), progress):
        b, i = divmod(task, len(numbers))
        rows = slice(starts[b], starts[b] + step)
        block = matrix[rows]
        block[:, j] = numbers[i]
        if i == 0:
            leaves = (leaves_in_each_tree(model, block) + routes.roots[:, None]).astype(np.int32)
            scores = np.zeros((len(block), sums.width))
            for slots, own in zip(sums.slots, leaves, strict=True):
                scores[:, slots[0] : slots[-1] + 1] += sums.values.take(own, axis=0)
        else:
            tree, top, last = flipped[i - 1]
            before = leaves[tree]
            # In preorder, a subtree is the nodes from its top to its last.
            below = np.flatnonzero((top[:, None] < before) & (before <= last[:, None]))
            split = below // len(block)
            row = below - split * len(block)
            after = walk(routes, block, top.astype(np.intp)[split], row)
            change = sums.values.take(after, axis=0) - sums.values.take(before.take(below), axis=0)
            places = sums.slots[tree].take(split, axis=0) + sums.width * row[:, None]
            scores += np.bincount(places.ravel(), change.ravel(), scores.size).reshape(scores.shape)
            leaves.put((tree * len(block))[split] + row, after)
        yield i, rows, scores


def _flipped_splits(model: Model, j: int, numbers: Array) -> list[Array]:
    """For each step from one of the ``numbers`` to the next, the topmost splits that flip.

    An array has three rows: the splits' trees, their nodes, and the last nodes of their subtrees.
    """
    routes = routes_of(model)
    splits = np.flatnonzero((routes.column == j) & (routes.right != np.arange(len(routes.right))))
    last = splits
    while (routes.right[last] != last).any():
        last = routes.right[last]
    nodes = np.array([routes.roots.searchsorted(splits, "right") - 1, splits, last], np.int32)

    rows = numbers[:, None].repeat(routes.columns, axis=1)
    node, row = pairs(splits, len(rows))
    left = goes_left(routes, *cells_of(routes, rows), node, row * routes.columns)

    flipped = []
    for flips in np.diff(left.reshape(len(splits), len(rows))).T:
        covered = np.maximum.accumulate(np.append(-1, last[flips]))[:-1]
        is_topmost = splits[flips] > covered
        flipped.append(nodes[:, flips][:, is_topmost])
    return flipped
