"""Taking a node's split: its record, as in ``splitting/splits.py``, and its rows' new order."""

import numpy as np

from puretree._engine.exact.contest import true_gains, without_noise
from puretree._engine.exact.counting import find_groups
from puretree._engine.exact.cutting import EVERY_SUBSET, order_groups, way_to_search
from puretree._engine.exact.requests import ask
from puretree._engine.exact.state import (
    IS_MISSING,
    ITEM,
    LEFT,
    LEVELS,
    MORE_LEVELS,
    ORDERED,
    ROWS,
    SUBSET,
    THRESHOLD,
    TIME,
    TOTAL,
    WEIGHT,
    Column,
    Job,
    Node,
    Table,
)
from puretree._engine.exact.summing import sums_of
from puretree._engine.jit import choose, u, wide
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine

DECIMALS = 22


@inlined
def _threshold_between(table: Table, below: float, above: float, timed: bool) -> float:
    middle = below / 2 + above / 2
    size = max(abs(below), abs(above))
    if timed:
        middle = np.ceil(middle)
    else:
        coarser = 8  # about right for the numbers in most tables
        while coarser < DECIMALS and table.decimal_limits[coarser] <= size:
            coarser += 1
        while coarser and table.decimal_limits[coarser - 1] > size:
            coarser -= 1
        short = np.rint(middle * table.decimal_scales[coarser]) / table.decimal_scales[coarser]
        if abs(short - middle) <= 2.0**-51 * size and below < short <= above:
            return float(short)
    return middle if below < middle <= above else above


@inlined
def _reserve_levels(job: Job, count: int) -> bool:
    if job.nodes.n_levels + count > job.nodes.room_for_levels:
        job.requests.count = count
        ask(job.requests, MORE_LEVELS)
    return not job.requests.stopped


@routine
def _choose_levels(job: Job, node: Node, column: Column) -> None:
    """Mark the codes that the winning subset sends left, with the heavier child on the right."""
    find_groups(job, node, column)
    groups = job.groups
    nodes = job.nodes
    lanes = job.shape.lanes
    number = node.place >> 1
    way = way_to_search(job)
    count = groups.count
    codes = groups.codes
    goes_left = groups.of_code
    if way == EVERY_SUBSET:
        for group in range(count):
            goes_left[codes[group]] = (number ^ number >> 1) >> group & 1
    else:
        order_groups(job, node, way, number // count)
        last = number % count
        for rank in range(count):
            goes_left[codes[groups.keys[rank] & ITEM]] = rank <= last
    left = sums_of(job, node, LEFT)
    excess = 2 * left[WEIGHT] - sums_of(job, node, TOTAL)[WEIGHT]
    swaps = (excess > 0) | (excess == 0) & (not goes_left[codes[0]])
    for group in range(count if _reserve_levels(job, count) else 0):
        code = codes[group]
        goes_left[code] ^= swaps
        nodes.levels[nodes.n_levels] = code - 1
        nodes.n_levels += (code > 0) & (goes_left[code] != 0)
    for first in range(0, lanes, 4):  # afresh, so that they fit the rows whatever the order did
        sums = repeat(0.0)
        for group in range(count):
            own = load(groups.sums + group * lanes + first)
            sums = sums + own * repeat(1.0 * goes_left[codes[group]])
        store(left + first, sums)
    if swaps and job.criterion.gain.exact:  # otherwise Python works the stored gain out
        node.gain = without_noise(true_gains(job, node, left, 1)[0], node)
    node.missing_left = codes[0] == 0 and goes_left[0] != 0
    node.kind = SUBSET if nodes.n_levels > node.first_level else IS_MISSING


@inlined
def _move_rows(job: Job, node: Node, column: Column, by_level: bool) -> tuple[bool, int]:
    """Put the left child's rows first. Say if any is missing, and the least code on the right."""
    rows = job.rows.order
    moved = job.rows.spare
    moved_to = job.rows.moved_to
    codes = column.codes
    first, last = 1 - (node.place & 1), node.place >> 1  # the codes that a threshold sends left
    left = node.start
    right = node.start + int(sums_of(job, node, LEFT)[ROWS])
    goes_left = job.groups.of_code
    lowest = ITEM
    distance = ITEM
    for i in range(node.start, node.end):
        row = rows[i]
        code = wide(codes[row])
        is_left = goes_left[code] != 0 if by_level else u(code - first) <= u(last - first)
        lowest = min(lowest, code)
        distance = min(distance, (code - last - 1) & ITEM)
        position = moved_to[i] = choose(is_left, left, right)
        moved[position] = row
        left = left + is_left
        right = right + 1 - is_left
    for i in range(node.start, node.end):
        rows[i] = moved[i]
    return lowest == 0, last + 1 + distance


@inlined
def _divide_by_threshold(job: Job, node: Node, column: Column) -> None:
    (has_missing, following) = _move_rows(job, node, column, False)
    last = node.place >> 1
    heavier_left = 2 * sums_of(job, node, LEFT)[WEIGHT] > sums_of(job, node, TOTAL)[WEIGHT]
    node.missing_left = node.place & 1 == 1 if has_missing else heavier_left
    if column.is_single:
        below = 1.0 * column.singles[last]
        above = 1.0 * column.singles[following]
    else:
        below = column.greatest[last]
        above = column.least[following]
    if last == 0:
        node.kind = IS_MISSING
    elif column.kind != ORDERED:
        node.kind = THRESHOLD
        node.threshold = _threshold_between(job.table, below, above, column.kind == TIME)
    else:
        node.kind = SUBSET
        count = int(below + above + 1) // 2
        for level in range(count if _reserve_levels(job, count) else 0):
            job.nodes.levels[job.nodes.n_levels] = level
            job.nodes.n_levels += 1


@routine
def divide(job: Job, node: Node) -> int:
    """Put the left child's rows first, keeping their order, and return where the right's start."""
    column = job.table.columns[node.column]
    node.first_level = job.nodes.n_levels
    if column.kind < LEVELS:
        _divide_by_threshold(job, node, column)
    else:
        _choose_levels(job, node, column)
        if not job.requests.stopped:
            _move_rows(job, node, column, True)
    node.last_level = job.nodes.n_levels
    return node.start + int(sums_of(job, node, LEFT)[ROWS])
