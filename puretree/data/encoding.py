"""Deciding what kind of feature each column is, and encoding it as that."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from puretree.data.cells import (
    Cells,
    Labels,
    Measurements,
    as_labels,
    as_numbers,
    count_merged,
    fits_float64,
    kinds,
)
from puretree.data.columns import Columns, pack
from puretree.data.lookup import place_of
from puretree.data.ranking import Ranked, rank_columns
from puretree.data.text import as_dates, refuse_disguised, without_padding
from puretree.records.schema import KINDS, Feature, Label, as_label, in_order
from puretree.values import Array


class Encoded(NamedTuple):
    feature: Feature
    values: Array  # a category's int32 codes, or any other column's numbers


def encode(name: str, cells: Cells, categorical: bool, order: Any = None) -> Encoded:
    """A column's feature and values. ``categorical`` and ``order`` are what the user declared.

    A column of floats is not searched for missing values here: its codes will show them cheaply.
    """
    title = f"Column {name!r}"
    if isinstance(cells, Labels) and order is None and not categorical:
        order = cells.order
        categorical = cells.declared
    if order is not None:
        return _ordered_category(name, as_labels(cells, title), order)
    if isinstance(cells, Measurements) and not categorical and fits_float64(cells):
        numbers = cells.values if cells.missing is None else as_numbers(cells, title)
        return Encoded(Feature(name, has_missing=numbers.dtype.kind == "f"), numbers)

    if isinstance(cells, Labels) and not categorical:
        parsed = as_dates(cells.levels)
        if parsed is not None:
            dates, merged = parsed
            cells = Labels(dates, cells.index, merged=cells.merged + merged)

    found = kinds(cells)
    if categorical or "category" in found:
        return _category(name, as_labels(cells, title), categorical)
    if len(found) > 1:
        mixed = " and ".join(sorted(KINDS[kind] for kind in found))
        raise ValueError(f"{title} mixes {mixed}, which have no order. Convert it to one kind.")

    numbers = as_numbers(cells, title)
    _refuse_merged(count_merged(cells, numbers), title)
    if np.isnan(numbers).all():
        return Encoded(Feature(name), numbers)
    has_missing = bool(np.isnan(numbers.min()))  # NaN propagates through min
    return Encoded(Feature(name, found.pop(), has_missing=has_missing), numbers)


def as_columns(encoded: Iterable[Encoded]) -> Columns:
    """The columns side by side, with numbers replaced by their ranks."""
    encoded = list(encoded)
    numeric = [values for feature, values in encoded if feature.kind != "category"]
    ranked = rank_columns(numeric)
    # A category's codes stand for NaN, and then for the positions of its levels.
    positions = np.arange(-1.0, max(len(feature.levels) for feature, _ in encoded))
    positions[0] = np.nan
    columns = (
        Ranked(values, positions[: len(feature.levels) + 1])
        if feature.kind == "category"
        else next(ranked)
        for feature, values in encoded
    )
    return pack(columns, sum(len(values) for _, values in encoded))


def _as_level(label: Any) -> Label | None:
    """2.0 is the level 2, since one gap is enough to make pandas turn integers into floats."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _category(name: str, labels: Labels, declared: bool) -> Encoded:
    title = f"Column {name!r}"
    _refuse_merged(labels.merged, title)
    seen = labels.levels if declared else without_padding(labels.levels, title, can_declare=True)
    if float in map(type, seen):
        seen = list(map(_as_level, seen))
    levels = in_order([label for label in seen if label is not None])
    code = dict(zip((None, *levels), range(len(levels) + 1), strict=True))
    codes = np.array([code[label] for label in seen], np.int32).take(labels.index)
    if not declared:
        refuse_disguised(levels, codes, name)
    return Encoded(Feature(name, "category", levels, has_missing=None in seen), codes)


def _ordered_category(name: str, labels: Labels, order: Any) -> Encoded:
    _refuse_merged(labels.merged, f"Column {name!r}")
    levels = declared_levels(name, order)
    feature = Feature(name, "category", levels, ordered=True, has_missing=None in labels.levels)
    code = [0 if label is None else place_of(label, feature) + 1 for label in labels.levels]
    return Encoded(feature, np.array(code, np.int32).take(labels.index))


def declared_levels(name: str, order: Any) -> list[Label]:
    """The levels that ``ordered=`` lists for a column, if they are distinct and not missing."""
    title = f"ordered[{name!r}]"
    if isinstance(order, str | bytes | Set | Mapping) or not isinstance(order, Iterable):
        raise TypeError(f"{title} is {order!r:.80}. Pass a list of its levels, from the least.")
    levels = [_as_level(as_label(cell, title)) for cell in order]
    present = [level for level in levels if level is not None]
    if len(set(present)) < len(levels):
        raise ValueError(
            f"{title} is {levels!r:.80}, which repeats a level or has a missing one. "
            "List each level once."
        )
    return present


def _refuse_merged(lost: int, title: str) -> None:
    if lost:
        raise ValueError(
            f"{title} has {lost} values that float64 can't tell from their neighbours: integers "
            "past 2**53, or times less than a microsecond apart. Round the column, or subtract "
            "one constant from it here and in all rows to predict. If the integers are "
            "identifiers, name it in categorical=."
        )
