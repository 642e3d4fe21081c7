"""Sorting out the arguments of ``classification`` and ``regression``."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from puretree.data.cells import Cells, Labels, Measurements, cells_at, read_cells, same_cells
from puretree.data.encoding import Encoded, declared_levels, encode
from puretree.data.tables import (
    Table,
    column_names,
    find_name,
    for_each_column,
    refuse_reordered,
    refuse_reordered_series,
)
from puretree.data.targets import Argument, read_argument
from puretree.records.schema import Label
from puretree.values import Array


@attrs.frozen(eq=False)
class Roles:
    """What each column of a table is for."""

    y: Argument
    weights: Argument | None
    counts: Argument | None
    features: list[str]


def assign_roles(table: Table, y: Any, weights: Any, counts: Any, several: bool) -> Roles:
    """Read the arguments, each of which has values of its own or names columns of the table.

    With ``several``, ``y`` may be a list of names.
    """
    if not table.rows:
        raise ValueError("X has no rows, so there is nothing to learn from. Pass at least one.")
    refuse_reordered_series(table)
    taken: list[str] = []

    def read(role: str, values: Any, several: bool = False) -> Argument:
        keys = values if several and _are_names(values, table) else [values]
        if all(map(_is_name, keys)):
            names = [find_name(table.columns, str(key), f"{role} names") for key in keys]
            taken.extend(names)
            values = {name: table.columns[name] for name in names}
        return read_argument(role, values, table.rows)

    roles = Roles(
        y=read("y", y, several),
        weights=None if weights is None else read("weights", weights),
        counts=None if counts is None else read("counts", counts),
        features=[name for name in table.columns if name not in taken],
    )
    if not roles.features:
        raise ValueError("X has no columns to split on. Pass at least one besides the target.")
    given = [argument for argument in (roles.y, roles.weights, roles.counts) if argument]
    refuse_reordered({"X": table.pandas_index} | {a.role: a.pandas_index for a in given})
    return roles


def _is_name(key: Any) -> bool:
    return isinstance(key, str | Integral) and not isinstance(key, bool)


def _are_names(items: Any, table: Table) -> bool:
    """Whether a list names columns. With one item for each row, only text can."""
    if not isinstance(items, list | tuple) or not items or not all(map(_is_name, items)):
        return False
    if len(items) == table.rows:
        return isinstance(items[0], str) and items[0] in table.columns
    return all(isinstance(item, str) or str(item) in table.columns for item in items)


def encode_features(
    table: Table, roles: Roles, categorical: Any, ordered: Any, rows: Array | None
) -> list[Encoded]:
    """The columns that are features, at ``rows`` if those are given."""
    declared = set(column_names(table.columns, categorical, "categorical"))
    declared_orders = orders(table, ordered)
    is_frame = table.is_frame and len(roles.features) > 1

    def encoded(name: str) -> Encoded:
        cells = read_cells(table.columns[name], f"Column {name!r}")
        refuse_target(name, cells, roles.y, is_frame)
        cells = cells if rows is None else cells_at(cells, rows)
        return encode(name, cells, name in declared, declared_orders.get(name))

    return list(for_each_column(roles.features, encoded).values())


def declared_order(table: Table, roles: Roles, ordered: Any) -> list[Label] | None:
    """The order of the classes, if ``ordered`` gives one under the target's name."""
    for name, order in orders(table, ordered).items():
        if name in roles.y.names and name not in roles.features:
            return declared_levels(name, order)
    return None


def orders(table: Table, ordered: Any) -> dict[str, Any]:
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
