"""Sending rows down trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import to_matrix
from puretree.kernels.choice import kernels_for
from puretree.kernels.layout import ITEM, NODE, Routes
from puretree.records.table import LEAF, THRESHOLD, right_children, subtree_ends
from puretree.records.tree import Tree
from puretree.values import Array, remembered


def lay_out(trees: Sequence[Tree], votes: bool = False) -> Routes:
    """Trees end to end, as the kernels walk them. With ``votes`` a leaf is one-hot."""
    roots = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    nodes, subsets, values = np.empty(roots[-1], NODE), [], []
    leaves = keys = 0
    for tree, root in zip(trees, roots.tolist(), strict=False):
        table, leaf = tree.table, tree.table.kind == LEAF
        branches = np.flatnonzero(~leaf)
        place = np.full(len(table), root)
        place[branches + 1] = root + 1 + 2 * np.arange(len(branches))
        place[right_children(table.kind)[branches]] = place[branches + 1] + 1
        subsets.append(np.sort(place[table.subsets >> 32] << 32 | table.subsets & ITEM))
        size = np.bincount(table.subsets >> 32, minlength=len(table))
        where = size << 32 | keys + np.searchsorted(subsets[-1], place << 32)
        # Nothing is below -inf, as IsMissing and an empty Subset need.
        threshold = np.where(
            table.kind == THRESHOLD, table.threshold, np.where(leaf, np.nan, -np.inf)
        )
        feature = np.where(leaf, ~(leaves + leaf.cumsum() - 1), table.feature)
        nodes["threshold"][place] = np.where(size > 0, where.view(float), threshold)
        nodes["left"][place] = np.where(leaf, place, np.roll(place, -1))
        nodes["test"][place] = feature << 2 | (size > 0) << 1 | table.missing_left | leaf
        own = table.value[leaf]
        values.append(np.eye(tree.outputs)[own.argmax(axis=1)] if votes else own)
        leaves, keys = leaves + len(own), keys + len(table.subsets)
    return Routes(roots[:-1], nodes, np.concatenate(subsets), np.concatenate(values))


def routing_kernels(rows: int, trees: int) -> Any:
    return kernels_for("routing", rows * trees / 4)


def leaves_reached(tree: Tree, matrix: Array) -> Array:
    """The preorder position of each row's leaf."""
    routes = remembered(tree, "routes", lambda: lay_out([tree]))
    places = remembered(tree, "leaves", lambda: np.flatnonzero(tree.table.kind == LEAF))
    leaves: Array = places.take(routing_kernels(len(matrix), 1).route(routes, matrix)[0])
    return leaves


def rows_by_node(tree: Tree, data: Dataset) -> tuple[Array, Array, Array]:
    """The rows of positive weight in the order of their leaves, and each node's stretch of them."""
    live = np.flatnonzero(data.weights)
    leaves = leaves_reached(tree, to_matrix(data, tree.features))[live]
    before = np.r_[0, np.bincount(leaves, minlength=tree.n_nodes).cumsum()]
    sizes = before[subtree_ends(tree.table.kind)] - before[:-1]
    return live[np.argsort(leaves)].astype(np.int32), before[:-1], sizes
