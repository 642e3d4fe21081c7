"""``Dataset``: a table, its targets and its weights, encoded once and frozen."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.data import consistency
from puretree.data.arguments import (
    as_weights,
    read_argument,
)
from puretree.data.cells import Cells, Labels, Measurements
from puretree.data.columns import Columns
from puretree.data.tables import Table, column_names, pandas_index, refuse_reordered
from puretree.records.derived import check_formulas, derived_last
from puretree.records.schema import Feature, Label, from_number, label_array
from puretree.values import (
    Array,
    FrozenDict,
    Value,
    as_tuple,
    changed,
    floats,
    integers,
    read_only,
)

_MANY_LONE_LEVELS = 20  # any category of a tiny table may have a few levels that occur once
_LONE_LEVEL_SHARE = 0.9  # of the levels that occur at all
_FEW_CELLS = 2**14  # up to here, it pays to decode all the columns in one array


@attrs.frozen
class Source:
    """The table that a data set was made from, for lining up group labels with it later.

    It plays no part in whether two data sets are equal.
    """

    rows: int = attrs.field(eq=False)
    pandas_index: Any = attrs.field(default=None, eq=False, repr=False)


class DatasetCache:
    """What is worked out once for a data set and all that ``rows_at`` picks from it.

    It is no field, so it plays no part in equality or pickles, and other changes leave it behind.
    """

    def __init__(self, features: tuple[Feature, ...]) -> None:
        self._features = features
        self._labels: dict[int, Array] = {}
        self.positions = {feature.name: j for j, feature in enumerate(features)}
        self.of_thread = threading.local()  # for memory that the steps of growth reuse

    def labels(self, j: int) -> Array:
        """What each code of a category column stands for: ``None``, and then the levels."""
        if j not in self._labels:
            self._labels[j] = np.array([None, *self._features[j].levels], dtype=object)
        return self._labels[j]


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

    @cached_property
    def _cache(self) -> DatasetCache:
        return DatasetCache(self.features)

    @property
    def X(self) -> Mapping[str, Array]:
        """The columns by name. Missing is NaN among numbers and ``None`` elsewhere."""
        if self.columns.codes.size > _FEW_CELLS:
            return FrozenDict(_Decoded(self))
        all_numbers = _locked(self.columns.decode_all())
        return FrozenDict(
            {
                feature.name: all_numbers[j] if feature.kind == "number" else _decoded(self, j)
                for j, feature in enumerate(self.features)
            }
        )

    @property
    def y(self) -> Array:
        """The labels, or the targets."""
        if self.classes is not None:
            return read_only(label_array(self.classes)[self.targets])
        return self.targets[:, 0] if self.targets.shape[1] == 1 else self.targets

    def __repr__(self) -> str:
        names = [repr(name) for name in _free_text_and_ids(self)]
        note = f"; values too rare to learn from in {', '.join(names)}" if names else ""
        return f"Dataset({task_and_size(self)}{note})"


def task_and_size(data: Dataset) -> str:
    task = "regression" if data.classes is None else f"{len(data.classes)} classes"
    return f"{task}, {len(data)} rows, {len(data.features)} features"


def _free_text_and_ids(data: Dataset) -> Iterator[str]:
    """The unordered categories in which nearly every level occurs in only one row."""
    for feature, codes in zip(data.features, data.columns.codes, strict=True):
        if feature.kind == "category" and not feature.ordered:
            rows_of_level = np.bincount(codes)[1:]
            lone = np.count_nonzero(rows_of_level == 1)
            if lone >= max(_MANY_LONE_LEVELS, _LONE_LEVEL_SHARE * np.count_nonzero(rows_of_level)):
                yield feature.name


def cache_of(data: Dataset) -> DatasetCache:
    return data._cache


def _decoded(data: Dataset, j: int) -> Array:
    """Column ``j`` as ``X`` gives it."""
    kind = data.features[j].kind
    if kind == "number":
        return _locked(data.columns.decode(j))
    if kind == "category":
        return read_only(cache_of(data).labels(j).take(data.columns.codes[j]))
    times = _labels_of(data, j)
    return read_only(np.array(times.levels, dtype=object)[times.index])


def _locked(numbers: Array) -> Array:
    """``read_only`` without its checks, for numbers that are known to need the copy."""
    return np.ndarray(numbers.shape, numbers.dtype, numbers.tobytes())


class _Decoded(Mapping[str, Array]):
    """A data set's columns by name, each decoded when it is asked for."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._place = cache_of(data).positions

    def __getitem__(self, name: str) -> Array:
        return _decoded(self._data, self._place[name])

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
    """The same rows with only these columns, given by name or position, in the order given.

    Derived columns stay after the original ones, and need their sources.
    """
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the features.")
    place = cache_of(data).positions
    names = column_names(place, features, "features")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"features lists {names!r:.80}. Name at least one column, and each once.")
    if isinstance(features, set | frozenset):  # which has no order to give
        names.sort(key=place.__getitem__)
    features_in_order = derived_last(data.features[place[name]] for name in names)
    return columns_at(data, [place[feature.name] for feature in features_in_order])


def reweight(data: Dataset, weights: Any) -> Dataset:
    """The same rows with ``weights`` in place of their own. Nothing is encoded again."""
    data = checks.instance("data", data, Dataset, "Pass the data set first, then the weights.")
    refuse_out_of_order("weights", weights, data)
    if weights is None:
        return with_weights(data, np.ones(len(data)))
    return with_weights(data, as_weights(read_argument("weights", weights, len(data))))


def rows_with_weight(data: Dataset) -> Dataset:
    """The rows of positive weight."""
    return data if data.weights.all() else rows_at(data, np.flatnonzero(data.weights))


def rows_at(data: Dataset, positions: Array) -> Dataset:
    """The rows at an array of positions."""

    def narrowed(columns: Columns) -> Columns:
        return changed(columns, codes=_locked(columns.codes.take(positions, 1)))

    index = _locked(data.index.take(positions))
    picked = changed(
        data,
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
        targets=_locked(data.targets.take(positions, 0)),
        weights=_locked(data.weights.take(positions)),
        index=index,
        origin=index if data.origin is data.index else _locked(data.origin.take(positions)),
    )
    object.__setattr__(picked, "_cache", cache_of(data))
    return picked


def columns_at(data: Dataset, positions: Sequence[int]) -> Dataset:
    """The columns at some distinct positions."""
    features = tuple(data.features[j] for j in positions)
    check_formulas(features)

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
        features=features,
        columns=narrowed(data.columns),
        bins=data.bins and narrowed(data.bins),
    )


def cells_of(data: Dataset, j: int) -> Cells:
    """Column ``j`` as the values that it was encoded from."""
    if data.features[j].kind == "number":
        return Measurements("number", data.columns.decode(j))
    return _labels_of(data, j)


def _labels_of(data: Dataset, j: int) -> Labels:
    feature = data.features[j]

    def label(number: float) -> Label:
        return feature.levels[int(number)] if feature.levels else from_number(number, feature.kind)

    used, index = np.unique(data.columns.decode(j), return_inverse=True)
    return Labels([None if math.isnan(x) else label(x) for x in used.tolist()], index)


def as_dataset(data: object, name: str = "data") -> Dataset:
    """``data``, if it is a data set with something to learn from."""
    remedy = "Make one with pt.classification(X, y) or pt.regression(X, y)."
    data = checks.instance(name, data, Dataset, remedy)
    if not len(data):
        raise ValueError(f"{name} has no rows, as when a split sends none to one side. Keep a row.")
    if not data.weights[0] and not data.weights.any():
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


def as_table(data: Dataset) -> Table:
    """A data set's columns as a table to read again."""
    return Table(_Decoded(data), len(data), pandas_index=_pandas_index(data))


def with_gaps(feature: Feature, has_missing: bool) -> Feature:
    """The column with this ``has_missing``: the very same object, if it has that already."""
    if feature.has_missing == has_missing:
        return feature
    return changed(feature, has_missing=has_missing)
