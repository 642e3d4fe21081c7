"""From groups of rows to the record of a split, and from that record back to rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from puretree.criteria.fields import weight
from puretree.data.columns import threshold_between
from puretree.data.dataset import Dataset
from puretree.data.matrix import column_for_split
from puretree.data.tables import column_names
from puretree.records.nodes import IsMissing, Split, Subset, Threshold
from puretree.records.schema import (
    KINDS,
    Feature,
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

    below = columns.greatest_of(groups.column)[left[-1]]
    above = columns.least_of(groups.column)[right[0]]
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
    feature = _feature_for(split, X)
    cells = _cells(X, feature)  # numbers, times or the positions of levels; NaN is missing
    match split:
        case IsMissing():
            return read_only(np.isnan(cells))
        case Threshold(threshold=threshold):
            left = cells < to_number(threshold)
        case Subset(categories=categories):
            left = np.isin(cells, [feature.positions.get(level, -1) for level in categories])
    return read_only(np.where(np.isnan(cells), split.missing_left, left))


def _feature_for(split: Split, X: Any) -> Feature:
    """The column that the split names: a data set's own, or for a table one to read it as."""
    if not isinstance(split, Threshold | Subset | IsMissing):
        raise TypeError(f"{split!r:.80} is not a split. Pass a Threshold, Subset or IsMissing.")
    if not isinstance(X, Dataset):
        if isinstance(split, Threshold):
            return Feature(split.feature, kind_of(split.threshold))
        named = split.categories if isinstance(split, Subset) else ()
        return Feature(split.feature, "category", in_order(named))
    feature = X.features[column_of(X, split.feature)]
    if isinstance(split, Threshold) and kind_of(split.threshold) != feature.kind:
        remedy = "a Subset of its levels" if feature.levels else "a Threshold at such a value"
    elif isinstance(split, Subset) and feature.kind != "category":
        remedy = "a Threshold"
    else:
        return feature
    raise ValueError(f"{split!r} doesn't fit a column of {KINDS[feature.kind]}. Use {remedy}.")


def _cells(X: Any, feature: Feature) -> Array:
    if isinstance(X, Dataset):
        return X.columns.decode(column_of(X, feature.name))
    return column_for_split(X, feature)


def columns_named(data: Dataset, features: Iterable[str | int] | None) -> list[int]:
    """The positions of these columns, or of all."""
    position = {feature.name: j for j, feature in enumerate(data.features)}
    names = position if features is None else column_names(position, features, "features")
    return [position[name] for name in dict.fromkeys(names)]


def column_of(data: Dataset, name: str) -> int:
    names = [feature.name for feature in data.features]
    if name not in names:
        raise ValueError(f"The data has no column {name!r}. Use one of {names[:20]}.")
    return names.index(name)
