"""What one machine would find the columns and classes to be, from one light pass."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree.data.arguments import (
    Roles,
    as_classes,
    as_targets,
    as_weights,
    assign_roles,
)
from puretree.data.cells import Cells, Labels, as_labels, as_numbers, cells_at, read_cells
from puretree.data.dataset import Dataset, Source
from puretree.data.encoding import Encoded, as_columns, encode
from puretree.data.matrix import to_matrix
from puretree.data.tables import find_name, for_each_column, read_table
from puretree.data.widening import widened
from puretree.partitioned.tasks import Task, computed, library, mapped, merged
from puretree.records.derived import formulas_of, originals
from puretree.records.schema import Feature, Label
from puretree.values import Array, changed

MAX_LEVELS = 1_000_000  # every machine holds them all


@attrs.frozen
class Schema:
    """How to read a partition: a pandas frame, whose index is its rows' numbers in the table."""

    y: Any
    weights: Any
    has_classes: bool
    rows: int = 0
    features: tuple[Feature, ...] = ()
    classes: tuple[Label, ...] | None = None
    target_names: tuple[str, ...] = ()

    def roles(self, frame: Any, categorical: Any = (), ordered: Any = None) -> Roles:
        table = read_table(frame)
        several = not self.has_classes
        return assign_roles(table, self.y, self.weights, None, categorical, ordered, several)

    def weights_of(self, frame: Any) -> Array:
        if not len(frame) or (weights := self.roles(frame).weights) is None:
            return np.ones(len(frame))
        if read_table(frame).columns[weights.names[0]].isin([0]).all():
            return np.zeros(len(frame))  # which only a whole table may not be
        return as_weights(weights)

    def targets_of(self, frame: Any) -> Array:
        if self.classes is None:
            return as_targets(self.roles(frame).y)
        own, positions = as_classes(self.roles(frame).y, None)
        return np.array([self.classes.index(label) for label in own], np.int32)[positions]

    def dataset(self, frame: Any) -> Dataset:
        columns = read_table(frame).columns
        features = originals(self.features)

        def encoded(feature: Feature) -> Encoded:
            name = feature.name
            if feature.kind == "number":  # which needs no copy
                return Encoded(feature, as_numbers(read_cells(columns[name], name), name))
            places = to_matrix({name: columns[name]}, (feature,))[:, 0]
            if feature.kind != "category":
                return Encoded(feature, places)
            return Encoded(feature, np.nan_to_num(places + 1).astype(np.int32))

        data = Dataset(
            features,
            self.classes,
            as_columns(map(encoded, features)),
            self.targets_of(frame),
            self.weights_of(frame),
            frame.index.to_numpy(),
            target_names=self.target_names,
            source=Source(self.rows),
        )
        # Whether a column has missing values is a fact of the whole table.
        return changed(widened(data, formulas_of(self.features)), features=self.features)


@attrs.frozen
class _ValueCounts:
    """How many rows of a column hold each value. Of numbers and times, one stands for all."""

    counts: Counter[Any]
    has_categories: bool = False  # in some partition
    has_measurements: bool = False  # numbers or times, in some partition
    declared: bool = False
    order: list[Any] | None = None

    def __add__(self, other: "_ValueCounts") -> "_ValueCounts":
        counts = itertools.islice((self.counts + other.counts).items(), MAX_LEVELS + 2)
        return _ValueCounts(
            Counter(dict(counts)),
            self.has_categories or other.has_categories,
            self.has_measurements or other.has_measurements,
            self.declared or other.declared,
            self.order or other.order,
        )

    def labels(self) -> Labels:
        """A short column of these values, in about their proportions."""
        rows = np.array(list(self.counts.values()))
        rows = np.ceil(rows * min(1, MAX_LEVELS / rows.sum())).astype(np.intp)
        index = np.arange(len(rows)).repeat(rows)
        return Labels(list(self.counts), index, self.declared, self.order)


def _listed(cells: Cells, title: str) -> _ValueCounts:
    labels = as_labels(cells, title)
    counts = Counter[Any]()
    for label, rows in zip(labels.levels, np.bincount(labels.index).tolist(), strict=True):
        counts[label] += rows
    return _ValueCounts(counts, set(counts) != {None}, False, labels.declared, labels.order)


def _value_counts(column: Any, name: str, in_full: bool) -> _ValueCounts:
    title = f"Column {name!r}"
    cells = read_cells(column, title)
    if in_full:
        return _listed(cells, title)
    with contextlib.suppress(ValueError):  # what looks wrong here may be right in the whole table
        feature, values = encode(name, cells, False)
        if feature.kind != "category":
            gaps = np.isnan(values)
            few = _listed(cells_at(cells, np.array([gaps.argmin(), gaps.argmax()])), title)
            return _ValueCounts(few.counts, has_measurements=not gaps.all())
    return _listed(cells, title)


@attrs.frozen
class _Contents:
    """What some consecutive partitions hold."""

    sizes: list[int]
    weighted_sizes: list[int]  # how many rows of each have positive weight
    value_counts: dict[str, _ValueCounts]
    fault: tuple[int, Exception] | None = None  # the first, and how many rows precede its partition


def _contents_of(
    schema: Schema, features: list[str], in_full: Collection[str], frame: Any
) -> _Contents:
    if not len(frame):
        return _Contents([0], [0], {})
    roles = schema.roles(frame)
    columns = read_table(frame).columns
    try:
        if schema.has_classes:
            as_classes(roles.y, None)
        else:
            as_targets(roles.y)
        weighted_sizes = np.count_nonzero(schema.weights_of(frame))
        for name in features:
            find_name(columns, name, "the frame's other partitions have")
        names = [*features, *(roles.y.names if schema.has_classes else ())]
        value_counts = for_each_column(
            names, lambda name: _value_counts(columns[name], name, name in in_full)
        )
    except (TypeError, ValueError) as error:
        return _Contents([len(frame)], [0], {}, (0, error))
    return _Contents([len(frame)], [int(weighted_sizes)], value_counts)


def _joined(pieces: list[_Contents]) -> _Contents:
    sizes = list[int]()
    weighted_sizes = list[int]()
    value_counts = dict[str, _ValueCounts]()
    fault = None
    for contents in pieces:
        if contents.fault and not fault:
            fault = sum(sizes) + contents.fault[0], contents.fault[1]
        sizes += contents.sizes
        weighted_sizes += contents.weighted_sizes
        for name, counts in contents.value_counts.items():
            value_counts[name] = value_counts.get(name, _ValueCounts(Counter())) + counts
    return _Contents(sizes, weighted_sizes, value_counts, fault)


def _read_contents(
    schema: Schema,
    features: list[str],
    frames: Sequence[Task],
    checks: list[Task],
    in_full: set[str],
) -> _Contents:
    """One pass, and a second if a column holds categories in some partitions and not in others."""
    of_each = mapped(partial(_contents_of, schema, features, in_full), frames)
    contents: _Contents = computed([merged(_joined, of_each), *checks])[0]
    if contents.fault:
        start, error = contents.fault
        last_row = r"(?s)(.* in row )(\d+)"
        raise type(error)(re.sub(last_row, lambda m: f"{m[1]}{start + int(m[2])}", str(error)))
    mixed = {
        name for name, t in contents.value_counts.items() if t.has_categories and t.has_measurements
    }
    return _read_contents(schema, features, frames, [], in_full | mixed) if mixed else contents


def _refuse_converted_booleans(name: str, found: _ValueCounts) -> None:
    """Dask turns a column of objects into text, and pandas holds booleans with gaps as objects."""
    labels = set(found.counts) - {None}
    converts = library("dask").config.get("dataframe.convert-string", None) is not False
    if converts and labels and labels <= {"True", "False"} and not found.declared:
        raise ValueError(
            f"Column {name!r} holds the text {min(labels)!r}, which Dask makes of booleans with "
            "gaps, so the model would refuse the booleans themselves. Call "
            'dask.config.set({"dataframe.convert-string": False}) before you make the frame.'
        )


def find_schema(
    schema: Schema,
    names: Any,
    frames: Sequence[Task],
    checks: list[Task],
    categorical: Any,
    ordered: Any,
) -> tuple[Schema, list[int], list[int]]:
    """``schema`` filled in, with each partition's number of rows, and of those that have weight.

    The tasks in ``checks`` run in the same pass.
    """
    zeros = {name: [0] for name in names}  # on which the arguments are checked before any work
    roles = schema.roles(zeros, categorical, ordered)
    schema = attrs.evolve(schema, y=roles.y.names if len(roles.y.names) > 1 else roles.y.names[0])
    declared = roles.categorical
    order = roles.orders
    in_full = {*declared, *order, *roles.y.names}
    contents = _read_contents(schema, roles.features, frames, checks, in_full)
    for name, found in contents.value_counts.items():
        _refuse_converted_booleans(name, found)
    # These two calls raise the errors that one machine gives for no rows, and for no weight.
    if not any(contents.sizes):
        schema.roles({name: [] for name in names})
    if roles.weights and not any(contents.weighted_sizes):
        as_weights(roles.weights)

    def feature(name: str) -> Feature:
        found, _ = encode(
            name, contents.value_counts[name].labels(), name in declared, order.get(name)
        )
        if len(found.levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has more than {MAX_LEVELS:,} levels, the limit for a table in "
                "partitions. Drop the column, or merge its rare levels."
            )
        return found

    classes = None
    if schema.has_classes:
        [title] = roles.y.cells
        [name] = roles.y.names
        y = attrs.evolve(roles.y, cells={title: contents.value_counts[name].labels()})
        classes, _ = as_classes(y, roles.class_order)
    schema = attrs.evolve(
        schema,
        rows=sum(contents.sizes),
        features=tuple(for_each_column(roles.features, feature).values()),
        classes=classes,
        target_names=roles.target_names,
    )
    return schema, contents.sizes, contents.weighted_sizes
