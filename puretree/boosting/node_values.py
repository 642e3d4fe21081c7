"""The same splits with new values: Newton's steps, a line search's, or values that are shifted."""

import attrs
import numpy as np

from puretree import trampoline
from puretree.boosting.line_search import Residuals
from puretree.data.dataset import Dataset, rows_at
from puretree.losses.loss import Loss
from puretree.records.nodes import Branch, Leaf, Node
from puretree.records.tree import fold
from puretree.splitting.region import Scoring
from puretree.splitting.splits import goes_left
from puretree.splitting.steps import leaf
from puretree.values import Array


def newton_values(root: Node, gradients: Dataset, criterion: Scoring) -> Node:
    """Each node with the step of the rows that reach it. A split that parts no rows is dropped."""

    def valued(node: Node, rows: Array) -> trampoline.Recursion[Node]:
        own = leaf(rows_at(gradients, rows), criterion)
        if isinstance(node, Leaf):
            return own
        is_left = goes_left(node.split, gradients)[rows]
        if is_left.all() or not is_left.any():
            only_child: Node = yield valued(node.left if is_left.all() else node.right, rows)
            return only_child
        left = yield valued(node.left, rows[is_left])
        right = yield valued(node.right, rows[~is_left])
        return Branch(node.split, left, right, own.value, own.rows, own.weight, node.gain)

    return trampoline.run(valued(root, np.arange(len(gradients))))


def line_search(root: Node, data: Dataset, residuals: Residuals, loss: Loss) -> Node:
    """Each leaf with the best constant for its residuals, and each branch with its leaves' mean."""

    def valued(node: Node, is_inside: Array) -> trampoline.Recursion[Node]:
        if isinstance(node, Leaf):
            return attrs.evolve(node, value=residuals.among(is_inside).best_steps(loss).squeeze())
        is_left = goes_left(node.split, data)
        left = yield valued(node.left, is_inside & is_left)
        right = yield valued(node.right, is_inside & ~is_left)
        return attrs.evolve(node, left=left, right=right, value=_mean_value(left, right))

    return trampoline.run(valued(root, np.ones(len(data), bool)))


def _mean_value(left: Node, right: Node) -> Array:
    weighted = np.multiply(left.value, left.weight) + np.multiply(right.value, right.weight)
    mean: Array = weighted / (left.weight + right.weight)
    return mean


def with_root_value(root: Node, value: Array) -> Node:
    """Every node moved by as much as gives the root this value."""
    shift = value.squeeze() - root.value

    def moved_leaf(node: Leaf) -> Node:
        return attrs.evolve(node, value=node.value + shift)

    def moved_branch(node: Branch, left: Node, right: Node) -> Node:
        return attrs.evolve(node, value=node.value + shift, left=left, right=right)

    return fold(root, moved_leaf, moved_branch)
