"""Taking a node's split: its record, as in ``splitting/splits.py``, and its rows' new order."""

import numpy as np

from puretree._engine.criteria.machine import ask, spend
from puretree._engine.exact.contest import true_gains
from puretree._engine.exact.counting import find_groups, has_kept, kept_histogram
from puretree._engine.exact.search import without_noise
from puretree._engine.exact.state import (
    IS_MISSING,
    ITEM,
    LEVELS,
    MORE_LEVELS,
    ORDERED,
    ROWS,
    SUBSET,
    THRESHOLD,
    TIME,
    WEIGHT,
    Column,
    Job,
    Node,
)
from puretree._engine.exact.subsets import (
    EVERY_SUBSET,
    SHUFFLED_PLACE,
    order_groups,
    shuffle_groups,
    way_to_search,
)
from puretree._engine.exact.summing import left_of, total_of
from puretree._engine.jit import choose, helper, u, wide
from puretree._engine.routines import routine

DECIMALS = 22


@helper
def _threshold_between(job: Job, below: float, above: float, timed: bool) -> float:
    middle, size = below / 2 + above / 2, max(abs(below), abs(above))
    if timed:
        middle = np.ceil(middle)
    else:
        coarser = 8  # about right for the numbers in most tables
        while coarser < DECIMALS and job.decimal_limits[coarser] <= size:
            coarser += 1
        while coarser and job.decimal_limits[coarser - 1] > size:
            coarser -= 1
        short = np.rint(middle * job.decimal_scales[coarser]) / job.decimal_scales[coarser]
        if abs(short - middle) <= 2.0**-51 * size and below < short <= above:
            return float(short)
    return middle if below < middle <= above else above


@helper
def _reserve_levels(job: Job, count: int) -> bool:
    if job.n_levels + count > job.room_for_levels:
        job.asked = count
        ask(job, MORE_LEVELS)
    return not job.stopped


@routine
def _choose_levels(job: Job, node: Node, column: Column) -> None:
    """Mark the codes that the winning subset sends left, with the heavier child on the right."""
    count, number = find_groups(job, node, column), node.place >> 1
    way, codes, goes_left = way_to_search(job, count), job.group_keys, job.goes_left
    if node.place & SHUFFLED_PLACE:
        shuffle_groups(job, node, count, node.column)
        for rank in range(count):
            goes_left[codes[job.keys[rank] & ITEM] >> 32] = (
                rank <= (node.place - SHUFFLED_PLACE) >> 1
            )
    elif way == EVERY_SUBSET:
        for group in range(count):
            goes_left[codes[group] >> 32] = (number ^ number >> 1) >> group & 1
    else:
        order_groups(job, node, count, way, number // count)
        for rank in range(count):
            goes_left[codes[job.keys[rank] & ITEM] >> 32] = rank <= number % count
    left, total = left_of(job, node), total_of(job, node)
    excess = 2 * left[WEIGHT] - total[WEIGHT]
    swaps = excess > 0 or (excess == 0 and not goes_left[codes[0] >> 32])
    if swaps:
        for k in range(1 + job.width):
            left[WEIGHT + k] = job.left[k * job.pitch] = total[WEIGHT + k] - left[WEIGHT + k]
        if job.gain.exact:  # otherwise Python works the stored gain out
            node.gain = without_noise(true_gains(job, node, 1)[0], node)
    has_room = _reserve_levels(job, count)
    for group in range(count):
        code = codes[group] >> 32
        goes_left[code] ^= swaps
        if has_room:
            job.levels[job.n_levels] = code - 1
            job.n_levels += (code > 0) & (goes_left[code] != 0)
    node.missing_left = codes[0] >> 32 == 0 and goes_left[0] != 0
    node.kind = SUBSET if job.n_levels > node.first_level else IS_MISSING


@routine
def _divide_by_levels(job: Job, node: Node, column: Column) -> int:
    rows, spare, codes, goes_left = job.rows, job.spare_rows, column.codes, job.goes_left
    middle, rights = node.start, 0
    for i in range(node.start, node.end):
        row = rows[i]
        left = goes_left[codes[row]]
        rows[middle] = spare[rights] = row  # written to both sides, and kept on one: no branch
        middle, rights = middle + left, rights + 1 - left
    for i in range(rights):
        rows[middle + i] = spare[i]
    return middle


@helper
def _divide_by_code(job: Job, node: Node, column: Column, looks: bool) -> tuple[int, bool, int]:
    """Where the right child starts; if it ``looks``, whether any is missing, and the next code."""
    rows, spare, codes, last = job.rows, job.spare_rows, column.codes, node.place >> 1
    first = 1 - (node.place & 1)  # the lowest code that goes left
    middle, rights, lowest, distance = node.start, 0, ITEM, ITEM
    for i in range(node.start, node.end):
        row = rows[i]
        code = wide(codes[row])
        left = u(code - first) <= u(last - first)
        if looks:
            lowest, distance = min(lowest, code), min(distance, (code - last - 1) & ITEM)
        rows[middle] = spare[rights] = row
        middle, rights = middle + left, rights + 1 - left
    for i in range(rights):
        rows[middle + i] = spare[i]
    return middle, lowest == 0, last + 1 + distance


@routine
def _divide_by_threshold(job: Job, node: Node, column: Column) -> int:
    last = node.place >> 1
    if has_kept(node, column):
        middle, bins = (
            _divide_by_code(job, node, column, False)[0],
            kept_histogram(job, node, column),
        )
        has_missing, following = bins[ROWS] > 0, last + 1
        while not bins[4 * following + ROWS]:
            following += 1
    else:
        middle, has_missing, following = _divide_by_code(job, node, column, True)
    heavier_left = 2 * left_of(job, node)[WEIGHT] > total_of(job, node)[WEIGHT]
    node.missing_left = node.place & 1 == 1 if has_missing else heavier_left
    below, above = column.greatest[last], column.least[following]
    if last == 0:
        node.kind = IS_MISSING
    elif column.kind != ORDERED:
        node.kind = THRESHOLD
        node.threshold = _threshold_between(job, below, above, column.kind == TIME)
    else:
        node.kind, count = SUBSET, int(below + above + 1) // 2
        for level in range(count if _reserve_levels(job, count) else 0):
            job.levels[job.n_levels] = level
            job.n_levels += 1
    return middle


@routine
def divide(job: Job, node: Node, carries: bool) -> int:
    """Put the left child's rows first, keeping their order, and return where the right's start."""
    column, before = job.columns[node.column], job.moved_to
    for i in range(node.start, node.end if carries else node.start):
        before[i] = job.rows[i]
    node.first_level = job.n_levels
    if column.kind >= LEVELS:
        _choose_levels(job, node, column)
        middle = _divide_by_levels(job, node, column)
    else:
        middle = _divide_by_threshold(job, node, column)
    node.last_level = job.n_levels
    left, right = node.start, middle
    for i in range(node.start, node.end if carries else node.start):
        went_left = (before[i] == job.rows[left]) & (left < middle)
        before[i] = choose(went_left, left, right)  # now the position that it moved to
        left, right = left + went_left, right + 1 - went_left
    return middle


@routine
def carry(job: Job, node: Node, middle: int) -> None:
    """Divide the sorted keys of the carried columns, which keeps each child's sorted."""
    moved_to, spare = job.moved_to, job.spare_keys
    for j in range(job.n_columns):
        if not job.columns[j].carried:
            continue
        keys, lefts, rights = job.columns[j].keys, node.start, 0
        for i in range(node.start, node.end):
            position = wide(moved_to[keys[i] & ITEM])
            keys[lefts] = spare[rights] = keys[i] & ~ITEM | position
            lefts, rights = lefts + (position < middle), rights + (position >= middle)
        for i in range(rights):
            keys[middle + i] = spare[i]
        spend(job, node.end - node.start)
