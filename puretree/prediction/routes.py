"""Sending rows down trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import to_matrix
from puretree.kernels.choice import kernels_for
from puretree.kernels.layout import Routes
from puretree.records.table import LEAF, SUBSET, THRESHOLD, right_children, subtree_ends
from puretree.records.tree import Tree
from puretree.values import Array, remembered


def lay_out(trees: Sequence[Tree], votes: bool = False) -> Routes:
    """Trees end to end, as the kernels walk them. With ``votes`` a leaf is one-hot."""
    parts, nodes, leaves, keys = [], 0, 0, 0
    for tree in trees:
        table = tree.table
        leaf = table.kind == LEAF
        first_key = np.searchsorted(table.subsets, np.arange(len(table)) << 32)
        subset = table.kind == SUBSET
        subset &= np.diff(first_key, append=len(table.subsets)) > 0  # if empty, nothing goes left
        threshold = np.where(table.kind == THRESHOLD, table.threshold, -np.inf)
        values = table.value[leaf]
        parts.append(
            (
                np.array([nodes]),
                np.where(subset, first_key + keys, threshold),
                np.where(
                    leaf, leaves + leaf.cumsum() - 1, nodes + right_children(table.kind)
                ).astype(np.int32),
                np.where(leaf, -1, table.feature << 2 | subset << 1 | table.missing_left).astype(
                    np.int32
                ),
                table.subsets + (nodes << 32),
                np.eye(tree.outputs)[values.argmax(axis=1)] if votes else values,
            )
        )
        nodes, leaves, keys = nodes + len(table), leaves + len(values), keys + len(table.subsets)
    return Routes._make(map(np.concatenate, zip(*parts, strict=True)))


def routing_kernels(rows: int, trees: int) -> Any:
    return kernels_for("routing", rows * trees / 4)


def leaves_reached(tree: Tree, matrix: Array) -> Array:
    """The preorder position of each row's leaf."""
    routes = remembered(tree, "routes", lambda: lay_out([tree]))
    leaves: Array = routing_kernels(len(matrix), 1).route(routes, matrix)[0]
    return leaves


def rows_by_node(tree: Tree, data: Dataset) -> tuple[Array, Array, Array]:
    """The rows of positive weight in the order of their leaves, and each node's stretch of them."""
    live = np.flatnonzero(data.weights)
    leaves = leaves_reached(tree, to_matrix(data, tree.features))[live]
    before = np.r_[0, np.bincount(leaves, minlength=tree.n_nodes).cumsum()]
    sizes = before[subtree_ends(tree.table.kind)] - before[:-1]
    return live[np.argsort(leaves)].astype(np.int32), before[:-1], sizes
