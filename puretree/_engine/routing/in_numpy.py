"""Sending rows down trees in NumPy, for small jobs and where there is no compiler.

Whatever indexes an array is ``intp`` and every key is ``int64``, as 32-bit NumPy needs.
"""

import numpy as np

from puretree._engine.routing.layout import IS_SUBSET, MISSING_LEFT, Routes, Terms
from puretree.records.table import LEAF, SUBSET, THRESHOLD, NodeTable
from puretree.values import Array

_WALKERS = 2**13  # pairs of a row and a tree that take a step together
_STRIDE = 4  # steps between looks at which of them have arrived
_LEAVES_HELD = 2**22  # at a time, while summing
_ASKED_AT_ONCE = 2**16  # nodes and subset members; past this a walk costs less than asking all


def route(routes: Routes, matrix: Array) -> Array:
    """The number of the leaf that each row reaches in each tree: shape (trees, rows)."""
    (rows, width), trees = matrix.shape, len(routes.roots)
    if rows == 1 and len(routes.nodes) + len(routes.subsets) <= _ASKED_AT_ONCE:
        return _route_one(routes, matrix[0])[:, None]
    leaves = np.empty((trees, rows), np.intp)
    for start in range(0, rows, _WALKERS):
        block = matrix[start : start + _WALKERS]
        gaps, together = bool(np.isnan(block).any()), _WALKERS // len(block)
        for tree in range(0, trees, together):
            roots = routes.roots[tree : tree + together].astype(np.intp)
            first = np.tile(width * np.arange(len(block)), len(roots))
            found = _walk(routes, block.ravel(), first, roots.repeat(len(block)), gaps)
            leaves[tree : tree + together, start : start + _WALKERS] = found.reshape(len(roots), -1)
    return leaves


def accumulate(routes: Routes, terms: Terms, matrix: Array) -> Array:
    """Each row's sum of the terms, added in the order of the trees."""
    if len(matrix) == 1:
        parts = terms.values.take(route(routes, matrix)[:, 0], axis=0) * terms.weights[:, None]
        return np.bincount(terms.destinations, parts.ravel(), terms.width)[None]
    sums, outputs = np.zeros((len(matrix), terms.width)), terms.values.shape[1]
    rows = min(max(1, _LEAVES_HELD // len(routes.roots)), _WALKERS)
    for start in range(0, len(matrix), rows):
        block, leaves = sums[start : start + rows], route(routes, matrix[start : start + rows])
        for leaf, weight, slot in zip(leaves, terms.weights, terms.slots.tolist(), strict=True):
            block[:, slot : slot + outputs] += weight * terms.values.take(leaf, axis=0)
    return sums


def directions(table: NodeTable, matrix: Array) -> Array:
    """Whether each row would go left at each branch of one tree: shape (branches, rows)."""
    branches = (table.kind != LEAF).nonzero()[0]
    x, kind = matrix.T[table.feature[branches]], table.kind[branches]
    left = x < np.where(kind == THRESHOLD, table.threshold[branches], -np.inf)[:, None]
    if len(table.subsets):
        asked = kind == SUBSET
        left[asked] = _is_member(table.subsets, branches[asked, None], x[asked])
    return np.where(np.isnan(x), table.missing_left[branches, None], left)


def leaves_of_small_tree(table: NodeTable, matrix: Array) -> Array:
    """The preorder position of each row's leaf, by asking every branch about every row."""
    answers = list(directions(table, matrix))
    subtrees: list[Array | int] = []  # the leaves reached in each one that still lacks its parent
    for position, kind in reversed(list(enumerate(table.kind.tolist()))):
        if kind == LEAF:
            subtrees.append(position)
        elif len(subtrees) >= 2:
            subtrees.append(np.where(answers.pop(), subtrees.pop(), subtrees.pop()))
    if answers or len(subtrees) != 1:
        raise ValueError("These nodes are not one tree. Edit tree.root and use pt.with_root.")
    [leaves] = subtrees
    return np.full(len(matrix), leaves) if isinstance(leaves, int) else leaves


def _route_one(routes: Routes, row: Array) -> Array:
    """One row's leaves. NumPy's cost is in its calls, so every node is asked in a few of them."""
    asked = routes.questions
    doubled = np.concatenate([row, np.fmin(row, np.inf)])
    right = doubled.take(asked.cell) >= asked.threshold
    if len(asked.member_node):
        is_level = row.take(asked.member_column) == asked.member_level
        right[asked.member_node.compress(is_level)] = False
    following = asked.left + right
    node = routes.roots
    for _ in range(asked.depth):
        node = following[node]
    leaves: Array = asked.leaf[node]
    return leaves


def _walk(routes: Routes, cells: Array, first: Array, node: Array, gaps: bool) -> Array:
    """The leaves reached from ``node`` by the rows that start at ``cells[first]``."""
    reached, walker = np.empty_like(node), np.arange(len(node))
    while len(node):
        for _ in range(_STRIDE):
            here = routes.nodes.take(node)
            test = here["test"].astype(np.intp)
            x = cells.take(first + (test >> 2), mode="clip")  # a leaf's column is negative
            right = x >= here["threshold"]
            if len(routes.subsets):
                asked = (test & IS_SUBSET > 0).nonzero()[0]
                right[asked] = ~_is_member(routes.subsets, node.take(asked), x.take(asked))
            if gaps:
                missing = np.isnan(x).nonzero()[0]
                right[missing] = test.take(missing) & MISSING_LEFT == 0
            node = np.add(here["left"], right, dtype=np.intp)
        if test.min() < 0:
            reached[walker] = ~(test >> 2)
            moving = (test >= 0).nonzero()[0]
            node, first, walker = node.take(moving), first.take(moving), walker.take(moving)
    return reached


def _is_member(subsets: Array, node: Array, level: Array) -> Array:
    """Whether each level is in its node's subset. The answer for NaN means nothing."""
    keys = node.astype(np.int64, copy=False) << 32 | np.fmax(level, 0).astype(np.int64)
    found: Array = subsets.take(subsets.searchsorted(keys), mode="clip") == keys
    return found
