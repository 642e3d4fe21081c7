"""Hierarchical shrinkage: each node's value leans towards its parent's."""

from typing import Any

import numpy as np

from puretree import checks, trampoline
from puretree.records.edit import with_root
from puretree.records.nodes import Branch, Leaf, Node
from puretree.records.tree import Tree
from puretree.splitting.monotone import constrained


def shrink(tree: Tree, strength: float) -> Tree:
    """The tree with each value moved towards its parent's, as if by ``strength`` more weight.

    From the top down, ``value = (weight * own + strength * parent) / (weight + strength)``. So a
    small leaf mostly follows its parent, and a large one keeps its own. Constraints still hold.

    >>> from puretree import grow, predict, regression
    >>> predict(shrink(grow(regression([[0], [1]], [0, 8])), 3), [[0], [1]]).tolist()
    [3.0, 5.0]
    """
    checks.instance("tree", tree, Tree, "Pass one tree, such as a member of an ensemble.")
    if checks.real("strength", strength, 0) == 0:
        return tree
    if isinstance(tree.root, Branch) and not tree.root.weight:
        raise ValueError(
            "The tree's nodes have no weight, as when they are written by hand, so nothing says "
            "how far to trust each. Give them weights with pt.refit."
        )
    return with_root(tree, shrunk(tree.root, strength, dict(tree.monotone)))


def shrunk(root: Node, strength: float, directions: dict[str, int]) -> Node:
    """``shrink`` on records, followed by any monotone constraints."""

    def leaning(node: Node, parent: Any) -> trampoline.Recursion[Node]:
        own: Any = np.array(node.value) if isinstance(node.value, tuple) else node.value
        share_of_parent = strength / (node.weight + strength) if strength else 0
        value = own + (parent - own) * share_of_parent
        if isinstance(node, Leaf):
            return Leaf(value, node.rows, node.weight)
        left = yield leaning(node.left, value)
        right = yield leaning(node.right, value)
        return Branch(node.split, left, right, value, node.rows, node.weight, node.gain)

    root = trampoline.run(leaning(root, root.value))
    return trampoline.run(constrained(root, directions)) if directions else root
