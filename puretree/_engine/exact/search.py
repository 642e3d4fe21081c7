"""The search of a node's columns for its best split, as ``splitting/choosing.py`` defines it.

Read from ``find_best_split``, at the end. It draws samples of the columns until one has a split.
``_search_columns`` writes the cuts of each column in a sample, and has them shortlisted. A node of
very few rows takes the shortcut in ``_search_few_rows``.
"""

import numpy as np

from puretree._engine.draws import next_state, random_below
from puretree._engine.exact.best_split import (
    CLOSE_CALL,
    consider,
    reset,
    shortlist,
    shortlist_floor,
    tolerance,
    without_noise,
)
from puretree._engine.exact.callbacks import copy, evaluate, note_work
from puretree._engine.exact.candidates import (
    cut_every_subset,
    cut_histogram,
    cut_rows,
    cut_subsets,
    gray_code,
    write_cut,
)
from puretree._engine.exact.histograms import (
    build_histograms,
    column_in,
    groups_from_histogram,
    groups_from_keys,
)
from puretree._engine.exact.keys import CUT_MASK, MISSING_LEFT, NO_CUT, SLOT_SHIFT, same_code
from puretree._engine.exact.many_levels import leave_one_out_gain
from puretree._engine.exact.sorting import is_known_constant, sorted_keys
from puretree._engine.exact.state import (
    HISTOGRAMS,
    LEFT,
    LEVELS,
    MANY_LEVELS,
    MAX_UINT32,
    NO_COLUMN,
    TOTAL,
    ExactColumn,
    ExactNode,
    GrowthJob,
)
from puretree._engine.exact.sums import add_up, gather_class_counts, sums_of
from puretree._engine.jit import as_int64, choose
from puretree._engine.quads import load, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Ints

_SMALL_GAIN = 2.0**-20  # of a large gain. Below this, rounding could decide a gain's sign.
_SET_BITS = 64  # a set of codes is the bits of one word


@inlined
def _mark_no_split(node: ExactNode, column: ExactColumn) -> None:
    """Spare the node's descendants a search of this column."""
    column.no_split_start = node.start
    column.no_split_end = node.end


@inlined
def _shuffle_columns(job: GrowthJob, end: int) -> None:
    """Continue the Fisher-Yates shuffle of the columns, for the slots before ``end``."""
    search = job.search
    order = search.order
    columns = job.table.n_columns
    state = search.random_state
    for slot in range(search.n_shuffled, end):
        state = next_state(state)
        pick = slot + random_below(state, columns - slot)
        order[slot], order[pick] = order[pick], order[slot]
    search.random_state = state
    search.n_shuffled = max(search.n_shuffled, end)


@routine
def _search_many_levels(job: GrowthJob, node: ExactNode, column: ExactColumn, slot: int) -> None:
    """Consider the best subset of many levels, ranked no higher than its leave-one-out gain."""
    best = job.best
    subset = job.best_subset
    shortlist(job, node, best, True)  # which frees ``job.cuts`` for this column alone

    reset(subset)
    subset.top_score = best.top_score  # a subset with a lower score can't be the best split
    subset.must_repeat = True
    while subset.must_repeat:
        subset.must_repeat = False
        subset.cut_id = NO_CUT
        cut_subsets(job, node, subset, slot)
        shortlist(job, node, subset, True)
    if subset.cut_id == NO_CUT or subset.gain < shortlist_floor(best.top_rank, node):
        return

    best.is_close_call |= subset.is_close_call
    rank = min(subset.gain, leave_one_out_gain(job, node, column, subset.left_sums))
    if consider(node, best, rank, subset.unevenness, subset.cut_id):
        best.gain = subset.gain
        copy(subset.left_sums, best.left_sums, job.layout.lanes)


@inlined
def _search_groups(job: GrowthJob, node: ExactNode, column: ExactColumn, slot: int) -> None:
    """Search an unordered column, whose levels have been added up in ``job.groups``."""
    job.groups.column = job.search.order[slot]
    levels = job.groups.count
    size = node.end - node.start
    leaves_one_out = column.kind == MANY_LEVELS and size < job.limits.min_level_rows * levels
    if levels < 2 or (leaves_one_out and levels == size):  # then no row has another of its level
        _mark_no_split(node, column)
    elif leaves_one_out:
        _search_many_levels(job, node, column, slot)
    elif levels > 2:
        cut_subsets(job, node, job.best, slot)
    else:
        number = 1  # of the only subset, which is the first group
        write_cut(job, job.groups.sums, (slot << SLOT_SHIFT) | (2 * number))


@inlined
def _search_by_histograms(job: GrowthJob, node: ExactNode, slots: Ints, columns: int) -> None:
    for first in range(0, columns, HISTOGRAMS):
        batch = slots + first
        count = min(HISTOGRAMS, columns - first)
        last = count - 1  # a short batch is padded with its last column, which isn't read again
        a = column_in(job, batch[0])
        b = column_in(job, batch[min(1, last)])
        c = column_in(job, batch[min(2, last)])
        d = column_in(job, batch[last])
        build_histograms(job, node, a, b, c, d, count)

        for k in range(count):
            column = column_in(job, batch[k])
            bins = job.search.histograms + k * job.search.histogram_size
            if column.kind >= LEVELS:
                groups_from_histogram(job, column, bins)
                _search_groups(job, node, column, batch[k])
            elif not cut_histogram(job, node, bins, column, batch[k]):
                _mark_no_split(node, column)
        note_work(job.requests, HISTOGRAMS * (node.end - node.start))


@inlined
def _search_by_sorting(
    job: GrowthJob, node: ExactNode, slots: Ints, columns: int, are_unordered: bool
) -> None:
    size = node.end - node.start
    for k in range(columns):
        column = column_in(job, slots[k])
        keys = sorted_keys(job, node, column)
        if same_code(keys[0], keys[size - 1]):
            _mark_no_split(node, column)
        elif are_unordered:
            groups_from_keys(job, keys, size)
            _search_groups(job, node, column, slots[k])
        else:
            cut_rows(job, node, keys, slots[k])
        note_work(job.requests, size)


@routine
def _search_columns(job: GrowthJob, node: ExactNode, first: int, end: int) -> None:
    """List the columns in these slots by the way that each is searched, and then search them."""
    size = node.end - node.start
    by_histogram = job.search.slots
    ordered = by_histogram + job.table.n_columns
    unordered = ordered + job.table.n_columns
    n_by_histogram = 0
    n_ordered = 0
    n_unordered = 0
    _shuffle_columns(job, end)
    for slot in range(first, end):
        column = column_in(job, slot)
        may_have_split = (node.start < column.no_split_start) | (column.no_split_end < node.end)
        may_have_split &= not (size > job.search.few_rows and is_known_constant(node, column))
        is_unordered = column.kind >= LEVELS
        uses_histogram = size >= column.min_histogram_rows
        # Branch-free appends, since columns in random order would defeat the branch predictor.
        by_histogram[n_by_histogram] = slot
        ordered[n_ordered] = slot
        unordered[n_unordered] = slot
        n_by_histogram += may_have_split & uses_histogram
        n_ordered += may_have_split & (not uses_histogram) & (not is_unordered)
        n_unordered += may_have_split & (not uses_histogram) & is_unordered

    _search_by_sorting(job, node, ordered, n_ordered, False)
    _search_by_histograms(job, node, by_histogram, n_by_histogram)
    _search_by_sorting(job, node, unordered, n_unordered, True)
    shortlist(job, node, job.best, True)


@inlined
def _best_partition(job: GrowthJob, node: ExactNode) -> tuple[int, float]:
    """Score every partition of a few rows into two sides, whatever the columns.

    Return a bit for each row on one side of the best, or 0 if none is clearly best; and a gain that
    only the best reaches. The sums of that side and of the other are left in ``job.search.sides``.
    """
    cuts = job.cuts
    layout = job.layout
    size = node.end - node.start
    total = sums_of(job, node, TOTAL)
    terms = job.rows.terms + node.start * layout.stride
    if layout.stride == layout.lanes:  # each row is a group, whose sums are its terms
        copy(terms, job.groups.sums, size * layout.lanes)
    else:
        for i in range(size):
            add_up(layout, terms + i * layout.stride, 1, job.groups.sums + i * layout.lanes)
    job.groups.count = size
    job.groups.column = NO_COLUMN
    cut_every_subset(job, 0)
    count = cuts.count
    cuts.count = 0

    floor = -np.inf
    best = 0
    if count > 1:
        top = evaluate(job, job.criterion.gain, cuts.sums, total, count, cuts.scores)
        floor = shortlist_floor(top, node)
        near_top = 0
        for i in range(count):  # branch-free: if just one is near the top, the sum is its index
            is_near = cuts.scores[i] >= floor
            near_top += is_near
            best += i * is_near
        if near_top != 1 or top == np.inf:
            return 0, floor

    for quad in range(0, layout.lanes, 4):
        sums = load(cuts.sums + best * layout.lanes + quad)
        store(job.search.sides + quad, sums)
        store(job.search.sides + layout.lanes + quad, load(total + quad) - sums)
    return gray_code(best + 1), floor  # subsets are numbered from 1


@inlined
def _search_if_it_separates(job: GrowthJob, node: ExactNode, slot: int, side: int) -> None:
    """Search a column, unless its codes show that no split separates ``side`` from the rest."""
    column = column_in(job, slot)
    rows = job.rows.order + node.start
    # Each side has its least code but for missing, less 1; its greatest; and its set of codes.
    low = MAX_UINT32
    high = 0
    seen = 0
    other_low = MAX_UINT32
    other_high = 0
    other_seen = 0
    least_code = MAX_UINT32
    for i in range(node.end - node.start):
        # Branch-free: a row counts as missing on the side that it isn't on, and 0 - 1 wraps round
        # to the greatest 32-bit number, which changes no minimum.
        code = as_int64(column.codes[rows[i]])
        is_own = (side >> i) & 1 == 1
        own = choose(is_own, code, 0)
        other = choose(is_own, 0, code)
        low = min(low, (own - 1) & MAX_UINT32)
        other_low = min(other_low, (other - 1) & MAX_UINT32)
        high = max(high, own)
        other_high = max(other_high, other)
        least_code = min(least_code, code)
        bit = code & (_SET_BITS - 1)
        seen |= is_own << bit
        other_seen |= (not is_own) << bit

    if column.kind >= LEVELS:
        if (seen & other_seen) == 0 or column.n_codes > _SET_BITS:
            _search_columns(job, node, slot, slot + 1)
    elif high <= other_low or other_high <= low:
        if least_code == 0:  # missing values could go either way
            _search_columns(job, node, slot, slot + 1)
            return
        lower_side = job.search.sides + choose(other_high < high, job.layout.lanes, 0)
        last_left = min(high, other_high)
        write_cut(job, lower_side, (slot << SLOT_SHIFT) | (2 * last_left) | MISSING_LEFT)
        shortlist(job, node, job.best, True)


@inlined
def _search_few_rows(job: GrowthJob, node: ExactNode, first: int, end: int) -> bool:
    """Look for the first column that makes the best partition of the rows, which none can beat.

    Most branches of a full tree have few rows. Return whether this settles the search.
    """
    side, floor = _best_partition(job, node)
    if side:
        for slot in range(first, end):
            _shuffle_columns(job, slot + 1)
            _search_if_it_separates(job, node, slot, side)
            if job.best.cut_id != NO_CUT and job.best.top_rank >= floor:
                return True
    return node.end - node.start == 2  # two rows have no other partition


@inlined
def _search_sample(job: GrowthJob, node: ExactNode, first: int, end: int) -> bool:
    """Return whether the columns in these slots have a split, and leave it in ``job.best``.

    One pass is nearly always enough. Another follows if the criterion's machine code rounds unlike
    NumPy and that could matter, or if the splits that tie changed on the way.
    """
    best = job.best
    cuts = job.cuts
    has_few_rows = node.end - node.start <= job.search.few_rows
    reset(best)
    while True:
        is_settled = has_few_rows and _search_few_rows(job, node, first, end)
        if not is_settled:
            _search_columns(job, node, first, end)

        allowed = tolerance(best.top_rank, node.large_gain)
        near_zero = allowed / CLOSE_CALL < abs(best.top_rank) < _SMALL_GAIN * node.large_gain
        gains_are_exact = job.criterion.gain.is_exact or cuts.gains_from_python
        if not gains_are_exact and (best.is_close_call or near_zero):
            cuts.gains_from_python = True
            reset(best)
        elif best.must_repeat:  # the top rank is kept, so this time the ties are known throughout
            best.must_repeat = False
            best.cut_id = NO_CUT
        else:
            cuts.gains_from_python = False
            return best.cut_id != NO_CUT and best.top_rank >= -allowed


@routine
def find_best_split(job: GrowthJob, node: ExactNode) -> None:
    """Give the node its best split, from the first sample of the columns that has one."""
    order = job.search.order
    columns = job.search.n_slots
    size = node.end - node.start
    is_random = job.limits.max_features > 0
    sample = job.limits.max_features if is_random else columns
    if job.grid.counts_classes:
        gather_class_counts(job, node)

    # With few cuts, a proxy saves less than the true gains of its shortlist cost.
    job.cuts.uses_proxy = (
        job.criterion.has_proxy
        and size > job.search.few_rows
        and size * sample > job.cuts.block // 4
    )
    job.groups.column = NO_COLUMN
    job.search.random_state = node.random_key
    job.search.n_shuffled = 0 if is_random else columns
    if is_random:
        for slot in range(columns):
            order[slot] = slot

    for first in range(0, columns, sample):
        if _search_sample(job, node, first, min(first + sample, columns)):
            best = job.best
            node.column = order[best.cut_id >> SLOT_SHIFT]
            node.cut_id = best.cut_id & CUT_MASK
            node.gain = without_noise(best.gain, node)
            copy(best.left_sums, sums_of(job, node, LEFT), job.layout.lanes)
            return
