"""Trees laid end to end, in the form that both the NumPy and the compiled routing walk."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from puretree.records.schema import Feature
from puretree.records.table import LEAF, THRESHOLD, right_children
from puretree.records.tree import Tree
from puretree.values import Array

# A mask has a bit for each of the first levels, one that stays clear for all later ones, and one
# for missing values. A subset with any later level is searched for among the members instead.
LATER = 62
MISSING = 63

# For the kernels a node takes 16 bytes, since a step mostly waits for memory. ``test`` is
# ``column << FLAG_BITS | flags``. The bits of a subset's ``threshold`` hold its MASK, or for a
# SEARCH ``how many << 32 | where the first is``.
NODE = np.dtype([("threshold", np.float64), ("right", np.int32), ("test", np.int32)])
MISSING_LEFT = 1
MASK = 2
SEARCH = 4
FLAG_BITS = 3

_SHALLOW = 8  # trees up to this depth are walked to the bottom in one stride
_STRIDE = 4  # for deeper ones


@attrs.frozen(eq=False)
class Routes:
    """The nodes of some trees in preorder, so that a branch's left child is the next node.

    No row goes left at a leaf, whose right child is itself. A row that has arrived can therefore
    take further steps, and stay where it is.
    """

    columns: int  # in the rows that the trees read
    roots: Array
    right: Array
    column: Array
    threshold: Array  # -inf where there is none, since no value is below that
    mask: Array  # of what else goes left
    has_subsets: bool
    is_searched: Array
    members: Array  # ``node * levels + level`` for those, sorted; and then NaN
    levels: float  # more than any column has, but few enough for the members to be exact

    def are_plain(self, matrix: Array) -> bool:
        """Whether thresholds alone decide the way of these rows."""
        return not self.has_subsets and not np.isnan(matrix.min(initial=0))

    def _depth_up_to(self, most: int) -> int:
        nodes = self.roots
        depth = 0
        while depth < most and len(branches := nodes[self.right[nodes] != nodes]):
            nodes = np.concatenate([branches + 1, self.right[branches]])
            depth = depth + 1
        return depth

    @cached_property
    def depth(self) -> int:
        return self._depth_up_to(len(self.right))

    @cached_property
    def stride(self) -> int:
        """How many steps to take between looks at which rows have arrived."""
        depth = self._depth_up_to(_SHALLOW + 1)
        return depth if depth <= _SHALLOW else _STRIDE

    @cached_property
    def children(self) -> Array:
        """Each node's right child and then its left, so that NumPy chooses by an index."""
        return np.column_stack([self.right, np.arange(1, len(self.right) + 1)]).ravel()

    @cached_property
    def packed(self) -> Array:
        """Each node as a ``NODE``."""
        owners = (self.members[:-1] // self.levels).astype(np.intp)
        searched, first, count = np.unique(owners, return_index=True, return_counts=True)
        bits = self.mask & ~np.left_shift(1, MISSING)
        flags = np.where(self.is_searched, SEARCH, MASK * (bits != 0)) | (self.mask < 0)
        bits[searched] = count << 32 | first
        nodes = np.empty(len(self.right), NODE)
        nodes["threshold"] = np.where(bits != 0, bits.view(np.float64), self.threshold)
        nodes["right"] = self.right
        nodes["test"] = self.column << FLAG_BITS | flags
        return nodes


@attrs.frozen(eq=False)
class Sums:
    """A row that ends at ``node`` in tree ``t`` adds ``values[node]`` to scores ``slots[t]``."""

    values: Array
    slots: Array
    width: int


def lay_out(trees: Sequence[Tree], features: tuple[Feature, ...]) -> Routes:
    """Routes for rows laid out for ``features``, which include each tree's columns and levels."""
    tables = [tree.table for tree in trees]
    sizes = np.array([len(table) for table in tables])
    roots = sizes.cumsum() - sizes
    kind = np.concatenate([table.kind for table in tables])
    # Under a chain of branches the trees are one, which spares some calls for each of thousands.
    chain = len(trees) - 1
    right = right_children(np.concatenate([np.full(chain, THRESHOLD, kind.dtype), kind]))
    columns, subsets = zip(*(_translated(tree, features) for tree in trees), strict=True)
    owner, level = np.divmod(np.concatenate(subsets), 2**32)
    owner += roots.repeat([len(own) for own in subsets])
    thresholds = np.concatenate([table.threshold for table in tables])
    missing_left = np.concatenate([table.missing_left for table in tables]) & (kind != LEAF)
    mask = missing_left.astype(np.int64) << MISSING
    is_searched = np.zeros(len(kind), bool)
    is_searched[owner[level >= LATER]] = True
    searched = is_searched[owner]
    levels = float(2**52 // len(kind))
    np.add.at(mask, owner[~searched], 1 << level[~searched])
    return Routes(
        columns=len(features),
        roots=roots,
        right=right[chain:] - chain,
        column=np.concatenate(columns, dtype=np.intp) * (kind != LEAF),
        threshold=np.where(kind == THRESHOLD, thresholds, -np.inf),
        mask=mask,
        has_subsets=bool(len(owner)),
        is_searched=is_searched,
        members=np.concatenate([owner[searched] * levels + level[searched], [np.nan]]),
        levels=levels,
    )


def _translated(tree: Tree, features: tuple[Feature, ...]) -> tuple[Array, Array]:
    """The table's ``feature`` and ``subsets``, as ``features`` number the columns and levels."""
    table = tree.table
    if len(table) == 1 or tree.reads(features):
        return table.feature, table.subsets
    place = {feature.name: j for j, feature in enumerate(features)}
    column = np.array([place[feature.name] for feature in tree.features])
    own = tree.features
    theirs = [features[j] for j in column]
    owner, level = np.divmod(table.subsets, 2**32)
    members = zip(table.feature[owner].tolist(), level.tolist(), strict=True)
    level = np.array([theirs[j].positions[own[j].levels[i]] for j, i in members], np.int64)
    return column[table.feature], np.sort(owner << 32 | level)
