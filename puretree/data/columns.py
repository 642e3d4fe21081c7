"""Columns encoded for growth: each value is replaced by its rank."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from puretree.data.cells import Cells, Labels, as_labels, as_numbers, kinds
from puretree.data.text import refuse_disguised
from puretree.records.schema import KINDS, Feature, Label, in_order
from puretree.values import Array, Value, floats, integers, longs


@attrs.frozen(eq=False, repr=False)
class Columns(Value):
    """``codes[j, i]`` is 0 where row ``i`` misses column ``j``, and otherwise its rank from 1.

    That code stands for ``values[offsets[j] + code]``: NaN, a number, or a level's position.
    """

    codes: Array = attrs.field(converter=integers)
    offsets: Array = attrs.field(converter=longs)
    values: Array = attrs.field(converter=floats)
    # Where codes are bins, ``values`` has the least value in each bin and this the greatest.
    greatest: Array | None = attrs.field(default=None, converter=attrs.converters.optional(floats))

    def decode(self, column: int) -> Array:
        values: Array = self.values[self.offsets[column] :].take(self.codes[column])
        return values


def rank(numbers: Array) -> tuple[Array, Array]:
    """The codes of a column, and the value of each code."""
    missing = np.isnan(numbers)
    present = np.flatnonzero(~missing) if missing.any() else None
    distinct, ranks = np.unique(
        numbers if present is None else numbers[present], return_inverse=True
    )
    codes = np.zeros(len(numbers), np.int32)
    codes[slice(None) if present is None else present] = ranks + 1
    return codes, np.concatenate([[np.nan], distinct + 0.0])


def level_of(label: Any) -> Label | None:
    """A label as a level. 2.0 is 2, since a gap is enough to make pandas turn ints to floats."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def encode(name: str, cells: Cells, categorical: bool) -> tuple[Feature, Array, Array]:
    """A column's feature, its codes, and the value of each code."""
    found, title = kinds(cells), f"Column {name!r}"
    declared = categorical or (isinstance(cells, Labels) and cells.declared)
    if declared or "category" in found:
        labels = as_labels(cells, title)
        seen = [level_of(label) for label in labels.levels]
        feature = Feature(name, "category", in_order(x for x in seen if x is not None))
        if not declared:
            refuse_disguised(feature.levels, name)
        code = np.array([0 if x is None else feature.positions[x] + 1 for x in seen], np.int32)
        return feature, code[labels.index], np.r_[np.nan, : len(feature.levels)]
    if len(found) > 1:
        mixed = " and ".join(sorted(KINDS[kind] for kind in found))
        raise ValueError(f"{title} mixes {mixed}, which have no order. Convert it to one kind.")
    codes, values = rank(as_numbers(cells, title, exact=True))
    return Feature(name, found.pop() if len(values) > 1 else "number"), codes, values


def pack(encoded: Iterable[tuple[Array, Array]]) -> Columns:
    """Join each column's codes and values."""
    codes, values = zip(*encoded, strict=True)
    return Columns(
        codes=np.frombuffer(b"".join(codes), np.int32).reshape(len(codes), -1),
        offsets=np.cumsum([0, *map(len, values)]),
        values=np.frombuffer(b"".join(values)),
    )
