"""Reading ``groups=`` and ``by=``: which rows have to stay together, and when each one was."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree.data.cells import as_labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.encoding import encode
from puretree.data.tables import column_names, pandas_index, refuse_reordered
from puretree.records.schema import Kind, in_order
from puretree.records.text import unpadded
from puretree.values import Array, read_only


@attrs.frozen
class GroupLabels:
    """Labels as numbers from 0 in their sorted order, not yet lined up with a data set."""

    codes: Array = attrs.field(converter=read_only, eq=np.ndarray.tobytes)
    pandas_index: Any = attrs.field(default=None, eq=False, repr=False)


GroupsLike: TypeAlias = str | int | GroupLabels | Callable[[Dataset], Any]


def read_groups(groups: Any) -> GroupsLike:
    """``groups=`` as a value that can't be changed, for a sampler to keep."""
    if isinstance(groups, str | int | GroupLabels) or callable(groups):
        as_given: GroupsLike = groups
        return as_given
    labels = as_labels(read_cells(groups, "groups"), "groups")
    seen = labels.levels if labels.declared else list(map(unpadded, labels.levels))
    distinct = in_order(label for label in seen if label is not None)
    position = {label: i for i, label in enumerate(distinct)}
    codes = np.array([position.get(label, np.nan) for label in seen])[labels.index]
    return GroupLabels(_all_present(codes, "groups").astype(np.intp), pandas_index(groups))


def group_codes(data: Dataset, groups: Any) -> Array:
    """Each row's group, numbered from 0 in sorted order. The copies of a row are in one group.

    ``groups`` names a feature, has a label for each row, or is a function from a data set to a
    label for each of its rows.
    """
    is_function = callable(groups)
    labels = read_groups(groups(data) if is_function else groups)
    if isinstance(labels, GroupLabels):
        codes = _lined_up(labels, data, "groups", is_function)
    else:
        codes = data.columns.decode(_column(data, labels, "groups"))
    return np.unique(_checked(codes, data, "groups"), return_inverse=True)[1]


def times_of(data: Dataset, by: Any) -> tuple[Array, Kind]:
    """Each row's time as a number, and the kind of time. ``by`` is given as ``groups`` is."""
    if by is None:
        if (data.index[1:] < data.index[:-1]).any():
            raise ValueError(
                "The rows of data are not in the order of its table, so either could be the order "
                "of time. Name the times with by=, or pass by=lambda data: range(len(data))."
            )
        return np.unique(data.index, return_inverse=True)[1], "number"
    if isinstance(by, str | int):
        j = _column(data, by, "by")
        feature = data.features[j]
        times = data.columns.decode(j)
    else:
        given = by(data) if callable(by) else by
        feature, values = encode("by", read_cells(given, "by"), categorical=False)
        # A category's values are codes, of which 0 is missing.
        values = np.where(values == 0, np.nan, values) if feature.levels else values.astype(float)
        labels = GroupLabels(_all_present(values, "by"), pandas_index(given))
        times = _lined_up(labels, data, "by", callable(by))
    if feature.kind == "category" and not feature.ordered:
        raise ValueError(
            f"by holds categories such as {feature.levels[:3]!r:.80}, which have no order. "
            "Pass dates or numbers, or declare the order with ordered=."
        )
    return _checked(times, data, "by"), feature.kind


def _column(data: Dataset, key: Any, option: str) -> int:
    names = [feature.name for feature in data.features]
    return names.index(column_names(names, [key], option)[0])


def _lined_up(labels: GroupLabels, data: Dataset, option: str, follow_data: bool) -> Array:
    """A label for each row of ``data``, from labels for its rows or for its original table's.

    Their number tells which they are for, and if it could be either the two have to agree. With
    ``follow_data`` they are known to be for the rows of ``data``.
    """
    codes = labels.codes
    table = data.source
    fits_table = len(codes) == table.rows and not follow_data
    fits_data = len(codes) == len(data)
    if follow_data and not fits_data:
        raise ValueError(
            f"{option} returned {len(codes)} labels for {len(data)} rows. "
            "Return one for each row of the data set that it is given."
        )
    if not (fits_table or fits_data):
        whose = "" if table.rows == len(data) else f", taken from a table of {table.rows}"
        raise ValueError(
            f"{option} has {len(codes)} labels for {len(data)} rows{whose}. "
            "Give one for each row of the table that the data set was made from."
        )
    if not fits_table:
        if table.pandas_index is not None:
            refuse_reordered({"data": table.pandas_index[data.index], option: labels.pandas_index})
        return codes

    by_table: Array = codes[data.index]
    same_groups = option == "groups" and fits_data and _same_grouping(codes, by_table)
    if fits_data and not (same_groups or np.array_equal(codes, by_table)):
        raise ValueError(
            f"{option} has {len(codes)} labels, which could follow the original table or the data "
            "set: they have as many rows, in different orders. Say which with a function. For "
            f"the table's order pass {option}=lambda data: np.asarray(labels)[data.index], and "
            f"for the data set's pass {option}=lambda data: labels."
        )
    refuse_reordered({"X": table.pandas_index, option: labels.pandas_index})
    return by_table


def _checked(labels: Array, data: Dataset, option: str) -> Array:
    """The labels, if none is missing and the copies of a row have the same one."""
    if not _determines(data.origin, _all_present(labels, option)):
        raise ValueError(
            f"{option} has different labels for copies of one row. Give them the same."
        )
    return labels


def _same_grouping(a: Array, b: Array) -> bool:
    """Whether two sets of labels put the rows in the same groups."""
    return _determines(a, b) and _determines(b, a)


def _determines(keys: Array, values: Array) -> bool:
    """Whether rows with equal keys have equal values."""
    _, first, key = np.unique(keys, return_index=True, return_inverse=True)
    return bool((values == values[first[key]]).all())


def _all_present(labels: Array, option: str) -> Array:
    missing = np.isnan(labels)
    if missing.any():
        raise ValueError(f"{option} is missing in row {missing.argmax()}. Give every row a value.")
    return labels
