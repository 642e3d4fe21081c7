"""Deciding what kind of feature a column is, and encoding it as that."""

from typing import Any

import numpy as np

from puretree.data.cells import Cells, Labels, as_labels, as_numbers, kinds, refuse_merged
from puretree.data.columns import rank
from puretree.data.spelling import refuse_disguised
from puretree.records.schema import KINDS, Feature, Label, in_order
from puretree.values import Array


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
        refuse_merged(labels.merged, title)
        code = np.array([0 if x is None else feature.positions[x] + 1 for x in seen], np.int32)
        codes = code[labels.index]
        if not declared:
            refuse_disguised(feature.levels, np.bincount(codes)[1:], name)
        return feature, codes, np.r_[np.nan, : len(feature.levels)]
    if len(found) > 1:
        mixed = " and ".join(sorted(KINDS[kind] for kind in found))
        raise ValueError(f"{title} mixes {mixed}, which have no order. Convert it to one kind.")
    codes, values = rank(as_numbers(cells, title, exact=True))
    return Feature(name, found.pop() if len(values) > 1 else "number"), codes, values
