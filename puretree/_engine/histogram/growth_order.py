"""Which leaf to split next, by the rules of ``reference.grow``.

With a limit on leaves, growth is *best first*: it splits the leaf with the largest decrease, and
must search that leaf's children before it can choose again. With no limit the order doesn't matter,
so it goes depth first, which needs few histograms.
"""

import math

from puretree._engine.draws import mix
from puretree._engine.histogram.lookahead import drop_unused_splits, look_ahead
from puretree._engine.histogram.nodes import (
    children_may_split,
    make_split,
    open_smaller_child,
    release_histogram,
    search_open_nodes,
    sibling_of,
)
from puretree._engine.histogram.state import (
    NO_CHILD,
    NO_COLUMN,
    NO_NODE,
    ROOT,
    PartialTree,
    SplitSearch,
)
from puretree._engine.jit import helper
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles


@routine
def open_root(search: SplitSearch, tree: PartialTree) -> None:
    """Start a tree with no splits, whose root is open."""
    root = search.nodes[ROOT]
    root.key = mix(tree.seed, 0)
    root.left = NO_CHILD
    root.is_chosen = False
    root.low = -math.inf
    root.high = math.inf
    tree.n_splits = 0
    tree.open_nodes[0] = ROOT
    tree.n_open = 1
    search.n_frontier = 0
    search.insert_at = 0
    search.n_chosen = 0
    search.waiting = NO_NODE
    search.n_free = search.n_histograms
    for i in range(search.n_histograms):
        search.free[i] = i


@helper
def _offer(search: SplitSearch, at: int) -> None:
    """Put a searched leaf in the frontier, if it has a split."""
    if search.nodes[at].column == NO_COLUMN:
        return
    for i in range(search.n_frontier, search.insert_at, -1):
        search.frontier[i] = search.frontier[i - 1]
    search.frontier[search.insert_at] = at
    search.insert_at += 1
    search.n_frontier += 1


@helper
def _take(search: SplitSearch, place: int) -> int:
    """Take a leaf from the frontier, where its children will then belong."""
    at = search.frontier[place]
    search.n_frontier -= 1
    for i in range(place, search.n_frontier):
        search.frontier[i] = search.frontier[i + 1]
    search.insert_at = place
    search.nodes[at].is_chosen = True
    search.n_chosen += 1
    return at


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
def _has_all_its_leaves(search: SplitSearch) -> bool:
    return search.n_chosen + 1 >= search.rules.max_leaves


@helper
def _grow_best_first(search: SplitSearch, tree: PartialTree) -> None:
    """Split leaves until one's children have to be opened, or the tree is complete."""
    while not _has_all_its_leaves(search):
        if search.waiting != NO_NODE:
            _offer(search, search.nodes[search.waiting].left)
            _offer(search, search.nodes[search.waiting].left + 1)
        if search.n_frontier == 0:
            break
        search.waiting = _take(search, _leftmost_of_the_best(search))
        node = search.nodes[search.waiting]
        if node.left == NO_CHILD:  # or else looking ahead has made the split already
            make_split(search, tree, search.waiting)
        needs_histograms = children_may_split(search, node) and not node.has_searched_children
        if needs_histograms and not _has_all_its_leaves(search):
            open_smaller_child(search, tree, node)
            look_ahead(search, tree)
            return
    drop_unused_splits(search, tree)


@helper
def _grow_depth_first(search: SplitSearch, tree: PartialTree) -> None:
    """Split the latest leaves of the frontier, until enough nodes are open."""
    # Each open node will take one more histogram from the pool. Several are opened only while that
    # leaves the reserve, which is enough to finish any subtree one node at a time.
    max_open = max(min(search.max_open, search.n_free - search.reserve), 1)
    while search.n_frontier and tree.n_open < max_open:
        at = _take(search, search.n_frontier - 1)
        make_split(search, tree, at)
        if children_may_split(search, search.nodes[at]):
            open_smaller_child(search, tree, search.nodes[at])
        else:
            release_histogram(search, search.nodes[at])


@routine
def advance(search: SplitSearch, tree: PartialTree, histograms: Doubles) -> None:
    """Search the open nodes, given their histograms. Then split leaves until more are open."""
    n_searched = tree.n_open
    search_open_nodes(search, tree, histograms)
    if tree.open_nodes[0] == ROOT:
        _offer(search, ROOT)
    elif not search.rules.is_best_first:
        # The smaller child goes in last and is split first, which keeps few histograms waiting.
        for place in range(n_searched):
            _offer(search, sibling_of(tree.open_nodes[place]))
            _offer(search, tree.open_nodes[place])

    if search.rules.is_best_first:
        _grow_best_first(search, tree)
    else:
        _grow_depth_first(search, tree)
