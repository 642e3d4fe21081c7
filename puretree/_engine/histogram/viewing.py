"""Each tree's view of the columns, as ``Coarsening`` defines it."""

import math

from puretree._engine.draws import mix
from puretree._engine.histogram.state import GRADIENT, HESSIAN, ROWS, Column, Shape
from puretree._engine.jit import helper
from puretree._engine.quads import load, repeat, store
from puretree._engine.structs import Doubles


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
def _unless_confirmed(column: Column, sums: Doubles, keys: Doubles, seed: int) -> None:
    """Replace the keys if the drawn rows don't bear them out."""
    levels, agreement, variance = column.codes - 2, 0.0, 0.0
    for level in range(levels):
        product = keys[level] * sums[8 * level + 4 + GRADIENT]
        agreement, variance = agreement + product, variance + product * product
    for level in range(0 if agreement > 2 * math.sqrt(variance) else levels):
        bits = mix(0, (seed << 32) + column.hash + level) >> 32 & 0xFFFFFFFF
        is_in_both = min(sums[8 * level + ROWS], sums[8 * level + 4 + ROWS]) > 0
        keys[level] = bits - 2.0**31 if column.may_shuffle and is_in_both else 0.0


@helper
def _rank_levels(
    shape: Shape, column: Column, sums: Doubles, lanes: int, k: int, keys: Doubles
) -> None:
    """From a sum for each code, by the output ``k``."""
    levels, rows, hessian = column.codes - 2, 0.0, 0.0
    in_order, slots = keys + levels, shape.slot_of + (column.first_code + 1)
    for code in range(1, levels + 1):
        rows += sums[code * lanes + ROWS]
        hessian += sums[code * lanes + HESSIAN + 2 * k]
    prior = 20 * hessian / max(rows, 1) + 1e-300
    for level in range(levels):
        own = sums + (level + 1) * lanes
        step = own[GRADIENT + 2 * k] / (own[HESSIAN + 2 * k] + prior)
        keys[level] = step if own[ROWS] >= column.fewest_rows else 0.0
    if column.ordered_on_spare:
        _unless_confirmed(column, sums + lanes, keys, shape.seed)
    for level in range(levels):
        in_order[level] = keys[level]
    _sort(in_order, levels)
    for level in range(levels):
        below, size = 0, levels  # a binary search for how many keys are lower
        while size > 1:
            below += size // 2 * (in_order[below + size // 2 - 1] < keys[level])
            size -= size // 2
        own_range = math.ceil((below + 1) * column.ranges / levels)
        slots[level] = (column.first_slot + own_range) * shape.lanes


@helper
def coarsen(shape: Shape, level_sums: Doubles, keys: Doubles) -> None:
    """Set the slot of each code, but for levels that the drawn rows put in order."""
    for j in range(shape.n_columns):
        column = shape.columns[j]
        slots, stride, lanes = shape.slot_of + column.first_code, column.stride, shape.lanes
        slots[0] = column.first_slot * lanes
        if column.ordered_on_spare:
            _rank_levels(shape, column, level_sums + 8 * column.first_level, 8, 0, keys)
        start = (column.hash * (shape.seed | 1) & 0xFFFFFFFF) * stride >> 32
        slot, room = slots[0] + lanes, stride - start
        for code in range(1, 0 if column.is_unordered else column.codes):
            slots[code] = slot
            slot, room = (slot, room - 1) if room > 1 else (slot + lanes, stride)


@helper
def gather_levels(
    shape: Shape, column: Column, histogram: Doubles, room: Doubles, is_root: bool
) -> None:
    """Turn a plain column's counts of levels into those of ranges. The root's set the order."""
    lanes, first = shape.lanes, column.first_slot * shape.lanes
    counts, slots = histogram + first, shape.slot_of + column.first_code
    if is_root:
        _rank_levels(shape, column, counts, lanes, shape.seed % shape.outputs, room)
    for i in range(0, (column.codes - 1) * lanes, 4):
        store(room + i, load(counts + i))
        store(counts + i, repeat(0.0))
    for code in range(column.codes - 1):
        for quad in range(0, lanes, 4):
            slot = histogram + (slots[code] + quad)
            store(slot, load(slot) + load(room + (code * lanes + quad)))
