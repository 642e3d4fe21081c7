"""A node's best split, as ``splitting/steps.py`` and ``splitting/many_levels.py`` define it."""

import numpy as np

from puretree._engine.contest import SLOT, begin, judge, offer, score_block, tolerance
from puretree._engine.cutting import cut_subsets, cut_thresholds
from puretree._engine.jit import helper
from puretree._engine.machine import spend
from puretree._engine.ordering import (
    count_densely,
    find_groups,
    groups_from_scratch,
    has_kept,
    sorted_keys,
)
from puretree._engine.routines import routine
from puretree._engine.state import FIRST, LEVELS, MANY_LEVELS, WEIGHT, Column, Contest, Job, Node
from puretree._engine.structs import Doubles
from puretree._engine.summing import fetch_terms, left_of, total_of

CLOSE = 2.0**-30
_ROUNDING = 1e-9


@helper
def mix(key: int, step: int) -> int:
    """SplitMix64, as in ``splitting/chance.py``."""
    z = np.uint64(key) + np.uint64(step + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z ^ z >> np.uint64(31)))


@routine
def _variance(job: Job, node: Node, table: Doubles, stride: int, count: int) -> float:
    total, variance = total_of(job, node), 0.0
    for k in range(FIRST, FIRST + job.signals):
        mean, per_weight = total[k] / total[WEIGHT], 1 / total[WEIGHT]
        for i in range(count):
            weight = table[i * stride + WEIGHT]
            deviation = table[i * stride + k] / weight - mean
            variance += weight * per_weight * (deviation * deviation)
    return variance


@helper
def _spread(job: Job, node: Node) -> tuple[float, float]:
    """The node's effective number of rows, and the variance of their statistics."""
    total, rows, stride, copied = total_of(job, node), job.rows, job.stride, job.copied_weights
    squares, variance, per_weight = 0.0, 0.0, 1 / total[WEIGHT]
    for i in range(node.start, node.end if job.has_copies else node.start):
        copied[job.originals[rows[i]]] += job.terms[i * stride + WEIGHT]
    for i in range(node.start, node.end):
        weight = job.terms[i * stride + WEIGHT]
        if job.has_copies:  # the first copy takes the weight of them all
            weight, copied[job.originals[rows[i]]] = copied[job.originals[rows[i]]], 0.0
        squares += (weight * per_weight) ** 2
    if job.sums_classes:
        for k in range(FIRST, FIRST + job.signals):
            variance += total[k] * per_weight * ((total[WEIGHT] - total[k]) * per_weight)
    else:
        terms = job.terms + node.start * stride
        variance = _variance(job, node, terms, stride, node.end - node.start)
    return 1 / squares, variance


@helper
def _credibility(job: Job, node: Node, q: int, n: float, total: float) -> float:
    if n <= q * (1 + _ROUNDING):
        return 0.0
    between = _variance(job, node, job.groups, job.lanes, q)
    if between <= _ROUNDING * total:
        return 0.0
    within = total - between if total - between > _ROUNDING * total else 0.0
    one_over_f = (within / (n - q)) / (between / (q - 1))
    return (1 - one_over_f) ** 4 if one_over_f < 1 - _ROUNDING else 0.0


@helper
def _is_constant(node: Node, column: Column) -> bool:
    return column.constant_start <= node.start and node.end <= column.constant_end


@helper
def _cut_groups(job: Job, node: Node, contest: Contest, slot: int, count: int) -> None:
    column = job.columns[job.column_order[slot]]
    if count < 2:
        column.constant_start, column.constant_end = node.start, node.end
    elif column.kind >= LEVELS:
        cut_subsets(job, node, contest, count, slot)
    else:
        cut_thresholds(job, node, contest, job.group_keys, count, False, slot)


@routine
def _cut_plain_columns(job: Job, node: Node, first: int, last: int) -> bool:
    """Offer the splits of the columns in these slots. Say if one of many levels was left out."""
    size, contest, pending, left_out = node.end - node.start, job.contest, 0, False
    for slot in range(first, last + 1):
        if pending == 4 or (slot == last and pending):
            count_densely(job, node, pending)
            for k in range(pending):
                column = job.columns[job.column_order[job.pending[k]]]
                count = groups_from_scratch(job, column, job.scratch + k * job.scratch_size)
                _cut_groups(job, node, contest, job.pending[k], count)
            pending = 0
        # All splits of two rows are the same one, so the first wins.
        if slot == last or job.stopped or (size == 2 and job.cuts and not job.monotone):
            break
        column = job.columns[job.column_order[slot]]
        if _is_constant(node, column):
            continue
        spend(job, size)
        kept = has_kept(node, column)
        if column.kind == MANY_LEVELS:
            left_out = True
        elif not kept and column.narrow and size >= max(2 * column.size, 24):
            job.pending[pending] = slot
            pending += 1
        elif kept or column.narrow or column.kind == LEVELS:
            _cut_groups(job, node, contest, slot, find_groups(job, node, column))
        else:
            keys = sorted_keys(job, node, column)
            cut_thresholds(job, node, contest, keys, size, True, slot)
    score_block(job, node, contest)
    judge(job, node, contest)
    return left_out


@routine
def _cut_many_levels(job: Job, node: Node, first: int, last: int) -> None:
    """Offer the best subset of each column of many levels, at its discounted rank."""
    size, contest, inner = node.end - node.start, job.contest, job.inner_contest
    n, variance = 0.0, 0.0
    for slot in range(first, last):
        column = job.columns[job.column_order[slot]]
        if column.kind != MANY_LEVELS or _is_constant(node, column) or job.stopped:
            continue
        count = find_groups(job, node, column)
        if count < 2 or size >= job.min_level_rows * count:
            _cut_groups(job, node, contest, slot, count)
            score_block(job, node, contest)
            judge(job, node, contest)
            continue
        if not n and count < size:
            if node.histogram >= 0:
                fetch_terms(job, node)
            n, variance = _spread(job, node)
        credibility = _credibility(job, node, count, n, variance)
        if not credibility:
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
        rank = min(inner.gain, inner.gain * credibility)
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
    order, columns = job.column_order, job.n_columns
    if job.rounded_once and (node.histogram < 0 or job.n_kept_columns < columns):
        fetch_terms(job, node)
    for slot in range(columns if job.sample else 0):
        order[slot] = slot
    for first in range(0, columns, job.sample or columns):
        last = min(first + (job.sample or columns), columns)
        for slot in range(first, last if job.sample else first):
            pick = slot + ((mix(node.key, 2 + slot) >> 32 & 0xFFFFFFFF) * (columns - slot) >> 32)
            order[slot], order[pick] = order[pick], order[slot]
        if _search_sample(job, node, first, last):
            contest = job.contest
            node.column = order[contest.place >> SLOT]
            node.place = contest.place & (1 << SLOT) - 1
            node.gain = without_noise(contest.gain, node)
            for k in range(1 + job.width):
                left_of(job, node)[WEIGHT + k] = contest.left[k]
            return
