"""Taking a node's best split: its record, as in ``splitting/splits.py``, and its rows' new order.

The search leaves only a column and a cut id. Here they become a threshold or a set of levels.
"""

import numpy as np

from puretree._engine.exact.best_split import true_gains, without_noise
from puretree._engine.exact.callbacks import ask_python
from puretree._engine.exact.candidates import EVERY_SUBSET, gray_code, order_groups, way_to_search
from puretree._engine.exact.histograms import find_groups
from puretree._engine.exact.keys import MISSING_LEFT, item_of, number_of
from puretree._engine.exact.state import (
    IS_MISSING,
    LEFT,
    LEVELS,
    MAX_UINT32,
    MORE_LEVELS,
    ORDERED,
    ROWS,
    SUBSET,
    THRESHOLD,
    TIME,
    TOTAL,
    WEIGHT,
    ExactColumn,
    ExactNode,
    GrowthJob,
    TrainingTable,
)
from puretree._engine.exact.sums import sums_of
from puretree._engine.jit import as_int64, choose, prefetch, unsigned
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import inlined, routine

_N_DECIMAL_LIMITS = 22  # equals len(DECIMAL_LIMITS) in data/columns.py
_USUAL_DECIMAL_LIMIT = 8  # the index that suits the numbers in most tables
_ROUNDING_ERROR = 2.0**-51  # equals the factor in ``threshold_between`` in data/columns.py


@inlined
def _threshold_between(table: TrainingTable, below: float, above: float, timed: bool) -> float:
    """The midpoint, as a short decimal if only rounding hides one, as in ``data/columns.py``."""
    middle = below / 2 + above / 2
    size = max(abs(below), abs(above))
    if timed:
        middle = np.ceil(middle)
    else:
        at = _USUAL_DECIMAL_LIMIT  # from there, search for the first limit above the size
        while at < _N_DECIMAL_LIMITS and table.decimal_limits[at] <= size:
            at += 1
        while at > 0 and table.decimal_limits[at - 1] > size:
            at -= 1
        short = np.rint(middle * table.decimal_scales[at]) / table.decimal_scales[at]
        if abs(short - middle) <= _ROUNDING_ERROR * size and below < short <= above:
            return float(short)
    return middle if below < middle <= above else above


@inlined
def _reserve_levels(job: GrowthJob, count: int) -> bool:
    """Make room for so many more levels. Return false if the job has been stopped."""
    if job.nodes.n_levels + count > job.nodes.levels_capacity:
        job.requests.count = count
        ask_python(job.requests, MORE_LEVELS)
    return not job.requests.stopped


@inlined
def _mark_subset(job: GrowthJob, node: ExactNode) -> None:
    """Set ``job.groups.by_code`` to 1 for the codes that the cut sends left, or else to 0."""
    groups = job.groups
    count = groups.count
    codes = groups.codes
    goes_left = groups.by_code
    number = number_of(node.cut_id)
    way = way_to_search(job)
    if way == EVERY_SUBSET:
        for group in range(count):
            goes_left[codes[group]] = (gray_code(number) >> group) & 1
    else:
        order_groups(job, node, way, number // count)
        last_left = number % count
        for rank in range(count):
            goes_left[codes[item_of(groups.keys[rank])]] = rank <= last_left


@routine
def _record_subset(job: GrowthJob, node: ExactNode, column: ExactColumn) -> None:
    """List and mark the levels that go left. The heavier child is put on the right."""
    is_best_first = job.limits.max_leaves > 0  # then other nodes have been searched since
    if is_best_first or job.groups.column != node.column:
        find_groups(job, node, column)
    _mark_subset(job, node)
    groups = job.groups
    nodes = job.nodes
    lanes = job.layout.lanes
    count = groups.count
    codes = groups.codes
    goes_left = groups.by_code

    left = sums_of(job, node, LEFT)
    excess = 2 * left[WEIGHT] - sums_of(job, node, TOTAL)[WEIGHT]
    swaps_sides = (excess > 0) | ((excess == 0) & (not goes_left[codes[0]]))
    if _reserve_levels(job, count):
        for group in range(count):
            code = codes[group]
            goes_left[code] ^= swaps_sides
            nodes.levels[nodes.n_levels] = code - 1  # a branch-free append
            nodes.n_levels += (code > 0) & (goes_left[code] != 0)

    # The left sums are added up again, so that they fit the rows even if the criterion's order
    # came out differently this time.
    for quad in range(0, lanes, 4):
        sums = repeat(0.0)
        for group in range(count):
            own = load(groups.sums + group * lanes + quad)
            sums += own * repeat(1.0 * goes_left[codes[group]])  # times 0 or 1, with no branch
        store(left + quad, sums)

    if swaps_sides and job.criterion.gain.is_exact:  # otherwise Python works the stored gain out
        node.gain = without_noise(true_gains(job, node, left, 1)[0], node)
    node.missing_left = codes[0] == 0 and goes_left[0] != 0
    node.kind = SUBSET if nodes.n_levels > node.levels_start else IS_MISSING


@inlined
def _move_rows(
    job: GrowthJob, node: ExactNode, column: ExactColumn, by_subset: bool
) -> tuple[bool, int]:
    """Put the left child's rows first, by a stable partition with no branch on the codes.

    For a threshold, return whether any value is missing, and the least code above the threshold.
    """
    rows = job.rows.order
    moved = job.rows.scratch
    moved_to = job.rows.moved_to
    codes = column.codes
    goes_left = job.groups.by_code
    first = 0 if node.cut_id & MISSING_LEFT else 1  # the codes that a threshold sends left
    last = number_of(node.cut_id)

    left = node.start
    right = node.start + int(sums_of(job, node, LEFT)[ROWS])
    least_code = MAX_UINT32
    least_gap = MAX_UINT32
    for i in range(node.start, node.end):
        row = rows[i]
        code = as_int64(codes[row])
        # Negative numbers wrap round to the top. So one unsigned comparison tests both ends of the
        # range, and the codes on the left don't count towards the least gap.
        is_left = (
            goes_left[code] != 0 if by_subset else unsigned(code - first) <= unsigned(last - first)
        )
        least_code = min(least_code, code)
        least_gap = min(least_gap, (code - last - 1) & MAX_UINT32)
        position = choose(is_left, left, right)
        moved_to[i] = position
        moved[position] = row
        left += is_left
        right += 1 - is_left

    for i in range(node.start, node.end):
        rows[i] = moved[i]
    return least_code == 0, last + 1 + least_gap


@inlined
def _values_around(node: ExactNode, column: ExactColumn) -> tuple[float, float]:
    """The greatest value on the left of the node's threshold, and the least on its right."""
    last_left = number_of(node.cut_id)
    if column.is_float32:  # the product is a float64
        return 1.0 * column.values32[last_left], 1.0 * column.values32[node.first_right]
    return column.greatest[last_left], column.least[node.first_right]


@inlined
def _partition_by_threshold(job: GrowthJob, node: ExactNode, column: ExactColumn) -> None:
    has_missing, node.first_right = _move_rows(job, node, column, False)
    if has_missing:
        node.missing_left = (node.cut_id & MISSING_LEFT) != 0
    else:  # they will follow the heavier child
        left_weight = sums_of(job, node, LEFT)[WEIGHT]
        node.missing_left = 2 * left_weight > sums_of(job, node, TOTAL)[WEIGHT]

    last_left = number_of(node.cut_id)
    if last_left == 0:
        node.kind = IS_MISSING
    elif column.kind == ORDERED:  # the values are the levels' positions
        node.kind = SUBSET
        below, above = _values_around(node, column)
        count = int(below + above + 1) // 2
        if _reserve_levels(job, count):
            for level in range(count):
                job.nodes.levels[job.nodes.n_levels] = level
                job.nodes.n_levels += 1
    else:
        node.kind = THRESHOLD
        if column.is_float32:
            prefetch(column.values32, last_left)
            prefetch(column.values32, node.first_right)
        else:
            prefetch(column.greatest, last_left)
            prefetch(column.least, node.first_right)


@inlined
def set_threshold(job: GrowthJob, node: ExactNode) -> None:
    """Finish the record. The values are seldom in the cache, so do other work while they load."""
    if node.kind == THRESHOLD:
        column = job.table.columns[node.column]
        below, above = _values_around(node, column)
        node.threshold = _threshold_between(job.table, below, above, column.kind == TIME)


@routine
def partition_rows(job: GrowthJob, node: ExactNode) -> int:
    """Put the left child's rows first, and return where the right's start.

    This records the split too, but for what ``set_threshold`` does.
    """
    column = job.table.columns[node.column]
    node.levels_start = job.nodes.n_levels
    if column.kind < LEVELS:
        _partition_by_threshold(job, node, column)
    else:
        _record_subset(job, node, column)
        if not job.requests.stopped:
            _move_rows(job, node, column, True)
    node.levels_end = job.nodes.n_levels
    return node.start + int(sums_of(job, node, LEFT)[ROWS])
