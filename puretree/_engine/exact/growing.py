"""A whole tree in one call: the recursion of ``reference.py``, depth-first or best-first."""

import numpy as np
from numba import types

from puretree._engine.criteria.machine import ask, run, spend
from puretree._engine.draws import mix
from puretree._engine.exact.dividing import carry, divide
from puretree._engine.exact.histograms import (
    count_rows,
    hand_down,
    histogram_in,
    keep_for_root,
    release,
)
from puretree._engine.exact.search import CLOSE, search
from puretree._engine.exact.sorting import sort_rows
from puretree._engine.exact.state import (
    FIRST,
    IS_MISSING,
    LEAF,
    MORE_NODES,
    ROWS,
    WEIGHT,
    Job,
    Node,
)
from puretree._engine.exact.summing import (
    centre_of,
    left_of,
    may_split,
    precise_of,
    summarise,
    total_of,
)
from puretree._engine.jit import as_bits, helper, kernel
from puretree._engine.routines import ROUTINES, routine
from puretree._engine.structs import at_address, first_of
from puretree.values import Array

_BY_ROW = types.Array(types.float64, 1, "C", readonly=True)
_job_at = at_address(Job)
_LEAST = 5e-324  # ranks a decrease of zero above an empty place


@helper
def _new_node(job: Job, start: int, end: int, depth: int, key: int) -> Node:
    node = job.nodes[job.free_slot]
    node.slot, node.start, node.end, node.depth, node.key = job.free_slot, start, end, depth, key
    node.kind, node.column, node.place, node.histogram = LEAF, 0, -1, -1
    node.missing_left, node.threshold, node.gain = False, 0.0, 0.0
    node.first_level = node.last_level = 0
    node.low, node.high = -np.inf, np.inf
    node.precision = 0.0
    job.n_nodes += 1
    job.free_slot += 1
    return node


@helper
def _write_classes(job: Job) -> None:
    """Each row's class as its inputs, which the last tree's terms may have replaced."""
    inputs, labels, stride = job.inputs, job.labels, job.stride
    for at in range(job.size * stride):
        inputs[at] = 0.0
    for row in range(job.size):
        inputs[row * stride + WEIGHT] = 1.0
        if not job.has_labels:
            inputs[row * stride + FIRST + labels[row]] = 1.0


@routine
def _start(job: Job) -> bool:
    """Make the root, and say whether any column is carried."""
    rows, weights, inputs, stride, live = job.rows, job.weights, job.inputs, job.stride, 0
    gradient, hessian = job.gradient, job.hessian
    if job.sums_classes:
        _write_classes(job)
    for row in range(job.size):
        rows[live], inputs[row * stride] = row, weights[row]
        if job.has_fresh_statistics:
            inputs[row * stride + FIRST] = gradient[row]
            inputs[row * stride + FIRST + 1] = hessian[row]
        live += as_bits(weights[row]) > 0
    job.live = live
    job.n_nodes = job.free_slot = job.n_levels = job.n_written = job.n_keys_written = 0
    job.repeats = job.rounded_once = False
    root, carries = _new_node(job, 0, live, 0, job.seed), False
    if not live:
        job.stopped = True
        return carries
    summarise(job, root)
    for j in range(job.n_columns):
        column = job.columns[j]
        column.spent_start = column.spent_end = 0
        if column.carried and not job.stopped:
            carries = True
            if not (job.keys_fit_all_rows and live == job.size):
                sort_rows(job, root, column, column.keys)
                spend(job, live)
    job.keys_fit_all_rows = live == job.size
    keep_for_root(job, root)
    return carries


@routine
def _height(job: Job, node: Node) -> float:
    precise = precise_of(job, node)
    if job.n_means:
        return precise[job.first_mean + job.n_means - 1]
    for k in range(1 + job.width):
        job.right[k * job.pitch] = precise[WEIGHT + k]
    if not abs(run(job, job.height, 1)[0]) < np.inf:
        job.asked = 1
        ask(job, job.height.request)  # which reports it
    return job.height.result[0]


@helper
def _bound(job: Job, node: Node, left: Node, right: Node) -> None:
    left.low, left.high, right.low, right.high = node.low, node.high, node.low, node.high
    direction = job.columns[node.column].direction
    if direction and node.kind != IS_MISSING:
        first = min(max(_height(job, left), node.low), node.high)
        second = min(max(_height(job, right), node.low), node.high)
        lower, upper = (left, right) if direction > 0 else (right, left)
        lower.high = upper.low = min(max(first / 2 + second / 2, node.low), node.high)


@routine
def _split(job: Job, node: Node, carries: bool, goes_on: bool) -> None:
    """Take the node's split, and make its children. Unless growth ``goes_on``, they are leaves."""
    carries = carries and goes_on and node.depth + 1 < job.max_depth
    middle = divide(job, node, carries)
    if job.stopped:  # the rows may not have been divided as the search meant
        return
    right = _new_node(job, middle, node.end, node.depth + 1, mix(node.key, 1))
    left = _new_node(job, node.start, middle, node.depth + 1, mix(node.key, 0))
    node.left = left.slot
    if job.rounded_once:
        total, sums, centre = total_of(job, node), left_of(job, node), centre_of(job, node)
        sums[ROWS] = middle - node.start
        for k in range(FIRST + job.width):
            total_of(job, left)[k], total_of(job, right)[k] = sums[k], total[k] - sums[k]
            centre_of(job, left)[k] = centre_of(job, right)[k] = centre[k]
        left.large_gain = right.large_gain = node.large_gain
    summarise(job, right)
    summarise(job, left)  # last, so that it is still in the cache when it is searched
    if job.monotone:
        _bound(job, node, left, right)
    if goes_on:
        hand_down(job, node, left, right)
        if carries and (may_split(job, left) or may_split(job, right)):
            job.keys_fit_all_rows = False
            carry(job, node, middle)


@helper
def _decrease(job: Job, node: Node) -> float:
    return node.gain * (precise_of(job, node)[WEIGHT] / precise_of(job, job.nodes[0])[WEIGHT])


@routine
def _has_split(job: Job, node: Node) -> bool:
    if may_split(job, node):
        search(job, node)
    found = node.place >= 0
    if found and job.min_decrease:
        found = _decrease(job, node) >= job.min_decrease * (1 - CLOSE)
    if not found:
        release(job, node)
    return found


@routine
def _rank(job: Job, node: Node, decrease: float) -> None:
    """Enter a leaf in the tournament, or with a decrease of 0 take it out."""
    ranking, at = job.ranking, job.ranking_size + node.start
    ranking[at], job.node_at[node.start] = decrease, node.slot
    while at > 1:
        at >>= 1
        ranking[at] = max(ranking[2 * at], ranking[2 * at + 1])


@helper
def _leftmost_of_the_best(job: Job) -> int:
    ranking, at = job.ranking, 1
    least = ranking[1] * (1 - CLOSE)
    while at < job.ranking_size:
        at = 2 * at + (ranking[2 * at] < least)
    return job.node_at[at - job.ranking_size]


@routine
def _write(job: Job, node: Node) -> None:
    """Add a node to the finished tree. Adding 0.0 turns -0.0 into it, as a table needs."""
    at, is_leaf, precise = job.n_written, node.kind == LEAF, precise_of(job, node)
    job.n_written += 1
    job.out_kind[at], job.out_feature[at] = node.kind, 0 if is_leaf else node.column
    job.out_gain[at] = 0.0 if is_leaf else node.gain
    job.out_threshold[at], job.out_missing_left[at] = node.threshold + 0.0, node.missing_left
    job.out_rows[at], job.out_weight[at] = node.end - node.start, precise[WEIGHT]
    for k in range(job.n_means):
        job.out_value[at * job.n_means + k] = precise[job.first_mean + k] + 0.0
    if job.value_from_height:
        job.out_value[at] = _height(job, node) + 0.0
    if job.monotone:
        last = job.out_value + ((at + 1) * max(job.n_means, 1) - 1)
        height = min(max(last[0], node.low), node.high)
        if height != last[0] and job.n_means == 2:
            last[-1] = 1 - height
        last[0] = height + 0.0
    if job.writes_numbers:
        job.out_large_gain[at] = node.large_gain
        for k in range(4 * job.room):
            job.out_numbers[at * 4 * job.room + k] = total_of(job, node)[k]
    for k in range(node.first_level, node.last_level):
        job.out_subsets[job.n_keys_written] = at << 32 | job.levels[k]
        job.n_keys_written += 1
    rows, leaves = job.rows, job.out_leaf
    for i in range(node.start, node.end if is_leaf and job.finds_leaves else node.start):
        leaves[rows[i]] = at


@helper
def _make_room(job: Job) -> None:
    """Room for two more nodes. It may move them all, so none is held across a call."""
    if job.n_nodes + 2 > job.room_for_nodes:
        ask(job, MORE_NODES)


@helper
def _grow_best_first(job: Job, carries: bool) -> None:
    most_nodes, searched = 2 * job.max_leaves - 1, 0
    while job.n_nodes < most_nodes:
        _make_room(job)
        for slot in range(searched, job.n_nodes):
            if _has_split(job, job.nodes[slot]):
                _rank(job, job.nodes[slot], max(_decrease(job, job.nodes[slot]), _LEAST))
        searched = job.n_nodes
        if job.stopped or not job.ranking[1] > 0:
            break
        node = job.nodes[_leftmost_of_the_best(job)]
        _rank(job, node, 0.0)
        _split(job, node, carries, job.n_nodes + 2 < most_nodes)
    for slot in range(searched):
        if job.ranking[job.ranking_size + job.nodes[slot].start]:
            _rank(job, job.nodes[slot], 0.0)


@helper
def _visit_in_preorder(job: Job, carries: bool) -> None:
    """Write each node out. Depth-first growth splits it just before."""
    job.waiting[0], waiting = 0, 1
    while waiting and not job.stopped:
        waiting -= 1
        slot = job.waiting[waiting]
        if not job.max_leaves:
            _make_room(job)
            job.free_slot = slot + 1  # all the nodes above it have been written
            if _has_split(job, job.nodes[slot]) and not job.stopped:
                _split(job, job.nodes[slot], carries, True)
        node = job.nodes[slot]
        if job.stopped:
            return
        _write(job, node)
        if node.kind != LEAF:
            job.waiting[waiting], job.waiting[waiting + 1] = node.left - 1, node.left
            waiting += 2


@kernel(types.int64, _BY_ROW, _BY_ROW, _BY_ROW)
def grow_tree(address: int, weights: Array, gradient: Array, hessian: Array) -> None:
    """Unless the last two are empty, they replace the rows' statistics."""
    job = _job_at(address)
    job.weights = first_of(weights)
    job.gradient, job.hessian = first_of(gradient), first_of(hessian)
    job.has_fresh_statistics = len(gradient) > 0
    carries = _start(job)
    if job.max_leaves and not job.stopped:
        _grow_best_first(job, carries)
    _visit_in_preorder(job, carries)


@kernel(types.int64, types.int64, types.int64, types.int64)
def count_part(address: int, start: int, end: int, slot: int) -> None:
    job = _job_at(address)
    count_rows(job, start, end, histogram_in(job, slot), False)


KERNELS = (*ROUTINES, grow_tree, count_part)
