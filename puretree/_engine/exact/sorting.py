"""Sorting keys by their codes, with no branch that depends on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from puretree._engine.exact.state import ITEM, Column, Job, Node
from puretree._engine.jit import choose, helper, prefetch, wide
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles, Ints, Longs

FEW_ROWS = 64  # up to here, comparing every pair eight at a time beats a radix sort
MOST_DIGIT_BITS = 11
_RUN = 8  # values that an insertion sort orders before merging starts
_MANY_VALUES = 48


def _rank_eight(_: Any, values: Any, count: Any, first: Any, ranks: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, count, first, ranks = arguments
        eight = ir.VectorType(ir.IntType(32), 8)

        def eight_at(pointer: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [first]), eight.as_pointer())

        own = builder.load(eight_at(values), align=4)
        below = cgutils.alloca_once_value(builder, eight(None))
        with cgutils.for_range(builder, count) as loop:
            other = builder.load(builder.gep(values, [loop.index]))
            other = builder.insert_element(eight(None), other, ir.IntType(32)(0))
            is_less = builder.icmp_signed(
                "<", builder.shuffle_vector(other, other, eight(None)), own
            )
            builder.store(builder.add(builder.load(below), builder.zext(is_less, eight)), below)
        builder.store(builder.load(below), eight_at(ranks), align=4)

    return types.void(values, types.int64, types.int64, ranks), generate


# For the eight values from ``first`` on, how many of the first ``count`` are less.
rank_eight: Callable[[Ints, int, int, Ints], None] = intrinsic(_rank_eight)


@helper
def _bit_length(number: int) -> int:
    bits = 1
    while number >> bits:
        bits += 1
    return bits


@routine
def _radix_sort(job: Job, keys: Longs, count: int, codes: int) -> None:
    """Sort ``job.spare_keys`` into ``keys``, stably, where every code is less than ``codes``."""
    bits = _bit_length(codes - 1)
    passes = -(-bits // min(_bit_length(count), MOST_DIGIT_BITS))
    digit = -(-bits // passes)
    places, mask, source, target = job.digit_places, (1 << digit) - 1, job.spare_keys, keys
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
            target[place], places[key >> shift & mask] = key, place + 1
        source, target = target, source
    for i in range(0 if passes & 1 else count):
        keys[i] = source[i]


@routine
def sort_rows(job: Job, node: Node, column: Column, keys: Longs) -> None:
    """Write a sorted key for each of the node's positions."""
    start, count, codes = node.start, node.end - node.start, column.codes
    rows, unsorted = job.rows + start, job.spare_keys
    if count > FEW_ROWS or column.size >= 2**31 // FEW_ROWS:
        for i in range(count):
            prefetch(codes, rows[i + 12])
            unsorted[i] = wide(codes[rows[i]]) << 32 | start + i
        _radix_sort(job, keys, count, column.size)
        return
    values, ranks, i = job.digit_places, job.digit_places + FEW_ROWS, 0
    while i < count:
        code = wide(codes[rows[i]])
        values[i], unsorted[i] = code * FEW_ROWS + i, code << 32 | start + i  # no two are equal
        i += 1
    for first in range(0, count, 8):
        rank_eight(values, count, first, ranks)
    for i in range(count):
        keys[ranks[i]] = unsorted[i]


@routine
def _merge_sort(values: Doubles, items: Longs, count: int, spare: Longs) -> None:
    """Sort items by their values, stably."""
    for i in range(1, count):
        at, item = i, items[i]
        while at % _RUN and values[items[at - 1]] > values[item]:
            items[at] = items[at - 1]
            at -= 1
        items[at] = item
    length = _RUN
    while length < count:
        for start in range(0, count, 2 * length):
            middle, end = min(start + length, count), min(start + 2 * length, count)
            a, b, at = start, middle, start
            while a < middle and b < end:
                from_second = values[items[b]] < values[items[a]]
                spare[at] = choose(from_second, items[b], items[a])
                a, b, at = a + 1 - from_second, b + from_second, at + 1
            rest = a if a < middle else b
            for k in range(end - at):
                spare[at + k] = items[rest + k]
        for i in range(count):
            items[i] = spare[i]
        length *= 2


@routine
def sort_values(job: Job, values: Doubles, count: int, keys: Longs) -> None:
    """Write a key ``rank << 32 | item`` for each of the values, in stable order.

    Many values are first sorted by where they lie in their range, which leaves little to merge.
    """
    low, high, codes = np.inf, -np.inf, min(count * count, 2 ** (2 * MOST_DIGIT_BITS))
    for i in range(count):
        keys[i], low, high = i, min(low, values[i]), max(high, values[i])
    scale = (codes - 1) / (high - low)
    if count >= _MANY_VALUES and 0 < scale < np.inf:
        for i in range(count):
            job.spare_keys[i] = min(max(int((values[i] - low) * scale), 0), codes - 1) << 32 | i
        _radix_sort(job, keys, count, codes)
    start = 0
    while start < count:
        code, end = keys[start] >> 32, start
        while end < count and keys[end] >> 32 == code:
            keys[end] &= ITEM
            end += 1
        if end > start + 1:
            _merge_sort(values, keys + start, end - start, job.spare_keys)
        start = end
    for rank in range(count):
        keys[rank] |= rank << 32


@helper
def sorted_keys(job: Job, node: Node, column: Column) -> Longs:
    if column.carried:
        return column.keys + node.start
    sort_rows(job, node, column, job.keys)
    return job.keys
