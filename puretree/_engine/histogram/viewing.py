"""Each tree's view of the columns, as ``Coarsening`` defines it."""

import math

from puretree._engine.histogram.state import GRADIENT, HESSIAN, ROWS, Column, Shape
from puretree._engine.jit import helper
from puretree._engine.structs import Doubles, Ints


@helper
def _sort(keys: Doubles, count: int) -> None:
    """Shell's sort, which needs no memory of its own."""
    gap = count
    while gap > 1:
        gap = max(gap * 4 // 9, 1)
        for i in range(gap, count):
            key, at = keys[i], i
            while at >= gap and keys[at - gap] > key:
                keys[at], at = keys[at - gap], at - gap
            keys[at] = key


@helper
def _rank_levels(column: Column, sums: Doubles, keys: Doubles, ranges: Ints) -> None:
    levels, rows, hessian = column.codes - 2, 0.0, 0.0
    in_order = keys + levels
    for level in range(levels):
        rows += sums[4 * level + ROWS]
        hessian += sums[4 * level + HESSIAN]
    prior = 20 * hessian / max(rows, 1) + 1e-300
    for level in range(levels):
        own = sums + 4 * level
        key = own[GRADIENT] / (own[HESSIAN] + prior) if own[ROWS] >= column.fewest_rows else 0.0
        keys[level] = in_order[level] = key
    _sort(in_order, levels)
    for level in range(levels):
        below, size = 0, levels  # a binary search for how many keys are lower
        while size > 1:
            below += size // 2 * (in_order[below + size // 2 - 1] < keys[level])
            size -= size // 2
        ranges[level] = math.ceil((below + 1) * column.ranges / levels)


@helper
def view(shape: Shape, level_sums: Doubles, keys: Doubles, seed: int) -> None:
    """Set the slot of each code."""
    for j in range(shape.n_columns):
        column = shape.columns[j]
        slots, stride, lanes = shape.slot_of + column.first_code, column.stride, shape.lanes
        first = column.first_slot
        slots[0] = first * lanes
        if column.first_level >= 0:
            _rank_levels(column, level_sums + 4 * (column.first_level + 1), keys, slots + 1)
            for code in range(1, column.codes - 1):
                slots[code] = (first + slots[code]) * lanes
            continue
        start = (column.hash * (seed | 1) & 0xFFFFFFFF) * stride >> 32
        slot, room = (first + 1) * lanes, stride - start
        for code in range(1, column.codes):
            slots[code] = slot
            slot, room = (slot, room - 1) if room > 1 else (slot + lanes, stride)
