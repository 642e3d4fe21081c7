"""Choosing splits from histograms, by the rules of ``reference.grow``. No row is touched here."""

import math

from numba import types

from puretree._engine.draws import below, following, mix
from puretree._engine.histogram.state import (
    GRADIENT,
    HESSIAN,
    ROWS,
    WEIGHT,
    Node,
    Rules,
    Search,
    Shape,
)
from puretree._engine.jit import as_bits, as_float, helper, kernel
from puretree._engine.quads import lane, load, repeat, store
from puretree._engine.structs import Doubles, at_address, first_of
from puretree.values import Array

search_at, shape_at = at_address(Search), at_address(Shape)
NUMBERS = types.Array(types.float64, 1, "C", readonly=True)


@helper
def curvature(rules: Rules, sums: Doubles, k: int) -> float:
    return max(sums[HESSIAN + 2 * k], rules.min_hessian) + rules.l2[k]


@helper
def newton_step(rules: Rules, sums: Doubles, k: int) -> float:
    curved = curvature(rules, sums, k)
    step = -sums[GRADIENT + 2 * k] / curved if curved > 0 else 0.0
    return min(max(step, -rules.max_step), rules.max_step)


@helper
def _removed(rules: Rules, sums: Doubles, outputs: int, per_weight: float) -> float:
    total = 0.0
    for k in range(outputs):
        gradient, curved = sums[GRADIENT + 2 * k], curvature(rules, sums, k)
        if curved > 0:
            total += rules.emphasis[k] * (gradient * per_weight) * (gradient / curved)
    return total


@helper
def hand_down_bounds(parent: Node, left: Node, right: Node, way: int, a: float, b: float) -> None:
    """As ``Bounds.divide``, for children of the heights ``a`` and ``b``."""
    low, high = parent.low, parent.high
    middle = min(max(min(max(a, low), high) / 2 + min(max(b, low), high) / 2, low), high)
    left.low, left.high = middle if way < 0 else low, middle if way > 0 else high
    right.low, right.high = middle if way > 0 else low, middle if way < 0 else high


@helper
def _try(search: Search, shape: Shape, at: int, j: int, above: int, missing_left: bool) -> None:
    """Keep the split whose left child is ``search.left``, if it is the best so far."""
    rules, node, lanes, outputs = search.rules, search.nodes[at], shape.lanes, shape.outputs
    total, left, right = search.sums + at * lanes, search.left, search.right
    for quad in range(0, lanes, 4):
        store(right + quad, load(total + quad) - load(left + quad))
    per_weight = 1 / total[WEIGHT]
    removed = _removed(rules, left, outputs, per_weight) + _removed(
        rules, right, outputs, per_weight
    )
    gain = (removed - search.removed) / 2
    if not gain > removed * 2.0**-40:
        return
    gain, unevenness = as_float(as_bits(gain) & -(2**20)), abs(total[WEIGHT] - 2 * left[WEIGHT])
    is_earlier = j == node.column and above < node.above
    is_more_even = unevenness < node.unevenness or (unevenness == node.unevenness and is_earlier)
    if gain < node.gain or (gain == node.gain and not is_more_even):
        return
    left_hessian = right_hessian = 0.0
    for k in range(outputs):
        left_hessian += left[HESSIAN + 2 * k]
        right_hessian += right[HESSIAN + 2 * k]
    if min(left_hessian, right_hessian) < rules.min_hessian:
        return
    column = shape.columns[j]
    slots = search.histograms + (node.histogram * shape.slots + column.first_slot) * lanes
    last = above - 1  # the last range on the left that has rows, or 0 if only missing ones do
    while last and not slots[last * lanes + ROWS]:
        last -= 1
    if rules.is_constrained:
        a, b = newton_step(rules, left, 0), newton_step(rules, right, 0)
        if (
            (last and column.direction * (b - a) < 0)
            or min(a, b) > node.high
            or max(a, b) < node.low
        ):
            return
    node.gain, node.unevenness, node.column, node.above = gain, unevenness, j, above
    node.cut = (last + above + 1) // 2 if last else 1
    node.missing_left = missing_left if slots[ROWS] else left[WEIGHT] > right[WEIGHT]
    for quad in range(0, lanes, 4):
        store(search.best_left + (at * lanes + quad), load(left + quad))


@helper
def _scan(search: Search, shape: Shape, at: int, j: int) -> None:
    """Try each cut of a column, with its missing values on the right, and then on the left."""
    rules, node, column, lanes = search.rules, search.nodes[at], shape.columns[j], shape.lanes
    slots = search.histograms + (node.histogram * shape.slots + column.first_slot) * lanes
    total, left, l2 = search.sums + at * lanes, search.left, rules.l2[0]
    fewest, most = float(rules.leaf_rows), total[ROWS] - rules.leaf_rows
    gradient, hessian = total[GRADIENT], total[HESSIAN] + l2
    # With one output, a test without a division turns away nearly all the cuts.
    margin = total[WEIGHT] * (1 - 2.0**-28) if lanes == 4 else 0.0
    bar = (search.removed + 2 * node.gain) * margin
    for missing_left in range(2 if slots[ROWS] else 1):
        for quad in range(0, lanes, 4):
            store(left + quad, load(slots + quad) * repeat(float(missing_left)))
        so_far = load(left)
        for above in range(1, column.slots):
            slot, rows = slots + above * lanes, lane(so_far, ROWS)
            if rows > most:
                break
            g, h = lane(so_far, GRADIENT), lane(so_far, HESSIAN)
            a, b, other = h + l2, hessian - h, gradient - g
            is_hopeless = g * g * b + other * other * a < bar * a * b
            if (not is_hopeless) & (slot[ROWS] > 0) & (rows >= fewest):
                store(left, so_far)
                _try(search, shape, at, j, above, missing_left == 1)
                bar = (search.removed + 2 * node.gain) * margin
            so_far = so_far + load(slot)
            for quad in range(4, lanes, 4):
                store(left + quad, load(left + quad) + load(slot + quad))


@helper
def _may_split(search: Search, at: int, lanes: int) -> bool:
    rules = search.rules
    return search.nodes[at].depth < rules.depth and search.sums[at * lanes] >= rules.split_rows


@helper
def _release(search: Search, node: Node) -> None:
    search.free[search.n_free] = node.histogram
    search.n_free += 1


@helper
def _offer(search: Search, shape: Shape, at: int) -> None:
    """Find a leaf's best split in the first sample of columns that has one, for the frontier."""
    rules, node, sample, columns = search.rules, search.nodes[at], search.sample, shape.n_columns
    total, state = search.sums + at * shape.lanes, node.key
    node.gain, node.unevenness, node.column = 0.0, math.inf, -1
    if _may_split(search, at, shape.lanes):
        search.removed = _removed(rules, total, shape.outputs, 1 / total[WEIGHT])
        for i in range(columns):
            sample[i] = i
        for i in range(columns):
            if rules.sample:
                if node.column >= 0 and i % rules.sample == 0:
                    break
                state = following(state)
                pick = i + below(state, columns - i)
                sample[i], sample[pick] = sample[pick], sample[i]
            _scan(search, shape, at, sample[i])
        node.decrease = node.gain * (total[WEIGHT] / search.sums[WEIGHT])
    if node.column < 0 or node.decrease < rules.decrease * (1 - 2.0**-30):
        _release(search, node)
        return
    for i in range(search.n_frontier, search.gap, -1):
        search.frontier[i] = search.frontier[i - 1]
    search.frontier[search.gap] = at
    search.gap, search.n_frontier = search.gap + 1, search.n_frontier + 1


@helper
def _next_to_split(search: Search) -> int:
    """Take from the frontier: the largest decrease if leaves are limited, or else the latest."""
    frontier, gap = search.frontier, search.n_frontier - 1
    if search.rules.leaves:
        largest, gap = 0.0, 0
        for i in range(search.n_frontier):
            largest = max(largest, search.nodes[frontier[i]].decrease)
        while search.nodes[frontier[gap]].decrease < largest * (1 - 2.0**-30):
            gap += 1
    chosen, search.gap, search.n_frontier = frontier[gap], gap, search.n_frontier - 1
    for i in range(gap, search.n_frontier):
        frontier[i] = frontier[i + 1]
    return chosen


@helper
def _split(search: Search, shape: Shape, at: int) -> None:
    """Take a leaf's best split, and ask for its smaller child to be counted if either may go on."""
    rules, node, lanes, sums = search.rules, search.nodes[at], shape.lanes, search.sums
    split, left = shape.splits[shape.n_splits], 2 * shape.n_splits + 1
    split.node, split.column, split.cut = at, node.column, node.cut
    split.missing_left, node.left, shape.n_splits = node.missing_left, left, shape.n_splits + 1
    for i in range(lanes):
        sums[left * lanes + i] = search.best_left[at * lanes + i]
        sums[(left + 1) * lanes + i] = sums[at * lanes + i] - sums[left * lanes + i]
    for side in range(2):
        child = search.nodes[left + side]
        child.depth, child.key, child.left = node.depth + 1, mix(node.key, side), 0
    if rules.is_constrained:
        way = shape.columns[node.column].direction if node.cut > 1 else 0
        a = newton_step(rules, sums + left * lanes, 0)
        b = newton_step(rules, sums + (left + 1) * lanes, 0)
        hand_down_bounds(node, search.nodes[left], search.nodes[left + 1], way, a, b)
    right_is_smaller = int(sums[(left + 1) * lanes + ROWS] < sums[left * lanes + ROWS])
    if (
        _may_split(search, left + 1 - right_is_smaller, lanes)
        and shape.n_splits + 1 != rules.leaves
    ):
        shape.wanted[shape.n_wanted] = left + right_is_smaller
        shape.n_wanted += 1
    else:
        _release(search, node)


@kernel(types.int64, types.int64, types.int64)
def begin(address: int, shape_address: int, seed: int) -> None:
    """Start again from a root, which is wanted."""
    search, shape = search_at(address), shape_at(shape_address)
    root = search.nodes[0]
    root.key, root.left, root.low, root.high = mix(seed, 0), 0, -math.inf, math.inf
    shape.n_splits, shape.n_wanted, shape.wanted[0] = 0, 1, 0
    search.n_frontier, search.gap, search.n_free = 0, 0, search.n_histograms
    for i in range(search.n_free):
        search.free[i] = i


@kernel(types.int64, types.int64, NUMBERS)
def advance(address: int, shape_address: int, counted: Array) -> None:
    """Search the nodes that were counted, and their siblings; then split until more are wanted."""
    search, shape = search_at(address), shape_at(shape_address)
    lanes, size, nodes = shape.lanes, shape.slots * shape.lanes, search.nodes
    for w in range(shape.n_wanted):
        smaller, counts = shape.wanted[w], first_of(counted) + w * size
        search.n_free -= 1
        nodes[smaller].histogram = search.free[search.n_free]
        own = search.histograms + nodes[smaller].histogram * size
        first = second = smaller
        if smaller:  # the larger child's histogram is what remains of the parent's
            larger = smaller + 1 if smaller % 2 else smaller - 1
            nodes[larger].histogram = nodes[shape.splits[(smaller - 1) // 2].node].histogram
            rest = search.histograms + nodes[larger].histogram * size
            for i in range(0, size, 4):
                store(own + i, load(counts + i))
                store(rest + i, load(rest + i) - load(counts + i))
            # Going on with the smaller child keeps few histograms waiting.
            first = min(smaller, larger) if search.rules.leaves else larger
            second = smaller + larger - first
        else:
            for i in range(size):
                own[i] = counts[i]
            for i in range(lanes):
                search.sums[i] = 0.0
                for slot in range(shape.columns[0].slots):
                    search.sums[i] += own[slot * lanes + i]
        for turn in range(1 + (first != second)):
            _offer(search, shape, second if turn else first)
    shape.n_wanted = 0
    wave = max(min(search.wave, search.n_free - search.reserve), 1)
    while search.n_frontier and shape.n_wanted < wave and shape.n_splits + 1 != search.rules.leaves:
        _split(search, shape, _next_to_split(search))
