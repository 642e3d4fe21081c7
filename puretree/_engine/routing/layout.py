"""Trees laid end to end, in the form that both the NumPy and the compiled routing walk."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from puretree.records.schema import Feature
from puretree.records.table import LEAF, THRESHOLD, right_children
from puretree.records.tree import Tree
from puretree.values import Array

# A node takes 16 bytes, so that two siblings come from memory together. ``left`` is the left
# child, and the right child is next to it. ``test`` is ``column << 2 | flags``.
#
# A subset's levels are sorted keys, ``node << 32 | level``, and the bits of its ``threshold`` hold
# ``how many << 32 | where the first is``.
#
# A leaf has ``~number`` for a column, NaN for a threshold and itself for a left child, so a row
# that has arrived can take further steps and stay where it is.
NODE = np.dtype([("threshold", np.float64), ("left", np.int32), ("test", np.int32)])
MISSING_LEFT, IS_SUBSET = 1, 2  # the flags
LOW_HALF = 0xFFFFFFFF


@attrs.frozen(eq=False)
class Questions:
    """Every node's test as plain columns, for asking them all of one row at once.

    A row is given twice over: as it is, then with infinity for NaN. Since a row goes right when
    ``x >= threshold``, a node sends missing values left or right by which copy it reads.
    """

    cell: Array  # where each node looks in the doubled row
    threshold: Array  # -inf for a subset, whose members are then turned back to the left
    left: Array
    leaf: Array  # each leaf's number
    member_node: Array  # with the next two, an entry for each level of each subset
    member_column: Array
    member_level: Array
    depth: int


@attrs.frozen(eq=False)
class Routes:
    """Trees that read rows of ``columns`` values. Their leaves are numbered from 0 throughout."""

    columns: int
    roots: Array
    nodes: Array
    subsets: Array
    positions: Array  # each leaf's place in the preorder of its own tree

    @cached_property
    def questions(self) -> Questions:
        test, left = self.nodes["test"].astype(np.intp), self.nodes["left"].astype(np.intp)
        column = np.maximum(test >> 2, 0)
        member_node = (self.subsets >> 32).astype(np.intp)
        depth, generation = 0, self.roots
        while len(branches := generation[test[generation] >= 0]):
            depth, generation = depth + 1, np.concatenate([left[branches], left[branches] + 1])
        return Questions(
            cell=np.where(test & MISSING_LEFT, column, column + self.columns),
            threshold=np.where(test & IS_SUBSET, -np.inf, self.nodes["threshold"]),
            left=left,
            leaf=~(test >> 2),
            member_node=member_node,
            member_column=column[member_node],
            member_level=(self.subsets & LOW_HALF).astype(float),
            depth=depth,
        )


@attrs.frozen(eq=False)
class Terms:
    """A sum over trees: tree ``t`` adds ``weights[t] * values[leaf]`` from column ``slots[t]``."""

    values: Array
    weights: Array
    slots: Array
    width: int

    @cached_property
    def destinations(self) -> Array:
        """The column of the sum for each output of each tree."""
        return np.add.outer(self.slots, np.arange(self.values.shape[1])).astype(np.intp).ravel()


def lay_out(trees: Sequence[Tree], features: tuple[Feature, ...]) -> Routes:
    """Routes for rows laid out for ``features``, which include each tree's columns and levels."""
    starts = np.cumsum([0, *(tree.n_nodes for tree in trees)], dtype=np.int64)
    nodes = np.empty(starts[-1], NODE)
    subsets, positions = [], []
    leaves_before = keys_before = 0
    for tree, root in zip(trees, starts.tolist(), strict=False):
        table = tree.table
        is_leaf = table.kind == LEAF
        leaves, branches = is_leaf.nonzero()[0], (~is_leaf).nonzero()[0]
        right = right_children(table.kind)[branches]
        column, owner, level = _translated(tree, features)

        # The root comes first, and then the two children of each branch in turn.
        left_child = np.arange(root + 1, root + len(table), 2, dtype=np.int64)
        place = np.full(len(table), root, np.int64)
        place[branches + 1] = left_child
        place[right] = left_child + 1

        # No value is below -inf, as IsMissing and an empty Subset need.
        threshold = np.where(table.kind == THRESHOLD, table.threshold, -np.inf)
        threshold[leaves] = np.nan
        test = column << 2 | table.missing_left
        test[leaves] = ~np.arange(leaves_before, leaves_before + len(leaves)) << 2 | MISSING_LEFT
        keys = np.sort(place[owner] << 32 | level)
        if len(keys):
            sizes = np.bincount(owner).astype(np.int64)
            having = sizes.nonzero()[0]
            first = keys_before + keys.searchsorted(place[having] << 32)
            threshold[having] = (sizes[having] << 32 | first).view(np.float64)
            test[having] |= IS_SUBSET

        nodes["threshold"][place] = threshold
        nodes["test"][place] = test
        nodes["left"][place[leaves]] = place[leaves]
        nodes["left"][place[branches]] = left_child
        subsets.append(keys)
        positions.append(leaves)
        leaves_before, keys_before = leaves_before + len(leaves), keys_before + len(keys)
    return Routes(
        len(features), starts[:-1], nodes, np.concatenate(subsets), np.concatenate(positions)
    )


def _translated(tree: Tree, features: tuple[Feature, ...]) -> tuple[Array, Array, Array]:
    """Each node's column, and each subset member's node and level, as ``features`` number them."""
    table = tree.table
    owner, level = (table.subsets >> 32).astype(np.intp), table.subsets & LOW_HALF
    if tree.features == features:
        return table.feature, owner, level
    place = {feature.name: j for j, feature in enumerate(features)}
    column = np.array([place[feature.name] for feature in tree.features], np.int32)
    own, theirs = tree.features, [features[j] for j in column]
    members = zip(table.feature[owner].tolist(), level.tolist(), strict=True)
    level = np.array([theirs[j].positions[own[j].levels[i]] for j, i in members], np.int64)
    return column[table.feature], owner, level
