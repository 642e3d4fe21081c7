"""The candidates of ``splitting/candidates.py``, written to the registers as their left sums."""

import numpy as np

from puretree._engine.contest import SLOT, score_block
from puretree._engine.jit import choose, helper, prefetch
from puretree._engine.machine import ask, run
from puretree._engine.ordering import add_term, lowest_bit
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import routine
from puretree._engine.state import FIRST, ITEM, ROWS, WEIGHT, Contest, Job, Node
from puretree._engine.structs import Doubles, Longs
from puretree._engine.summing import total_of

MOST_LEVELS, MOST_ORDERS = 12, 8
EVERY_SUBSET, CLAIMED_ORDER, LIKELY_ORDERS = range(3)
_RUN = 8  # keys that an insertion sort orders before merging starts


@helper
def _write_cut(job: Job, node: Node, contest: Contest, sums: Doubles, place: int) -> None:
    if job.min_leaf_rows <= sums[ROWS] <= node.end - node.start - job.min_leaf_rows:
        left, pitch = job.left + job.cuts, job.pitch
        for k in range(1 + job.width):
            left[k * pitch] = sums[WEIGHT + k]
        job.places[job.cuts] = place
        job.cuts += 1
        if job.cuts == job.block:
            score_block(job, node, contest)


@routine
def _cut_wide(
    job: Job, node: Node, contest: Contest, keys: Longs, count: int, are_rows: bool, place: int
) -> None:
    sums = job.spare
    for k in range(job.lanes):
        sums[k] = 0.0
    for i in range(count - 1):
        item = keys[i] & ITEM
        if are_rows:
            prefetch(job.terms, (keys[i + 8] & ITEM) * job.stride)
            add_term(job, sums, job.terms + item * job.stride)
        else:
            for k in range(0, job.lanes, 4):
                store(sums + k, load(sums + k) + load(job.groups + item * job.lanes + k))
        if keys[i] ^ keys[i + 1] > ITEM:
            _write_cut(job, node, contest, sums, place + 2 * (keys[i] >> 32))


@routine
def cut_in_order(
    job: Job, node: Node, contest: Contest, keys: Longs, count: int, are_rows: bool, place: int
) -> None:
    """Cut wherever the code of the keys changes. Their items are positions, or else groups."""
    if job.lanes > 4:
        _cut_wide(job, node, contest, keys, count, are_rows, place)
        return
    table, stride = (job.terms, job.stride) if are_rows else (job.groups, 4)
    fewest, most = float(job.min_leaf_rows), float(node.end - node.start - job.min_leaf_rows)
    weights, firsts, seconds = job.left, job.left + job.pitch, job.left + 2 * job.pitch
    places, rows, weight, first, second, done = job.places, 0.0, 0.0, 0.0, 0.0, 0
    while done < count - 1:
        cuts = job.cuts
        stop = min(count - 1, done + job.block - cuts)
        for i in range(done, stop):
            key = keys[i]
            prefetch(table, (keys[i + 16] & ITEM) * stride)
            term = table + (key & ITEM) * stride
            rows, weight = rows + term[ROWS], weight + term[WEIGHT]
            first, second = first + term[FIRST], second + term[FIRST + 1]
            weights[cuts], firsts[cuts], seconds[cuts] = weight, first, second
            places[cuts] = place + 2 * (key >> 32)
            # No branch: a cut that isn't allowed is written over.
            cuts += (key ^ keys[i + 1] > ITEM) & (fewest <= rows) & (rows <= most)
        job.cuts, done = cuts, stop
        if cuts > job.block - 16:
            score_block(job, node, contest)


@helper
def cut_thresholds(
    job: Job, node: Node, contest: Contest, keys: Longs, count: int, are_rows: bool, slot: int
) -> None:
    """Missing has code 0, so it starts on the left. Skipping it then leaves it on the right."""
    cut_in_order(job, node, contest, keys, count, are_rows, slot << SLOT | 1)
    missing = 0
    while missing < count and keys[missing] >> 32 == 0:
        missing += 1
    if missing:
        cut_in_order(job, node, contest, keys + missing, count - missing, are_rows, slot << SLOT)


@routine
def _sort_by(values: Doubles, count: int, order: Longs, spare: Longs) -> None:
    """Write a key ``rank << 32 | item`` for each of the values, in stable order."""
    for i in range(count):
        at = i
        while at % _RUN and values[order[at - 1]] > values[i]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = i
    source, target, length = order, spare, _RUN
    while length < count:
        for start in range(0, count, 2 * length):
            middle, end = min(start + length, count), min(start + 2 * length, count)
            a, b, at = start, middle, start
            while a < middle and b < end:
                from_second = values[source[b]] < values[source[a]]
                target[at] = choose(from_second, source[b], source[a])
                a, b, at = a + 1 - from_second, b + from_second, at + 1
            rest = a if a < middle else b
            for k in range(end - at):
                target[at + k] = source[rest + k]
        source, target, length = target, source, 2 * length
    for rank in range(count):
        order[rank] = rank << 32 | source[rank]


@helper
def way_to_search(job: Job, count: int) -> int:
    if count <= 2:
        return EVERY_SUBSET
    if count > MOST_LEVELS:
        return CLAIMED_ORDER if job.has_order else LIKELY_ORDERS
    if not job.has_order:
        return EVERY_SUBSET
    for group in range(count if job.min_leaf_rows > 1 else 0):
        if job.groups[group * job.lanes + ROWS] < job.min_leaf_rows:
            return EVERY_SUBSET
    return CLAIMED_ORDER


@routine
def _likely_statistic(job: Job, node: Node, count: int, which: int) -> int:
    """The statistic whose mean gives order number ``which``."""
    if job.width <= MOST_ORDERS:
        return which
    total, strays = total_of(job, node), job.spare
    for k in range(job.width):
        strays[k], mean = 0.0, total[FIRST + k] / total[WEIGHT]
        for group in range(count):
            sums = job.groups + group * job.lanes
            strays[k] += abs(sums[FIRST + k] / sums[WEIGHT] - mean) * sums[WEIGHT]
    chosen = 0
    for _ in range(which + 1):
        chosen = 0
        for k in range(job.width):
            chosen = k if strays[k] > strays[chosen] else chosen
        strays[chosen] = -1.0
    return chosen


@routine
def order_groups(job: Job, node: Node, count: int, way: int, which: int) -> None:
    """Sort the groups into ``job.keys``."""
    values, groups, lanes = job.order_keys, job.groups, job.lanes
    if way == LIKELY_ORDERS:
        at = FIRST + _likely_statistic(job, node, count, which)
        for group in range(count):
            values[group] = groups[group * lanes + at] / groups[group * lanes + WEIGHT]
    for first in range(0, count if way == CLAIMED_ORDER else 0, job.block):
        size, registers, pitch = min(job.block, count - first), job.right, job.pitch
        for i in range(size):  # the right registers are free until a block is scored
            for k in range(1 + job.width):
                registers[k * pitch + i] = groups[(first + i) * lanes + WEIGHT + k]
        answers, finite = run(job, job.order, size), True
        for i in range(size):
            values[first + i] = answers[i]
            finite &= abs(answers[i]) < np.inf
        if not finite:
            job.asked = size
            ask(job, job.order.request)  # which reports it
    _sort_by(values, count, job.keys, job.spare_keys)


@routine
def _cut_every_subset(job: Job, node: Node, contest: Contest, count: int, place: int) -> None:
    """Follow a Gray code: each subset adds one group to the last, or takes one away."""
    sums, lanes = job.spare, job.lanes
    for k in range(0, lanes, 4):
        store(sums + k, repeat(0.0))
    for number in range(1, 1 << count - 1):
        group = lowest_bit(number)
        sign = repeat(2.0 * ((number ^ number >> 1) >> group & 1) - 1.0)
        for k in range(0, lanes, 4):
            store(sums + k, load(sums + k) + sign * load(job.groups + group * lanes + k))
        _write_cut(job, node, contest, sums, place + 2 * number)


@routine
def cut_subsets(job: Job, node: Node, contest: Contest, count: int, slot: int) -> None:
    way = way_to_search(job, count)
    if way == EVERY_SUBSET:
        _cut_every_subset(job, node, contest, count, slot << SLOT)
        return
    for which in range(1 if way == CLAIMED_ORDER else min(job.width, MOST_ORDERS)):
        order_groups(job, node, count, way, which)
        place = (slot << SLOT) + 2 * which * count
        cut_in_order(job, node, contest, job.keys, count, False, place)
