"""Which node to search and to split next, by the rules of ``reference.grow``. No row is touched.

Only the smaller child of a split is *opened*, for the shards to build its histogram. The larger
child's comes from histogram subtraction: ``larger = parent - smaller``, which costs a step for each
slot and none for each row. Sums are exact, so the result is the one that building would give.
"""

import math

from puretree._engine.draws import mix, next_state, random_below
from puretree._engine.histogram.best_split import find_best_split, newton_step
from puretree._engine.histogram.coarsening import merge_levels, order_levels_in_bag
from puretree._engine.histogram.state import (
    MISSING_ONLY,
    NO_CHILD,
    NO_COLUMN,
    QUAD,
    ROOT,
    ROWS,
    WEIGHT,
    PartialTree,
    SearchNode,
    SplitSearch,
)
from puretree._engine.jit import helper
from puretree._engine.quads import load, repeat, store
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles


@helper
def parent_of(tree: PartialTree, child: int) -> int:
    return tree.splits[(child - 1) // 2].node


@helper
def _sibling_of(child: int) -> int:
    is_left = child % 2 == 1
    return child + 1 if is_left else child - 1


@helper
def clipped(value: float, node: SearchNode) -> float:
    """The nearest value within a node's bounds."""
    return min(max(value, node.low), node.high)


@helper
def set_child_bounds(
    search: SplitSearch, parent: SearchNode, left_value: float, right_value: float
) -> None:
    """As in ``splitting.monotone``, a constrained split bounds its children at their midpoint."""
    direction = 0 if parent.cut == MISSING_ONLY else search.layout.columns[parent.column].direction
    middle = clipped(clipped(left_value, parent) / 2 + clipped(right_value, parent) / 2, parent)
    left = search.nodes[parent.left]
    right = search.nodes[parent.left + 1]
    left.low = middle if direction < 0 else parent.low
    left.high = middle if direction > 0 else parent.high
    right.low = middle if direction > 0 else parent.low
    right.high = middle if direction < 0 else parent.high


@helper
def _may_split(search: SplitSearch, at: int) -> bool:
    rules = search.rules
    rows = search.sums[at * search.layout.lanes + ROWS]
    return search.nodes[at].depth < rules.max_depth and rows >= rules.min_split_rows


@helper
def _has_all_its_leaves(search: SplitSearch, tree: PartialTree) -> bool:
    return search.rules.is_best_first and tree.n_splits + 1 == search.rules.max_leaves


@helper
def _take_histogram(search: SplitSearch, node: SearchNode) -> Doubles:
    """Give a node a histogram from the pool."""
    search.n_free -= 1
    node.histogram = search.free[search.n_free]
    return _histogram_of(search, node)


@helper
def _histogram_of(search: SplitSearch, node: SearchNode) -> Doubles:
    return search.histograms + node.histogram * search.layout.n_slots * search.layout.lanes


@helper
def _release_histogram(search: SplitSearch, node: SearchNode) -> None:
    search.free[search.n_free] = node.histogram
    search.n_free += 1


@helper
def _search_drawn_columns(search: SplitSearch, at: int) -> None:
    """Find the best split in the first sample of columns that has one, as in ``reference``."""
    node = search.nodes[at]
    n_columns = search.layout.n_columns
    columns = search.drawn_columns
    for j in range(n_columns):
        columns[j] = j
    state = node.key
    for first in range(0, n_columns, search.rules.columns_per_split):
        end = min(first + search.rules.columns_per_split, n_columns)
        if search.rules.draws_columns:
            for i in range(first, end):  # Fisher and Yates's shuffle
                state = next_state(state)
                pick = i + random_below(state, n_columns - i)
                columns[i], columns[pick] = columns[pick], columns[i]
        find_best_split(search, at, columns + first, end - first)
        if node.column != NO_COLUMN:
            return


@routine
def _search_leaf(search: SplitSearch, at: int) -> None:
    """Put a leaf in the frontier if it has a split that is good enough, or else close it."""
    rules = search.rules
    node = search.nodes[at]
    node.column = NO_COLUMN
    if _may_split(search, at):
        _search_drawn_columns(search, at)
        share_of_weight = search.sums[at * search.layout.lanes + WEIGHT] / search.sums[WEIGHT]
        node.decrease = node.gain * share_of_weight
    if node.column == NO_COLUMN or node.decrease < rules.min_decrease * (1 - rules.tie_tolerance):
        _release_histogram(search, node)
        return
    for i in range(search.n_frontier, search.insert_at, -1):
        search.frontier[i] = search.frontier[i - 1]
    search.frontier[search.insert_at] = at
    search.insert_at += 1
    search.n_frontier += 1


@helper
def _leftmost_of_the_best(search: SplitSearch) -> int:
    """The place in the frontier of the first leaf whose decrease ties with the largest."""
    largest = 0.0
    for i in range(search.n_frontier):
        largest = max(largest, search.nodes[search.frontier[i]].decrease)
    enough = largest * (1 - search.rules.tie_tolerance)
    place = 0
    while search.nodes[search.frontier[place]].decrease < enough:
        place += 1
    return place


@helper
def _pop_frontier(search: SplitSearch) -> int:
    """The leaf to split next: the best, or where the order doesn't matter, the latest."""
    place = _leftmost_of_the_best(search) if search.rules.is_best_first else search.n_frontier - 1
    at = search.frontier[place]
    search.n_frontier -= 1
    for i in range(place, search.n_frontier):
        search.frontier[i] = search.frontier[i + 1]
    search.insert_at = place
    return at


@helper
def _split(search: SplitSearch, tree: PartialTree, at: int) -> None:
    """Add a leaf's best split to the tree, and open its smaller child if either may split again."""
    lanes = search.layout.lanes
    node = search.nodes[at]
    left = 2 * tree.n_splits + 1
    right = left + 1
    left_sums = search.sums + left * lanes
    right_sums = search.sums + right * lanes
    for i in range(lanes):
        left_sums[i] = search.best_left[at * lanes + i]
        right_sums[i] = search.sums[at * lanes + i] - left_sums[i]

    split = tree.splits[tree.n_splits]
    split.node = at
    split.column = node.column
    split.cut = node.cut
    split.missing_left = node.missing_left
    is_subset = search.layout.columns[node.column].is_unordered != 0 and node.cut != MISSING_ONLY
    split.unseen_left = is_subset and left_sums[WEIGHT] > right_sums[WEIGHT]
    tree.n_splits += 1

    node.left = left
    for side in range(2):
        child = search.nodes[left + side]
        child.depth = node.depth + 1
        child.key = mix(node.key, side)
        child.left = NO_CHILD
    if search.rules.is_constrained:
        left_step = newton_step(search.rules, left_sums, 0)
        right_step = newton_step(search.rules, right_sums, 0)
        set_child_bounds(search, node, left_step, right_step)

    smaller = right if right_sums[ROWS] < left_sums[ROWS] else left
    if _may_split(search, _sibling_of(smaller)) and not _has_all_its_leaves(search, tree):
        tree.open_nodes[tree.n_open] = smaller
        tree.n_open += 1
    else:
        _release_histogram(search, node)


@routine
def open_root(search: SplitSearch, tree: PartialTree) -> None:
    """Start a tree with no splits, whose root is open."""
    root = search.nodes[ROOT]
    root.key = mix(tree.seed, 0)
    root.left = NO_CHILD
    root.low = -math.inf
    root.high = math.inf
    tree.n_splits = 0
    tree.open_nodes[0] = ROOT
    tree.n_open = 1
    search.n_frontier = 0
    search.insert_at = 0
    search.n_free = search.n_histograms
    for i in range(search.n_histograms):
        search.free[i] = i


@helper
def _accumulate(search: SplitSearch, j: int, built: Doubles, cumulative: Doubles) -> None:
    """Write the running sums of column ``j`` of a histogram that the shards built."""
    lanes = search.layout.lanes
    column = search.layout.columns[j]
    start = column.first_slot * lanes
    end = start + column.n_slots * lanes
    for first in range(0, lanes, QUAD):
        running_sum = repeat(0.0)
        for i in range(start + first, end, lanes):
            running_sum = running_sum + load(built + i)
            store(cumulative + i, running_sum)


@helper
def _subtract(search: SplitSearch, j: int, parent: Doubles, smaller: Doubles) -> None:
    """Turn column ``j`` of a parent's histogram into its larger child's, in place."""
    lanes = search.layout.lanes
    column = search.layout.columns[j]
    start = column.first_slot * lanes
    for i in range(start, start + column.n_slots * lanes, QUAD):
        store(parent + i, load(parent + i) - load(smaller + i))


@helper
def _search_root(search: SplitSearch, tree: PartialTree, built: Doubles) -> None:
    layout = search.layout
    histogram = _take_histogram(search, search.nodes[ROOT])
    for j in range(layout.n_columns):
        column = layout.columns[j]
        if column.is_unordered and column.is_direct:
            order_levels_in_bag(search, tree, column, built)
            merge_levels(search, tree, column, built)
        _accumulate(search, j, built, histogram)
    # The last running sum of any column is that of all the rows.
    total = histogram + (layout.columns[0].n_slots - 1) * layout.lanes
    for i in range(layout.lanes):
        search.sums[i] = total[i]
    _search_leaf(search, ROOT)


@helper
def _search_siblings(search: SplitSearch, tree: PartialTree, smaller: int, built: Doubles) -> None:
    layout = search.layout
    larger = _sibling_of(smaller)
    search.nodes[larger].histogram = search.nodes[parent_of(tree, smaller)].histogram
    of_larger = _histogram_of(search, search.nodes[larger])
    of_smaller = _take_histogram(search, search.nodes[smaller])
    for j in range(layout.n_columns):
        column = layout.columns[j]
        if column.is_unordered and column.is_direct:
            merge_levels(search, tree, column, built)
        _accumulate(search, j, built, of_smaller)
        _subtract(search, j, of_larger, of_smaller)

    # Best first, the frontier runs from left to right. Depth first, the smaller child goes in last
    # and is split first, which keeps few histograms waiting.
    first = min(smaller, larger) if search.rules.is_best_first else larger
    _search_leaf(search, first)
    _search_leaf(search, _sibling_of(first))


@routine
def advance(search: SplitSearch, tree: PartialTree, histograms: Doubles) -> None:
    """Search the open nodes, given their histograms. Then split leaves until more are open."""
    size = search.layout.n_slots * search.layout.lanes
    for place in range(tree.n_open):
        at = tree.open_nodes[place]
        if at == ROOT:
            _search_root(search, tree, histograms)
        else:
            _search_siblings(search, tree, at, histograms + place * size)

    tree.n_open = 0
    # Each open node will take one more histogram from the pool. Several are opened only while that
    # leaves the reserve, which is enough to finish any subtree one node at a time.
    max_open = max(min(search.max_open, search.n_free - search.reserve), 1)
    while search.n_frontier and tree.n_open < max_open and not _has_all_its_leaves(search, tree):
        _split(search, tree, _pop_frontier(search))
