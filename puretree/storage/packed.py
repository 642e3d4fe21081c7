"""The nodes of several trees in base64, since writing numbers as text takes most of a save.

Trees are packed and checked together, for NumPy's cost is in its calls. The engine checks no
bounds, so everything that is read is checked here.
"""

import binascii
import contextlib
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from puretree.records.schema import TIME_RANGES, Feature
from puretree.records.table import IS_MISSING, LEAF, LEVEL_BITS, SUBSET, THRESHOLD, NodeTable
from puretree.storage.plain import JsonItem, fault
from puretree.values import Array, longs, unchecked

# The range of a threshold on each kind of column. A category's is empty.
_THRESHOLDS = {"number": (-math.inf, math.inf), "category": (math.inf, -math.inf), **TIME_RANGES}
# The ``struct`` letters of the types that each column may have.
_DENSE = {"kind": "B", "missing_left": "B", "feature": "BHI", "rows": "BHI", "weight": "BHId"}
# Most thresholds, gains and values are zero, and ``kept`` has a byte for each that says if it
# isn't. Bits would be smaller, but would let a small file fill a hundred times its size in memory.
_TYPES = {**_DENSE, "kept": "B", "numbers": "d", "subset_nodes": "BHI", "subset_levels": "BHI"}


def write_packed(tables: Sequence[NodeTable]) -> dict[str, Any]:
    """The nodes of some trees that have as many outputs, one tree after another."""

    def joined(field: str) -> Array:
        return np.concatenate([getattr(table, field) for table in tables])

    numbers = np.column_stack([joined("threshold"), joined("gain"), joined("value")]).ravel()
    kept = numbers != 0
    node, level = np.divmod(joined("subsets"), 1 << LEVEL_BITS)
    starts = np.cumsum([0, *map(len, tables[:-1])])
    columns = {field: joined(field) for field in _DENSE} | {
        "kept": kept,
        "numbers": numbers.compress(kept),
        "subset_nodes": node + starts.repeat([len(table.subsets) for table in tables]),
        "subset_levels": level,
    }
    return {field: _encoded(column, _TYPES[field]) for field, column in columns.items()}


def _encoded(column: Array, types: str) -> list[str]:
    """The first of the types that holds the column, and its bytes as that."""
    with np.errstate(invalid="ignore"):
        letter = next((x for x in types[:-1] if (column.astype(x) == column).all()), types[-1])
    stored = column.astype(f"<{letter}", copy=False)
    return [letter, binascii.b2a_base64(stored.data, newline=False).decode()]


def _decoded(item: JsonItem, types: str) -> Array:
    match item.value:
        case [str(letter), str(text)] if letter in list(types):
            with contextlib.suppress(ValueError):
                return np.frombuffer(binascii.a2b_base64(text, strict_mode=True), f"<{letter}")
    raise item.is_not(f"one of the types {list(types)} and then base64 of that type")


def read_packed(nodes: JsonItem, features: tuple[Feature, ...], trees: int) -> list[NodeTable]:
    """The inverse of ``write_packed``, for a number of trees that have the same columns."""

    def require(is_sound: Any, cause: str) -> None:
        if not np.all(is_sound):
            raise fault(nodes.place, cause)

    nodes.check_fields(_TYPES)
    columns = {field: _decoded(nodes.field(field), types) for field, types in _TYPES.items()}
    dense = {field: columns[field] for field in _DENSE}
    kept = columns["kept"]
    node = columns["subset_nodes"].astype(np.int64)
    level = columns["subset_levels"]
    size = len(columns["kind"])
    nonzero = np.flatnonzero(kept != 0)
    require({len(column) for column in dense.values()} == {size}, "has columns of unequal length")
    # Each node has a threshold, a gain and at least one value.
    require(0 < 3 * size <= len(kept) and len(kept) % size == 0, "has too few or too many in kept")
    require(len(nonzero) == len(columns["numbers"]), "hasn't the numbers that kept calls for")
    require(len(node) == len(level), "hasn't a level for each of subset_nodes")

    numbers = np.zeros((size, len(kept) // size))
    numbers.ravel()[nonzero] = columns["numbers"]
    numbers[np.isnan(numbers)] = np.nan  # equal trees have the very same NaN
    sparse = {"threshold": numbers[:, 0], "gain": numbers[:, 1], "value": numbers[:, 2:]}
    whole = NodeTable(**dense, **sparse, subsets=node << LEVEL_BITS | level)
    require(_are_numbers(whole), "has rows, a weight, a value or a gain out of range")
    require(_are_splits(whole, features), "has a split that doesn't fit the columns")
    require((node < size).all() and _are_levels(whole, features).all(), "has a faulty subset")

    # Each tree ends where the leaves first outnumber the branches by one more.
    excess_leaves = np.where(whole.kind == LEAF, 1, -1).cumsum()
    trees_complete = np.maximum.accumulate(excess_leaves)
    last_nodes = trees_complete.searchsorted(range(1, trees + 1))
    starts = np.append(0, last_nodes + 1)
    require(starts[-1] == size, f"is not the preorder of {trees} trees")
    return _separate_trees(whole, starts)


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


def _are_numbers(table: NodeTable) -> Array:
    """Whether each node's rows, weight, gain and value are in range."""
    in_range = (table.rows >= 0) & (table.weight >= 0) & (table.weight < math.inf)
    return np.asarray(in_range & ~np.isinf(table.gain) & np.isfinite(table.value).all(axis=1))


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
