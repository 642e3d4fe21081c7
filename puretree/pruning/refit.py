"""The same splits with fresh numbers."""

import attrs
import numpy as np

from puretree import trampoline
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion, stored_name
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset, columns_at, rows_at
from puretree.pruning.held_out import send_down
from puretree.records.edit import as_tree
from puretree.records.nodes import Branch, Leaf, Node, Prediction
from puretree.records.schema import in_order
from puretree.records.tabulation import tabulate
from puretree.records.tree import Tree
from puretree.scoring import class_positions
from puretree.splitting.monotone import Monotone, constrained, directions_of
from puretree.splitting.region import for_whole_tree, region_of


def refit(
    tree: Tree, data: Dataset, *, criterion: CriterionLike = None, monotone: Monotone = None
) -> Tree:
    """The tree's splits with the values, rows, weights and gains of ``data``.

    A node that no row reaches takes its parent's value, and a split that the criterion forbids on
    these rows becomes a leaf. ``monotone`` bounds the new values as ``grow`` does.
    """
    data = _with_classes_of(as_tree(tree), as_dataset(data))
    criterion = _criterion_for(tree, data, criterion)
    scoring, reaching = for_whole_tree(data, criterion), send_down(tree, data).rows
    targets = columns_at(data, [0])  # the rows are routed already, so their columns can go

    def renewed(node: Node, inherited: Prediction) -> trampoline.Recursion[Node]:
        rows = reaching(node)  # the left child's come first
        region = region_of(rows_at(targets, rows), scoring) if len(rows) else None
        own = region.leaf if region else Leaf(inherited)
        if isinstance(node, Leaf):
            return own
        gain = region.gain_of(np.arange(len(rows)) < len(reaching(node.left))) if region else 0.0
        if gain == -np.inf:
            return own
        left = yield renewed(node.left, own.value)
        right = yield renewed(node.right, own.value)
        return Branch(node.split, left, right, own.value, own.rows, own.weight, gain)

    root = trampoline.run(renewed(tree.root, tree.root.value))
    if directions := directions_of(monotone, data, criterion):
        root = trampoline.run(constrained(root, directions))
    table = tabulate(root, tree.features, np.size(root.value), proportions=False)
    custom_value, name = criterion.value is not None, stored_name(criterion)
    return Tree(tree.features, data.classes, name, table, custom_value, data.target_names)


def _with_classes_of(tree: Tree, data: Dataset) -> Dataset:
    """The data, with any classes that only the tree has."""
    if tree.classes is None or data.classes is None or tree.classes == data.classes:
        return data
    class_positions(tree.classes, data)  # refuses labels that are written another way
    classes = in_order([*tree.classes, *data.classes])
    return attrs.evolve(data, classes=classes, targets=class_positions(classes, data))


def _criterion_for(tree: Tree, data: Dataset, criterion: CriterionLike) -> Criterion:
    if criterion is None and (tree.classes is None) == (data.classes is None):
        if tree.criterion not in BUILT_IN:
            raise ValueError(
                f"The tree was grown with {tree.criterion!r}, and keeps only that name. "
                "Pass the criterion itself as criterion=."
            )
        return BUILT_IN[tree.criterion]
    return as_criterion(criterion, data.classes is not None)
