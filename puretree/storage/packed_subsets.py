"""The subsets of packed trees: lists of levels, or bitmaps where those are far shorter.

A tree's subsets of one column are stored side by side, so that each level has a bitmap of the
nodes that send it left. A tree tells few groups of levels apart, and so few bitmaps are distinct.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from puretree.records.schema import Feature
from puretree.records.table import LEVEL_BITS, SUBSET, NodeTable
from puretree.storage.bit_planes import read_column, write_column
from puretree.storage.plain import Allowance, JsonItem, fault
from puretree.values import Array, spans

LIST_FIELDS = ("subset_sizes", "subset_levels")
BITMAP_FIELDS = ("bitmap_counts", "bitmaps", "bitmap_codes")
_BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)  # of a bitmap, one for each node of a group
_MANY_LEVELS = 512  # in the lists of an average group; with fewer, bitmaps aren't worth their time
_CODES_PER_LEVEL = 8  # a listed level takes about a byte, and a code at least a bit


def write_subsets(table: NodeTable, starts: Array, features: Sequence[Feature]) -> dict[str, Any]:
    """The subsets of the trees that begin at ``starts``."""
    key_starts = table.subsets.searchsorted(np.arange(len(table) + 1) << LEVEL_BITS)
    sizes = np.diff(key_starts)
    levels = table.subsets.astype(np.uint32)  # a key's low bits
    nodes, bounds, level_counts = _groups(table, starts, features)
    are_long = len(levels) > _MANY_LEVELS * len(level_counts)
    are_dense = len(levels) * _CODES_PER_LEVEL > level_counts.sum()
    if not (are_long and are_dense):
        return {
            "subset_sizes": write_column(sizes[table.kind == SUBSET], "u4"),
            "subset_levels": write_column(levels, "u4"),
        }

    distinct = []
    codes = []
    for (start, end), level_count in zip(pairwise(bounds), level_counts, strict=True):
        group = nodes[start:end]
        going_left = levels[spans(key_starts[group], sizes[group])]
        bits = _BITS[: len(group)].repeat(sizes[group])
        bitmaps = np.bincount(going_left, bits, minlength=level_count)
        own_distinct, own_codes = np.unique(bitmaps, return_inverse=True)
        distinct.append(own_distinct)
        codes.append(own_codes)
    return {
        "bitmap_counts": write_column(np.array(list(map(len, distinct))), "u4"),
        "bitmaps": write_column(np.concatenate(distinct), "u4"),
        "bitmap_codes": write_column(np.concatenate(codes), "u4"),
    }


def read_lists(item: JsonItem, table: NodeTable, allowance: Allowance) -> Array:
    """``NodeTable.subsets`` for a table that lacks them. The levels are not yet checked."""
    nodes = np.flatnonzero(table.kind == SUBSET)
    sizes = read_column(item.field("subset_sizes"), "u4", allowance, len(nodes))
    levels = read_column(item.field("subset_levels"), "u4", allowance, int(sizes.sum()))
    keys: Array = (nodes << LEVEL_BITS).repeat(sizes) | levels
    return keys


def read_bitmaps(
    item: JsonItem,
    table: NodeTable,
    starts: Array,
    features: Sequence[Feature],
    allowance: Allowance,
) -> Array:
    """``NodeTable.subsets`` for a table that lacks them, and whose splits fit the columns."""
    nodes, bounds, level_counts = _groups(table, starts, features)
    counts = read_column(item.field("bitmap_counts"), "u4", allowance, len(level_counts))
    distinct = read_column(item.field("bitmaps"), "u4", allowance, int(counts.sum()))
    codes = read_column(item.field("bitmap_codes"), "u4", allowance, int(level_counts.sum()))
    if (codes >= counts.repeat(level_counts)).any():
        raise fault(f"{item.place}.bitmap_codes", "has a code past the end of its bitmaps")
    firsts = counts.cumsum(dtype=np.int64) - counts
    bitmaps = distinct[firsts.repeat(level_counts) + codes]

    keys = [np.zeros(0, np.int64)]
    level_bounds = np.append(0, level_counts.cumsum())
    for (start, end), (low, high) in zip(pairwise(bounds), pairwise(level_bounds), strict=True):
        group = nodes[start:end]
        goes_left = (_BITS[: len(group), None] & bitmaps[low:high]) != 0
        allowance.spend(int(np.count_nonzero(goes_left)), item.place)
        every_key = group[:, None] << LEVEL_BITS | np.arange(high - low)
        keys.append(every_key.compress(goes_left.ravel()))
    return np.sort(np.concatenate(keys), kind="stable")  # which only has to merge sorted runs


def _groups(
    table: NodeTable, starts: Array, features: Sequence[Feature]
) -> tuple[Array, Array, Array]:
    """The nodes with subsets, in groups that share a tree and a column and fit in one bitmap.

    With them come the groups' bounds, and the number of levels in each group's column.
    """
    nodes = np.flatnonzero(table.kind == SUBSET)
    tree_and_column = starts.searchsorted(nodes, "right") * len(features) + table.feature[nodes]
    order = tree_and_column.argsort(kind="stable")
    nodes = nodes[order]
    tree_and_column = tree_and_column[order]
    rank = np.arange(len(nodes)) - tree_and_column.searchsorted(tree_and_column)
    firsts = np.flatnonzero(rank % len(_BITS) == 0)
    level_counts = np.array([len(feature.levels) for feature in features], np.int64)
    return nodes, np.append(firsts, len(nodes)), level_counts[table.feature[nodes[firsts]]]
