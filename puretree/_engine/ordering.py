"""Putting a node's rows in the order of a column, without comparing any two of them.

A narrow column is counted into a histogram, whose occupied codes become the *groups*. A wide one
gives a sorted key for each row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from puretree._engine.jit import choose, helper, prefetch
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import routine
from puretree._engine.state import FIRST, ITEM, LABEL, ROWS, WEIGHT, Column, Job, Node
from puretree._engine.structs import Doubles, Longs

_FEW_ROWS = 12  # up to here, an insertion sort beats a walk through the bitmap


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)  # its position, in a word that has one


@helper
def add_term(job: Job, sums: Doubles, term: Doubles) -> None:
    if job.has_labels:
        sums[ROWS] += 1.0
        sums[WEIGHT] += term[WEIGHT]
        sums[FIRST + int(term[LABEL])] += term[WEIGHT]
        return
    first = 0
    while first < job.lanes:
        store(sums + first, load(sums + first) + load(term + first))
        first += 4


@routine
def count_densely(job: Job, node: Node, count: int) -> None:
    """Count up to four pending columns in one pass: adds to one histogram wait for each other."""
    rows, terms, stride, lanes = job.rows, job.terms, job.stride, job.lanes
    if lanes > 4:
        for k in range(count):
            codes = job.columns[job.column_order[job.pending[k]]].codes
            sums = job.scratch + k * job.scratch_size
            for i in range(node.start, node.end):
                add_term(job, sums + codes[rows[i]] * lanes, terms + i * stride)
        return
    a = job.columns[job.column_order[job.pending[0]]].codes
    b = job.columns[job.column_order[job.pending[min(1, count - 1)]]].codes
    c = job.columns[job.column_order[job.pending[min(2, count - 1)]]].codes
    d = job.columns[job.column_order[job.pending[count - 1]]].codes
    sums, size = job.scratch, job.scratch_size
    for i in range(node.start, node.end):
        row, term = rows[i], load(terms + i * stride)
        to_a, to_b = sums + 4 * a[row], sums + size + 4 * b[row]
        to_c, to_d = sums + 2 * size + 4 * c[row], sums + 3 * size + 4 * d[row]
        store(to_a, load(to_a) + term)
        if count > 1:
            store(to_b, load(to_b) + term)
        if count > 2:
            store(to_c, load(to_c) + term)
        if count > 3:
            store(to_d, load(to_d) + term)


@helper
def _move(job: Job, sums: Doubles, group: Doubles) -> None:
    first = 0
    while first < job.lanes:
        store(group + first, load(sums + first))
        store(sums + first, repeat(0.0))
        first += 4


@routine
def groups_from_scratch(job: Job, column: Column, sums: Doubles) -> int:
    """Empty a dense histogram into the groups, and say how many there are."""
    found, lanes, groups, keys = 0, job.lanes, job.groups, job.group_keys
    for code in range(column.size):
        present = sums[code * lanes + ROWS] > 0
        _move(job, sums + code * lanes, groups + found * lanes)
        keys[found] = code << 32 | found
        found += present
    return found


@helper
def groups_in_kept(job: Job, node: Node, column: Column) -> int:
    """Copy the groups out of the node's kept histogram."""
    sums = job.histograms + node.histogram * job.histogram_size + column.kept_at
    found, groups, keys = 0, job.groups, job.group_keys
    for code in range(column.size):
        store(groups + 4 * found, load(sums + 4 * code))
        keys[found] = code << 32 | found
        found += sums[4 * code + ROWS] > 0
    return found


@routine
def count_sparsely(job: Job, node: Node, column: Column) -> int:
    """Count a narrow column, and find the occupied codes through a bitmap of two levels."""
    rows, codes, terms, sums, bits = job.rows, column.codes, job.terms, job.scratch, job.bits
    stride, lanes, groups, keys, words = job.stride, job.lanes, job.groups, job.group_keys, 0
    if column.size <= 64 and lanes == 4:  # one word, which stays in a register
        word = 0
        for i in range(node.start, node.end):
            code = np.int64(codes[rows[i]])
            word |= 1 << code
            store(sums + 4 * code, load(sums + 4 * code) + load(terms + i * stride))
        bits[0], words = word, 1
    else:
        for i in range(node.start, node.end):
            code = np.int64(codes[rows[i]])
            bits[code >> 6] |= 1 << (code & 63)
            words |= 1 << (code >> 6)
            if lanes == 4:
                store(sums + 4 * code, load(sums + 4 * code) + load(terms + i * stride))
            else:
                add_term(job, sums + code * lanes, terms + i * stride)
    found = word = at = 0
    while word | words:  # one loop with no branch inside, since no branch here can be predicted
        fresh = word == 0
        at = choose(fresh, lowest_bit(words | 1 << 63), at)
        word = choose(fresh, bits[at], word)
        words = choose(fresh, words & words - 1, words)
        bits[at] = 0
        code = at << 6 | lowest_bit(word)
        word &= word - 1
        if lanes == 4:
            store(groups + 4 * found, load(sums + 4 * code))
            store(sums + 4 * code, repeat(0.0))
        else:
            _move(job, sums + code * lanes, groups + found * lanes)
        keys[found] = code << 32 | found
        found += 1
    return found


@routine
def sort_rows(job: Job, node: Node, column: Column, keys: Longs) -> None:
    """Write a sorted key for each of the node's positions, by chaining those of each code."""
    rows, codes = job.rows, column.codes
    if node.end - node.start <= _FEW_ROWS:
        for i in range(node.start, node.end):
            key, at = np.int64(codes[rows[i]]) << 32 | i, i - node.start
            while at > 0 and keys[at - 1] > key:
                keys[at] = keys[at - 1]
                at -= 1
            keys[at] = key
        return
    heads, following, bits, words = job.heads, job.spare_rows, job.bits, job.words
    for i in range(node.start, node.end):
        prefetch(codes, rows[i + 12])
        code = np.int64(codes[rows[i]])
        following[i], heads[code] = heads[code], i + 1
        bits[code >> 6] |= 1 << (code & 63)
        words[code >> 12] |= 1 << (code >> 6 & 63)
    found = 0
    for high in range(column.size + 4095 >> 12):
        occupied, words[high] = words[high], 0
        word = at = 0
        while word | occupied:
            fresh = word == 0
            at = choose(fresh, high << 6 | lowest_bit(occupied | 1 << 63), at)
            word = choose(fresh, bits[at], word)
            occupied = choose(fresh, occupied & occupied - 1, occupied)
            keys[found] = (at << 6 | lowest_bit(word)) << 32
            word &= word - 1
            found += 1
    written = node.end - node.start
    for k in range(found - 1, -1, -1):  # backwards, to spread the codes out in place
        key = keys[k]
        code = key >> 32
        link, heads[code], bits[code >> 6] = heads[code], 0, 0
        while link:
            written -= 1
            keys[written] = key | link - 1
            link = following[link - 1]


@helper
def sorted_keys(job: Job, node: Node, column: Column) -> Longs:
    if column.carried:
        return column.keys + node.start
    sort_rows(job, node, column, job.keys)
    return job.keys


@helper
def has_kept(node: Node, column: Column) -> bool:
    return node.histogram >= 0 and column.kept_at >= 0


@routine
def find_groups(job: Job, node: Node, column: Column) -> int:
    """Fill ``job.groups`` and ``job.group_keys`` for any column, and say how many there are."""
    if has_kept(node, column):
        return groups_in_kept(job, node, column)
    if column.narrow:
        return count_sparsely(job, node, column)
    keys, found, code = sorted_keys(job, node, column), 0, -1
    for i in range(node.end - node.start):
        if keys[i] >> 32 != code:
            code = keys[i] >> 32
            job.group_keys[found] = code << 32 | found
            for k in range(job.lanes):
                job.groups[found * job.lanes + k] = 0.0
            found += 1
        group = job.groups + (found - 1) * job.lanes
        add_term(job, group, job.terms + (keys[i] & ITEM) * job.stride)
    return found
