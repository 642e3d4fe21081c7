"""A whole tree in one call: the recursion of ``reference.py``, depth-first or best-first."""

import numpy as np
from numba import types

from puretree._engine.draws import mix
from puretree._engine.exact.contest import true_gains, without_noise
from puretree._engine.exact.dividing import divide
from puretree._engine.exact.requests import ask, call_back, copy, run, spend
from puretree._engine.exact.search import search
from puretree._engine.exact.sorting import carry
from puretree._engine.exact.state import (
    HEIGHT,
    IS_MISSING,
    LEAF,
    LEFT,
    MORE_NODES,
    PRECISE,
    THRESHOLD,
    TOTAL,
    WEIGHT,
    Job,
    Node,
    Nodes,
)
from puretree._engine.exact.summing import (
    add_up,
    are_repeats,
    fetch_counts,
    hand_down_counts,
    may_split,
    summarise,
    sums_of,
)
from puretree._engine.jit import as_bits, kernel
from puretree._engine.routines import ROUTINES, inlined, routine
from puretree._engine.structs import at_address
from puretree.values import Array

_job_at = at_address(Job)
_CLOSE = 2.0**-30
_LEAST = 5e-324  # ranks a decrease of zero above an empty place


@inlined
def _new_node(nodes: Nodes, start: int, end: int, depth: int, key: int) -> Node:
    node = nodes.each[nodes.free_slot]
    node.slot = nodes.free_slot
    node.start = start
    node.end = end
    node.depth = depth
    node.key = key
    node.kind = LEAF
    node.column = 0
    node.place = -1
    node.missing_left = False
    node.threshold = 0.0
    node.gain = 0.0
    node.first_level = node.last_level = 0
    node.low = -np.inf
    node.high = np.inf
    nodes.count += 1
    nodes.free_slot += 1
    return node


@routine
def _summarise_afresh(job: Job, node: Node) -> None:
    """For a node whose parent has told it nothing."""
    if job.grid.counts_classes:
        fetch_counts(job, node)
        terms = job.rows.terms + node.start * job.shape.stride
        add_up(job.shape, terms, node.end - node.start, sums_of(job, node, TOTAL))
    summarise(job, node)


@inlined
def _start(job: Job, weights: Array, key: int) -> None:
    """Make the root, of the rows that have weight."""
    table = job.table
    nodes = job.nodes
    rows = job.rows.order
    live = 0
    inputs = table.inputs
    stride = job.shape.stride
    for row in range(table.size):
        rows[live] = row
        inputs[row * stride] = weights[row]
        live += as_bits(weights[row]) > 0
    nodes.count = nodes.free_slot = nodes.n_levels = job.output.count = job.output.n_subsets = 0
    root = _new_node(nodes, 0, live, 0, key)
    stays_sorted = job.rows.is_undivided and live == table.size  # as from one stump to the next
    job.rows.is_undivided = live == table.size
    for j in range(table.n_columns):
        column = table.columns[j]
        column.spent_start = column.spent_end = 0
        if not stays_sorted or column.sorted_end - column.sorted_start < live:
            column.sorted_start = column.sorted_end = 0
    job.grid.all_repeats = are_repeats(job, root)
    job.grid.counts_classes = job.grid.all_repeats and job.criterion.sums_classes
    job.requests.stopped = not live
    if live:
        _summarise_afresh(job, root)


@routine
def _height(job: Job, node: Node) -> float:
    precise = sums_of(job, node, PRECISE)
    answer = job.spare
    if job.shape.n_means:
        return precise[job.shape.first_mean + job.shape.n_means - 1]
    if not abs(run(job, job.criterion.height, precise, precise, 1, answer)) < np.inf:
        call_back(job, HEIGHT, precise, precise, 1, answer)  # which reports it
    return answer[0]


@inlined
def _bound(job: Job, node: Node, left: Node, right: Node) -> None:
    left.low, left.high, right.low, right.high = node.low, node.high, node.low, node.high
    direction = job.table.columns[node.column].direction
    if direction and node.kind != IS_MISSING:
        first = min(max(_height(job, left), node.low), node.high)
        second = min(max(_height(job, right), node.low), node.high)
        lower, upper = (left, right) if direction > 0 else (right, left)
        lower.high = upper.low = min(max(first / 2 + second / 2, node.low), node.high)


@routine
def _split(job: Job, node: Node, goes_on: bool) -> None:
    """Take the node's split, and make its children. Unless growth ``goes_on``, they are leaves."""
    middle = divide(job, node)
    if job.requests.stopped:
        return
    right = _new_node(job.nodes, middle, node.end, node.depth + 1, mix(node.key, 1))
    left = _new_node(job.nodes, node.start, middle, node.depth + 1, mix(node.key, 0))
    node.left = left.slot
    if job.grid.counts_classes:
        hand_down_counts(job, node, left, right)
    summarise(job, right)
    summarise(job, left)  # last, so that it is still in the cache when it is searched
    if job.limits.monotone:
        _bound(job, node, left, right)
    needs_left = may_split(job, left) & (middle - node.start > job.search.few_rows)
    needs_right = may_split(job, right) & (node.end - middle > job.search.few_rows)
    if job.rows.carries and goes_on and needs_left | needs_right:
        carry(job, node, middle)


@inlined
def _decrease(job: Job, node: Node) -> float:
    whole = sums_of(job, job.nodes.each[0], PRECISE)[WEIGHT]
    return node.gain * (sums_of(job, node, PRECISE)[WEIGHT] / whole)


@inlined
def _has_split(job: Job, node: Node) -> bool:
    if may_split(job, node):
        search(job, node)
    if node.place < 0 or job.requests.stopped:
        return False
    return not job.limits.decrease or _decrease(job, node) >= job.limits.decrease * (1 - _CLOSE)


@routine
def _rank(nodes: Nodes, node: Node, decrease: float) -> None:
    """Enter a leaf in the tournament, or with a decrease of 0 take it out."""
    ranking = nodes.ranking
    at = nodes.ranking_size + node.start
    ranking[at] = decrease
    nodes.slot_at[node.start] = node.slot
    while at > 1:
        at >>= 1
        ranking[at] = max(ranking[2 * at], ranking[2 * at + 1])


@inlined
def _leftmost_of_the_best(nodes: Nodes) -> Node:
    ranking = nodes.ranking
    at = 1
    least = ranking[1] * (1 - _CLOSE)
    while at < nodes.ranking_size:
        at = 2 * at + (ranking[2 * at] < least)
    return nodes.each[nodes.slot_at[at - nodes.ranking_size]]


@routine
def _write(job: Job, node: Node) -> None:
    """Add a node to the finished tree. Adding 0.0 turns -0.0 into it, as a table needs."""
    out = job.output
    shape = job.shape
    precise = sums_of(job, node, PRECISE)
    at = out.count
    is_leaf = node.kind == LEAF
    out.count += 1
    out.kind[at] = node.kind
    out.feature[at] = 0 if is_leaf else node.column
    out.gain[at] = 0.0 if is_leaf else node.gain
    out.threshold[at] = node.threshold + 0.0
    out.missing_left[at] = node.missing_left
    out.rows[at] = node.end - node.start
    out.weight[at] = precise[WEIGHT]
    for k in range(shape.n_means):
        out.value[at * shape.n_means + k] = precise[shape.first_mean + k] + 0.0
    if job.limits.monotone:
        last = out.value + ((at + 1) * max(shape.n_means, 1) - 1)
        own = _height(job, node)
        last[0] = min(max(own, node.low), node.high) + 0.0
        if last[0] != own and shape.n_means == 2:
            last[-1] = 1 - last[0]
    if out.has_sums:
        out.large_gain[at] = node.large_gain
        copy(sums_of(job, node, TOTAL), out.sums + at * 4 * shape.room, 4 * shape.room)
    for k in range(node.first_level, node.last_level):
        out.subsets[out.n_subsets] = at << 32 | job.nodes.levels[k]
        out.n_subsets += 1


@inlined
def _make_room(job: Job) -> None:
    """Room for two more nodes. It may move them all, so none is held across a call."""
    if job.nodes.count + 2 > job.nodes.room:
        ask(job.requests, MORE_NODES)


@routine
def _grow_best_first(job: Job) -> None:
    nodes = job.nodes
    most_nodes = 2 * job.limits.leaves - 1
    searched = 0
    while nodes.count < most_nodes:
        _make_room(job)
        for slot in range(searched, nodes.count):
            if _has_split(job, nodes.each[slot]):
                _rank(nodes, nodes.each[slot], max(_decrease(job, nodes.each[slot]), _LEAST))
        searched = nodes.count
        if job.requests.stopped or not nodes.ranking[1] > 0:
            break
        node = _leftmost_of_the_best(nodes)
        _rank(nodes, node, 0.0)
        _split(job, node, nodes.count + 2 < most_nodes)
    for slot in range(searched):
        if nodes.ranking[nodes.ranking_size + nodes.each[slot].start]:
            _rank(nodes, nodes.each[slot], 0.0)


@routine
def _visit_in_preorder(job: Job) -> None:
    """Write each node out. Depth-first growth splits it just before."""
    nodes = job.nodes
    waiting = 1
    nodes.waiting[0] = 0
    while waiting and not job.requests.stopped:
        waiting -= 1
        slot = nodes.waiting[waiting]
        if not job.limits.leaves:
            _make_room(job)
            nodes.free_slot = slot + 1  # all the nodes above it have been written
            if _has_split(job, nodes.each[slot]):
                _split(job, nodes.each[slot], True)
        if job.requests.stopped:
            return
        node = nodes.each[slot]
        _write(job, node)
        if node.kind != LEAF:
            nodes.waiting[waiting] = node.left - 1
            nodes.waiting[waiting + 1] = node.left
            waiting += 2


@kernel(types.int64, types.Array(types.float64, 1, "C", readonly=True), types.int64)
def grow_tree(address: int, weights: Array, seed: int) -> None:
    job = _job_at(address)
    _start(job, weights, mix(seed, 0))
    if job.limits.leaves and not job.requests.stopped:
        _grow_best_first(job)
    _visit_in_preorder(job)


@kernel(
    types.int64,
    types.Array(types.float64, 1, "C", readonly=True),
    types.Array(types.int64, 2, "C", readonly=True),
)
def measure_tree(address: int, weights: Array, stretches: Array) -> None:
    """Write the nodes that have these ``(start, middle, end)``, among rows that all have weight."""
    job = _job_at(address)
    _start(job, weights, 0)
    for at in range(len(stretches)):
        start = stretches[at, 0]
        middle = stretches[at, 1]
        end = stretches[at, 2]
        job.nodes.free_slot = 1
        node = _new_node(job.nodes, start, end, 1, 0)
        _summarise_afresh(job, node)
        if start < middle < end and not node.pure:
            left = sums_of(job, node, LEFT)
            terms = job.rows.terms + start * job.shape.stride
            add_up(job.shape, terms, middle - start, left)
            node.kind, node.gain = THRESHOLD, without_noise(true_gains(job, node, left, 1)[0], node)
        _write(job, node)
        spend(job.requests, end - start)
        if job.requests.stopped:
            return


KERNELS = (*ROUTINES, grow_tree, measure_tree)
