"""A tree's nodes as read-only columns in preorder: what a ``Tree`` holds inside."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from puretree.values import Array, Value, integers, longs, read_only, unchecked

LEAF, THRESHOLD, SUBSET, IS_MISSING = range(4)
MAX_ROWS = 2**31 - 1
LEVEL_BITS = 32  # a key in ``NodeTable.subsets`` has a level in these low bits, and a node above
_SUM_TOLERANCE = 1e-6  # how far from 1 class proportions may add up to
_DAMAGED = "These columns are not the nodes of one tree. Edit tree.root and use pt.with_root."


def _bytes(values: Any) -> Array:
    return read_only(values, np.int8)


def _flags(values: Any) -> Array:
    return read_only(values, np.bool_)


def _floats(values: Any) -> Array:
    """Adding zero turns -0.0 into 0.0: they are equal, so their bytes must be too."""
    return read_only(np.asarray(values, np.float64) + 0.0)


@attrs.frozen(eq=False, repr=False)
class NodeTable(Value):
    """One entry a node. A branch's left child is the next node; an unused field holds zero."""

    kind: Array = attrs.field(converter=_bytes)
    feature: Array = attrs.field(converter=integers)  # a position in the tree's features
    threshold: Array = attrs.field(converter=_floats)
    missing_left: Array = attrs.field(converter=_flags)
    value: Array = attrs.field(converter=_floats)  # (nodes, outputs)
    rows: Array = attrs.field(converter=integers)
    weight: Array = attrs.field(converter=_floats)
    gain: Array = attrs.field(converter=_floats)
    # Not one a node: sorted keys ``node << LEVEL_BITS | level``, one for each level that goes left.
    subsets: Array = attrs.field(converter=longs)

    def __attrs_post_init__(self) -> None:
        columns = (self.feature, self.threshold, self.missing_left, self.rows, self.weight)
        lengths = {len(self.kind), len(self.value), len(self.gain), *map(len, columns)}
        if len(lengths) > 1 or self.value.ndim != 2:
            raise ValueError(_DAMAGED)

    def __len__(self) -> int:
        return len(self.kind)


def table_of_copies(*columns: Array) -> NodeTable:
    """An unchecked table of read-only copies of the columns.

    It is for the engine, whose columns have the right types and lengths, and no negative zero.
    """
    return unchecked(NodeTable, [np.ndarray(c.shape, c.dtype, c.tobytes()) for c in columns])


def pack_subsets(subsets: Mapping[int, Iterable[int]]) -> list[int]:
    """``NodeTable.subsets``, from the positions of the levels that go left at each node."""
    return sorted(
        node << LEVEL_BITS | level for node, levels in subsets.items() for level in levels
    )


def subset_at(table: NodeTable, node: int) -> list[int]:
    """The positions of the levels that go left at a node."""
    keys = table.subsets
    first = node << LEVEL_BITS
    own = keys[keys.searchsorted(first) : keys.searchsorted(first + (1 << LEVEL_BITS))]
    return [key - first for key in own.tolist()]


def unpack_subsets(table: NodeTable) -> dict[int, list[int]]:
    """The same for each node with a subset, in preorder."""
    return {node: subset_at(table, node) for node in np.flatnonzero(table.kind == SUBSET).tolist()}


def columns_split(table: NodeTable) -> frozenset[int]:
    """The positions of the columns that some split tests."""
    columns = table.feature[table.kind.nonzero()]
    return frozenset(np.bincount(columns).nonzero()[0].tolist())


def not_proportions(value: Array) -> Array:
    """Whether each node's value fails to be class proportions, beyond rounding."""
    total = value.clip(0, 2).sum(axis=1)  # clipped so that the sum can't overflow
    bad: Array = (value < 0).any(axis=1) | (np.abs(total - 1) > _SUM_TOLERANCE)
    return bad


def _by_stack_height(kind: Array) -> Array:
    """The nodes, stably sorted by the height of a preorder walk's stack when it reaches them.

    A branch adds one to the stack, and its left subtree takes that off again. So among the nodes
    of one height, each branch is followed by its right child.
    """
    step = np.where(kind == LEAF, -1, 1)
    after = 1 + step.cumsum()
    # The stack must empty at the last node and no sooner: the engine doesn't check children.
    if after[-1] or not after[:-1].all():
        raise ValueError(_DAMAGED)
    before = (after - step).astype(np.min_scalar_type(after.max() + 1))  # narrow, for a radix sort
    return np.argsort(before, kind="stable")


def right_children(kind: Array) -> Array:
    """The position of each branch's right child; a leaf has its own."""
    order = _by_stack_height(kind)
    right = np.empty_like(order)
    right[order] = np.where(kind[order] == LEAF, order, np.roll(order, -1))
    return right


def subtree_ends(kind: Array) -> Array:
    """The position just past each node's subtree."""
    order = _by_stack_height(kind)
    leaves = np.flatnonzero(kind[order] == LEAF)
    ends = np.empty_like(order)
    ends[order] = order[leaves].repeat(np.diff(leaves, prepend=-1)) + 1
    return ends


def depths(kind: Array) -> Array:
    """Each node's depth: the number of branches whose subtrees have begun and not yet ended."""
    branches = np.flatnonzero(kind != LEAF)
    size = len(kind) + 1
    begun = np.bincount(branches + 1, minlength=size)
    ended = np.bincount(subtree_ends(kind)[branches], minlength=size)
    return (begun - ended).cumsum()[:-1]
