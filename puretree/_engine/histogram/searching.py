"""Which node to search and to split next, by the rules of ``reference.grow``. No row is touched."""

import math

from puretree._engine.draws import below, following, mix
from puretree._engine.histogram.scanning import choose, newton_step, removed
from puretree._engine.histogram.state import ROWS, WEIGHT, Node, Search, Shape
from puretree._engine.histogram.viewing import gather_levels
from puretree._engine.jit import helper
from puretree._engine.quads import load, repeat, store
from puretree._engine.structs import Doubles


@helper
def hand_down_bounds(parent: Node, left: Node, right: Node, way: int, a: float, b: float) -> None:
    """As ``Bounds.divide``, for children of the heights ``a`` and ``b``."""
    low, high = parent.low, parent.high
    middle = min(max(min(max(a, low), high) / 2 + min(max(b, low), high) / 2, low), high)
    left.low, left.high = middle if way < 0 else low, middle if way > 0 else high
    right.low, right.high = middle if way > 0 else low, middle if way < 0 else high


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
    total, state, size = search.sums + at * shape.lanes, node.key, rules.sample or columns
    node.column = -1
    if _may_split(search, at, shape.lanes):
        node.removed = removed(rules, total, shape.outputs, 1 / total[WEIGHT])
        for i in range(columns):
            sample[i] = i
        for first in range(0, columns, size):
            end = min(first + size, columns)
            for i in range(first, end if rules.sample else 0):
                state = following(state)
                pick = i + below(state, columns - i)
                sample[i], sample[pick] = sample[pick], sample[i]
            choose(search, shape, at, sample + first, end - first)
            if node.column >= 0:
                break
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
    is_unordered = shape.columns[node.column].is_unordered != 0 and node.cut > 1
    split.unseen_left = (
        is_unordered and sums[left * lanes + WEIGHT] > sums[(left + 1) * lanes + WEIGHT]
    )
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


@helper
def begin(search: Search, shape: Shape) -> None:
    """Start again from a root, which is wanted."""
    root = search.nodes[0]
    root.key, root.left, root.low, root.high = mix(shape.seed, 0), 0, -math.inf, math.inf
    shape.n_splits, shape.n_wanted, shape.wanted[0] = 0, 1, 0
    search.n_frontier, search.gap, search.n_free = 0, 0, search.n_histograms
    for i in range(search.n_free):
        search.free[i] = i


@helper
def _accumulate(
    search: Search, shape: Shape, counts: Doubles, own: Doubles, rest: Doubles, is_root: bool
) -> None:
    """Make a child's cumulative histogram, and take it from its parent's to leave its sibling's."""
    lanes = shape.lanes
    for j in range(shape.n_columns):
        column = shape.columns[j]
        if column.is_unordered and column.is_plain:
            gather_levels(shape, column, counts, search.keys, is_root)
        start, end = column.first_slot * lanes, (column.first_slot + column.slots) * lanes
        for quad in range(0, lanes, 4):
            so_far = repeat(0.0)
            for i in range(start + quad, end, lanes):
                so_far = so_far + load(counts + i)
                store(rest + i, so_far if is_root else load(rest + i) - so_far)
                store(own + i, so_far)


@helper
def advance(search: Search, shape: Shape, counts: Doubles) -> None:
    """Search the nodes that were counted, and their siblings; then split until more are wanted."""
    lanes, size, nodes = shape.lanes, shape.slots * shape.lanes, search.nodes
    for w in range(shape.n_wanted):
        smaller = larger = shape.wanted[w]
        search.n_free -= 1
        nodes[smaller].histogram = search.free[search.n_free]
        if smaller:
            larger = smaller + 1 if smaller % 2 else smaller - 1
            nodes[larger].histogram = nodes[shape.splits[(smaller - 1) // 2].node].histogram
        own = search.histograms + nodes[smaller].histogram * size
        rest = search.histograms + nodes[larger].histogram * size
        _accumulate(search, shape, counts + w * size, own, rest, smaller == 0)
        for i in range(0 if smaller else lanes):
            search.sums[i] = own[(shape.columns[0].slots - 1) * lanes + i]
        # Depth first, going on with the smaller child keeps few histograms waiting.
        first = min(smaller, larger) if search.rules.leaves else larger
        for turn in range(2 if smaller else 1):
            _offer(search, shape, smaller + larger - first if turn else first)
    shape.n_wanted = 0
    wave = max(min(search.wave, search.n_free - search.reserve), 1)
    while search.n_frontier and shape.n_wanted < wave and shape.n_splits + 1 != search.rules.leaves:
        _split(search, shape, _next_to_split(search))
