"""A node's best split, as ``splitting/choosing.py`` defines it."""

import numpy as np

from puretree._engine.draws import below, following
from puretree._engine.exact.contest import begin, floor_of, offer, sift, tolerance, without_noise
from puretree._engine.exact.counting import column_in, count, drain, merge_rows
from puretree._engine.exact.cutting import (
    cut_every_subset,
    cut_histogram,
    cut_rows,
    cut_subsets,
    write_cut,
)
from puretree._engine.exact.levels import gain_if_new
from puretree._engine.exact.requests import copy, run, spend
from puretree._engine.exact.sorting import is_known_constant, sorted_keys
from puretree._engine.exact.state import (
    CUT,
    ITEM,
    LEFT,
    LEVELS,
    MANY_LEVELS,
    SLOT,
    TOTAL,
    Column,
    Job,
    Node,
)
from puretree._engine.exact.summing import add_up, fetch_counts, sums_of
from puretree._engine.jit import choose, wide
from puretree._engine.quads import load, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Ints


@inlined
def _mark_spent(node: Node, column: Column) -> None:
    column.spent_start = node.start
    column.spent_end = node.end


@inlined
def _draw(job: Job, last: int) -> None:
    """Go on with the shuffle of the columns as far as this slot."""
    search = job.search
    order = job.search.order
    columns = job.table.n_columns
    state = search.state
    for slot in range(search.n_drawn, last):
        state = following(state)
        pick = slot + below(state, columns - slot)
        order[slot], order[pick] = order[pick], order[slot]
    search.state = state
    search.n_drawn = max(search.n_drawn, last)


@routine
def _offer_as_if_new(job: Job, node: Node, column: Column, slot: int) -> None:
    """Offer the best subset of many levels, at no more than it would gain on new rows."""
    contest = job.contest
    inner = job.inner_contest
    sift(job, node, contest, True)
    begin(inner)
    inner.top_score, inner.must_repeat = contest.top_score, True  # a lower score can't lead
    while inner.must_repeat:
        inner.must_repeat = False
        inner.place = -1
        cut_subsets(job, node, inner, slot)
        sift(job, node, inner, True)
    if inner.place < 0 or inner.gain < floor_of(contest.best, node):
        return
    contest.near_miss |= inner.near_miss
    rank = min(inner.gain, gain_if_new(job, node, column, inner.left))
    if offer(node, contest, rank, inner.gap, inner.place):
        contest.gain = inner.gain
        copy(inner.left, contest.left, job.shape.lanes)


@inlined
def _cut_groups(job: Job, node: Node, column: Column, slot: int) -> None:
    levels = job.groups.count
    size = node.end - node.start
    is_judged = column.kind == MANY_LEVELS and size < job.limits.level_rows * levels
    if levels < 2 or (is_judged and levels == size):  # then no row has another of its level
        _mark_spent(node, column)
    elif is_judged:
        _offer_as_if_new(job, node, column, slot)
    elif levels > 2:
        cut_subsets(job, node, job.contest, slot)
    else:  # the one subset, numbered as in a Gray code
        write_cut(job, job.groups.sums, slot << SLOT | 2)


@inlined
def _cut_counted(job: Job, node: Node, slots: Ints, columns: int) -> None:
    groups = job.groups
    lanes = job.shape.lanes
    for first in range(0, columns, 4):
        some = slots + first
        last = min(3, columns - first - 1)
        a = column_in(job, some[0]).codes
        b = column_in(job, some[min(1, last)]).codes
        c = column_in(job, some[min(2, last)]).codes
        d = column_in(job, some[last]).codes
        count(job, node, a, b, c, d, last + 1)
        for k in range(last + 1):
            column = column_in(job, some[k])
            bins = job.search.bins + k * job.search.bins_size
            if column.kind >= LEVELS:
                groups.count = drain(bins, column.size, lanes, groups.sums, groups.codes, 0, False)
                _cut_groups(job, node, column, some[k])
            elif not cut_histogram(job, node, bins, column, some[k]):
                _mark_spent(node, column)
        spend(job.requests, 4 * (node.end - node.start))


@inlined
def _cut_sorted(job: Job, node: Node, slots: Ints, columns: int, are_levels: bool) -> None:
    size = node.end - node.start
    for k in range(columns):
        column = column_in(job, slots[k])
        keys = sorted_keys(job, node, column)
        if keys[0] ^ keys[size - 1] <= ITEM:
            _mark_spent(node, column)
        elif are_levels:
            merge_rows(job, keys, size)
            _cut_groups(job, node, column, slots[k])
        else:
            cut_rows(job, node, keys, slots[k])
        spend(job.requests, size)


@routine
def _cut_columns(job: Job, node: Node, first: int, last: int) -> None:
    """List the columns in these slots by the way that each is searched, and then search them."""
    size = node.end - node.start
    each = job.table.n_columns
    counted = job.search.slots
    ordered = counted + each
    levels = counted + 2 * each
    n_counted = n_ordered = n_levels = 0
    _draw(job, last)
    for slot in range(first, last):  # with no branch, since the columns come in random order
        column = column_in(job, slot)
        is_live = (node.start < column.spent_start) | (column.spent_end < node.end)
        is_live &= not (size > job.search.few_rows and is_known_constant(node, column))
        has_levels = column.kind >= LEVELS
        is_counted = size >= column.counted_from
        counted[n_counted] = ordered[n_ordered] = levels[n_levels] = slot
        n_counted += is_live & is_counted
        n_ordered += is_live & (not is_counted) & (not has_levels)
        n_levels += is_live & (not is_counted) & has_levels
    _cut_sorted(job, node, ordered, n_ordered, False)
    _cut_counted(job, node, counted, n_counted)
    _cut_sorted(job, node, levels, n_levels, True)
    sift(job, node, job.contest, True)


@inlined
def _best_partition(job: Job, node: Node) -> tuple[int, float]:
    """A bit for each row on one side, or 0 if no partition is clearly best; and a gain only it has.

    The sums of that side and of the other are left in ``job.search.sides``.
    """
    cuts = job.cuts
    shape = job.shape
    size = node.end - node.start
    total = sums_of(job, node, TOTAL)
    for i in range(size):
        term = job.rows.terms + (node.start + i) * shape.stride
        add_up(shape, term, 1, job.groups.sums + i * shape.lanes)
    job.groups.count = size
    cut_every_subset(job, 0)
    count = cuts.count
    cuts.count = 0
    floor = -np.inf
    best = 0
    if count > 1:
        top = run(job, job.criterion.gain, cuts.sums, total, count, cuts.scores)
        near = 0
        floor = floor_of(top, node)
        for i in range(count):
            near = near + (cuts.scores[i] >= floor)
            best = best + i * (cuts.scores[i] >= floor)
        if near != 1 or top == np.inf:
            return 0, floor
    for first in range(0, shape.lanes, 4):
        sums = load(cuts.sums + best * shape.lanes + first)
        store(job.search.sides + first, sums)
        store(job.search.sides + shape.lanes + first, load(total + first) - sums)
    return (best + 1) ^ (best + 1) >> 1, floor  # the Gray code


@inlined
def _cut_if_parted(job: Job, node: Node, slot: int, side: int) -> None:
    """Search a column, unless a glance shows that no split of it makes this partition."""
    column = column_in(job, slot)
    rows = job.rows.order + node.start
    low = ITEM
    other_low = ITEM
    lowest = ITEM
    high = 0
    other_high = 0
    seen = 0
    other_seen = 0
    for i in range(node.end - node.start):
        code = wide(column.codes[rows[i]])
        is_own = side >> i & 1 == 1
        own, other = choose(is_own, code, 0), choose(is_own, 0, code)  # 0 is also missing
        low = min(low, (own - 1) & ITEM)
        other_low = min(other_low, (other - 1) & ITEM)
        high = max(high, own)
        other_high = max(other_high, other)
        lowest = min(lowest, code)
        seen = seen | is_own << (code & 63)
        other_seen = other_seen | (not is_own) << (code & 63)
    if column.kind >= LEVELS:
        if not seen & other_seen or column.size > 64:
            _cut_columns(job, node, slot, slot + 1)
    elif high <= other_low or other_high <= low:
        if not lowest:
            _cut_columns(job, node, slot, slot + 1)
            return
        lower = job.search.sides + (other_high < high) * job.shape.lanes
        write_cut(job, lower, slot << SLOT | 2 * min(high, other_high) + 1)
        sift(job, node, job.contest, True)


@inlined
def _cut_few_rows(job: Job, node: Node, first: int, last: int) -> bool:
    """Most branches of a full tree have few rows, and the first column to part them best wins.

    Say whether that settles the search.
    """
    side, floor = _best_partition(job, node)
    for slot in range(first, last if side else first):
        _draw(job, slot + 1)
        _cut_if_parted(job, node, slot, side)
        if job.contest.place >= 0 and job.contest.best >= floor:
            return True
    return node.end - node.start == 2


@inlined
def _search_sample(job: Job, node: Node, first: int, last: int) -> bool:
    """Whether the columns in these slots have a split. The contest's leader is then the best."""
    contest = job.contest
    cuts = job.cuts
    begin(contest)
    while True:
        if node.end - node.start > job.search.few_rows or not _cut_few_rows(job, node, first, last):
            _cut_columns(job, node, first, last)
        allowed = tolerance(contest.best, node.large_gain)
        near_zero = allowed / 4 < abs(contest.best) < 2.0**-20 * node.large_gain
        if not (job.criterion.gain.exact or cuts.careful) and (contest.near_miss or near_zero):
            cuts.careful = True
            begin(contest)
        elif contest.must_repeat:
            contest.must_repeat = False
            contest.place = -1
        else:
            cuts.careful = False
            return contest.place >= 0 and contest.best >= -allowed


@routine
def search(job: Job, node: Node) -> None:
    """Give the node its best split, if it has one."""
    order = job.search.order
    columns = job.table.n_columns
    drawn = job.limits.drawn
    size = node.end - node.start
    sample = drawn or columns
    if job.grid.counts_classes:
        fetch_counts(job, node)
    # With few cuts, a proxy saves less than judging its shortlist costs.
    job.cuts.uses_proxy = (
        job.criterion.has_proxy
        and size > job.search.few_rows
        and size * sample > job.cuts.block // 4
    )
    job.search.state = node.key
    job.search.n_drawn = choose(drawn > 0, 0, columns)
    for slot in range(columns):
        order[slot] = slot
    for first in range(0, columns, sample):
        if _search_sample(job, node, first, min(first + sample, columns)):
            contest = job.contest
            node.column = order[contest.place >> SLOT]
            node.place = contest.place & CUT
            node.gain = without_noise(contest.gain, node)
            copy(contest.left, sums_of(job, node, LEFT), job.shape.lanes)
            return
