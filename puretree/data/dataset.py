"""``Dataset``: a table, its targets and its weights, encoded once and frozen."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.data import consistency
from puretree.data.cells import Cells, Labels, Ordered, read_cells
from puretree.data.columns import Columns, pack
from puretree.data.encoding import encode
from puretree.data.tables import Table, find_column, pandas_index, read_table, refuse_reordered
from puretree.data.targets import read_classes, read_targets, read_weights
from puretree.records.schema import Feature, Label, from_number, label_array
from puretree.values import Array, FrozenDict, Value, as_tuple, floats, integers, read_only


@attrs.frozen
class Source:
    """The table that a data set was made from, for lining up group labels with it later.

    It plays no part in whether two data sets are equal.
    """

    rows: int = attrs.field(eq=False)
    pandas_index: Any = attrs.field(default=None, eq=False, repr=False)


@attrs.frozen(eq=False, repr=False)
class Dataset(Value):
    """What a learner learns from. Make one with ``classification`` or ``regression``.

    Fields that don't fit together are refused, since the engine checks no bounds.
    """

    features: tuple[Feature, ...] = attrs.field(converter=as_tuple)
    classes: tuple[Label, ...] | None = attrs.field(converter=attrs.converters.optional(as_tuple))
    columns: Columns
    targets: Array = attrs.field(converter=read_only)  # positions in classes, or (rows, outputs)
    weights: Array = attrs.field(converter=floats)
    index: Array = attrs.field(converter=read_only)  # each row's position in the original table
    bins: Columns | None = None  # coarser codes that growth uses in place of ``columns``
    origin: Array = attrs.field(converter=read_only)  # equal for the copies that ``take`` makes
    target_names: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)  # if several
    source: Source = attrs.field()

    @origin.default
    def _origin_is_the_index(self) -> Array:
        return self.index

    @source.default
    def _source_ends_with_the_index(self) -> Source:
        return Source(int(self.index.max(initial=-1)) + 1)

    def __attrs_post_init__(self) -> None:
        consistency.check_features(self.features)
        rows = consistency.check_columns("columns", self.columns, self.features)
        if self.bins is not None:
            consistency.check_bins(self.bins, self.features, rows)
        consistency.check_weights(self.weights, rows)
        consistency.check_targets(self.targets, self.classes, self.target_names, rows)
        consistency.check_positions("index", self.index, rows, self.source.rows)
        consistency.check_positions("origin", self.origin, rows)
        as_stored = floats if self.classes is None else integers
        object.__setattr__(self, "targets", as_stored(self.targets))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def X(self) -> Mapping[str, Array]:
        """The columns by name. Missing is NaN among numbers and ``None`` elsewhere."""
        return FrozenDict({f.name: self._column(j) for j, f in enumerate(self.features)})

    @property
    def y(self) -> Array:
        """The labels, or the targets."""
        if self.classes is not None:
            return read_only(label_array(self.classes)[self.targets])
        return self.targets[:, 0] if self.targets.shape[1] == 1 else self.targets

    def _column(self, j: int) -> Array:
        if self.features[j].kind == "number":
            return read_only(self.columns.decode(j))
        labels = labels_of(self, j)
        return read_only(np.array(labels.levels, dtype=object)[labels.index])

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes)} classes"
        return f"Dataset({task}, {len(self)} rows, {len(self.features)} features)"


_FIELDS = tuple(attrs.fields_dict(Dataset))


def _assembled(fields: Mapping[str, Any]) -> Dataset:
    """A data set of read-only fields that are known to fit, without the cost of checking them."""
    data = object.__new__(Dataset)
    for name in _FIELDS:
        object.__setattr__(data, name, fields[name])
    return data


def _changed(data: Dataset, **changes: Any) -> Dataset:
    return _assembled({name: getattr(data, name) for name in _FIELDS} | changes)


def with_weights(data: Dataset, weights: Array) -> Dataset:
    """``data`` with weights that the caller vouches for, one for each row."""
    return _changed(data, weights=floats(weights))


def rows_at(data: Dataset, positions: Array) -> Dataset:
    """The rows at an array of positions."""

    def picked(values: Array, axis: int = 0) -> Array:
        return read_only(values.take(positions, axis))

    def narrowed(columns: Columns) -> Columns:
        return Columns(picked(columns.codes, 1), columns.offsets, columns.values, columns.greatest)

    return _changed(
        data,
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
        targets=picked(data.targets),
        weights=picked(data.weights),
        index=picked(data.index),
        origin=picked(data.origin),
    )


def columns_at(data: Dataset, positions: Sequence[int]) -> Dataset:
    """The columns at some distinct positions."""

    def narrowed(columns: Columns) -> Columns:
        spans = [slice(columns.offsets[j], columns.offsets[j + 1]) for j in positions]

        def picked(values: Array) -> Array:
            return np.concatenate([values[span] for span in spans])

        return Columns(
            codes=columns.codes.take(positions, axis=0),
            offsets=np.cumsum([0, *(span.stop - span.start for span in spans)]),
            values=picked(columns.values),
            greatest=None if columns.greatest is None else picked(columns.greatest),
        )

    return _changed(
        data,
        features=tuple(data.features[j] for j in positions),
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
    )


def cells_of(data: Dataset, j: int) -> Cells:
    """Column ``j`` as it was read."""
    if data.features[j].kind == "number":
        return Ordered("number", data.columns.decode(j))
    return labels_of(data, j)


def labels_of(data: Dataset, j: int) -> Labels:
    """Column ``j`` as the values that it was encoded from."""
    feature = data.features[j]
    used, index = np.unique(data.columns.decode(j), return_inverse=True)
    levels = [
        None
        if x != x
        else feature.levels[int(x)]
        if feature.levels
        else from_number(x, feature.kind)
        for x in used.tolist()
    ]
    return Labels(levels, index)


def as_dataset(data: object, name: str = "data") -> Dataset:
    """``data``, if it is a data set with something to learn from."""
    remedy = "Make one with pt.classification(X, y) or pt.regression(X, y)."
    data = checks.instance(name, data, Dataset, remedy)
    if not len(data):
        raise ValueError(f"{name} has no rows, as when a split sends none to one side. Keep a row.")
    if not data.weights.any():
        raise ValueError(f"Every row of {name} has weight zero. Keep a row of positive weight.")
    return data


def refuse_out_of_order(name: str, values: Any, data: Dataset) -> None:
    """Refuse a pandas series whose index names the rows of ``data`` in another order."""
    theirs = pandas_index(values)
    if theirs is not None and data.source.pandas_index is not None:
        refuse_reordered({"data": data.source.pandas_index[data.index], name: theirs})


def classification(
    X: Any, y: Any, *, weights: Any = None, categorical: Iterable[str | int] = ()
) -> Dataset:
    """A data set whose targets are classes.

    ``y`` and ``weights`` hold a value for each row, or name a column of ``X``. Text columns are
    categorical; ``categorical`` names others that are, such as numeric codes.

    >>> classification({"size": [1, 2, None], "kind": ["a", "b", "b"]}, "kind")
    Dataset(2 classes, 3 rows, 1 features)
    """
    table = _training_table(X)
    labels = {y: find_column(table, y, "y names")} if isinstance(y, str) else y
    classes, targets = read_classes(labels, table.rows)
    return _dataset(X, table, [y], classes, targets, weights, categorical)


def regression(
    X: Any, y: Any, *, weights: Any = None, categorical: Iterable[str | int] = ()
) -> Dataset:
    """A data set whose targets are numbers. ``y`` may have, or name, several columns.

    >>> regression([[1], [2], [3]], [0.5, 0.7, 0.2])
    Dataset(regression, 3 rows, 1 features)
    """
    table = _training_table(X)
    names = [y] if isinstance(y, str) else y
    if isinstance(y, str) or (isinstance(y, list | tuple) and _are_names(y, table)):
        y = {name: find_column(table, name, "y names") for name in names}
    else:
        names = []
    return _dataset(X, table, names, None, read_targets(y, table.rows), weights, categorical)


def _are_names(items: Any, table: Table) -> bool:
    texts = len(items) > 0 and all(isinstance(item, str) for item in items)
    return texts and (len(items) != table.rows or items[0] in table.columns)


def _training_table(X: Any) -> Table:
    if isinstance(X, Dataset):
        return Table(dict(X.X), len(X))
    table = read_table(X)
    if not table.rows:
        raise ValueError("X has no rows, so there is nothing to learn from. Pass at least one.")
    return table


def _dataset(
    X: Any,
    table: Table,
    targets_named: Iterable[Any],
    classes: tuple[Label, ...] | None,
    targets: Array,
    weights: Any,
    categorical: Iterable[str | int],
) -> Dataset:
    taken = {name for name in (*targets_named, weights) if isinstance(name, str)}
    if isinstance(weights, str):
        weights = {weights: find_column(table, weights, "weights names")}
    if isinstance(X, Dataset):
        kept = [j for j, feature in enumerate(X.features) if feature.name not in taken]
        weights = X.weights if weights is None else floats(read_weights(weights, table.rows))
        changes = {"classes": classes, "targets": read_only(targets), "weights": weights}
        return _changed(columns_at(X, kept), **changes)
    weights = read_weights(weights, table.rows)
    declared = _declared(categorical, table)
    encoded = [
        encode(name, read_cells(column, f"Column {name!r}"), name in declared)
        for name, column in table.columns.items()
        if name not in taken
    ]
    if not encoded:
        raise ValueError("X has no columns to split on. Pass at least one besides the target.")
    features = tuple(feature for feature, _, _ in encoded)
    columns = pack((codes, values) for _, codes, values in encoded)
    return Dataset(
        features,
        classes,
        columns,
        targets,
        weights,
        np.arange(table.rows),
        source=Source(table.rows, pandas_index(X)),
    )


def _declared(categorical: Iterable[str | int], table: Table) -> set[str]:
    """The names that ``categorical`` lists, by name or by position."""
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        categorical = [] if categorical is None else [categorical]
    names, declared = list(table.columns), set()
    for key in categorical:
        if not isinstance(key, str) and str(key) not in table.columns:
            key = names[checks.whole("categorical", key, 0, len(names) - 1)]
        find_column(table, str(key), "categorical names")
        declared.add(str(key))
    return declared
