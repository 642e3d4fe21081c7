"""The nodes of several trees in base64, since writing numbers as text takes most of a save.

Trees are packed and checked together, for NumPy's cost is in its calls. The engine checks no
bounds, so everything that is read is checked here.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from puretree.records.schema import TIME_RANGES, Feature
from puretree.records.table import IS_MISSING, LEAF, LEVEL_BITS, SUBSET, THRESHOLD, NodeTable
from puretree.storage import version_3
from puretree.storage.bit_planes import read_column, write_column
from puretree.storage.packed_subsets import (
    BITMAP_FIELDS,
    LIST_FIELDS,
    read_bitmaps,
    read_lists,
    write_subsets,
)
from puretree.storage.plain import Allowance, JsonItem, fault
from puretree.values import Array, changed, longs, unchecked

# The range of a threshold on each kind of column. A category's is empty.
_THRESHOLDS = {"number": (-math.inf, math.inf), "category": (math.inf, -math.inf), **TIME_RANGES}
_DTYPES = {
    "kind": "u1",
    "rows": "u4",
    "weight": "u8",
    "feature": "u4",
    "missing_left": "u1",
    "gain": "f8",
    "thresholds": "f8",
    "threshold_codes": "u4",
    "kept": "u1",
    "values": "f8",
}


def write_packed(tables: Sequence[NodeTable], features: Sequence[Feature]) -> dict[str, Any]:
    """The nodes of some trees that have the same columns and outputs, one tree after another."""
    starts = np.cumsum([0, *map(len, tables)])
    whole = _joined_trees(tables, starts)
    branches = np.flatnonzero(whole.kind != LEAF)
    # Trees repeat one another's thresholds, and most class proportions are zero.
    cuts = whole.threshold.compress(whole.kind == THRESHOLD)
    thresholds, threshold_codes = np.unique(cuts, return_inverse=True)
    kept = whole.value.ravel() != 0
    columns = {
        "kind": whole.kind,
        "rows": whole.rows,
        "weight": _xor_rows(whole.weight, whole.rows),
        "feature": whole.feature[branches],
        "missing_left": whole.missing_left[branches],
        "gain": whole.gain[branches],
        "thresholds": thresholds,
        "threshold_codes": threshold_codes,
        "kept": kept,
        "values": whole.value.compress(kept),
    }
    written = {field: write_column(columns[field], dtype) for field, dtype in _DTYPES.items()}
    return written | write_subsets(whole, starts, features)


def _xor_rows(weight: Array, rows: Array) -> Array:
    """The bits in which each weight differs from the number of rows: none, without weights."""
    bits: Array = weight.view(np.uint64) ^ rows.astype(float).view(np.uint64)
    return bits


def read_packed(
    nodes: JsonItem, features: tuple[Feature, ...], trees: int, allowance: Allowance
) -> list[NodeTable]:
    """The inverse of ``write_packed``, for a number of trees that have the same columns."""

    def require(is_sound: Any, cause: str) -> None:
        if not np.all(is_sound):
            raise fault(nodes.place, cause)

    is_version_3 = "numbers" in nodes.value
    whole = version_3.read_nodes(nodes) if is_version_3 else _read_nodes(nodes, allowance)
    require(_are_numbers(whole), "has rows, a weight, a value or a gain out of range")
    require(_are_splits(whole, features), "has a split that doesn't fit the columns")

    # Each tree ends where the leaves first outnumber the branches by one more.
    excess_leaves = np.where(whole.kind == LEAF, 1, -1).cumsum()
    trees_complete = np.maximum.accumulate(excess_leaves)
    last_nodes = trees_complete.searchsorted(range(1, trees + 1))
    starts = np.append(0, last_nodes + 1)
    require(starts[-1] == len(whole), f"is not the preorder of {trees} trees")

    if "bitmaps" in nodes.value:  # which can only name levels that there are
        whole = changed(whole, subsets=read_bitmaps(nodes, whole, starts, features, allowance))
    else:
        if not is_version_3:
            whole = changed(whole, subsets=read_lists(nodes, whole, allowance))
        require(_are_levels(whole, features), "has a faulty subset")
    return _separate_trees(whole, starts)


def _read_nodes(nodes: JsonItem, allowance: Allowance) -> NodeTable:
    """The nodes of all the trees as one table, without subsets, and not yet checked."""

    def column(field: str, expected: int | None = None) -> Array:
        return read_column(nodes.field(field), _DTYPES[field], allowance, expected)

    def spread(values: Array, places: Array, size: int) -> Array:
        full = np.zeros(size, values.dtype)
        full[places] = values
        return full

    nodes.check_fields((*_DTYPES, *(BITMAP_FIELDS if "bitmaps" in nodes.value else LIST_FIELDS)))
    kind = column("kind")
    size = len(kind)
    kept = column("kept")
    if not 0 < size <= len(kept) or len(kept) % size:
        raise fault(nodes.place, "has too few or too many in kept")
    nonzero = np.flatnonzero(kept != 0)
    value = spread(column("values", len(nonzero)), nonzero, len(kept))

    with_threshold = np.flatnonzero(kind == THRESHOLD)
    thresholds = column("thresholds")
    codes = column("threshold_codes", len(with_threshold))
    if (codes >= len(thresholds)).any():
        raise fault(f"{nodes.place}.threshold_codes", "has a code past the end of thresholds")

    branches = np.flatnonzero(kind != LEAF)
    gain = column("gain", len(branches))
    gain[np.isnan(gain)] = np.nan  # equal trees have the very same NaN
    rows = column("rows", size)
    with np.errstate(invalid="ignore"):  # any bits may come, even a signalling NaN's
        return NodeTable(
            kind=kind,
            feature=spread(column("feature", len(branches)), branches, size),
            threshold=spread(thresholds.take(codes), with_threshold, size),
            missing_left=spread(column("missing_left", len(branches)), branches, size),
            value=value.reshape(size, -1),
            rows=rows,
            weight=_xor_rows(column("weight", size), rows).view(float),
            gain=spread(gain, branches, size),
            subsets=[],
        )


def _joined_trees(tables: Sequence[NodeTable], starts: Array) -> NodeTable:
    """The trees as one table, in which they begin at ``starts``."""
    *columns, keys = (
        np.concatenate([getattr(table, field) for table in tables])
        for field in NodeTable.__match_args__
    )
    keys += (starts[:-1] << LEVEL_BITS).repeat([len(table.subsets) for table in tables])
    return unchecked(NodeTable, [*columns, keys])


def _separate_trees(whole: NodeTable, starts: Array) -> list[NodeTable]:
    """The trees that begin at ``starts``, as views of one table."""
    *columns, keys = whole._fields()
    # Each tree's subset keys have to count its nodes from 0.
    key_starts = keys.searchsorted(starts << LEVEL_BITS)
    keys = longs(keys - (starts[:-1] << LEVEL_BITS).repeat(np.diff(key_starts)))

    node_slices = _slices(starts)
    by_field = [map(column.__getitem__, node_slices) for column in columns]
    by_field.append(map(keys.__getitem__, _slices(key_starts)))
    return [unchecked(NodeTable, fields) for fields in zip(*by_field, strict=True)]


def _slices(bounds: Array) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(bounds.tolist())]


def _are_numbers(table: NodeTable) -> bool:
    """Whether every node's rows, weight, gain and value are in range."""
    in_range = (table.rows >= 0) & (table.weight >= 0) & (table.weight < math.inf)
    return bool((in_range & ~np.isinf(table.gain)).all() and np.isfinite(table.value).all())


def _are_splits(table: NodeTable, features: tuple[Feature, ...]) -> Array:
    """Each split suits its column, and the fields that a node doesn't use are zero."""
    # One more column stands in for any that is out of range, as in a lone leaf with no features.
    kinds = [feature.kind for feature in features] + ["number"]
    column = table.feature.clip(0, len(features))
    x = table.threshold
    low, high = np.array([_THRESHOLDS[kind] for kind in kinds], float).T
    is_number = np.array(kinds) == "number"
    is_category = np.array(kinds) == "category"
    fits = (low[column] <= x) & (x <= high[column]) & (is_number[column] | (x == x.round()))
    is_named = (table.feature >= 0) & (table.feature < len(features))
    is_blank = (table.feature == 0) & (table.gain == 0) & ~table.missing_left
    by_kind = {
        LEAF: (x == 0) & is_blank,
        THRESHOLD: is_named & fits,
        SUBSET: is_named & (x == 0) & is_category[column],
        IS_MISSING: is_named & (x == 0) & table.missing_left,
    }
    return np.asarray(np.any([(table.kind == kind) & ok for kind, ok in by_kind.items()], axis=0))


def _are_levels(table: NodeTable, features: tuple[Feature, ...]) -> Array:
    """The keys increase, and name levels of the columns of subsets."""
    node, level = np.divmod(table.subsets, 1 << LEVEL_BITS)
    level_counts = [len(feature.levels) for feature in features] + [0]  # never an empty list
    levels = np.array(level_counts)[table.feature[node]]
    increases = np.diff(table.subsets, prepend=-1) > 0
    return np.asarray(increases & (table.kind[node] == SUBSET) & (level < levels))
