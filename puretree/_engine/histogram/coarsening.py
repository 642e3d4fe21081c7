"""Setting ``PartialTree.offsets`` to the coarse bins that ``boosting.coarsening`` defines."""

import math

from puretree._engine.draws import mix
from puretree._engine.histogram.state import (
    GRADIENT,
    HESSIAN,
    IN_BAG,
    QUAD,
    ROWS,
    HistogramColumn,
    PartialTree,
    SplitSearch,
)
from puretree._engine.jit import helper
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

_LOW_32_BITS = 0xFFFFFFFF
_NEVER_ZERO = 1e-300  # added to a divisor


@helper
def _n_levels(column: HistogramColumn) -> int:
    return column.n_codes - 2  # all but missing and unseen


@helper
def _shell_sort(keys: Doubles, count: int) -> None:
    """A kernel can't allocate, and Shell's sort needs no memory of its own."""
    gap = count
    while gap > 1:
        gap = max(gap * 4 // 9, 1)
        for i in range(gap, count):
            key = keys[i]
            at = i
            while at >= gap and keys[at - gap] > key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key


@helper
def _count_below(in_order: Doubles, count: int, key: float) -> int:
    """How many of the sorted keys are less than one of them, by a binary search with no branch."""
    below = 0
    while count > 1:
        half = count // 2
        below += half * (in_order[below + half - 1] < key)
        count -= half
    return below


@helper
def _set_smoothed_steps(
    search: SplitSearch, column: HistogramColumn, sums: Doubles, lanes: int, output: int
) -> None:
    """Put ``LevelSums.smoothed_steps`` in the scratch, from a sum for each level."""
    gradient = GRADIENT + 2 * output
    hessian = HESSIAN + 2 * output
    total_rows = 0.0
    total_hessian = 0.0
    for level in range(_n_levels(column)):
        total_rows += sums[level * lanes + ROWS]
        total_hessian += sums[level * lanes + hessian]
    prior = search.rules.level_prior_rows * total_hessian / max(total_rows, 1) + _NEVER_ZERO

    keys = search.level_scratch
    for level in range(_n_levels(column)):
        own = sums + level * lanes
        step = own[gradient] / (own[hessian] + prior)
        keys[level] = step if own[ROWS] >= column.min_level_rows else 0.0


@helper
def _in_bag_confirms(
    search: SplitSearch, column: HistogramColumn, sums: Doubles, output: int
) -> bool:
    """``LevelSums.confirm``, for the out-of-bag steps in the scratch."""
    agreement = 0.0
    variance = 0.0
    for level in range(_n_levels(column)):
        in_bag = sums + (level * search.layout.level_lanes + IN_BAG)
        product = search.level_scratch[level] * in_bag[GRADIENT + 2 * output]
        agreement += product
        variance += product * product
    return agreement > search.rules.standard_errors_to_confirm * math.sqrt(variance)


@helper
def _set_random_keys(
    search: SplitSearch, column: HistogramColumn, sums: Doubles, seed: int
) -> None:
    """Put keys centred on zero in the scratch, for the levels that are both in and out of bag."""
    for level in range(_n_levels(column)):
        own = sums + level * search.layout.level_lanes
        key = 0.0
        if column.may_shuffle and own[ROWS] > 0 and own[IN_BAG + ROWS] > 0:
            bits = mix(0, (seed << 32) + column.hash + level) >> 32 & _LOW_32_BITS
            key = bits - 2.0**31
        search.level_scratch[level] = key


@routine
def _bin_levels_by_key(search: SplitSearch, tree: PartialTree, column: HistogramColumn) -> None:
    """Sort the levels by the keys in the scratch, and cut them into coarse bins of equal size."""
    n_levels = _n_levels(column)
    keys = search.level_scratch
    in_order = keys + n_levels
    for level in range(n_levels):
        in_order[level] = keys[level]
    _shell_sort(in_order, n_levels)

    offsets = tree.offsets + (column.first_code + 1)
    for level in range(n_levels):
        rank = 1 + _count_below(in_order, n_levels, keys[level])
        coarse_bin = math.ceil(rank * column.n_coarse_bins / n_levels)
        offsets[level] = (column.first_slot + coarse_bin) * search.layout.lanes


@helper
def _merge_neighbouring_bins(tree: PartialTree, column: HistogramColumn, lanes: int) -> None:
    """Put each ``stride`` bins in one coarse bin. The first gets fewer, by a random start."""
    random_bits = column.hash * (tree.seed | 1) & _LOW_32_BITS
    start = random_bits * column.stride >> 32
    offsets = tree.offsets + column.first_code
    offset = (column.first_slot + 1) * lanes
    room = column.stride - start
    for code in range(1, column.n_codes):
        offsets[code] = offset
        room -= 1
        if room == 0:
            offset += lanes
            room = column.stride


@routine
def coarsen(search: SplitSearch, tree: PartialTree) -> None:
    """Set the offsets of the ordered columns. Levels have to wait for the sums of the root."""
    layout = search.layout
    for j in range(layout.n_columns):
        column = layout.columns[j]
        tree.offsets[column.first_code] = column.first_slot * layout.lanes  # of missing values
        if not column.is_unordered:
            _merge_neighbouring_bins(tree, column, layout.lanes)


@helper
def _gather_levels(
    search: SplitSearch,
    tree: PartialTree,
    column: HistogramColumn,
    by_code: Doubles,
    stride: int,
    histogram: Doubles,
) -> None:
    """Set a category's slots to the sums of their levels, which stand ``stride`` apart."""
    lanes = search.layout.lanes
    slots = histogram + column.first_slot * lanes
    for i in range(0, column.n_slots * lanes, QUAD):
        store(slots + i, repeat(0.0))
    offsets = tree.offsets + column.first_code
    for code in range(column.n_codes - 1):  # no training row has an unseen level
        for first in range(0, lanes, QUAD):
            slot = histogram + (offsets[code] + first)
            store(slot, load(slot) + load(by_code + (code * stride + first)))


@routine
def merge_levels(
    search: SplitSearch, tree: PartialTree, column: HistogramColumn, histogram: Doubles
) -> None:
    """Turn a direct category's sums for each level into sums for each coarse bin, in place."""
    lanes = search.layout.lanes
    slots = histogram + column.first_slot * lanes
    by_code = search.level_scratch
    for i in range(0, (column.n_codes - 1) * lanes, QUAD):
        store(by_code + i, load(slots + i))
    _gather_levels(search, tree, column, by_code, lanes, histogram)


@routine
def order_levels(
    search: SplitSearch,
    tree: PartialTree,
    column: HistogramColumn,
    histogram: Doubles,
    level_sums: Doubles,
) -> None:
    """Set a category's offsets, and its slots in the root's histogram, which was built without."""
    layout = search.layout
    output = tree.seed % layout.outputs
    if column.is_ordered_out_of_bag:
        by_code = level_sums + layout.level_lanes * column.first_level
        by_level = by_code + layout.level_lanes  # after the missing values
        _set_smoothed_steps(search, column, by_level, layout.level_lanes, 0)
        if not _in_bag_confirms(search, column, by_level, output):
            _set_random_keys(search, column, by_level, tree.seed)
        _bin_levels_by_key(search, tree, column)
        _gather_levels(search, tree, column, by_code + IN_BAG, layout.level_lanes, histogram)
    else:
        by_level = histogram + (column.first_slot + 1) * layout.lanes
        _set_smoothed_steps(search, column, by_level, layout.lanes, output)
        _bin_levels_by_key(search, tree, column)
        merge_levels(search, tree, column, histogram)
