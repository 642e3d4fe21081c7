"""Adding up a node's rows for each code of a column, into a histogram or into *groups*.

The groups are the occupied codes, in order: ``job.groups`` has their sums, and ``job.group_keys``
their keys.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from puretree._engine.exact.quads import Quad, load, repeat, store
from puretree._engine.exact.sorting import sorted_keys
from puretree._engine.exact.state import FIRST, ITEM, LABEL, ROWS, WEIGHT, Column, Job, Node
from puretree._engine.jit import helper, wide
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles, Longs

WORD = 64  # a column with so few codes can mark those present in one word


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)  # its position, in a word that has one


@helper
def _add(sums: Doubles, term: Quad) -> None:
    store(sums, load(sums) + term)


@helper
def add_term(job: Job, sums: Doubles, term: Doubles) -> None:
    if job.has_labels:
        sums[ROWS] += 1.0
        sums[WEIGHT] += term[WEIGHT]
        sums[FIRST + int(term[LABEL])] += term[WEIGHT]
        return
    first = 0
    while first < job.lanes:
        _add(sums + first, load(term + first))
        first += 4


@routine
def count_densely(job: Job, node: Node, count: int) -> None:
    """Count up to four pending columns in one pass: adds to one histogram wait for each other."""
    rows, stride, lanes, size = job.rows, job.stride, job.lanes, job.scratch_size
    for k in range(count if job.has_labels else 0):
        codes, sums = job.columns[job.column_order[job.pending[k]]].codes, job.scratch + k * size
        for i in range(node.start, node.end):
            add_term(job, sums + codes[rows[i]] * lanes, job.terms + i * stride)
    a = job.columns[job.column_order[job.pending[0]]].codes
    b = job.columns[job.column_order[job.pending[min(1, count - 1)]]].codes
    c = job.columns[job.column_order[job.pending[min(2, count - 1)]]].codes
    d = job.columns[job.column_order[job.pending[count - 1]]].codes
    for first in range(0, 0 if job.has_labels else lanes, 4):
        sums, terms = job.scratch + first, job.terms + node.start * stride + first
        for i in range(node.start, node.end):
            row, term = rows[i], load(terms)
            terms = terms + stride
            _add(sums + lanes * a[row], term)
            if count > 1:
                _add(sums + size + lanes * b[row], term)
            if count > 2:
                _add(sums + 2 * size + lanes * c[row], term)
            if count > 3:
                _add(sums + 3 * size + lanes * d[row], term)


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
def kept_histogram(job: Job, node: Node, column: Column) -> Doubles:
    return job.histograms + node.histogram * job.histogram_size + column.kept_at


@helper
def groups_in_kept(job: Job, node: Node, column: Column) -> int:
    """Copy the groups out of the node's kept histogram."""
    sums = kept_histogram(job, node, column)
    found, groups, keys = 0, job.groups, job.group_keys
    for code in range(column.size):
        store(groups + 4 * found, load(sums + 4 * code))
        keys[found] = code << 32 | found
        found += sums[4 * code + ROWS] > 0
    return found


@helper
def count_sparsely(job: Job, node: Node, column: Column) -> int:
    """Count a column of few codes, marking each in a word, and visit only those that are set."""
    rows, codes, terms, sums, stride = job.rows, column.codes, job.terms, job.scratch, job.stride
    lanes, groups, keys, word, found = job.lanes, job.groups, job.group_keys, 0, 0
    i, end = node.start, node.end
    while i < end:
        code = wide(codes[rows[i]])
        word |= 1 << code
        if lanes == 4:
            _add(sums + 4 * code, load(terms + i * stride))
        else:
            add_term(job, sums + code * lanes, terms + i * stride)
        i += 1
    while word:
        code = lowest_bit(word)
        word &= word - 1
        if lanes == 4:
            store(groups + 4 * found, load(sums + 4 * code))
            store(sums + 4 * code, repeat(0.0))
        else:
            _move(job, sums + code * lanes, groups + found * lanes)
        keys[found] = code << 32 | found
        found += 1
    return found


@helper
def is_dense(node: Node, column: Column) -> bool:
    """Whether the node has enough rows to pay for a visit to each of the column's codes."""
    return column.narrow and node.end - node.start >= max(
        column.size // 3, 24, min(column.size, WORD)
    )


@helper
def has_kept(node: Node, column: Column) -> bool:
    return node.histogram >= 0 and column.kept_at >= 0


@helper
def _merge_four_lanes(job: Job, keys: Longs, count: int) -> int:
    """Add up the rows of each code with no branch: a new code multiplies the old sum by zero."""
    groups, terms, stride, last, code, sums = job.groups, job.terms, job.stride, -1, -1, repeat(0.0)
    for i in range(count):
        is_same, code = keys[i] >> 32 == code, keys[i] >> 32
        last += 1 - is_same
        sums = sums * repeat(1.0 * is_same) + load(terms + (keys[i] & ITEM) * stride)
        store(groups + 4 * last, sums)
        job.group_keys[last] = code << 32 | last
    return last + 1


@routine
def find_groups(job: Job, node: Node, column: Column) -> int:
    """Fill ``job.groups`` and ``job.group_keys`` for any column, and say how many there are."""
    if has_kept(node, column):
        return groups_in_kept(job, node, column)
    if column.narrow and column.size <= WORD:
        return count_sparsely(job, node, column)
    if is_dense(node, column):
        rows, codes, sums, lanes = job.rows, column.codes, job.scratch, job.lanes
        for i in range(node.start, node.end):
            add_term(job, sums + codes[rows[i]] * lanes, job.terms + i * job.stride)
        return groups_from_scratch(job, column, sums)
    keys, found, code = sorted_keys(job, node, column), 0, -1
    if job.lanes == 4:
        return _merge_four_lanes(job, keys, node.end - node.start)
    for i in range(node.end - node.start):
        if keys[i] >> 32 != code:
            code = keys[i] >> 32
            job.group_keys[found] = code << 32 | found
            first = 0
            while first < job.lanes:
                store(job.groups + found * job.lanes + first, repeat(0.0))
                first += 4
            found += 1
        group = job.groups + (found - 1) * job.lanes
        add_term(job, group, job.terms + (keys[i] & ITEM) * job.stride)
    return found
