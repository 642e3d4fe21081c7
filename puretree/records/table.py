"""A tree's nodes as read-only columns in preorder: what a ``Tree`` holds inside."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from puretree.values import Array, Value

LEAF, THRESHOLD, SUBSET, IS_MISSING = range(4)
MAX_ROWS = 2**31 - 1
_DAMAGED = "These columns are not the nodes of one tree. Edit tree.root and use pt.with_root."


def _column(dtype: type) -> Callable[[Any], Array]:
    """A converter that copies onto immutable memory. A forest calls it nine times a tree."""
    resolved = np.dtype(dtype)
    return lambda values: np.frombuffer(np.asarray(values, resolved).tobytes(), resolved)


_bytes, _flags, _integers, _longs = map(_column, (np.int8, np.bool_, np.int32, np.int64))
_ZERO = np.zeros(())


def _floats(values: Any) -> Array:
    """Adding zero turns -0.0 into 0.0: they are equal, so their bytes must be too."""
    array = np.asarray(values, np.float64) + _ZERO
    return np.ndarray(array.shape, np.float64, array.tobytes())


@attrs.frozen(eq=False, repr=False)
class NodeTable(Value):
    """One entry a node. A branch's left child is the next node; an unused field holds zero."""

    kind: Array = attrs.field(converter=_bytes)
    feature: Array = attrs.field(converter=_integers)  # a position in the tree's features
    threshold: Array = attrs.field(converter=_floats)
    missing_left: Array = attrs.field(converter=_flags)
    value: Array = attrs.field(converter=_floats)  # (nodes, outputs)
    rows: Array = attrs.field(converter=_integers)
    weight: Array = attrs.field(converter=_floats)
    gain: Array = attrs.field(converter=_floats)
    # Not one a node: sorted keys ``node << 32 | level``, one for each level that goes left.
    subsets: Array = attrs.field(converter=_longs)

    def __attrs_post_init__(self) -> None:
        columns = (self.feature, self.threshold, self.missing_left, self.rows, self.weight)
        lengths = {len(self.kind), len(self.value), len(self.gain), *map(len, columns)}
        if len(lengths) > 1 or self.value.ndim != 2:
            raise ValueError(_DAMAGED)

    def __len__(self) -> int:
        return len(self.kind)


def pack_subsets(subsets: Mapping[int, Iterable[int]]) -> list[int]:
    """``NodeTable.subsets``, from the positions of the levels that go left at each node."""
    return sorted(node << 32 | level for node, levels in subsets.items() for level in levels)


def unpack_subsets(table: NodeTable) -> dict[int, list[int]]:
    """The positions of the levels that go left, for each node with a subset, in preorder."""
    subsets: dict[int, list[int]] = {
        node: [] for node in np.flatnonzero(table.kind == SUBSET).tolist()
    }
    for key in table.subsets.tolist():
        subsets[key >> 32].append(key & 0xFFFFFFFF)
    return subsets


def not_proportions(value: Array) -> Array:
    """Whether each node's value fails to be class proportions, beyond rounding."""
    bad: Array = (value < 0).any(axis=1) | (np.abs(value.clip(0, 2).sum(axis=1) - 1) > 1e-6)
    return bad


def _by_backlog(kind: Array) -> Array:
    """Nodes grouped by how many subtrees are still owed when they are reached.

    A branch leaves one more owed, so within a group each branch is followed by its right child.
    """
    step = np.where(kind == LEAF, -1, 1)
    owed = 1 + step.cumsum()
    if owed[-1] or not owed[:-1].all():  # the engine follows children with no check of its own
        raise ValueError(_DAMAGED)
    return np.argsort(owed - step, kind="stable")


def right_children(kind: Array) -> Array:
    """The position of each branch's right child; a leaf has its own."""
    order = _by_backlog(kind)
    right = np.empty_like(order)
    right[order] = np.where(kind[order] == LEAF, order, np.roll(order, -1))
    return right


def subtree_ends(kind: Array) -> Array:
    """The position just past each node's subtree."""
    order = _by_backlog(kind)
    leaves = np.flatnonzero(kind[order] == LEAF)
    ends = np.empty_like(order)
    ends[order] = order[leaves].repeat(np.diff(leaves, prepend=-1)) + 1
    return ends


def ancestors_among(kind: Array, marked: Array) -> Array:
    """How many of each node's ancestors are ``marked``; with every node marked, its depth."""
    opened = np.flatnonzero(marked)
    size = len(kind) + 1
    change = np.bincount(opened + 1, minlength=size)
    change -= np.bincount(subtree_ends(kind)[opened], minlength=size)
    return change.cumsum()[:-1]


def depths(kind: Array) -> Array:
    """Each node's depth; the root's is 0."""
    return ancestors_among(kind, kind != LEAF)


def generations(kind: Array) -> list[Array]:
    """The nodes at each depth, from the root down."""
    depth = depths(kind)
    return np.split(np.argsort(depth, kind="stable"), np.bincount(depth).cumsum()[:-1])


def collapse(table: NodeTable, cut: Array) -> NodeTable:
    """The table with each node where ``cut`` is true made a leaf, and its descendants dropped."""
    kept = ancestors_among(table.kind, cut) == 0
    splits = ~cut[kept]
    owner = table.subsets >> 32
    subsets = (kept.cumsum() - 1)[owner] << 32 | table.subsets & 0xFFFFFFFF
    return NodeTable(
        kind=table.kind[kept] * splits,
        feature=table.feature[kept] * splits,
        threshold=np.where(splits, table.threshold[kept], 0),
        missing_left=table.missing_left[kept] & splits,
        value=table.value[kept],
        rows=table.rows[kept],
        weight=table.weight[kept],
        gain=table.gain[kept] * splits,
        subsets=subsets[(kept & ~cut)[owner]],
    )
