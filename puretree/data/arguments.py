"""Reading the arguments of ``classification`` and ``regression``: which column is for what."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from puretree.data.cells import (
    Cells,
    Labels,
    Measurements,
    as_labels,
    as_numbers,
    cells_at,
    kinds,
    read_cells,
    same_cells,
)
from puretree.data.encoding import Encoded, declared_levels, encode
from puretree.data.tables import (
    Table,
    column_names,
    find_name,
    for_each_column,
    pandas_index,
    read_table,
    refuse_reordered,
    refuse_reordered_series,
)
from puretree.data.text import refuse_twins, without_padding
from puretree.records.schema import MAX_CLASSES, Label, as_label, in_order, kind_of
from puretree.records.text import is_decimal, unpadded
from puretree.values import Array

# Past these, a squared error or a weighted sum would overflow float64.
MAX_TARGET = 1e150
MAX_WEIGHT = 1e100

# Past either, ``counts=`` would make a table that takes gigabytes to hold.
MAX_COUNTED_ROWS = 10**7
MAX_COUNTED_CELLS = 2 * 10**8


@attrs.frozen(eq=False)
class Argument:
    """The columns of ``y``, ``weights`` or ``counts``, under the titles that messages give them."""

    role: str
    cells: dict[str, Cells]
    names: tuple[str, ...]  # of the columns, if they have names
    pandas_index: Any

    def only_column(self) -> tuple[str, Cells]:
        if len(self.cells) != 1:
            raise ValueError(
                f"{self.role} has {len(self.cells)} columns. Pass one value for each row."
            )
        return next(iter(self.cells.items()))


def read_argument(role: str, values: Any, rows: int) -> Argument:
    """Read ``y``, ``weights`` or ``counts``: one column or several, with a value for each row."""
    nested = isinstance(values, list | tuple) and values and np.ndim(values[0]) > 0
    if nested or isinstance(values, Mapping) or len(getattr(values, "shape", ())) > 1:
        table = read_table(values, role)
        keys = map(repr, table.columns) if table.named else range(len(table.columns))
        titles = [f"{role} (column {key})" for key in keys]
        cells = dict(zip(titles, map(read_cells, table.columns.values(), titles), strict=True))
        names = tuple(table.columns) if table.named else ()
        index = table.pandas_index
        length = table.rows
    else:
        cells = {role: read_cells(values, role)}
        name = getattr(values, "name", None)
        names = () if name is None else (unpadded(str(name)),)
        index = pandas_index(values)
        length = len(values)
    if length != rows:
        raise ValueError(f"{role} has {length} values for {rows} rows. Give one for each row.")
    return Argument(role, cells, names, index)


@attrs.frozen(eq=False)
class Roles:
    """What each column of a table is for."""

    y: Argument
    weights: Argument | None
    counts: Argument | None
    features: list[str]
    categorical: set[str]
    orders: dict[str, Any]

    @property
    def class_order(self) -> list[Label] | None:
        """The order of the classes, if ``ordered`` gives one under the target's name."""
        for name, order in self.orders.items():
            if name in self.y.names and name not in self.features:
                return declared_levels(name, order)
        return None

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.y.names if len(self.y.names) > 1 else ()


def assign_roles(
    table: Table, y: Any, weights: Any, counts: Any, categorical: Any, ordered: Any, several: bool
) -> Roles:
    """Read the arguments, each of which has values of its own or names columns of the table.

    With ``several``, ``y`` may be a list of names.
    """
    if not table.rows:
        raise ValueError("X has no rows, so there is nothing to learn from. Pass at least one.")
    refuse_reordered_series(table)
    not_features: list[str] = []

    def read(role: str, values: Any, several: bool = False) -> Argument:
        keys = values if several and _are_names(values, table) else [values]
        if all(map(_is_name, keys)):
            names = [find_name(table.columns, str(key), f"{role} names") for key in keys]
            not_features.extend(names)
            values = {name: table.columns[name] for name in names}
        return read_argument(role, values, table.rows)

    roles = Roles(
        y=read("y", y, several),
        weights=None if weights is None else read("weights", weights),
        counts=None if counts is None else read("counts", counts),
        features=[name for name in table.columns if name not in not_features],
        categorical=set(column_names(table.columns, categorical, "categorical")),
        orders=_orders(table, ordered),
    )
    if not roles.features:
        raise ValueError("X has no columns to split on. Pass at least one besides the target.")
    indexes = {"X": table.pandas_index}
    for argument in (roles.y, roles.weights, roles.counts):
        if argument is not None:
            indexes[argument.role] = argument.pandas_index
    refuse_reordered(indexes)
    return roles


def _is_name(key: Any) -> bool:
    return isinstance(key, str | Integral) and not isinstance(key, bool)


def _are_names(items: Any, table: Table) -> bool:
    """Whether a list names columns. If it has an item for each row, integers are values."""
    if not isinstance(items, list | tuple) or not items or not all(map(_is_name, items)):
        return False
    if len(items) == table.rows:
        return isinstance(items[0], str) and items[0] in table.columns
    return all(isinstance(item, str) or str(item) in table.columns for item in items)


def encode_features(table: Table, roles: Roles, rows: Array | None) -> list[Encoded]:
    """The columns that are features, at ``rows`` if those are given."""
    is_frame = table.is_frame and len(roles.features) > 1

    def encoded(name: str) -> Encoded:
        cells = read_cells(table.columns[name], f"Column {name!r}")
        refuse_target(name, cells, roles.y, is_frame)
        if rows is not None:
            cells = cells_at(cells, rows)
        return encode(name, cells, name in roles.categorical, roles.orders.get(name))

    return list(for_each_column(roles.features, encoded).values())


def _orders(table: Table, ordered: Any) -> dict[str, Any]:
    """The ``ordered=`` option, under the names that its columns have in the table."""
    if ordered is None:
        return {}
    if not isinstance(ordered, Mapping) or any(order is None for order in ordered.values()):
        raise TypeError(
            f"ordered={ordered!r:.80} doesn't give each column's order. "
            'Pass a dict such as {"grade": ["A", "B", "C"]}.'
        )
    names = column_names(table.columns, ordered, "ordered")
    return dict(zip(names, ordered.values(), strict=True))


def refuse_target(name: str, cells: Cells, y: Argument, is_frame: bool = False) -> None:
    """Refuse a feature that ``y`` was taken from.

    Equal numbers alone don't show that, since a target may be made equal to a column on purpose.
    """
    for target in y.cells.values():
        taken_from = name in y.names or (is_frame and _may_be_taken_from(target, cells))
        if taken_from and same_cells(cells, target):
            raise ValueError(
                f"y is the column {name!r} of X, which would stay a feature and give the answer "
                f"away. Pass y={name!r}, or drop that column from X."
            )


def _may_be_taken_from(target: Cells, column: Cells) -> bool:
    """Whether a nameless target is a view of a frame's column, or is text as that column is."""
    if isinstance(target, Measurements) and isinstance(column, Measurements):
        return np.may_share_memory(target.values, column.values)
    if isinstance(target, Labels) and isinstance(column, Labels):
        return isinstance(target.levels[0], str) and target.levels[0] in column.levels
    return False


def as_classes(y: Argument, order: list[Label] | None) -> tuple[tuple[Label, ...], Array]:
    """The classes, in their declared order or else sorted, and each row's position among them."""
    title, cells = y.only_column()
    labels = as_labels(cells, title)
    causes = [_not_a_class(label) for label in labels.levels]
    if any(causes):
        row = int(np.array(list(map(bool, causes)))[labels.index].argmax())
        bad = labels.index[row]
        raise ValueError(f"{title} is {labels.levels[bad]!r} in row {row}, {causes[bad]}")

    seen = without_padding(labels.levels, title)
    classes = in_order(seen)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{title} has {len(classes)} classes, more than the limit of {MAX_CLASSES}. "
            "For a numeric target use pt.regression; otherwise merge rare classes."
        )
    if not labels.declared:
        refuse_twins(classes, title, "or give it a categorical dtype to keep them apart")

    if not order:
        order = labels.order
    if order:
        rank = {unpadded(as_label(label, title)): i for i, label in enumerate(order)}
        if unranked := [label for label in classes if label not in rank]:
            raise ValueError(
                f"{title} holds {unranked[0]!r:.80}, which has no place in the order "
                f"{order!r:.200}. Declare every class."
            )
        classes = tuple(sorted(classes, key=rank.__getitem__))

    position = {label: i for i, label in enumerate(classes)}
    return classes, np.array([position[label] for label in seen], np.int32).take(labels.index)


def _not_a_class(label: Label | None) -> str:
    """Why a label can't be a class, as the end of a message. It is empty if the label can."""
    if label is None or (isinstance(label, str) and not unpadded(label)):
        return "a missing label (None, NaN or blank). Drop or label that row."
    if isinstance(label, float) and not label.is_integer():
        return "which is not a class label. For a numeric target use pt.regression."
    return ""


def _numbers(columns: dict[str, Cells], least: float, most: float) -> Array:
    """The columns side by side, if every value is a number from ``least`` to ``most``."""
    for title, cells in columns.items():
        _refuse_non_numbers(cells, title)
    numbers: Array = np.stack(
        [as_numbers(cells, title) for title, cells in columns.items()], axis=1
    )
    bad = ~((numbers >= least) & (numbers <= most))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        x = numbers[row, column]
        if np.isnan(x):
            cause = "missing"
        elif least == 0 and x < 0:
            cause = "negative"
        else:
            cause = "too large"
        raise ValueError(
            f"{list(columns)[column]} is {x} in row {row}, which is {cause}. "
            f"Drop that row, or give it a finite value from {least:g} to {most:g}."
        )
    numbers += 0.0  # -0.0 becomes 0.0
    return numbers


def _refuse_non_numbers(cells: Cells, title: str) -> None:
    if kinds(cells) - {"number"}:
        labels = as_labels(cells, title)
        # One cell such as "?" makes text of a file's whole column, so that cell is the one to show.
        is_wrong = np.array([x is not None and kind_of(x) != "number" for x in labels.levels])
        is_cause = is_wrong & [not isinstance(x, str) or not is_decimal(x) for x in labels.levels]
        row = int((is_cause if is_cause.any() else is_wrong)[labels.index].argmax())
        other = ", or use pt.classification for labels" if title.startswith("y") else ""
        raise ValueError(
            f"{title} is {labels.levels[labels.index[row]]!r} in row {row}, which is not a number. "
            f"Convert it to numbers{other}."
        )


def as_targets(y: Argument) -> Array:
    """Finite targets, of shape (rows, outputs)."""
    return _numbers(y.cells, -MAX_TARGET, MAX_TARGET)


def as_weights(weights: Argument) -> Array:
    """Finite weights that are not negative and not all zero."""
    title, cells = weights.only_column()
    numbers = _numbers({title: cells}, 0, MAX_WEIGHT)[:, 0]
    if not numbers.any():
        raise ValueError(f"{title} is zero in row 0 and in all others. Make at least one positive.")
    return numbers


def repeated_rows(counts: Argument, columns: int) -> Array:
    """Each row's position, as many times as it is counted."""
    numbers = as_weights(counts)
    fractional = np.flatnonzero(numbers % 1)
    if len(fractional):
        raise ValueError(
            f"counts is {numbers[fractional[0]]} in row {fractional[0]}, which is not a whole "
            "number. Pass it as weights= instead."
        )
    most = min(MAX_COUNTED_ROWS, MAX_COUNTED_CELLS // columns)
    if numbers.sum() > most:
        raise ValueError(
            f"counts adds up to {numbers.sum():,.0f} rows, more than the limit of {most:,} for "
            f"{columns} columns. Pass them as weights= instead."
        )
    return np.arange(len(numbers)).repeat(numbers.astype(np.intp))
