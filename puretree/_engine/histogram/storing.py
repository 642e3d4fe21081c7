"""Writing a finished tree as a ``NodeTable``, with splits of the original columns."""

from puretree._engine.histogram.state import (
    MISSING_ONLY,
    NO_CHILD,
    ROOT,
    ROWS,
    WEIGHT,
    GrownTrees,
    PartialTree,
    SplitSearch,
    TreeSplit,
)
from puretree._engine.jit import helper
from puretree._engine.structs import Ints


@helper
def has_room(search: SplitSearch, tree: PartialTree, grown: GrownTrees) -> bool:
    """Whether the tree is sure to fit."""
    most_levels = 0
    for number in range(tree.n_splits):
        column = search.layout.columns[tree.splits[number].column]
        if column.is_category:
            most_levels += column.n_codes
    nodes_fit = grown.n_nodes + 2 * tree.n_splits + 1 <= grown.room_for_nodes
    return nodes_fit and grown.n_levels + most_levels <= grown.room_for_levels


@helper
def _first_code_on_the_right(offsets: Ints, n_codes: int, cut_offset: int) -> int:
    """A binary search among the bins of a number, whose offsets rise."""
    low = 1
    high = n_codes - 1
    while low < high:
        middle = (low + high) // 2
        if offsets[middle] < cut_offset:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _write_split(
    search: SplitSearch, tree: PartialTree, split: TreeSplit, grown: GrownTrees, position: int
) -> None:
    """Write a branch's split, for the node at this preorder ``position`` in the new tree."""
    i = grown.n_nodes + position
    column = search.layout.columns[split.column]
    offsets = tree.offsets + column.first_code
    cut_offset = (column.first_slot + split.cut) * search.layout.lanes
    is_mirrored = split.unseen_left != 0
    grown.feature[i] = split.column
    grown.missing_left[i] = (split.missing_left != 0) != is_mirrored
    if split.cut == MISSING_ONLY:
        grown.kind[i] = grown.is_missing_kind
    elif column.is_category:
        grown.kind[i] = grown.subset_kind
        # Every level is written and only those on the left are kept, which needs no branch.
        n_levels = grown.n_levels
        for level in range(column.n_codes - 2):
            grown.subsets[n_levels] = position << grown.level_bits | level
            n_levels += (offsets[level + 1] < cut_offset) != is_mirrored
        grown.n_levels = n_levels
    else:
        grown.kind[i] = grown.threshold_kind
        code = _first_code_on_the_right(offsets, column.n_codes, cut_offset)
        grown.threshold[i] = grown.edges[column.first_code + code]


@helper
def append_tree(search: SplitSearch, tree: PartialTree, grown: GrownTrees) -> None:
    """Append the nodes in preorder.

    A ``Subset`` sends an unseen level right. So a split that sends it left is mirrored.
    """
    outputs = search.layout.outputs
    n_nodes = 2 * tree.n_splits + 1
    stack = search.frontier  # which growth has finished with
    stack[0] = ROOT
    height = 1
    for position in range(n_nodes):
        height -= 1
        at = stack[height]
        node = search.nodes[at]
        sums = search.sums + at * search.layout.lanes

        i = grown.n_nodes + position
        grown.rows[i] = int(min(sums[ROWS], grown.max_rows))
        grown.weight[i] = sums[WEIGHT]
        for k in range(outputs):
            grown.value[i * outputs + k] = tree.values[at * outputs + k] + 0.0  # never -0.0
        grown.threshold[i] = 0.0
        if node.left == NO_CHILD:
            grown.kind[i] = grown.leaf_kind
            grown.feature[i] = 0
            grown.missing_left[i] = False
            grown.gain[i] = 0.0
            continue

        split = tree.splits[node.left // 2]
        _write_split(search, tree, split, grown, position)
        grown.gain[i] = node.gain
        right = node.left + 1
        stack[height] = node.left if split.unseen_left else right
        stack[height + 1] = right if split.unseen_left else node.left  # which is written next
        height += 2
    grown.n_nodes += n_nodes
