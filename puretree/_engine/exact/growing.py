"""A whole tree in one call: the recursion of ``reference.py``, depth-first or best-first.

Read from ``grow_tree``, near the end. Depth-first growth splits each node just before it writes it
out, in preorder. Best-first growth takes all its splits first, and then writes the tree out. The
last three kernels take one step each, for a recursion in Python.
"""

import numpy as np
from numba import types

from puretree._engine.draws import mix
from puretree._engine.exact.best_split import true_gains, without_noise
from puretree._engine.exact.callbacks import (
    ask_python,
    copy,
    evaluate,
    evaluate_in_python,
    note_work,
)
from puretree._engine.exact.keys import NO_CUT
from puretree._engine.exact.partitioning import partition_rows, set_threshold
from puretree._engine.exact.search import find_best_split
from puretree._engine.exact.sorting import partition_keys
from puretree._engine.exact.state import (
    HEIGHT,
    INPUT_WEIGHT,
    IS_MISSING,
    LEAF,
    LEFT,
    MORE_NODES,
    PRECISE,
    ROWS,
    SUMS_PER_NODE,
    THRESHOLD,
    TOTAL,
    WEIGHT,
    ExactNode,
    GrowthJob,
    NodePool,
)
from puretree._engine.exact.sums import (
    add,
    add_labelled,
    add_up,
    are_repeats,
    clear,
    gather_class_counts,
    may_split,
    set_child_totals,
    summarise,
    sums_of,
)
from puretree._engine.jit import as_bits, input_array, kernel
from puretree._engine.quads import load
from puretree._engine.routines import inlined, routine, routines_in
from puretree._engine.structs import at_address, first_of
from puretree.values import Array

_CLOSE = 2.0**-30  # equals CLOSE in reference.py
_LEVEL_BITS = 32  # equals LEVEL_BITS in records/table.py
_NO_ENTRY = 0.0  # in the tournament
_LEAST_ENTRY = 5e-324  # the least positive double, which stands there for a decrease of zero

_job_at = at_address(GrowthJob)


@inlined
def _new_node(nodes: NodePool, start: int, end: int, depth: int, random_key: int) -> ExactNode:
    node = nodes.each[nodes.next_index]
    node.index = nodes.next_index
    node.start = start
    node.end = end
    node.depth = depth
    node.random_key = random_key
    node.kind = LEAF
    node.column = 0
    node.cut_id = NO_CUT
    node.missing_left = False
    node.threshold = 0.0
    node.gain = 0.0
    node.levels_start = 0
    node.levels_end = 0
    node.low = -np.inf
    node.high = np.inf
    nodes.count += 1
    nodes.next_index += 1
    return node


@routine
def _summarise_without_parent(job: GrowthJob, node: ExactNode) -> None:
    """Counts of classes usually come from the parent's split. Here they come from the rows."""
    if job.grid.counts_classes:
        gather_class_counts(job, node)
        terms = job.rows.terms + node.start * job.layout.stride
        add_up(job.layout, terms, node.end - node.start, sums_of(job, node, TOTAL))
    summarise(job, node)


@inlined
def _start_tree(job: GrowthJob, weights: Array, random_key: int) -> None:
    """Forget the last tree, and make a root of the rows that have weight."""
    table = job.table
    rows = job.rows.order
    inputs = table.inputs
    stride = job.layout.stride
    in_bag = 0
    for row in range(table.n_rows):
        inputs[row * stride + INPUT_WEIGHT] = weights[row]
        rows[in_bag] = row  # a branch-free append
        in_bag += as_bits(weights[row]) > 0  # a positive double's bits are a positive integer

    job.nodes.count = 0
    job.nodes.next_index = 0
    job.nodes.n_levels = 0
    job.output.count = 0
    job.output.n_subsets = 0
    root = _new_node(job.nodes, 0, in_bag, 0, random_key)

    has_all_rows = in_bag == table.n_rows
    stays_sorted = job.rows.has_root_keys and has_all_rows  # as from one stump to the next
    job.rows.has_root_keys = has_all_rows
    for j in range(table.n_columns):
        column = table.columns[j]
        column.no_split_start = 0
        column.no_split_end = 0
        if not stays_sorted or column.sorted_end - column.sorted_start < in_bag:
            column.sorted_start = 0
            column.sorted_end = 0

    job.grid.all_repeats = are_repeats(job, root)
    job.grid.counts_classes = job.grid.all_repeats and job.criterion.sums_classes
    job.requests.stopped = in_bag == 0
    if in_bag > 0:
        _summarise_without_parent(job, root)


@routine
def _height(job: GrowthJob, node: ExactNode) -> float:
    """The last number in the node's value, which is the one that monotone constraints compare."""
    precise = sums_of(job, node, PRECISE)
    if job.layout.n_means:
        return precise[job.layout.first_mean + job.layout.n_means - 1]
    answer = job.scratch
    if not abs(evaluate(job, job.criterion.height, precise, precise, 1, answer)) < np.inf:
        evaluate_in_python(job, HEIGHT, precise, precise, 1, answer)  # which reports it
    return answer[0]


@inlined
def _clip(height: float, node: ExactNode) -> float:
    return min(max(height, node.low), node.high)


@inlined
def _set_child_bounds(job: GrowthJob, node: ExactNode, left: ExactNode, right: ExactNode) -> None:
    """Children inherit the node's bounds. A constrained split adds one, half way between them."""
    left.low = node.low
    left.high = node.high
    right.low = node.low
    right.high = node.high
    direction = job.table.columns[node.column].direction
    if direction and node.kind != IS_MISSING:
        left_height = _clip(_height(job, left), node)
        right_height = _clip(_height(job, right), node)
        middle = _clip(left_height / 2 + right_height / 2, node)
        if direction > 0:
            left.high = middle
            right.low = middle
        else:
            left.low = middle
            right.high = middle


@inlined
def _reads_sorted_keys(job: GrowthJob, node: ExactNode) -> bool:
    return may_split(job, node) & (node.end - node.start > job.search.few_rows)


@routine
def _split(job: GrowthJob, node: ExactNode, is_last_split: bool) -> None:
    """Take the node's best split, and make its children."""
    middle = partition_rows(job, node)
    if job.requests.stopped:
        return
    right = _new_node(job.nodes, middle, node.end, node.depth + 1, mix(node.random_key, 1))
    left = _new_node(job.nodes, node.start, middle, node.depth + 1, mix(node.random_key, 0))
    node.left = left.index

    if job.grid.counts_classes:
        set_child_totals(job, node, left, right)
    summarise(job, right)
    summarise(job, left)  # last, so that it is still in the cache when it is searched
    if job.limits.monotone:
        _set_child_bounds(job, node, left, right)

    needs_keys = _reads_sorted_keys(job, left) | _reads_sorted_keys(job, right)
    if job.rows.keeps_sorted and needs_keys and not is_last_split:
        partition_keys(job, node, middle)
    set_threshold(job, node)


@inlined
def _decrease(job: GrowthJob, node: ExactNode) -> float:
    """The node's gain, times its share of the root's weight."""
    root_weight = sums_of(job, job.nodes.each[0], PRECISE)[WEIGHT]
    return node.gain * (sums_of(job, node, PRECISE)[WEIGHT] / root_weight)


@inlined
def _search_node(job: GrowthJob, node: ExactNode) -> bool:
    """Find the node's best split, and return whether it has one that the limits allow."""
    if may_split(job, node):
        find_best_split(job, node)
    if node.cut_id == NO_CUT or job.requests.stopped:
        return False
    least = job.limits.min_decrease
    return least == 0 or _decrease(job, node) >= least * (1 - _CLOSE)


@routine
def _set_priority(nodes: NodePool, node: ExactNode, decrease: float) -> None:
    """Enter a leaf in the tournament, or with ``_NO_ENTRY`` take it out."""
    tournament = nodes.tournament
    at = nodes.tournament_leaves + node.start
    tournament[at] = decrease
    nodes.node_at[node.start] = node.index
    while at > 1:
        at >>= 1
        tournament[at] = max(tournament[2 * at], tournament[2 * at + 1])


@inlined
def _next_to_split(nodes: NodePool) -> ExactNode:
    """The leftmost of the leaves that tie for the largest decrease."""
    tournament = nodes.tournament
    least_tied = tournament[1] * (1 - _CLOSE)
    at = 1
    while at < nodes.tournament_leaves:
        goes_right = tournament[2 * at] < least_tied
        at = 2 * at + goes_right  # a branch-free descent
    return nodes.each[nodes.node_at[at - nodes.tournament_leaves]]


@routine
def _write_node(job: GrowthJob, node: ExactNode) -> None:
    """Add a node to the finished tree. Adding 0.0 turns -0.0 into 0.0, as a ``NodeTable`` needs."""
    out = job.output
    layout = job.layout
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

    outputs = max(layout.n_means, 1)
    value = out.value + at * outputs
    for k in range(layout.n_means):
        value[k] = precise[layout.first_mean + k] + 0.0
    if job.limits.monotone:
        height = _height(job, node)
        clipped = _clip(height, node) + 0.0
        value[outputs - 1] = clipped
        if clipped != height and outputs == 2:  # the proportions of two classes add up to 1
            value[0] = 1 - clipped

    if out.has_sums:
        size = SUMS_PER_NODE * layout.widest
        out.large_gain[at] = node.large_gain
        copy(sums_of(job, node, TOTAL), out.sums + at * size, size)
    for k in range(node.levels_start, node.levels_end):
        out.subsets[out.n_subsets] = (at << _LEVEL_BITS) | job.nodes.levels[k]
        out.n_subsets += 1


@inlined
def _reserve_two_nodes(job: GrowthJob) -> None:
    """This may move all the nodes, so a caller must hold none of them across it."""
    if job.nodes.count + 2 > job.nodes.capacity:
        ask_python(job.requests, MORE_NODES)


@routine
def _grow_best_first(job: GrowthJob) -> None:
    nodes = job.nodes
    most_nodes = 2 * job.limits.max_leaves - 1
    searched = 0
    while nodes.count < most_nodes:
        _reserve_two_nodes(job)
        for index in range(searched, nodes.count):
            node = nodes.each[index]
            if _search_node(job, node):
                _set_priority(nodes, node, max(_decrease(job, node), _LEAST_ENTRY))
        searched = nodes.count
        if job.requests.stopped or not nodes.tournament[1] > _NO_ENTRY:
            break
        node = _next_to_split(nodes)
        _set_priority(nodes, node, _NO_ENTRY)
        _split(job, node, nodes.count + 2 >= most_nodes)

    for index in range(searched):  # leave the tournament empty for the next tree
        node = nodes.each[index]
        if nodes.tournament[nodes.tournament_leaves + node.start] != _NO_ENTRY:
            _set_priority(nodes, node, _NO_ENTRY)


@routine
def _visit_in_preorder(job: GrowthJob) -> None:
    """Write each node out. Depth-first growth splits it just before."""
    nodes = job.nodes
    nodes.stack[0] = 0
    waiting = 1
    while waiting and not job.requests.stopped:
        waiting -= 1
        index = nodes.stack[waiting]
        if job.limits.max_leaves == 0:
            _reserve_two_nodes(job)
            nodes.next_index = index + 1  # every node with a higher index has been written
            if _search_node(job, nodes.each[index]):
                _split(job, nodes.each[index], False)
        if job.requests.stopped:
            return

        node = nodes.each[index]
        _write_node(job, node)
        if node.kind != LEAF:
            nodes.stack[waiting] = node.left - 1  # the right child
            nodes.stack[waiting + 1] = node.left
            waiting += 2


@kernel(types.int64, input_array(types.float64), types.int64)
def grow_tree(address: int, weights: Array, seed: int) -> None:
    """Grow a tree into the output of the ``GrowthJob`` at this address."""
    job = _job_at(address)
    for slot in range(job.search.n_slots):  # the last tree may have shuffled them
        job.search.order[slot] = slot
    _start_tree(job, weights, mix(seed, 0))
    if job.limits.max_leaves and not job.requests.stopped:
        _grow_best_first(job)
    _visit_in_preorder(job)


@kernel(types.int64, input_array(types.float64), input_array(types.int64, 2))
def measure_tree(address: int, weights: Array, ranges: Array) -> None:
    """Write a node for each ``(start, middle, end)`` of rows, split at the middle.

    Every row must have weight, so that its position is its number.
    """
    job = _job_at(address)
    _start_tree(job, weights, 0)
    for at in range(len(ranges)):
        start = ranges[at, 0]
        middle = ranges[at, 1]
        end = ranges[at, 2]
        job.nodes.next_index = 1  # each takes the place of the last, after the root
        node = _new_node(job.nodes, start, end, 1, 0)
        _summarise_without_parent(job, node)
        if start < middle < end and not node.pure:
            left = sums_of(job, node, LEFT)
            terms = job.rows.terms + start * job.layout.stride
            add_up(job.layout, terms, middle - start, left)
            node.kind = THRESHOLD
            node.gain = without_noise(true_gains(job, node, left, 1)[0], node)
        _write_node(job, node)
        note_work(job.requests, end - start)
        if job.requests.stopped:
            return


@kernel(types.int64, input_array(types.int32, 2), input_array(types.float64))
def start_root(address: int, codes: Array, weights: Array) -> bool:
    """Make a root of rows with these codes, write it as a leaf, and return whether it is pure."""
    job = _job_at(address)
    job.table.n_rows = len(weights)
    job.rows.has_root_keys = False
    for j in range(job.table.n_columns):
        job.table.columns[j].codes = first_of(codes[j])  # type: ignore[assignment]
    _start_tree(job, weights, 0)
    _write_node(job, job.nodes.each[0])
    return job.nodes.each[0].pure


@kernel(types.int64, input_array(types.boolean))
def gain_at_root(address: int, goes_left: Array) -> float:
    """The gain of one split of a root that isn't pure, given a boolean for each row."""
    job = _job_at(address)
    layout = job.layout
    root = job.nodes.each[0]
    left = sums_of(job, root, LEFT)
    clear(left, layout.lanes)
    for i in range(root.end):
        if goes_left[job.rows.order[i]]:
            term = job.rows.terms + i * layout.stride
            if layout.has_labels:
                add_labelled(left, term)
            else:
                for quad in range(0, layout.lanes, 4):
                    add(left + quad, load(term + quad))
    if not 0 < left[ROWS] < root.end:
        return 0.0
    job.cuts.gains_from_python = not job.criterion.gain.is_exact
    gain = true_gains(job, root, left, 1)[0]
    job.cuts.gains_from_python = False
    return without_noise(gain, root)


@kernel(types.int64)
def split_root(address: int) -> bool:
    """Return whether the root has a split. If so, move its rows, and write it as a branch."""
    job = _job_at(address)
    root = job.nodes.each[0]
    if not _search_node(job, root):
        return False
    partition_rows(job, root)
    set_threshold(job, root)
    job.output.count = 0
    _write_node(job, root)
    return True


KERNELS = (
    *routines_in("puretree._engine.exact"),
    grow_tree,
    measure_tree,
    start_root,
    gain_at_root,
    split_root,
)
