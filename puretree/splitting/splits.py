"""From groups of rows to the record of a split, and from that record back to rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from puretree.criteria.fields import weight
from puretree.data.columns import threshold_between
from puretree.data.dataset import Dataset, cache_of
from puretree.data.matrix import column_for_split
from puretree.data.tables import column_names
from puretree.records.nodes import IsMissing, Split, Subset, Threshold, as_split
from puretree.records.schema import (
    KINDS,
    Feature,
    Label,
    from_number,
    in_order,
    is_timed,
    kind_of,
    to_number,
)
from puretree.splitting.candidates import Groups
from puretree.values import Array, read_only


def split_of(data: Dataset, groups: Groups, sends_left: Array) -> Split:
    """The split that sends these groups left.

    Unseen levels follow the heavier child, and so do missing values if the region has none.
    """
    feature = data.features[groups.column]
    columns = data.columns if data.bins is None else data.bins
    left_excess = weight(groups.sums[sends_left]).sum() - weight(groups.sums[~sends_left]).sum()
    # An unseen level goes right, so a subset names the lighter side, or in a tie the first group's.
    if is_unordered(feature) and (left_excess > 0 or (left_excess == 0 and not sends_left[0])):
        sends_left = ~sends_left
        left_excess = -left_excess
    missing_left = sends_left[0] if groups.has_missing else left_excess > 0

    left = groups.codes[sends_left & (groups.codes > 0)]
    right = groups.codes[~sends_left & (groups.codes > 0)]
    if not len(left):
        return IsMissing(feature.name)
    if is_unordered(feature):
        return Subset(feature.name, [feature.levels[code - 1] for code in left], missing_left)

    below = columns.greatest_of(groups.column, left[-1])
    above = columns.least_of(groups.column, right[0])
    if feature.ordered:  # the values are the levels' positions
        middle = int(below + above + 1) // 2
        return Subset(feature.name, feature.levels[:middle], missing_left)
    threshold = float(threshold_between(below, above, is_timed(feature.kind)))
    return Threshold(feature.name, from_number(threshold, feature.kind), missing_left)


def is_unordered(feature: Feature) -> bool:
    return feature.kind == "category" and not feature.ordered


def goes_left(split: Split, X: Any) -> Array:
    """Whether each row of a table or a data set goes to the left child of ``split``.

    >>> goes_left(Threshold("age", 30), {"age": [29, 30, None]}).tolist()
    [True, False, False]
    """
    if isinstance(X, Dataset):
        return read_only(rows_going_left(split, X, column_for(split, X)))
    feature = _feature_for(as_split(split))
    cells = column_for_split(X, feature)  # numbers, times or the positions of levels
    if isinstance(split, Subset):
        codes = np.nan_to_num(cells + 1).astype(int)
        return read_only(_codes_going_left(split.categories, split.missing_left, feature, codes))
    return read_only(_cells_going_left(split, cells))


def rows_going_left(split: Split, data: Dataset, column: int) -> Array:
    """``goes_left`` for a data set, given the column that ``column_for`` found."""
    if isinstance(split, Subset):
        codes = data.columns.codes[column]
        named = split.categories
        if len(codes) < len(named):  # then only the rows' own levels are worth looking up
            named = named.intersection(cache_of(data).labels(column).take(codes).tolist())
        return _codes_going_left(named, split.missing_left, data.features[column], codes)
    return _cells_going_left(split, data.columns.decode(column))


def _cells_going_left(split: Threshold | IsMissing, cells: Array) -> Array:
    """A missing cell is NaN, for which every comparison is false."""
    if isinstance(split, IsMissing):
        return np.isnan(cells)
    threshold = to_number(split.threshold)
    return ~(cells >= threshold) if split.missing_left else cells < threshold


def _codes_going_left(
    named: frozenset[Label], missing_left: bool, feature: Feature, codes: Array
) -> Array:
    """Code 0 is for missing values, and the one after the levels' codes is for any other level."""
    is_left = np.zeros(len(feature.levels) + 2, bool)
    is_left[0] = missing_left
    positions = feature.positions
    for level in named:
        if level in positions:
            is_left[positions[level] + 1] = True
    return is_left.take(codes)


def _feature_for(split: Split) -> Feature:
    """A feature to read a table's column as, for this split."""
    if isinstance(split, Threshold):
        return Feature(split.feature, kind_of(split.threshold))
    named = split.categories if isinstance(split, Subset) else ()
    return Feature(split.feature, "category", in_order(named))


def column_for(split: Split, data: Dataset) -> int:
    """The position of the column that a split tests, if it is of a kind that the split fits."""
    column = column_of(data, as_split(split).feature)
    feature = data.features[column]
    if isinstance(split, Threshold) and kind_of(split.threshold) != feature.kind:
        remedy = "a Subset of its levels" if feature.levels else "a Threshold at such a value"
    elif isinstance(split, Subset) and feature.kind != "category":
        remedy = "a Threshold"
    else:
        return column
    raise ValueError(f"{split!r} doesn't fit a column of {KINDS[feature.kind]}. Use {remedy}.")


def columns_named(data: Dataset, features: Iterable[str | int] | None) -> list[int]:
    """The positions of these columns, or of all."""
    positions = cache_of(data).positions
    if features is None:
        return list(positions.values())
    return [
        positions[name] for name in dict.fromkeys(column_names(positions, features, "features"))
    ]


def column_of(data: Dataset, name: str) -> int:
    positions = cache_of(data).positions
    if name not in positions:
        raise ValueError(f"The data has no column {name!r}. Use one of {list(positions)[:20]}.")
    return positions[name]
