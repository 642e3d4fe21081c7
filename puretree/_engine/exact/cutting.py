"""The candidates of ``splitting/candidates.py``, written to ``job.cuts`` as their left sums."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from puretree._engine.exact.contest import sift_if_full
from puretree._engine.exact.counting import drain
from puretree._engine.exact.requests import call_back, copy, run, spend
from puretree._engine.exact.sorting import sort_values
from puretree._engine.exact.state import (
    CUT,
    FIRST,
    ITEM,
    ORDER,
    ROWS,
    SLOT,
    TOTAL,
    WEIGHT,
    Column,
    Contest,
    Cuts,
    Job,
    Node,
)
from puretree._engine.exact.summing import add_labelled, clear, sums_of
from puretree._engine.jit import prefetch
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Longs

MOST_LEVELS = 12
MOST_ORDERS = 8
EVERY_SUBSET, CLAIMED_ORDER, LIKELY_ORDERS = range(3)
_FAR = 2**12  # the terms of this many rows no longer fit the nearest caches


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)  # its position, in a word that has one


@inlined
def write_cut(job: Job, sums: Doubles, place: int) -> None:
    cuts = job.cuts
    copy(sums, cuts.sums + cuts.count * job.shape.lanes, job.shape.lanes)
    cuts.places[cuts.count] = place
    cuts.count += 1


@inlined
def _sweep(
    cuts: Cuts,
    keys: Longs,
    table: Doubles,
    lanes: int,
    stride: int,
    count: int,
    place: int,
    goes_on: bool,
) -> None:
    """Cut after each of some items whose code differs from the next one's."""
    places = cuts.places
    at = 0
    for first in range(0, lanes, 4):
        sums = load(cuts.running + first) if goes_on else repeat(0.0)
        items = table + first
        left = cuts.sums + first
        at = cuts.count
        key = keys[0]
        for i in range(1, count + 1):
            sums = sums + load(items + (key & ITEM) * stride)
            following = keys[i]
            store(left + at * lanes, sums)
            places[at] = place + (key >> 31)
            at += key ^ following > ITEM  # no branch: a cut that isn't one is written over
            key = following
        store(cuts.running + first, sums)
    cuts.count = at


@routine
def _sweep_labelled(job: Job, keys: Longs, count: int, place: int, goes_on: bool) -> None:
    if not goes_on:
        clear(job.cuts.running, job.shape.lanes)
    for i in range(count):
        add_labelled(job.cuts.running, job.rows.terms + 4 * (keys[i] & ITEM))
        if keys[i] ^ keys[i + 1] > ITEM:
            write_cut(job, job.cuts.running, place + (keys[i] >> 31))


@routine
def _send_missing_right(job: Job, start: int) -> None:
    """Missing has code 0, so it is on the left of every cut from ``start`` on. Add the others."""
    cuts = job.cuts
    lanes = job.shape.lanes
    if start < cuts.count and cuts.places[start] & CUT == 1:
        copy(cuts.sums + start * lanes, cuts.missing, lanes)
        start += 1
    added = cuts.count - start
    for first in range(0, lanes, 4):
        sums = cuts.sums + first
        missing = load(cuts.missing + first)
        for i in range(start, cuts.count):
            store(sums + (i + added) * lanes, load(sums + i * lanes) - missing)
            cuts.places[i + added] = cuts.places[i] - 1
    cuts.count += added


@routine
def _cut_rows_in_blocks(job: Job, node: Node, keys: Longs, place: int) -> None:
    cuts = job.cuts
    terms = job.rows.terms
    lanes = job.shape.lanes
    stride = job.shape.stride
    done = 0
    last = node.end - node.start - 1
    while done < last:
        start = cuts.count
        count = min(last - done, cuts.block)
        for i in range(done, done + count if last > _FAR else done):
            prefetch(terms, (keys[i] & ITEM) * stride)
        if job.shape.has_labels:
            _sweep_labelled(job, keys + done, count, place, done > 0)
        else:
            _sweep(cuts, keys + done, terms, lanes, stride, count, place, done > 0)
        if keys[0] <= ITEM:
            _send_missing_right(job, start)
        done += count
        sift_if_full(job, node, job.contest)


@inlined
def cut_rows(job: Job, node: Node, keys: Longs, slot: int) -> None:
    """The thresholds of a column, from a sorted key for each row. Most need one short sweep."""
    count = node.end - node.start - 1
    place = slot << SLOT | 1
    if job.shape.room == 4 and count <= job.cuts.block and keys[0] > ITEM:
        _sweep(job.cuts, keys, job.rows.terms, 4, 4, count, place, False)
        sift_if_full(job, node, job.contest)
    else:
        _cut_rows_in_blocks(job, node, keys, place)


@inlined
def cut_histogram(job: Job, node: Node, bins: Doubles, column: Column, slot: int) -> bool:
    """The same from a histogram, which is left empty. Say whether there are any."""
    cuts = job.cuts
    lanes = job.shape.lanes
    start = job.cuts.count
    has_missing = bins[ROWS] > 0
    sums = cuts.sums + start * lanes
    places = cuts.places + start
    found = drain(bins, column.size, lanes, sums, places, slot << SLOT | 1, True) - 1
    cuts.count += found
    if has_missing:
        _send_missing_right(job, start)
    sift_if_full(job, node, job.contest)
    return found > 0


@inlined
def way_to_search(job: Job) -> int:
    groups = job.groups
    has_order = job.criterion.has_order
    fewest = job.limits.leaf_rows
    if groups.count > MOST_LEVELS:
        return CLAIMED_ORDER if has_order else LIKELY_ORDERS
    if groups.count <= 2 or not has_order:
        return EVERY_SUBSET
    for group in range(groups.count if fewest > 1 else 0):
        if groups.sums[group * job.shape.lanes + ROWS] < fewest:
            return EVERY_SUBSET
    return CLAIMED_ORDER


@routine
def _likely_statistic(job: Job, node: Node, which: int) -> int:
    """The statistic whose mean gives order number ``which``."""
    total = sums_of(job, node, TOTAL)
    strays = job.spare
    width = job.shape.width
    if width <= MOST_ORDERS:
        return which
    for k in range(width):
        strays[k] = 0.0
        mean = total[FIRST + k] / total[WEIGHT]
        for group in range(job.groups.count):
            sums = job.groups.sums + group * job.shape.lanes
            strays[k] += abs(sums[FIRST + k] / sums[WEIGHT] - mean) * sums[WEIGHT]
    chosen = 0
    for _ in range(which + 1):
        chosen = 0
        for k in range(width):
            chosen = k if strays[k] > strays[chosen] else chosen
        strays[chosen] = -1.0
    return chosen


@routine
def order_groups(job: Job, node: Node, way: int, which: int) -> None:
    """Fill ``job.groups.keys``."""
    groups = job.groups
    lanes = job.shape.lanes
    finite = True
    values = groups.values
    sums = groups.sums
    count = groups.count
    if way == LIKELY_ORDERS:
        at = FIRST + _likely_statistic(job, node, which)
        for group in range(count):
            values[group] = sums[group * lanes + at] / sums[group * lanes + WEIGHT]
    else:
        run(job, job.criterion.order, sums, sums, count, values)
    for group in range(count):
        finite &= abs(values[group]) < np.inf
    if not finite:
        call_back(job, ORDER, sums, sums, count, values)  # which reports it
        clear(values, count)
    sort_values(job.sorter, values, count, groups.keys)


@inlined
def cut_every_subset(job: Job, place: int) -> None:
    """Follow a Gray code: each subset adds one group to the last, or takes one away."""
    cuts = job.cuts
    lanes = job.shape.lanes
    subsets = 1 << job.groups.count - 1
    for first in range(0, lanes, 4):
        sums = repeat(0.0)
        groups = job.groups.sums + first
        left = cuts.sums + first
        places = cuts.places
        at = cuts.count
        for number in range(1, subsets):
            group = lowest_bit(number)
            sums = sums + repeat(1.0 - (number >> group & 2)) * load(groups + group * lanes)
            store(left + at * lanes, sums)
            places[at] = place + 2 * number
            at += 1
    cuts.count += subsets - 1


@routine
def cut_subsets(job: Job, node: Node, contest: Contest, slot: int) -> None:
    """The subsets of two or more groups."""
    groups = job.groups
    lanes = job.shape.lanes
    way = way_to_search(job)
    if way == EVERY_SUBSET:
        cut_every_subset(job, slot << SLOT)
        spend(job.requests, lanes << groups.count >> 3)
        sift_if_full(job, node, contest)
        return
    for which in range(1 if way == CLAIMED_ORDER else min(job.shape.width, MOST_ORDERS)):
        order_groups(job, node, way, which)
        place = (slot << SLOT) + 2 * which * groups.count
        _sweep(job.cuts, groups.keys, groups.sums, lanes, lanes, groups.count - 1, place, False)
        sift_if_full(job, node, contest)
