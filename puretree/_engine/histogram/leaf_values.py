"""The values of a finished tree, by the steps of ``boosting.round.fit_values``.

A child's number is higher than its parent's, so counting down visits children first.
"""

from puretree._engine.histogram.best_split import newton_step
from puretree._engine.histogram.nodes import clipped, parent_of, set_child_bounds
from puretree._engine.histogram.state import NO_CHILD, ROOT, WEIGHT, PartialTree, SplitSearch
from puretree._engine.jit import helper
from puretree._engine.structs import Doubles


@helper
def _n_nodes(tree: PartialTree) -> int:
    return 2 * tree.n_splits + 1


@helper
def include_out_of_bag(search: SplitSearch, tree: PartialTree, out_of_bag: Doubles) -> None:
    """Turn each node's sum of its in-bag rows into that of all its rows."""
    lanes = search.layout.lanes
    sums = search.sums
    for at in range(_n_nodes(tree) - 1, -1, -1):
        left = search.nodes[at].left
        for i in range(lanes):
            if left == NO_CHILD:
                sums[at * lanes + i] += out_of_bag[at * lanes + i]
            else:
                sums[at * lanes + i] = sums[left * lanes + i] + sums[(left + 1) * lanes + i]


@helper
def set_newton_values(search: SplitSearch, tree: PartialTree) -> None:
    outputs = search.layout.outputs
    for at in range(_n_nodes(tree)):
        sums = search.sums + at * search.layout.lanes
        for k in range(outputs):
            tree.values[at * outputs + k] = newton_step(search.rules, sums, k)


@helper
def set_searched_values(search: SplitSearch, tree: PartialTree, leaf_values: Doubles) -> None:
    """Give the leaves a line search's values, in their order, and a branch its children's mean."""
    outputs = search.layout.outputs
    lanes = search.layout.lanes
    values = tree.values
    leaf = tree.n_splits  # the number of the last one
    for at in range(_n_nodes(tree) - 1, -1, -1):
        left = search.nodes[at].left
        if left == NO_CHILD:
            for k in range(outputs):
                values[at * outputs + k] = leaf_values[leaf * outputs + k]
            leaf -= 1
            continue
        right = left + 1
        for k in range(outputs):
            of_left = values[left * outputs + k] * search.sums[left * lanes + WEIGHT]
            of_right = values[right * outputs + k] * search.sums[right * lanes + WEIGHT]
            values[at * outputs + k] = (of_left + of_right) / search.sums[at * lanes + WEIGHT]


@helper
def shift_root_to(search: SplitSearch, tree: PartialTree, root_value: Doubles) -> None:
    """Move every value by as much as gives the root this one."""
    outputs = search.layout.outputs
    for k in range(outputs):
        shift = root_value[k] - tree.values[ROOT * outputs + k]
        for at in range(_n_nodes(tree)):
            tree.values[at * outputs + k] += shift


@helper
def shrink(search: SplitSearch, tree: PartialTree) -> None:
    """Hierarchical shrinkage, from the top down, as in ``boosting.shrinking``."""
    outputs = search.layout.outputs
    prior_weight = search.rules.prior_weight
    for at in range(ROOT + 1, _n_nodes(tree)):
        own = tree.values + at * outputs
        of_parent = tree.values + parent_of(tree, at) * outputs
        share = prior_weight / (search.sums[at * search.layout.lanes + WEIGHT] + prior_weight)
        for k in range(outputs):
            own[k] += (of_parent[k] - own[k]) * share


@helper
def constrain(search: SplitSearch, tree: PartialTree) -> None:
    """Clip each value to the bounds that its ancestors set. A constrained tree has one output."""
    values = tree.values
    for at in range(_n_nodes(tree)):
        node = search.nodes[at]
        if node.left != NO_CHILD:
            set_child_bounds(search, node, values[node.left], values[node.left + 1])
        values[at] = clipped(values[at], node)
