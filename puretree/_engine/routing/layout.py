"""Trees laid end to end, in the form that both the NumPy and the compiled routing walk."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from puretree.records.schema import Feature
from puretree.records.table import LEAF, LEVEL_BITS, THRESHOLD, right_children
from puretree.records.tree import Tree
from puretree.values import Array

# A node's mask has a bit for each of the first levels, one that stays clear for all later ones, and
# one for missing values. A subset with any later level is searched for among the members instead.
LATER_LEVELS_BIT = 62
MISSING_BIT = 63

# For the kernels a node takes 16 bytes, since a step mostly waits for memory. ``test`` is
# ``column << FLAG_BITS | flags``. A subset has no threshold, so it uses that field's bits.
NODE = np.dtype([("threshold", np.float64), ("right", np.int32), ("test", np.int32)])
FLAG_BITS = 3
MISSING_LEFT = 1
HAS_MASK = 2  # the threshold's bits are the mask
IS_SEARCHED = 4  # they are ``number of members << COUNT_SHIFT | index of the first``
COUNT_SHIFT = 32

MAX_BIT_LEAVES = 256  # in a tree that is scored by bits, so that a leaf's number fits in a byte

_SHALLOW = 8  # trees up to this depth are walked to the bottom in one stride
_STRIDE = 4  # for deeper ones
_EXACT_INTEGERS = 2**52  # a double holds every whole number up to here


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
    mask: Array  # the levels that go left, and whether missing values do
    has_subsets: bool
    is_searched: Array  # whether a node's subset is in ``members``, and not in its mask
    members: Array  # ``node * levels + level`` for each level of those, sorted; and then NaN
    levels: float  # more than any column has, but few enough for the members to be exact

    def are_plain(self, matrix: Array) -> bool:
        """Whether thresholds alone decide the way of these rows."""
        return not self.has_subsets and not np.isnan(matrix.min(initial=0))

    def subset_members(self) -> tuple[Array, Array]:
        """Each level that goes left at a node, as the nodes and the levels."""
        [masked] = (self.mask << 1).nonzero()  # the shift drops MISSING_BIT
        which, levels = (self.mask[masked, None] >> np.arange(LATER_LEVELS_BIT) & 1).nonzero()
        owners, searched_levels = np.divmod(self.members[:-1].astype(np.int64), int(self.levels))
        return np.append(masked[which], owners), np.append(levels, searched_levels)

    @cached_property
    def most_leaves(self) -> int:
        """In any one tree."""
        return int(np.diff(self.roots, append=len(self.right)).max() + 1) // 2

    def _depth_up_to(self, most: int) -> int:
        nodes = self.roots
        depth = 0
        while depth < most:
            branches = nodes[self.right[nodes] != nodes]
            if not len(branches):
                break
            nodes = np.concatenate([branches + 1, self.right[branches]])
            depth += 1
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
        bits = self.mask & ~np.left_shift(1, MISSING_BIT)
        flags = np.where(self.is_searched, IS_SEARCHED, np.where(bits != 0, HAS_MASK, 0))
        flags[self.mask < 0] |= MISSING_LEFT  # MISSING_BIT is the sign bit
        bits[searched] = (count << COUNT_SHIFT) | first

        nodes = np.empty(len(self.right), NODE)
        nodes["threshold"] = np.where(bits != 0, bits.view(np.float64), self.threshold)
        nodes["right"] = self.right
        nodes["test"] = (self.column << FLAG_BITS) | flags
        return nodes


@attrs.frozen(eq=False)
class LeafValues:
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

    # A chain of branches in front joins the trees into one, so one call serves thousands of them.
    chain = len(trees) - 1
    right = right_children(np.concatenate([np.full(chain, THRESHOLD, kind.dtype), kind]))

    columns, subsets = zip(*(_translated(tree, features) for tree in trees), strict=True)
    owner, level = np.divmod(np.concatenate(subsets), 2**LEVEL_BITS)
    owner += roots.repeat([len(own) for own in subsets])
    thresholds = np.concatenate([table.threshold for table in tables])
    missing_left = np.concatenate([table.missing_left for table in tables]) & (kind != LEAF)

    mask = missing_left.astype(np.int64) << MISSING_BIT
    is_searched = np.zeros(len(kind), bool)
    is_searched[owner[level >= LATER_LEVELS_BIT]] = True
    searched = is_searched[owner]
    levels = float(_EXACT_INTEGERS // len(kind))
    np.add.at(mask, owner[~searched], 1 << level[~searched])
    return Routes(
        columns=len(features),
        roots=roots,
        right=right[chain:] - chain,
        column=np.where(kind == LEAF, 0, np.concatenate(columns, dtype=np.intp)),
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
    column = np.array([place[feature.name] for feature in tree.all_features])
    own = tree.all_features
    theirs = [features[j] for j in column]
    owner, level = np.divmod(table.subsets, 2**LEVEL_BITS)
    members = zip(table.feature[owner].tolist(), level.tolist(), strict=True)
    level = np.array([theirs[j].positions[own[j].levels[i]] for j, i in members], np.int64)
    return column[table.feature], np.sort((owner << LEVEL_BITS) | level)
