"""Cuts of items in an order, written to the registers as the sums on their left."""

from puretree._engine.exact.contest import SLOT, score_block
from puretree._engine.exact.counting import add_term
from puretree._engine.exact.quads import Quad, lane, load, repeat, store
from puretree._engine.exact.state import ITEM, ROWS, WEIGHT, Contest, Job, Node
from puretree._engine.jit import as_bits, helper, prefetch
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles, Longs

_FULL = 16  # a block with less room than this is scored
_FAR = 2**12  # the terms of this many rows no longer fit the nearest caches


@helper
def write_sums(left: Doubles, pitch: int, sums: Quad, with_first: bool) -> None:
    """Put four lanes in four registers. The number of rows, which is the first of all, has none."""
    if with_first:
        left[-pitch] = lane(sums, 0)
    left[0], left[pitch], left[2 * pitch] = lane(sums, 1), lane(sums, 2), lane(sums, 3)


@helper
def write_cut(job: Job, node: Node, contest: Contest, sums: Doubles, place: int) -> None:
    left, pitch = job.left + job.cuts, job.pitch
    for k in range(1 + job.width):
        left[k * pitch] = sums[WEIGHT + k]
    job.places[job.cuts] = place
    job.cuts += 1
    if job.cuts > job.block - _FULL:
        score_block(job, node, contest)


@routine
def _cut_labelled_rows(
    job: Job, node: Node, contest: Contest, keys: Longs, first: int, last: int, place: int
) -> None:
    sums = job.spare
    for k in range(job.lanes):
        sums[k] = 0.0
    for i in range(last):
        add_term(job, sums, job.terms + (keys[i] & ITEM) * job.stride)
        if i >= first and keys[i] ^ keys[i + 1] > ITEM:
            write_cut(job, node, contest, sums, place + (keys[i] >> 31))


@routine
def _cut_further_lanes(
    job: Job, keys: Longs, table: Doubles, stride: int, start: int, stop: int
) -> None:
    """The lanes after the first four, whose running sums wait in ``job.spare``."""
    for first in range(4, job.lanes, 4):
        sums, pitch, lanes = load(job.spare + first), job.pitch, table + first
        left = job.left + job.cuts + first * pitch
        for i in range(start, stop):
            sums = sums + load(lanes + (keys[i] & ITEM) * stride)
            write_sums(left, pitch, sums, True)
            left = left + (keys[i] ^ keys[i + 1] > ITEM)
        store(job.spare + first, sums)


@helper
def _sum_of_first(keys: Longs, table: Doubles, stride: int, count: int) -> Quad:
    sums = repeat(0.0)
    for i in range(count):
        sums = sums + load(table + (keys[i] & ITEM) * stride)
    return sums


@routine
def _cut_items(
    job: Job,
    node: Node,
    contest: Contest,
    keys: Longs,
    table: Doubles,
    stride: int,
    first: int,
    last: int,
    place: int,
) -> None:
    """Cut after each item from ``first`` up to ``last`` whose code differs from the next one's."""
    sums, is_far = _sum_of_first(keys, table, stride, first), last > _FAR
    for further in range(4, job.lanes, 4):
        store(job.spare + further, _sum_of_first(keys, table + further, stride, first))
    left, pitch, places = job.left, job.pitch, job.places
    while first < last:
        cuts = job.cuts
        stop = min(last, first + job.block - cuts)
        if job.lanes > 4:
            _cut_further_lanes(job, keys, table, stride, first, stop)
        for i in range(first + 16, stop + 16 if is_far else first):
            prefetch(table, (keys[i] & ITEM) * stride)
        key = keys[first]
        while first < stop:
            first += 1
            sums = sums + load(table + (key & ITEM) * stride)
            write_sums(left + cuts, pitch, sums, False)
            places[cuts] = place + (key >> 31)
            following = keys[first]
            cuts += key ^ following > ITEM  # no branch: a cut that isn't one is written over
            key = following
        job.cuts = cuts
        if cuts > job.block - _FULL:
            score_block(job, node, contest)


@helper
def cut_groups_in_order(
    job: Job, node: Node, contest: Contest, keys: Longs, count: int, others: float, place: int
) -> None:
    """Cut between groups. ``others`` more rows are on the right of every cut."""
    groups, lanes, first, last = job.groups, job.lanes, 0, count - 1
    if job.min_leaf_rows > 1 and count > 1:
        rows = groups[(keys[first] & ITEM) * lanes + ROWS]
        while rows < job.min_leaf_rows and first < last:
            first += 1
            rows += groups[(keys[first] & ITEM) * lanes + ROWS]
        rows = others + groups[(keys[last] & ITEM) * lanes + ROWS]
        while rows < job.min_leaf_rows and first < last:
            last -= 1
            rows += groups[(keys[last] & ITEM) * lanes + ROWS]
    if first < last:
        _cut_items(job, node, contest, keys, groups, lanes, first, last, place)


@helper
def cut_groups(job: Job, node: Node, contest: Contest, count: int, slot: int) -> None:
    """Missing has code 0, so it starts on the left. Skipping it then leaves it on the right."""
    keys = job.group_keys
    cut_groups_in_order(job, node, contest, keys, count, 0.0, slot << SLOT | 1)
    if keys[0] >> 32 == 0:
        cut_groups_in_order(job, node, contest, keys + 1, count - 1, job.groups[ROWS], slot << SLOT)


@helper
def cut_rows(job: Job, node: Node, contest: Contest, keys: Longs, slot: int) -> None:
    """The same for a sorted key for each row."""
    count, place = node.end - node.start, slot << SLOT | 1
    first, last = job.min_leaf_rows - 1, count - job.min_leaf_rows
    while first < last:
        if job.has_labels:
            _cut_labelled_rows(job, node, contest, keys, first, last, place)
        else:
            _cut_items(job, node, contest, keys, job.terms, job.stride, first, last, place)
        if keys[0] >> 32:
            break
        while count and keys[0] >> 32 == 0:
            keys, count = keys + 1, count - 1
        last, place = min(last, count - 1), slot << SLOT


@routine
def cut_histogram(
    job: Job, node: Node, contest: Contest, bins: Doubles, size: int, slot: int
) -> bool:
    """The same for a histogram of four lanes, read where it lies. Say whether it has any cut."""
    left, pitch, places, found = job.left, job.pitch, job.places, False
    for lowest in range(2 if bins[ROWS] else 1):
        code, sums = lowest, repeat(0.0)
        while code < size and lane(sums, ROWS) + bins[4 * code + ROWS] < job.min_leaf_rows:
            code, sums = code + 1, sums + load(bins + 4 * code)
        last, wanted = size, max(job.min_leaf_rows - lowest * bins[ROWS], 1.0)
        while wanted > 0 and last > code:
            last -= 1
            wanted -= bins[4 * last + ROWS]
        found |= code < last
        place = (slot << SLOT | 1 - lowest) + 2 * code
        while code < last:
            cuts = job.cuts
            stop = min(last, code + job.block - cuts)
            while code < stop:
                sums = sums + load(bins + 4 * code)
                write_sums(left + cuts, pitch, sums, False)
                places[cuts] = place
                cuts += as_bits(bins[4 * code + ROWS]) != 0
                code, place = code + 1, place + 2
            job.cuts = cuts
            if cuts > job.block - _FULL:
                score_block(job, node, contest)
    return found
