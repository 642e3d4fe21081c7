"""Sorting a node's rows by a column, and groups by a value, with few branches on the data.

Where most columns are searched at most nodes, a column is sorted once, by the first node that is
too small for a histogram. Its keys are then partitioned with the rows, which keeps them sorted in
every node below, as with CART's presorting.
"""

import numpy as np

from puretree._engine.exact.callbacks import note_work
from puretree._engine.exact.keys import CODE_SHIFT, ITEM_MASK, code_of, item_of, make_key, same_code
from puretree._engine.exact.state import (
    PREFETCH_AHEAD,
    ExactColumn,
    ExactNode,
    GrowthJob,
    SortBuffers,
)
from puretree._engine.jit import as_int64, choose, prefetch
from puretree._engine.quads import if_less, load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Longs

FEW = 48  # up to here, an enumeration sort, which compares every pair, beats a radix sort
MOST_DIGIT_BITS = 11  # in one pass of a radix sort
_RUN = 8  # values that an insertion sort orders before merging starts


@inlined
def _count_lower(values: Doubles, count: int, lower: Doubles) -> None:
    """For each of a few values, count how many are less: the heart of an enumeration sort."""
    for quad in range(0, count, 4):
        own = load(values + quad)
        below = repeat(0.0)
        for i in range(count):
            below += if_less(repeat(values[i]), own, repeat(1.0), repeat(0.0))
        store(lower + quad, below)


@inlined
def _bit_length(number: int) -> int:
    """It is 1 for 0."""
    bits = 1
    while number >> bits:
        bits += 1
    return bits


@inlined
def _divide_rounding_up(a: int, b: int) -> int:
    return -(-a // b)


@routine
def _radix_sort(buffers: SortBuffers, keys: Longs, count: int, n_codes: int) -> None:
    """Sort ``buffers.unsorted`` into ``keys`` by code, stably, from the least significant digit."""
    bits = _bit_length(n_codes - 1)
    passes = _divide_rounding_up(bits, min(_bit_length(count), MOST_DIGIT_BITS))
    digit_bits = _divide_rounding_up(bits, passes)
    mask = (1 << digit_bits) - 1
    counts = buffers.counts
    source = buffers.unsorted
    target = keys
    for shift in range(CODE_SHIFT, CODE_SHIFT + passes * digit_bits, digit_bits):
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(count):
            counts[(source[i] >> shift) & mask] += 1

        before = 0  # each count becomes the index of the next key that has its digit
        for digit in range(mask + 1):
            own = counts[digit]
            counts[digit] = before
            before += own

        for i in range(count):
            key = source[i]
            digit = (key >> shift) & mask
            at = counts[digit]
            target[at] = key
            counts[digit] = at + 1
        source, target = target, source

    if passes % 2 == 0:  # the last pass wrote to the other buffer
        for i in range(count):
            keys[i] = source[i]


@routine
def _sort_rows(job: GrowthJob, node: ExactNode, column: ExactColumn, keys: Longs) -> None:
    start = node.start
    count = node.end - node.start
    codes = column.codes
    rows = job.rows.order + start
    unsorted = job.sorting.unsorted
    for i in range(count):
        prefetch(codes, rows[i + PREFETCH_AHEAD])
        unsorted[i] = make_key(as_int64(codes[rows[i]]), start + i)
    if count > FEW:
        _radix_sort(job.sorting, keys, count, column.n_codes)
        return

    values = job.sorting.few
    ranks = job.sorting.few + FEW
    for i in range(count):
        values[i] = code_of(unsorted[i]) * FEW + i  # the position breaks ties, so no two are equal
    _count_lower(values, count, ranks)
    for i in range(count):
        keys[int(ranks[i])] = unsorted[i]


@inlined
def _is_sorted(node: ExactNode, column: ExactColumn) -> bool:
    return (column.sorted_start <= node.start) & (node.end <= column.sorted_end)


@inlined
def sorted_keys(job: GrowthJob, node: ExactNode, column: ExactColumn) -> Longs:
    """A key for each of the node's positions, in order. They are sorted only if they must be."""
    keys = job.sorting.keys
    if job.rows.keeps_sorted and node.end - node.start > job.search.few_rows:
        if _is_sorted(node, column):
            return column.keys + (node.start - column.sorted_start)
        keys = column.keys
        column.sorted_start = node.start
        column.sorted_end = node.end
    _sort_rows(job, node, column, keys)
    return keys


@inlined
def is_known_constant(node: ExactNode, column: ExactColumn) -> bool:
    """Whether the column is sorted already, and its keys show that the node has only one code."""
    is_sorted = _is_sorted(node, column)
    # Branch-free: if it isn't sorted, both indices are 0, which is always safe to read.
    first = is_sorted * (node.start - column.sorted_start)
    last = first + is_sorted * (node.end - node.start - 1)
    return is_sorted & same_code(column.keys[first], column.keys[last])


@routine
def partition_keys(job: GrowthJob, node: ExactNode, middle: int) -> None:
    """Partition the sorted columns' keys stably, as the rows just were, to keep them sorted."""
    moved_to = job.rows.moved_to
    moved = job.sorting.unsorted
    size = node.end - node.start
    job.rows.has_root_keys = False

    # A constant column is left out, since nothing will read the items of its keys.
    listed = job.search.slots
    count = 0
    for j in range(job.table.n_columns):
        column = job.table.columns[j]
        listed[count] = j  # a branch-free append
        count += _is_sorted(node, column) & (not is_known_constant(node, column))

    for k in range(count):
        column = job.table.columns[listed[k]]
        keys = column.keys + (node.start - column.sorted_start)
        left = 0
        right = middle - node.start
        for i in range(size):  # a branch-free partition
            position = as_int64(moved_to[item_of(keys[i])])
            moved[choose(position < middle, left, right)] = (keys[i] & ~ITEM_MASK) | position
            left += position < middle
            right += position >= middle
        for i in range(size):
            keys[i] = moved[i]
    note_work(job.requests, size * count)


@routine
def _merge_sort(values: Doubles, items: Longs, count: int, merged: Longs) -> None:
    """Replace keys by their items, in the stable order of their values. ``merged`` is scratch."""
    for i in range(count):  # an insertion sort of each run
        at = i
        item = item_of(items[i])
        while at % _RUN and values[items[at - 1]] > values[item]:
            items[at] = items[at - 1]
            at -= 1
        items[at] = item

    length = _RUN
    while length < count:
        for start in range(0, count, 2 * length):
            middle = min(start + length, count)
            end = min(start + 2 * length, count)
            a = start
            b = middle
            at = start
            while a < middle and b < end:  # a branch-free merge
                from_second = values[items[b]] < values[items[a]]
                merged[at] = choose(from_second, items[b], items[a])
                a += 1 - from_second
                b += from_second
                at += 1
            rest = a if a < middle else b
            for k in range(end - at):
                merged[at + k] = items[rest + k]
        for i in range(count):
            items[i] = merged[i]
        length *= 2


@routine
def _bucket_sort(buffers: SortBuffers, values: Doubles, count: int, keys: Longs) -> None:
    """Sort by equal-width buckets of the values' range, which leaves little to sort within them."""
    low = np.inf
    high = -np.inf
    for i in range(count):
        low = min(low, values[i])
        high = max(high, values[i])

    buckets = min(count * count, 2 ** (2 * MOST_DIGIT_BITS))  # as many as two passes can sort
    scale = (buckets - 1) / (high - low)
    for i in range(count):
        bucket = int((values[i] - low) * scale) if 0 < scale < np.inf else 0
        buffers.unsorted[i] = make_key(min(bucket, buckets - 1), i)
    _radix_sort(buffers, keys, count, buckets)

    i = 1
    while i < count:
        if values[item_of(keys[i])] < values[item_of(keys[i - 1])]:  # this bucket is out of order
            bucket = code_of(keys[i])
            start = i
            end = i
            while start > 0 and code_of(keys[start - 1]) == bucket:
                start -= 1
            while end < count and code_of(keys[end]) == bucket:
                end += 1
            _merge_sort(values, keys + start, end - start, buffers.unsorted)
            i = end
        i += 1

    for rank in range(count):
        keys[rank] = make_key(rank, item_of(keys[rank]))


@inlined
def sort_values(buffers: SortBuffers, values: Doubles, count: int, keys: Longs) -> None:
    """Write a key for each of some finite values, in stable order, with its rank as its code."""
    if count > FEW:
        _bucket_sort(buffers, values, count, keys)
        return
    lower = buffers.few
    earlier_ties = buffers.counts
    _count_lower(values, count, lower)
    for i in range(count):
        earlier_ties[i] = 0
    for i in range(count):
        least_rank = int(lower[i])
        rank = least_rank + earlier_ties[least_rank]
        keys[rank] = make_key(rank, i)
        earlier_ties[least_rank] += 1
