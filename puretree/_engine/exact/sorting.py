"""Sorting keys by their codes, with no branch that depends on them."""

import numpy as np

from puretree._engine.exact.requests import spend
from puretree._engine.exact.state import ITEM, Column, Job, Node, Sorter
from puretree._engine.jit import choose, prefetch, wide
from puretree._engine.quads import if_less, load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Longs

FEW = 48  # up to here, comparing every pair four at a time beats a radix sort
MOST_DIGIT_BITS = 11
_RUN = 8  # values that an insertion sort orders before merging starts


@inlined
def _count_lower(values: Doubles, count: int, lower: Doubles) -> None:
    """For each of a few values, how many are less."""
    for first in range(0, count, 4):
        own = load(values + first)
        below = repeat(0.0)
        for i in range(count):
            below = below + if_less(repeat(values[i]), own, repeat(1.0), repeat(0.0))
        store(lower + first, below)


@inlined
def _bit_length(number: int) -> int:
    bits = 1
    while number >> bits:
        bits += 1
    return bits


@routine
def _radix_sort(sorter: Sorter, keys: Longs, count: int, codes: int) -> None:
    """Sort ``sorter.unsorted`` into ``keys``, stably, where every code is less than ``codes``."""
    bits = _bit_length(codes - 1)
    passes = -(-bits // min(_bit_length(count), MOST_DIGIT_BITS))
    digit = -(-bits // passes)
    places = sorter.digits
    mask = (1 << digit) - 1
    source = sorter.unsorted
    target = keys
    for shift in range(32, 32 + passes * digit, digit):
        for k in range(mask + 1):
            places[k] = 0
        for i in range(count):
            places[source[i] >> shift & mask] += 1
        before = 0
        for k in range(mask + 1):
            places[k], before = before, before + places[k]
        for i in range(count):
            key = source[i]
            place = places[key >> shift & mask]
            target[place] = key
            places[key >> shift & mask] = place + 1
        source, target = target, source
    for i in range(0 if passes & 1 else count):
        keys[i] = source[i]


@routine
def _sort_rows(job: Job, node: Node, column: Column, keys: Longs) -> None:
    start = node.start
    count = node.end - node.start
    codes = column.codes
    rows = job.rows.order + start
    unsorted = job.sorter.unsorted
    for i in range(count):
        prefetch(codes, rows[i + 12])
        unsorted[i] = wide(codes[rows[i]]) << 32 | start + i
    if count > FEW:
        _radix_sort(job.sorter, keys, count, column.size)
        return
    values = job.sorter.few
    ranks = job.sorter.few + FEW
    for i in range(count):
        values[i] = (unsorted[i] >> 32) * FEW + i  # no two are equal
    _count_lower(values, count, ranks)
    for i in range(count):
        keys[int(ranks[i])] = unsorted[i]


@inlined
def _is_sorted(node: Node, column: Column) -> bool:
    return (column.sorted_start <= node.start) & (node.end <= column.sorted_end)


@inlined
def sorted_keys(job: Job, node: Node, column: Column) -> Longs:
    """A key for each of the node's positions. A column that is sorted once is then carried."""
    keys = job.sorter.keys
    if job.rows.carries and node.end - node.start > job.search.few_rows:
        if _is_sorted(node, column):
            return column.keys + (node.start - column.sorted_start)
        keys = column.keys
        column.sorted_start = node.start
        column.sorted_end = node.end
    _sort_rows(job, node, column, keys)
    return keys


@inlined
def is_known_constant(node: Node, column: Column) -> bool:
    """Whether carried keys show one code. With none it reads any key, and takes no branch."""
    known = _is_sorted(node, column)
    first = known * (node.start - column.sorted_start)
    last = known * (node.end - node.start - 1)
    return known & (column.keys[first] ^ column.keys[first + last] <= ITEM)


@routine
def carry(job: Job, node: Node, middle: int) -> None:
    """Divide the keys of the columns that are sorted, which keeps each child's sorted."""
    moved_to = job.rows.moved_to
    spare = job.sorter.unsorted
    size = node.end - node.start
    job.rows.is_undivided = False
    carried = job.search.slots
    count = 0
    for j in range(job.table.n_columns):  # nothing reads the items of a column that has one code
        column = job.table.columns[j]
        carried[count] = j
        count += _is_sorted(node, column) & (not is_known_constant(node, column))
    for k in range(count):
        column = job.table.columns[carried[k]]
        keys = column.keys + (node.start - column.sorted_start)
        left = 0
        right = middle - node.start
        for i in range(size):
            position = wide(moved_to[keys[i] & ITEM])
            spare[choose(position < middle, left, right)] = keys[i] & ~ITEM | position
            left = left + (position < middle)
            right = right + (position >= middle)
        for i in range(size):
            keys[i] = spare[i]
    spend(job.requests, size * count)


@routine
def _merge_sort(values: Doubles, items: Longs, count: int, spare: Longs) -> None:
    """Replace keys by their items, in the stable order of their values."""
    for i in range(count):
        at = i
        item = items[i] & ITEM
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
            while a < middle and b < end:
                from_second = values[items[b]] < values[items[a]]
                spare[at] = choose(from_second, items[b], items[a])
                a = a + 1 - from_second
                b = b + from_second
                at = at + 1
            rest = a if a < middle else b
            for k in range(end - at):
                spare[at + k] = items[rest + k]
        for i in range(count):
            items[i] = spare[i]
        length *= 2


@routine
def _sort_many_values(sorter: Sorter, values: Doubles, count: int, keys: Longs) -> None:
    """They are first sorted by where they lie in their range, which leaves little to merge."""
    low = np.inf
    high = -np.inf
    codes = min(count * count, 2 ** (2 * MOST_DIGIT_BITS))
    for i in range(count):
        low = min(low, values[i])
        high = max(high, values[i])
    scale = (codes - 1) / (high - low)
    for i in range(count):
        code = int((values[i] - low) * scale) if 0 < scale < np.inf else 0
        sorter.unsorted[i] = min(code, codes - 1) << 32 | i
    _radix_sort(sorter, keys, count, codes)
    i = 1
    while i < count:
        if values[keys[i] & ITEM] < values[keys[i - 1] & ITEM]:
            code = keys[i] >> 32
            start = i
            end = i
            while start and keys[start - 1] >> 32 == code:
                start -= 1
            while end < count and keys[end] >> 32 == code:
                end += 1
            _merge_sort(values, keys + start, end - start, sorter.unsorted)
            i = end
        i += 1
    for rank in range(count):
        keys[rank] = rank << 32 | keys[rank] & ITEM


@inlined
def sort_values(sorter: Sorter, values: Doubles, count: int, keys: Longs) -> None:
    """Write a key ``rank << 32 | item`` for each of some finite values, in stable order."""
    if count > FEW:
        _sort_many_values(sorter, values, count, keys)
        return
    lower = sorter.few
    equals = sorter.digits
    _count_lower(values, count, lower)
    for i in range(count):
        equals[i] = 0
    for i in range(count):
        least = int(lower[i])
        rank = least + equals[least]
        keys[rank] = rank << 32 | i
        equals[least] = equals[least] + 1
