"""Reading ``groups=``: which rows have to stay together."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree.data.cells import as_labels, read_cells
from puretree.data.dataset import Dataset
from puretree.data.tables import column_names, pandas_index, refuse_reordered
from puretree.records.schema import in_order
from puretree.values import Array, read_only


@attrs.frozen
class GroupLabels:
    """Labels as numbers from 0 in their sorted order, not yet lined up with a data set."""

    codes: Array = attrs.field(converter=read_only, eq=np.ndarray.tobytes)
    pandas_index: Any = attrs.field(default=None, eq=False, repr=False)


Groups: TypeAlias = str | int | GroupLabels | Callable[[Dataset], Any]


def read_groups(groups: Any) -> Groups:
    """``groups=`` as a value that can't be changed, for a sampler to keep."""
    if isinstance(groups, str | int | GroupLabels) or callable(groups):
        as_given: Groups = groups
        return as_given
    return GroupLabels(label_codes(groups), pandas_index(groups))


def label_codes(groups: Any) -> Array:
    """Group labels as numbers from 0, in their sorted order."""
    labels = as_labels(read_cells(groups, "groups"), "groups")
    place = {x: i for i, x in enumerate(in_order(x for x in labels.levels if x is not None))}
    codes = np.array([place.get(x, -1) for x in labels.levels], dtype=np.intp)[labels.index]
    return _all_present(codes)


def group_codes(data: Dataset, groups: Any) -> Array:
    """Each row's group, numbered from 0 in sorted order. The copies of a row are in one group.

    ``groups`` names a feature, has a label for each row, or is a function from a data set to a
    label for each of its rows.
    """
    groups = read_groups(groups)
    if isinstance(groups, str | int):
        names = [feature.name for feature in data.features]
        [name] = column_names(names, [groups], "groups")
        codes = _all_present(data.columns.codes[names.index(name)] - 1)
    elif isinstance(groups, GroupLabels):
        codes = _lined_up(groups, data)
    else:
        codes = label_codes(groups(data))
        if len(codes) != len(data):
            raise ValueError(
                f"groups returned {len(codes)} labels for {len(data)} rows. "
                "Return one for each row of the data set that it is given."
            )
    if not _determines(data.origin, codes):
        raise ValueError("groups has different labels for copies of one row. Give them the same.")
    return np.unique(codes, return_inverse=True)[1]


def _lined_up(labels: GroupLabels, data: Dataset) -> Array:
    """Labels for the rows of the original table or of ``data``, where only one can be meant."""
    codes, table = labels.codes, data.source
    fits_table, fits_data = len(codes) == table.rows, len(codes) == len(data)
    if not (fits_table or fits_data):
        whose = "" if table.rows == len(data) else f", taken from a table of {table.rows}"
        raise ValueError(
            f"groups has {len(codes)} labels for {len(data)} rows{whose}. "
            "Give one for each row of the table that the data set was made from."
        )
    if not fits_table:
        if table.pandas_index is not None:
            ours = table.pandas_index[data.index]
            refuse_reordered({"data": ours, "groups": labels.pandas_index})
        return codes
    by_table: Array = codes[data.index]
    if fits_data and not (_determines(codes, by_table) and _determines(by_table, codes)):
        raise ValueError(
            f"groups has {len(codes)} labels, which could follow the original table or the data "
            "set: they have as many rows, in different orders. Say which with a function. For "
            "the table's order pass groups=lambda data: np.asarray(labels)[data.index], and for "
            "the data set's pass groups=lambda data: labels."
        )
    refuse_reordered({"X": table.pandas_index, "groups": labels.pandas_index})
    return by_table


def _determines(keys: Array, values: Array) -> bool:
    """Whether rows with equal keys have equal values."""
    _, first, key = np.unique(keys, return_index=True, return_inverse=True)
    return bool((values == values[first[key]]).all())


def _all_present(codes: Array) -> Array:
    if (codes < 0).any():
        raise ValueError(f"groups is missing in row {codes.argmin()}. Give every row a group.")
    return codes
