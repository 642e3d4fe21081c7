"""Adding up a node's rows for each code of a column: into a histogram, or into ``job.groups``."""

from puretree._engine.exact.sorting import sorted_keys
from puretree._engine.exact.state import ITEM, ROWS, Column, Job, Node
from puretree._engine.exact.summing import add, add_labelled, clear
from puretree._engine.jit import as_bits
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles, Ints, Longs


@inlined
def column_in(job: Job, slot: int) -> Column:
    return job.table.columns[job.search.order[slot]]


@routine
def count(job: Job, node: Node, a: Ints, b: Ints, c: Ints, d: Ints, columns: int) -> None:
    """Count the codes of up to four columns in one pass: adds to one bin wait for each other."""
    rows = job.rows.order
    stride = job.shape.stride
    lanes = job.shape.lanes
    size = job.search.bins_size
    has_labels = job.shape.has_labels
    for i in range(node.start, node.end if has_labels else node.start):
        row = rows[i]
        labelled = job.rows.terms + 4 * i
        bins = job.search.bins
        add_labelled(bins + lanes * a[row], labelled)
        if columns > 1:
            add_labelled(bins + size + lanes * b[row], labelled)
        if columns > 2:
            add_labelled(bins + 2 * size + lanes * c[row], labelled)
        if columns > 3:
            add_labelled(bins + 3 * size + lanes * d[row], labelled)
    for first in range(0, 0 if has_labels else lanes, 4):
        bins = job.search.bins + first
        terms = job.rows.terms + first
        for i in range(node.start, node.end):
            row = rows[i]
            term = load(terms + i * stride)
            add(bins + lanes * a[row], term)
            if columns > 1:
                add(bins + size + lanes * b[row], term)
            if columns > 2:
                add(bins + 2 * size + lanes * c[row], term)
            if columns > 3:
                add(bins + 3 * size + lanes * d[row], term)


@inlined
def drain(
    bins: Doubles, size: int, lanes: int, sums: Doubles, names: Longs, place: int, as_cuts: bool
) -> int:
    """Empty a histogram into the sums of the codes that occur, and say how many there are.

    Cuts have running sums, and are named by their places. Groups are named by their codes.
    """
    found = 0
    for first in range(lanes - 4, -1, -4):  # the number of rows is emptied last
        running = repeat(0.0)
        found = 0
        for code in range(size):
            own = bins + code * lanes
            occurs = as_bits(own[ROWS]) != 0
            running = running + load(own + first) if as_cuts else load(own + first)
            store(own + first, repeat(0.0))
            store(sums + found * lanes + first, running)
            names[found] = place + 2 * code if as_cuts else code
            found += occurs  # with no branch: a code that doesn't is written over
    return found


@inlined
def _merge(job: Job, keys: Longs, size: int, lanes: int, stride: int) -> None:
    groups = job.groups
    codes = job.groups.codes
    last = -1
    code = -1
    has_labels = stride < lanes
    for i in range(size if has_labels else 0):
        if keys[i] >> 32 != code:
            code = keys[i] >> 32
            last = last + 1
            codes[last] = code
            clear(groups.sums + last * lanes, lanes)
        add_labelled(groups.sums + last * lanes, job.rows.terms + 4 * (keys[i] & ITEM))
    for first in range(0, 0 if has_labels else lanes, 4):
        terms = job.rows.terms + first
        sums = groups.sums + first
        running = repeat(0.0)
        last = -1
        code = -1
        for i in range(size):  # with no branch: a new code multiplies the old sum by zero
            is_same = keys[i] >> 32 == code
            code = keys[i] >> 32
            last += 1 - is_same
            running = running * repeat(1.0 * is_same) + load(terms + (keys[i] & ITEM) * stride)
            store(sums + last * lanes, running)
            codes[last] = code
    groups.count = last + 1


@inlined
def merge_rows(job: Job, keys: Longs, size: int) -> None:
    """The groups of some sorted rows. Four lanes, as a constant, make much shorter code."""
    if job.shape.room == 4:
        _merge(job, keys, size, 4, 4)
    else:
        _merge(job, keys, size, job.shape.lanes, job.shape.stride)


@routine
def find_groups(job: Job, node: Node, column: Column) -> None:
    groups = job.groups
    size = node.end - node.start
    codes = column.codes
    if size >= column.counted_from:
        count(job, node, codes, codes, codes, codes, 1)
        bins = job.search.bins
        lanes = job.shape.lanes
        groups.count = drain(bins, column.size, lanes, groups.sums, groups.codes, 0, False)
    else:
        merge_rows(job, sorted_keys(job, node, column), size)
