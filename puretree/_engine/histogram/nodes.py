"""Searching a node for its best split, and making that split. No row is touched.

Only the smaller child of a split is *opened*, for the shards to build its histogram. The larger
child's comes from histogram subtraction: ``larger = parent - smaller``, which costs a step for each
slot and none for each row. Sums are exact, so the result is the one that building would give.
"""

from puretree._engine.draws import mix, next_state, random_below
from puretree._engine.histogram.best_split import find_best_split, newton_step
from puretree._engine.histogram.coarsening import merge_levels, order_levels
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
def sibling_of(child: int) -> int:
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
def _take_histogram(search: SplitSearch, node: SearchNode) -> Doubles:
    """Give a node a histogram from the pool."""
    search.n_free -= 1
    node.histogram = search.free[search.n_free]
    return _histogram_of(search, node)


@helper
def _histogram_of(search: SplitSearch, node: SearchNode) -> Doubles:
    return search.histograms + node.histogram * search.layout.n_slots * search.layout.lanes


@helper
def release_histogram(search: SplitSearch, node: SearchNode) -> None:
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
    """Give a leaf its best split if one is good enough, or else release its histogram."""
    rules = search.rules
    node = search.nodes[at]
    node.column = NO_COLUMN
    if _may_split(search, at):
        _search_drawn_columns(search, at)
        share_of_weight = search.sums[at * search.layout.lanes + WEIGHT] / search.sums[WEIGHT]
        node.decrease = node.gain * share_of_weight
    if node.column == NO_COLUMN or node.decrease < rules.min_decrease * (1 - rules.tie_tolerance):
        node.column = NO_COLUMN
        release_histogram(search, node)


@routine
def make_split(search: SplitSearch, tree: PartialTree, at: int) -> None:
    """Give a leaf the children of its best split, for the shards to partition their rows by."""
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
    split.made_as = tree.n_splits
    tree.n_splits += 1

    node.left = left
    node.has_searched_children = False
    for side in range(2):
        child = search.nodes[left + side]
        child.depth = node.depth + 1
        child.key = mix(node.key, side)
        child.left = NO_CHILD
        child.column = NO_COLUMN
        child.is_chosen = False
    if search.rules.is_constrained:
        left_step = newton_step(search.rules, left_sums, 0)
        right_step = newton_step(search.rules, right_sums, 0)
        set_child_bounds(search, node, left_step, right_step)


@helper
def _smaller_child(search: SplitSearch, node: SearchNode) -> int:
    lanes = search.layout.lanes
    right = node.left + 1
    is_right = search.sums[right * lanes + ROWS] < search.sums[node.left * lanes + ROWS]
    return right if is_right else node.left


@helper
def children_may_split(search: SplitSearch, node: SearchNode) -> bool:
    return _may_split(search, sibling_of(_smaller_child(search, node)))


@helper
def open_smaller_child(search: SplitSearch, tree: PartialTree, node: SearchNode) -> None:
    tree.open_nodes[tree.n_open] = _smaller_child(search, node)
    tree.n_open += 1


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
    """The sums of the levels follow the root's histogram."""
    layout = search.layout
    level_sums = built + layout.n_slots * layout.lanes
    histogram = _take_histogram(search, search.nodes[ROOT])
    for j in range(layout.n_columns):
        column = layout.columns[j]
        if column.is_unordered:
            order_levels(search, tree, column, built, level_sums)
        _accumulate(search, j, built, histogram)
    # The last running sum of any column is that of all the rows.
    total = histogram + (layout.columns[0].n_slots - 1) * layout.lanes
    for i in range(layout.lanes):
        search.sums[i] = total[i]
    _search_leaf(search, ROOT)


@helper
def _search_siblings(search: SplitSearch, tree: PartialTree, smaller: int, built: Doubles) -> None:
    layout = search.layout
    larger = sibling_of(smaller)
    parent = search.nodes[parent_of(tree, smaller)]
    search.nodes[larger].histogram = parent.histogram
    of_larger = _histogram_of(search, search.nodes[larger])
    of_smaller = _take_histogram(search, search.nodes[smaller])
    for j in range(layout.n_columns):
        column = layout.columns[j]
        if column.is_unordered and column.is_direct:
            merge_levels(search, tree, column, built)
        _accumulate(search, j, built, of_smaller)
        _subtract(search, j, of_larger, of_smaller)
    _search_leaf(search, smaller)
    _search_leaf(search, larger)
    parent.has_searched_children = True


@routine
def search_open_nodes(search: SplitSearch, tree: PartialTree, histograms: Doubles) -> None:
    """Find the best splits of the open nodes and their siblings, and so close them."""
    size = search.layout.n_slots * search.layout.lanes
    for place in range(tree.n_open):
        at = tree.open_nodes[place]
        if at == ROOT:
            _search_root(search, tree, histograms)
        else:
            _search_siblings(search, tree, at, histograms + place * size)
    tree.n_open = 0
