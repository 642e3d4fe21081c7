"""``Dataset``: a table, its targets and its weights, encoded once and frozen."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.data import consistency
from puretree.data.arguments import (
    Roles,
    as_classes,
    as_targets,
    as_weights,
    assign_roles,
    encode_features,
    read_argument,
    refuse_target,
    repeated_rows,
)
from puretree.data.cells import Cells, Labels, Measurements
from puretree.data.columns import Columns
from puretree.data.encoding import as_columns
from puretree.data.tables import Table, column_names, pandas_index, read_table, refuse_reordered
from puretree.records.schema import Feature, Label, from_number, label_array
from puretree.values import (
    Array,
    FrozenDict,
    Value,
    as_tuple,
    assembled,
    changed,
    floats,
    integers,
    read_only,
)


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
        return FrozenDict(_Decoded(self))

    @property
    def y(self) -> Array:
        """The labels, or the targets."""
        if self.classes is not None:
            return read_only(label_array(self.classes)[self.targets])
        return self.targets[:, 0] if self.targets.shape[1] == 1 else self.targets

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes)} classes"
        return f"Dataset({task}, {len(self)} rows, {len(self.features)} features)"


class _Decoded(Mapping[str, Array]):
    """A data set's columns by name, each decoded when it is asked for."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._place = {feature.name: j for j, feature in enumerate(data.features)}

    def __getitem__(self, name: str) -> Array:
        cells = cells_of(self._data, self._place[name])
        if isinstance(cells, Measurements):
            return read_only(cells.values)
        return read_only(np.array(cells.levels, dtype=object)[cells.index])

    def __contains__(self, name: object) -> bool:
        return name in self._place

    def __iter__(self) -> Iterator[str]:
        return iter(self._place)

    def __len__(self) -> int:
        return len(self._place)


def with_weights(data: Dataset, weights: Array) -> Dataset:
    """``data`` with weights that the caller vouches for, one for each row."""
    return changed(data, weights=floats(weights))


def take(data: Dataset, rows: Any) -> Dataset:
    """The rows that positions, a boolean mask or a slice pick. Classes and levels all stay."""
    return rows_at(data, positions_of(as_dataset(data), rows, "rows"))


def positions_of(data: Dataset, rows: Any, name: str) -> Array:
    """The positions that a list of them, a boolean mask or a slice picks."""
    if pandas_index(rows) is not None and np.asarray(rows).dtype == bool:
        refuse_out_of_order(name, rows, data)
    try:
        picked: Array = np.arange(len(data))[rows if isinstance(rows, slice) else np.asarray(rows)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name} doesn't fit a data set of {len(data)} rows: {error}. "
            "Pass at least one position, or one boolean for each row."
        ) from None
    if picked.ndim != 1 or not len(picked):
        raise ValueError(f"{name} picks an array of shape {picked.shape}. Pick a list of rows.")
    return picked


def select(data: Dataset, features: Iterable[str | int]) -> Dataset:
    """The same rows with only these columns, given by name or position, in the order given."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the features.")
    place = {feature.name: j for j, feature in enumerate(data.features)}
    names = column_names(place, features, "features")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"features lists {names!r:.80}. Name at least one column, and each once.")
    if isinstance(features, set | frozenset):  # which has no order to give
        names.sort(key=place.__getitem__)
    return columns_at(data, [place[name] for name in names])


def reweight(data: Dataset, weights: Any) -> Dataset:
    """The same rows with ``weights`` in place of their own. Nothing is encoded again."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the weights.")
    refuse_out_of_order("weights", weights, data)
    if weights is None:
        return with_weights(data, np.ones(len(data)))
    return with_weights(data, as_weights(read_argument("weights", weights, len(data))))


def rows_at(data: Dataset, positions: Array) -> Dataset:
    """The rows at an array of positions."""

    def picked(values: Array, axis: int = 0) -> Array:
        return read_only(values.take(positions, axis))

    def narrowed(columns: Columns) -> Columns:
        return changed(columns, codes=picked(columns.codes, 1))

    return changed(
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
            distinct=picked(columns.distinct),
            greatest=None if columns.greatest is None else picked(columns.greatest),
        )

    return changed(
        data,
        features=tuple(data.features[j] for j in positions),
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
    )


def cells_of(data: Dataset, j: int) -> Cells:
    """Column ``j`` as the values that it was encoded from."""
    feature = data.features[j]
    numbers = data.columns.decode(j)
    if feature.kind == "number":
        return Measurements("number", numbers)

    def label(number: float) -> Label:
        return feature.levels[int(number)] if feature.levels else from_number(number, feature.kind)

    used, index = np.unique(numbers, return_inverse=True)
    return Labels([None if math.isnan(x) else label(x) for x in used.tolist()], index)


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
    if theirs is not None:
        refuse_reordered({"data": _pandas_index(data), name: theirs})


def _pandas_index(data: Dataset) -> Any:
    of_table = data.source.pandas_index
    return None if of_table is None else of_table[data.index]


def classification(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    categorical: Iterable[str | int] = (),
    ordered: Mapping[Any, Iterable[Any]] | None = None,
) -> Dataset:
    """A data set whose targets are classes.

    ``y``, ``weights`` and ``counts`` hold a value for each row, or name a column of ``X``. A row
    is repeated as often as it is counted. Text columns are categories, and ``categorical`` names
    others that are, such as numeric codes. ``ordered`` gives the levels of columns that are cut in
    order, or the order of the classes. If ``X`` is a data set, its columns, weights and index get
    the new targets.

    >>> classification({"size": [1, 2, None], "kind": ["a", "b", "b"]}, "kind")
    Dataset(2 classes, 3 rows, 1 features)
    """
    table = _as_table(X)
    roles = assign_roles(table, y, weights, counts, categorical, ordered, several=False)
    classes, targets = as_classes(roles.y, roles.class_order)
    return _dataset(X, table, roles, classes, targets)


def regression(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    categorical: Iterable[str | int] = (),
    ordered: Mapping[Any, Iterable[Any]] | None = None,
) -> Dataset:
    """A data set whose targets are numbers. ``y`` may have, or name, several columns.

    The other arguments are those of ``classification``.

    >>> regression([[1], [2], [3]], [0.5, 0.7, 0.2])
    Dataset(regression, 3 rows, 1 features)
    """
    table = _as_table(X)
    roles = assign_roles(table, y, weights, counts, categorical, ordered, several=True)
    return _dataset(X, table, roles, None, as_targets(roles.y))


def _as_table(X: Any) -> Table:
    if not isinstance(X, Dataset):
        return read_table(X)
    return Table(_Decoded(X), len(X), pandas_index=_pandas_index(X))


def _dataset(
    X: Any, table: Table, roles: Roles, classes: tuple[Label, ...] | None, targets: Array
) -> Dataset:
    if isinstance(X, Dataset):
        return _retargeted(X, roles, classes, targets)
    weights = floats(as_weights(roles.weights) if roles.weights else np.ones(table.rows))
    targets = read_only(targets)
    rows = repeated_rows(roles.counts, len(roles.features)) if roles.counts else None
    encoded = encode_features(table, roles, rows)
    if rows is not None:
        targets = targets[rows]
        weights = weights[rows]
        if classes is not None:  # a class may be only in rows that are counted no times
            present, positions = np.unique(targets, return_inverse=True)
            classes = tuple(classes[k] for k in present)
            targets = integers(positions)
    columns = as_columns(encoded)
    origin = read_only(np.arange(len(weights)))
    gaps = (columns.codes.min(axis=1) == 0).tolist()
    return assembled(
        Dataset,
        features=tuple(map(with_gaps, (column.feature for column in encoded), gaps)),
        classes=classes,
        columns=columns,
        targets=read_only(targets),
        weights=floats(weights),
        index=origin if rows is None else read_only(rows),
        bins=None,
        origin=origin,
        target_names=roles.target_names,
        source=Source(table.rows, table.pandas_index),
    )


def with_gaps(feature: Feature, has_missing: bool) -> Feature:
    """The column with this ``has_missing``: the very same object, if it has that already."""
    if feature.has_missing == has_missing:
        return feature
    return changed(feature, has_missing=has_missing)


def _retargeted(
    data: Dataset, roles: Roles, classes: tuple[Label, ...] | None, targets: Array
) -> Dataset:
    if roles.counts or {*roles.categorical, *roles.orders}.intersection(roles.features):
        raise ValueError(
            "X is a data set, whose rows and columns are encoded already. Pass counts=, "
            "categorical= and ordered= with the table, or with the data set's own X."
        )
    place = {feature.name: j for j, feature in enumerate(data.features)}
    for name in set(roles.y.names).intersection(roles.features):
        refuse_target(name, cells_of(data, place[name]), roles.y)
    if len(roles.features) < len(place):
        data = columns_at(data, [place[name] for name in roles.features])
    return changed(
        data,
        classes=classes,
        targets=read_only(targets),
        weights=floats(as_weights(roles.weights)) if roles.weights else data.weights,
        target_names=roles.target_names,
    )
