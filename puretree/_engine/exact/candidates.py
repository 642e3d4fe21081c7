"""The candidates of ``splitting/candidates.py``, written to ``job.cuts`` as their left sums.

Thresholds are cumulative sums, over sorted rows or over a histogram. Subsets of levels are either
all tried, or are the cumulative sums of the levels in some order. Whenever a block of cuts has been
written, it is scored and shortlisted to make room.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from puretree._engine.exact.best_split import shortlist_if_full
from puretree._engine.exact.callbacks import copy, evaluate, evaluate_in_python, note_work
from puretree._engine.exact.histograms import empty_histogram
from puretree._engine.exact.keys import (
    CUT_MASK,
    MISSING_LEFT,
    SLOT_SHIFT,
    is_missing,
    item_of,
    same_code,
    twice_code_of,
)
from puretree._engine.exact.sorting import sort_values
from puretree._engine.exact.state import (
    FIRST_STAT,
    LABELLED_STRIDE,
    ORDER,
    ROWS,
    TOTAL,
    WEIGHT,
    BestSplit,
    Cuts,
    ExactColumn,
    ExactNode,
    GrowthJob,
)
from puretree._engine.exact.sums import add_labelled, clear, sums_of
from puretree._engine.jit import prefetch
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Longs

MOST_LEVELS = 12  # equals MOST_LEVELS in splitting/candidates.py
MOST_ORDERS = 8  # equals MOST_ORDERS there
EVERY_SUBSET, CLAIMED_ORDER, LIKELY_ORDERS = range(3)  # the ways to search subsets
_CACHED_ROWS = 2**12  # the terms of more rows no longer fit the nearest caches


def _trailing_zeros(_: Any, word: Any) -> Any:
    """The position of the lowest set bit, in a word that has one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)


@inlined
def write_cut(job: GrowthJob, sums: Doubles, cut_id: int) -> None:
    cuts = job.cuts
    copy(sums, cuts.sums + cuts.count * job.layout.lanes, job.layout.lanes)
    cuts.ids[cuts.count] = cut_id
    cuts.count += 1


@inlined
def _scan(
    cuts: Cuts,
    keys: Longs,
    item_sums: Doubles,
    lanes: int,
    stride: int,
    count: int,
    first_id: int,
    resumes: bool,
) -> None:
    """Add up ``count`` sorted items, and cut after each whose code differs from the next one's.

    A scan that ``resumes`` starts from the sums at which the last one ended.
    """
    ids = cuts.ids
    at = 0
    for quad in range(0, lanes, 4):
        sums = load(cuts.running + quad) if resumes else repeat(0.0)
        items = item_sums + quad
        left = cuts.sums + quad
        at = cuts.count
        key = keys[0]
        for i in range(1, count + 1):
            sums += load(items + item_of(key) * stride)
            following = keys[i]
            store(left + at * lanes, sums)
            ids[at] = first_id + twice_code_of(key)
            at += not same_code(key, following)  # a branch-free append
            key = following
        store(cuts.running + quad, sums)
    cuts.count = at


@routine
def _scan_labelled(job: GrowthJob, keys: Longs, count: int, first_id: int, resumes: bool) -> None:
    if not resumes:
        clear(job.cuts.running, job.layout.lanes)
    for i in range(count):
        add_labelled(job.cuts.running, job.rows.terms + LABELLED_STRIDE * item_of(keys[i]))
        if not same_code(keys[i], keys[i + 1]):
            write_cut(job, job.cuts.running, first_id + twice_code_of(keys[i]))


@routine
def _add_cuts_with_missing_right(job: GrowthJob, start: int) -> None:
    """Add a twin of each cut from ``start`` on, which sends the missing values right.

    They have code 0, so a scan leaves them on the left, and a column's first cut has their sums.
    """
    cuts = job.cuts
    lanes = job.layout.lanes
    if start < cuts.count and (cuts.ids[start] & CUT_MASK) == MISSING_LEFT:  # that first cut
        copy(cuts.sums + start * lanes, cuts.missing, lanes)
        start += 1
    added = cuts.count - start
    for quad in range(0, lanes, 4):
        sums = cuts.sums + quad
        missing = load(cuts.missing + quad)
        for i in range(start, cuts.count):
            store(sums + (i + added) * lanes, load(sums + i * lanes) - missing)
            cuts.ids[i + added] = cuts.ids[i] - MISSING_LEFT
    cuts.count += added


@routine
def _cut_rows_in_blocks(job: GrowthJob, node: ExactNode, keys: Longs, first_id: int) -> None:
    cuts = job.cuts
    terms = job.rows.terms
    lanes = job.layout.lanes
    stride = job.layout.stride
    done = 0
    last = node.end - node.start - 1
    while done < last:
        start = cuts.count
        count = min(last - done, cuts.block)
        if last > _CACHED_ROWS:
            for i in range(done, done + count):
                prefetch(terms, item_of(keys[i]) * stride)
        if job.layout.has_labels:
            _scan_labelled(job, keys + done, count, first_id, done > 0)
        else:
            _scan(cuts, keys + done, terms, lanes, stride, count, first_id, done > 0)
        if is_missing(keys[0]):
            _add_cuts_with_missing_right(job, start)
        done += count
        shortlist_if_full(job, node, job.best)


@inlined
def cut_rows(job: GrowthJob, node: ExactNode, keys: Longs, slot: int) -> None:
    """Write the thresholds of a column, from a sorted key for each row."""
    count = node.end - node.start - 1
    first_id = (slot << SLOT_SHIFT) | MISSING_LEFT
    if job.layout.widest == 4 and count <= job.cuts.block and not is_missing(keys[0]):
        _scan(job.cuts, keys, job.rows.terms, 4, 4, count, first_id, False)  # the usual case
        shortlist_if_full(job, node, job.best)
    else:
        _cut_rows_in_blocks(job, node, keys, first_id)


@inlined
def cut_histogram(
    job: GrowthJob, node: ExactNode, bins: Doubles, column: ExactColumn, slot: int
) -> bool:
    """Write the thresholds of a column, and empty its histogram. Return whether there are any."""
    cuts = job.cuts
    lanes = job.layout.lanes
    start = cuts.count
    has_missing = bins[ROWS] > 0
    sums = cuts.sums + start * lanes
    first_id = (slot << SLOT_SHIFT) | MISSING_LEFT
    filled = empty_histogram(bins, column.n_codes, lanes, sums, cuts.ids + start, first_id, True)
    cuts.count += filled - 1  # there is no cut after the last bin
    if has_missing:
        _add_cuts_with_missing_right(job, start)
    shortlist_if_full(job, node, job.best)
    return filled > 1


@inlined
def way_to_search(job: GrowthJob) -> int:
    """Which subsets of ``job.groups`` to try, as ``subsets`` decides in the definition."""
    groups = job.groups
    has_order = job.criterion.has_order
    fewest = job.limits.min_leaf_rows
    if groups.count > MOST_LEVELS:
        return CLAIMED_ORDER if has_order else LIKELY_ORDERS
    if groups.count <= 2 or not has_order:
        return EVERY_SUBSET
    if fewest > 1:  # the limit may rule out the best cut, and then the next best need not be a cut
        for group in range(groups.count):
            if groups.sums[group * job.layout.lanes + ROWS] < fewest:
                return EVERY_SUBSET
    return CLAIMED_ORDER


@routine
def _likely_statistic(job: GrowthJob, node: ExactNode, which: int) -> int:
    """The statistic whose mean gives order number ``which``.

    Of many statistics, those whose means deviate most between the groups come first.
    """
    n_stats = job.layout.n_stats
    if n_stats <= MOST_ORDERS:
        return which

    total = sums_of(job, node, TOTAL)
    deviations = job.scratch
    for k in range(n_stats):
        deviations[k] = 0.0
        mean = total[FIRST_STAT + k] / total[WEIGHT]
        for group in range(job.groups.count):
            sums = job.groups.sums + group * job.layout.lanes
            deviations[k] += abs(sums[FIRST_STAT + k] / sums[WEIGHT] - mean) * sums[WEIGHT]

    largest = 0
    for _ in range(which + 1):  # a selection sort, as far as that one
        largest = 0
        for k in range(n_stats):
            if deviations[k] > deviations[largest]:
                largest = k
        deviations[largest] = -1.0
    return largest


@routine
def order_groups(job: GrowthJob, node: ExactNode, way: int, which: int) -> None:
    """Fill ``job.groups.keys`` with the criterion's order, or likely order number ``which``."""
    groups = job.groups
    lanes = job.layout.lanes
    values = groups.values
    sums = groups.sums
    count = groups.count
    if way == LIKELY_ORDERS:
        at = FIRST_STAT + _likely_statistic(job, node, which)
        for group in range(count):
            values[group] = sums[group * lanes + at] / sums[group * lanes + WEIGHT]
    else:
        evaluate(job, job.criterion.order, sums, sums, count, values)

    finite = True
    for group in range(count):
        finite &= abs(values[group]) < np.inf
    if not finite:
        evaluate_in_python(job, ORDER, sums, sums, count, values)  # which reports it
        clear(values, count)
    sort_values(job.sorting, values, count, groups.keys)


@inlined
def gray_code(number: int) -> int:
    """A bit for each group in the subset that ``cut_every_subset`` gives this number."""
    return number ^ (number >> 1)


@inlined
def cut_every_subset(job: GrowthJob, first_id: int) -> None:
    """Write every subset that lacks the last group, in the order of a Gray code.

    So each differs from the one before by a single group, that of its number's lowest set bit. The
    group leaves if the bit above that is set, and otherwise it joins.
    """
    cuts = job.cuts
    lanes = job.layout.lanes
    subsets = 1 << (job.groups.count - 1)
    for quad in range(0, lanes, 4):
        sums = repeat(0.0)
        groups = job.groups.sums + quad
        left = cuts.sums + quad
        ids = cuts.ids
        at = cuts.count
        for number in range(1, subsets):
            group = trailing_zeros(number)
            sign = 1.0 - ((number >> group) & 2)  # -1 or 1, with no branch
            sums += repeat(sign) * load(groups + group * lanes)
            store(left + at * lanes, sums)
            ids[at] = first_id + 2 * number
            at += 1
    cuts.count += subsets - 1


@routine
def cut_subsets(job: GrowthJob, node: ExactNode, best: BestSplit, slot: int) -> None:
    """Write the subsets of two or more groups.

    The cut after rank ``r`` in order ``which`` has the number ``which * groups.count + r``.
    """
    groups = job.groups
    lanes = job.layout.lanes
    way = way_to_search(job)
    if way == EVERY_SUBSET:
        cut_every_subset(job, slot << SLOT_SHIFT)
        subsets = 1 << (groups.count - 1)
        note_work(job.requests, subsets * lanes // 4)  # a quad counts as a cell
        shortlist_if_full(job, node, best)
        return

    orders = 1 if way == CLAIMED_ORDER else min(job.layout.n_stats, MOST_ORDERS)
    for which in range(orders):
        order_groups(job, node, way, which)
        first_id = (slot << SLOT_SHIFT) + 2 * which * groups.count
        _scan(job.cuts, groups.keys, groups.sums, lanes, lanes, groups.count - 1, first_id, False)
        shortlist_if_full(job, node, best)
