"""The textbook's two recursions, which define the trees and predictions that the engine finds."""

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

import attrs

from puretree import checks, trampoline
from puretree.data.dataset import Dataset
from puretree.interrupts import stop_if_called_off
from puretree.records.nodes import Leaf, Node, Prediction, Split
from puretree.records.tree import Tree
from puretree.splitting.chance import child_keys, column_samples, root_key
from puretree.splitting.choosing import choose
from puretree.splitting.monotone import UNBOUNDED, Bounds, direction_of, directions_of
from puretree.splitting.options import GrowthOptions, Options
from puretree.splitting.planting import from_root
from puretree.splitting.region import Region, RoundedOnce, Scoring, for_whole_tree, region_of
from puretree.splitting.splits import goes_left
from puretree.splitting.steps import branch, gain, leaf, partition

CLOSE = 2.0**-30  # two decreases this close, relatively, differ only by rounding


@attrs.frozen(eq=False)
class _PendingNode:
    """A node that is yet to be built: its rows, and where it is in the tree."""

    region: Region
    depth: int
    key: int  # the seed of its random draws
    bounds: Bounds


class _ProposedSplit(NamedTuple):
    """A node's best split, and the children that it would make."""

    split: Split
    decrease: float  # the gain, times the node's share of the weight
    left: _PendingNode
    right: _PendingNode


def grow(
    data: Dataset, *, criterion: Scoring = None, seed: int = 0, **given: Unpack[GrowthOptions]
) -> Tree:
    """The tree that ``puretree.grow`` returns for the same arguments, found one node at a time."""
    options = Options(**given)
    scoring = for_whole_tree(data, criterion)
    criterion = scoring.criterion if isinstance(scoring, RoundedOnce) else scoring
    monotone = directions_of(options.monotone, data, criterion)
    all_rows = leaf(data, scoring)
    leaf_rows = options.leaf_rows(all_rows.rows)
    split_rows = options.split_rows(all_rows.rows)
    options = attrs.evolve(options, min_samples_leaf=leaf_rows, monotone=monotone)
    sample_size = options.columns_to_draw(len(data.features), checks.whole("seed", seed, 0))

    def best_split(node: _PendingNode) -> Split | None:
        """The best split in the first sample of columns that has one."""
        for columns in column_samples(node.key, len(data.features), sample_size):
            split = choose(node.region, columns, options, node.bounds)
            if split is not None:
                return split
        return None

    def propose(node: _PendingNode) -> _ProposedSplit | None:
        """How the node would be split, or ``None`` if it has to be a leaf."""
        stop_if_called_off()
        region = node.region
        own = region.leaf
        if node.depth >= options.depth() or own.rows < split_rows:
            return None
        split = best_split(node)
        if split is None:
            return None
        decrease = gain(region, region.data, split) * (own.weight / all_rows.weight)
        least = options.min_impurity_decrease
        if least and decrease < least * (1 - CLOSE):
            return None

        left_rows, right_rows = (region_of(part, scoring) for part in partition(region.data, split))
        left_key, right_key = child_keys(node.key)
        left_bounds = right_bounds = node.bounds
        if direction := direction_of(split, monotone):
            left_bounds, right_bounds = node.bounds.for_children(
                direction, left_rows.leaf, right_rows.leaf
            )
        left = _PendingNode(left_rows, node.depth + 1, left_key, left_bounds)
        right = _PendingNode(right_rows, node.depth + 1, right_key, right_bounds)
        return _ProposedSplit(split, decrease, left, right)

    def build(node: _PendingNode) -> trampoline.Recursion[Node]:
        proposal = split_for(node)
        if proposal is None:
            return node.bounds.clip(node.region.leaf)
        left = yield build(proposal.left)
        right = yield build(proposal.right)
        return node.bounds.clip(branch(node.region, node.region.data, proposal.split, left, right))

    root = _PendingNode(region_of(data, scoring), 0, root_key(seed), UNBOUNDED)
    leaves = options.leaves()
    split_for = propose if leaves is None else _best_first(root, propose, leaves).get
    tree = from_root(trampoline.run(build(root)), data, criterion=criterion)
    return attrs.evolve(tree, monotone=monotone)


def _best_first(
    root: _PendingNode, propose: Callable[[_PendingNode], _ProposedSplit | None], leaves: int
) -> dict[_PendingNode, _ProposedSplit]:
    """The splits that make this many leaves: the largest decrease first, then the leftmost."""

    def splittable(*nodes: _PendingNode) -> list[tuple[_PendingNode, _ProposedSplit]]:
        proposals = [(node, propose(node)) for node in nodes]
        return [(node, proposal) for node, proposal in proposals if proposal is not None]

    accepted: dict[_PendingNode, _ProposedSplit] = {}
    frontier = splittable(root)  # from left to right
    while frontier and len(accepted) < leaves - 1:
        decreases = [max(proposal.decrease, 0) for _, proposal in frontier]
        enough = max(decreases) * (1 - CLOSE)
        first = next(i for i, decrease in enumerate(decreases) if decrease >= enough)
        node, proposal = frontier[first]
        accepted[node] = proposal
        frontier[first : first + 1] = splittable(proposal.left, proposal.right)
    return accepted


def predict(node: Node, row: Any) -> Prediction:
    """The value of the leaf that one row reaches.

    >>> from puretree import Branch, Threshold
    >>> predict(Branch(Threshold("age", 30), Leaf(1.0), Leaf(2.0)), {"age": 45})
    2.0
    """
    if isinstance(node, Leaf):
        return node.value
    [left] = goes_left(node.split, row)
    return predict(node.left if left else node.right, row)
