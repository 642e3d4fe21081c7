"""A node's best split, as ``splitting/steps.py`` and ``splitting/many_levels.py`` define it."""

from puretree._engine.criteria.machine import spend
from puretree._engine.draws import below, following
from puretree._engine.exact.contest import SLOT, begin, judge, offer, score_block, tolerance
from puretree._engine.exact.counting import (
    WORD,
    count_densely,
    find_groups,
    groups_from_scratch,
    has_kept,
    is_dense,
    kept_histogram,
)
from puretree._engine.exact.levels import credibility
from puretree._engine.exact.sorting import sorted_keys
from puretree._engine.exact.state import (
    ITEM,
    LEVELS,
    MANY_LEVELS,
    ROWS,
    WEIGHT,
    Column,
    Contest,
    Job,
    Node,
)
from puretree._engine.exact.subsets import MANY_SUBSETS, cut_shuffled, cut_subsets
from puretree._engine.exact.summing import fetch_terms, left_of
from puretree._engine.exact.thresholds import cut_groups, cut_histogram, cut_rows, write_cut
from puretree._engine.jit import helper
from puretree._engine.routines import routine

CLOSE = 2.0**-30
_FEW_CELLS = 160  # in so small a node, a proxy saves less than judging its shortlist costs


@helper
def _is_spent(node: Node, column: Column) -> bool:
    return column.spent_start <= node.start and node.end <= column.spent_end


@helper
def _mark_spent(node: Node, column: Column) -> None:
    column.spent_start, column.spent_end = node.start, node.end


@helper
def _comes_last(job: Job, column: Column) -> bool:
    """Many levels need a contest of their own, and a good leader may spare trying all subsets."""
    is_costly = column.kind == LEVELS and column.size > MANY_SUBSETS and job.min_leaf_rows > 1
    return column.kind == MANY_LEVELS or is_costly


@helper
def _cut_groups(job: Job, node: Node, contest: Contest, slot: int, count: int) -> None:
    column = job.columns[job.column_order[slot]]
    if count < 2:
        _mark_spent(node, column)
    elif column.kind >= LEVELS and count > 2:
        cut_subsets(job, node, contest, count, slot)
    elif column.kind >= LEVELS:  # the one subset of two levels, numbered as in a Gray code
        if job.min_leaf_rows <= min(job.groups[ROWS], job.groups[job.lanes + ROWS]):
            write_cut(job, node, contest, job.groups, slot << SLOT | 2)
    else:
        cut_groups(job, node, contest, count, slot)


@routine
def _cut_pending(job: Job, node: Node, pending: int) -> None:
    count_densely(job, node, pending)
    for k in range(pending):
        slot, bins = job.pending[k], job.scratch + k * job.scratch_size
        column = job.columns[job.column_order[slot]]
        if column.kind >= LEVELS or job.lanes > 4:
            _cut_groups(job, node, job.contest, slot, groups_from_scratch(job, column, bins))
            continue
        if not cut_histogram(job, node, job.contest, bins, column.size, slot):
            _mark_spent(node, column)
        for at in range(4 * column.size):
            bins[at] = 0.0


@routine
def _cut_plain_columns(job: Job, node: Node, first: int, last: int) -> bool:
    """Offer the splits of the columns in these slots. Say if any was left for last."""
    size, contest, pending, left_out = node.end - node.start, job.contest, 0, False
    for slot in range(first, last):
        column = job.columns[job.column_order[slot]]
        if _is_spent(node, column):
            continue
        # All splits of two rows are the same one, so the first wins.
        if job.stopped or (size == 2 and job.cuts and not job.monotone):
            break
        spend(job, size)
        if _comes_last(job, column):
            left_out = True
        elif has_kept(node, column) and column.kind < LEVELS:
            bins = kept_histogram(job, node, column)
            if not cut_histogram(job, node, contest, bins, column.size, slot):
                _mark_spent(node, column)
        elif is_dense(node, column) and not has_kept(node, column):
            job.pending[pending] = slot
            pending += 1
            if pending == 4:
                _cut_pending(job, node, pending)
                pending = 0
        elif column.kind == LEVELS or (column.narrow and column.size <= min(WORD, 8 + size)):
            _cut_groups(job, node, contest, slot, find_groups(job, node, column))
        else:
            keys = sorted_keys(job, node, column)
            if keys[0] ^ keys[size - 1] > ITEM:
                cut_rows(job, node, contest, keys, slot)
            else:
                _mark_spent(node, column)
    if pending:
        _cut_pending(job, node, pending)
    score_block(job, node, contest)
    judge(job, node, contest)
    return left_out


@routine
def _cut_many_levels(job: Job, node: Node, first: int, last: int) -> None:
    """Offer the columns that come last; for one of many levels, its best subset at a discount."""
    size, contest, inner = node.end - node.start, job.contest, job.inner_contest
    for slot in range(first, last):
        column = job.columns[job.column_order[slot]]
        if not _comes_last(job, column) or _is_spent(node, column) or job.stopped:
            continue
        count = find_groups(job, node, column)
        if count < 2 or column.kind == LEVELS or size >= job.min_level_rows * count:
            _cut_groups(job, node, contest, slot, count)
            score_block(job, node, contest)
            judge(job, node, contest)
            continue
        trust = credibility(job, node, count)
        if job.is_averaged:
            cut_shuffled(job, node, contest, count, slot)
            score_block(job, node, contest)
            judge(job, node, contest)
        if not trust:
            continue
        begin(inner)
        inner.must_repeat = True
        while inner.must_repeat:
            inner.must_repeat, inner.place = False, -1
            _cut_groups(job, node, inner, slot, count)
            score_block(job, node, inner)
            judge(job, node, inner)
        if inner.place < 0:
            continue
        contest.near_miss |= inner.near_miss
        rank = min(inner.gain, inner.gain * trust)
        if offer(job, node, contest, rank, inner.gap, inner.place):
            contest.gain = inner.gain
            for k in range(1 + job.width):
                contest.left[k] = inner.left[k]


@helper
def _search_sample(job: Job, node: Node, first: int, last: int) -> bool:
    """Whether the columns in these slots have a split. The contest's leader is then the best."""
    contest = job.contest
    job.careful = False
    begin(contest)
    while True:
        if _cut_plain_columns(job, node, first, last):
            _cut_many_levels(job, node, first, last)
        allowed = tolerance(contest.best, node.large_gain)
        near_zero = allowed / 4 < abs(contest.best) < 2.0**-20 * node.large_gain
        if (contest.near_miss or near_zero) and not (job.gain.exact or job.careful):
            job.careful = True
            begin(contest)
        elif contest.must_repeat:
            contest.must_repeat, contest.place = False, -1
        else:
            job.careful = False
            return contest.place >= 0 and contest.best >= -allowed


@helper
def without_noise(gain: float, node: Node) -> float:
    return 0.0 if abs(gain) <= 2.0**-44 * node.large_gain else gain


@routine
def search(job: Job, node: Node) -> None:
    """Give the node its best split, if it has one."""
    order, columns, state = job.column_order, job.n_columns, node.key
    if job.rounded_once and (node.histogram < 0 or job.n_kept_columns < columns):
        fetch_terms(job, node)
    cells = (node.end - node.start) * (job.sample or columns)
    job.uses_proxy = job.has_proxy and cells > _FEW_CELLS
    for slot in range(columns if job.sample else 0):
        order[slot] = slot
    for first in range(0, columns, job.sample or columns):
        last = min(first + (job.sample or columns), columns)
        for slot in range(first, last if job.sample else first):
            state = following(state)
            pick = slot + below(state, columns - slot)
            order[slot], order[pick] = order[pick], order[slot]
        if _search_sample(job, node, first, last):
            contest = job.contest
            node.column = order[contest.place >> SLOT]
            node.place = contest.place & (1 << SLOT) - 1
            node.gain = without_noise(contest.gain, node)
            for k in range(1 + job.width):
                left_of(job, node)[WEIGHT + k] = contest.left[k]
            return
