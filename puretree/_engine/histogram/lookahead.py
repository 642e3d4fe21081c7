"""Opening many nodes in one trip to the shards, under best-first growth.

Best-first growth can choose only one split before it needs another histogram, and on a cluster each
trip is slow. So it also makes the splits that it would choose next if the open nodes had none to
offer, and opens their children too. A tree then takes a trip for each level, and not for each
split. The choices themselves are the same, and splits that are never chosen are dropped at the end.
"""

from puretree._engine.histogram.nodes import children_may_split, make_split, open_smaller_child
from puretree._engine.histogram.state import (
    NO_CHILD,
    NO_COLUMN,
    ROOT,
    PartialTree,
    ShardRows,
    SplitSearch,
)
from puretree._engine.jit import helper
from puretree._engine.routines import routine
from puretree._engine.structs import Longs

_DROPPED = -1


@helper
def _take_the_best(search: SplitSearch, candidates: Longs, count: int) -> int:
    """Take the node with the largest decrease from a list, whose last then fills its place."""
    best = 0
    for i in range(count):
        if search.nodes[candidates[i]].decrease > search.nodes[candidates[best]].decrease:
            best = i
    at = candidates[best]
    candidates[best] = candidates[count - 1]
    return at


@routine
def look_ahead(search: SplitSearch, tree: PartialTree) -> None:
    """Go on with best-first growth on a copy of the frontier, and open what it would need."""
    if search.max_open == 1:
        return
    candidates = search.node_list
    count = search.n_frontier
    for i in range(count):
        candidates[i] = search.frontier[i]

    # The children of the last split would never be searched, so that one is left out.
    for _ in range(search.rules.max_leaves - search.n_chosen - 2):
        n_unchosen = tree.n_splits - search.n_chosen
        if count == 0 or tree.n_open == search.max_open or n_unchosen == search.spare_splits:
            return
        at = _take_the_best(search, candidates, count)
        count -= 1
        node = search.nodes[at]
        if node.left == NO_CHILD:
            make_split(search, tree, at)
            if children_may_split(search, node):
                open_smaller_child(search, tree, node)
            continue
        for child in (node.left, node.left + 1):
            if search.nodes[child].column != NO_COLUMN:
                candidates[count] = child
                count += 1


@helper
def _move_node(search: SplitSearch, source: int, target: int, lanes: int) -> None:
    """Move what a finished tree needs of a node, as a leaf until its own split is kept."""
    old = search.nodes[source]
    new = search.nodes[target]
    new.left = NO_CHILD
    new.is_chosen = old.is_chosen
    new.column = old.column
    new.cut = old.cut
    new.gain = old.gain
    for i in range(lanes):
        search.sums[target * lanes + i] = search.sums[source * lanes + i]


@routine
def drop_unused_splits(search: SplitSearch, tree: PartialTree) -> None:
    """Keep only the chosen splits, and number them and their children afresh, in the same order."""
    if tree.n_splits == search.n_chosen:
        return
    lanes = search.layout.lanes
    new_number = search.node_list
    for at in range(2 * tree.n_splits + 1):
        new_number[at] = ROOT if at == ROOT else _DROPPED

    kept = 0
    for number in range(tree.n_splits):
        old = tree.splits[number]
        parent = new_number[old.node]
        if parent == _DROPPED or not search.nodes[parent].is_chosen:
            continue
        new = tree.splits[kept]
        new.node = parent
        new.column = old.column
        new.cut = old.cut
        new.missing_left = old.missing_left
        new.unseen_left = old.unseen_left
        new.made_as = number
        search.nodes[parent].left = 2 * kept + 1
        for side in (1, 2):
            source = 2 * number + side
            target = 2 * kept + side
            new_number[source] = target
            _move_node(search, source, target, lanes)
        kept += 1
    tree.n_splits = kept


@helper
def renumber_spans(rows: ShardRows, tree: PartialTree) -> None:
    """A shard's side of ``drop_unused_splits``. A dropped split's rows are still all together."""
    kept = 0
    while kept < tree.n_splits and tree.splits[kept].made_as < rows.n_partitioned:
        split = tree.splits[kept]
        rows.spans[split.node].is_leaf = False
        for side in (1, 2):
            old = rows.spans[2 * split.made_as + side]
            new = rows.spans[2 * kept + side]
            new.start = old.start
            new.end = old.end
            new.out_of_bag_start = old.out_of_bag_start
            new.out_of_bag_end = old.out_of_bag_end
            new.is_leaf = True
        kept += 1
    rows.n_partitioned = kept
