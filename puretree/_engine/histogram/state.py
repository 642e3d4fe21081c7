"""What the kernels work on: a shard's rows, the tree's shape, and the search for its splits.

A *sum* has ``lanes`` numbers: rows, weight, and then each output's gradient and Hessian, padded to
a multiple of four. A histogram has a sum, or *slot*, for each range of each column.
"""

import ctypes
from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import numpy as np
from numba import types

from puretree._engine.structs import (
    Bytes,
    Doubles,
    Ints,
    Longs,
    Pointer,
    PointerType,
    at_address,
    struct,
)
from puretree.values import Array

S = TypeVar("S", bound=ctypes.Structure)
Cells: TypeAlias = Annotated[Pointer[int], PointerType(types.uint8)]
ROWS, WEIGHT, GRADIENT, HESSIAN = range(4)
AHEAD = 16  # how many rows ahead memory is asked for


@struct
class Column(ctypes.Structure):
    place: int  # in a row of cells; or for a column of over 256 codes, ``~place`` in a wide row
    first_code: int  # in ``slot_of``
    first_counted: int  # the same, for counting
    codes: int
    first_slot: int
    slots: int  # that its ranges take: a multiple of four
    is_plain: bool  # it is counted with a slot for each code
    is_category: bool
    is_unordered: bool
    ordered_on_spare: bool
    may_shuffle: bool
    first_level: int  # in the sums of the spare and the drawn rows
    fewest_rows: int  # that a level needs to have its own place in the order
    ranges: int  # that its levels are put in
    stride: int  # how many bins of a number make a range
    hash: int
    direction: int


@struct
class Split(ctypes.Structure):
    """Split number ``s`` has the children ``2s + 1`` and ``2s + 2``."""

    node: int
    column: int
    cut: int  # the first range that goes right
    missing_left: bool
    unseen_left: bool


@struct
class Shape(ctypes.Structure):
    """The tree so far. This is all that a shard is told."""

    outputs: int
    lanes: int
    slots: int
    n_levels: int  # the codes of the columns that are put in order on the spare rows
    n_columns: int
    columns: Sequence[Column]
    by_place: Longs  # the narrow columns as they stand in a row, and then the wide ones
    n_words: int  # how many of a row's words of four cells are counted whole
    n_plain: int  # how many of those have only plain columns
    starts: (
        Longs  # for each of their cells, its first slot if it is plain, or else ``first_counted``
    )
    step: float  # of the grid
    repeats: bool
    rate: float
    # Of this tree:
    seed: int
    largest: Doubles  # a sum with the size of the largest derivative in each lane
    slot_of: Ints  # the place in a histogram of the range of each code of each column
    n_splits: int
    splits: Sequence[Split]
    n_wanted: int
    wanted: Longs  # the nodes to count next
    steps: Doubles  # each node's value


@struct
class Span(ctypes.Structure):
    """Where a node's drawn rows and its spare ones stand in ``Rows.order``."""

    start: int
    end: int
    spare_start: int
    spare_end: int
    is_split: bool


@struct
class Rows(ctypes.Structure):
    size: int
    outputs: int
    cells: Cells
    words: Ints  # the same, four at a time
    n_narrow: int
    by_column: Cells  # the same, or a copy in which a column's cells lie together
    row_stride: int
    column_stride: int
    wide: Ints
    n_wide: int
    total: Doubles  # the trees' sum so far, output by output
    terms: Doubles  # a sum for each row, and then one of zeros
    draws_all: bool
    drawn: Cells
    goes_left: Cells  # for each code, at the split being taken
    order: Ints
    aside: Ints
    listed: Longs  # room for two numbers a column
    spans: Sequence[Span]
    n_divided: int


@struct
class Node(ctypes.Structure):
    depth: int
    key: int
    low: float  # the bounds that monotone constraints put on its value
    high: float
    histogram: int
    left: int  # its left child, or 0 in a leaf
    removed: float  # the loss that it removes unsplit
    # The best split found:
    gain: float
    unevenness: float
    decrease: float
    column: int
    cut: int
    missing_left: bool


@struct
class Rules(ctypes.Structure):
    depth: int
    leaves: int  # or 0 for no limit
    leaf_rows: int
    split_rows: int
    decrease: float
    sample: int  # how many columns a split draws, or 0 for all of them in order
    is_constrained: bool
    min_hessian: float
    max_step: float
    l2: Doubles
    emphasis: Doubles
    pull: float


@struct
class Search(ctypes.Structure):
    rules: Rules
    nodes: Sequence[Node]
    sums: Doubles  # for each node
    best_left: Doubles  # for each node, the sum of its best split's left child
    scores: Doubles  # of each cut, with missing values on the right and then on the left
    tops: Doubles  # the best score of each column that was drawn
    keys: Doubles  # room for putting levels in order
    left: Doubles  # of the split that is being tried
    right: Doubles
    histograms: Doubles
    n_histograms: int
    n_free: int
    free: Longs
    reserve: int  # as many histograms as a search depth first can need
    wave: int  # the most nodes to count at once
    n_frontier: int
    frontier: Longs  # the leaves that have a split to offer
    gap: int  # where in the frontier the last split's children belong
    sample: Longs


@struct
class Table(ctypes.Structure):
    """The columns of a ``NodeTable``."""

    n_nodes: int  # of all the trees so far, which follow one another
    n_levels: int
    edges: Doubles  # for each code of a number, the threshold below it
    kind: Bytes
    feature: Ints
    threshold: Doubles
    missing_left: Bytes
    value: Doubles
    rows: Ints
    weight: Doubles
    gain: Doubles
    subsets: Longs


rows_at, shape_at, search_at = at_address(Rows), at_address(Shape), at_address(Search)
ADDRESS, NUMBERS = types.int64, types.Array(types.float64, 1, "C", readonly=True)


class Shared(Generic[S]):
    """A struct, and the arrays that it points into. It can be pickled for another machine."""

    def __init__(self, kind: type[S], /, **fields: Any) -> None:
        self.struct, self.arrays = kind(), dict[str, Any]()
        self.address = ctypes.addressof(self.struct)
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray | Shared):
                self.arrays[name] = value
                value = value.struct if isinstance(value, Shared) else value.ctypes.data
            setattr(self.struct, name, value)

    def __getstate__(self) -> tuple[type[S], dict[str, Any]]:
        numbers = {name: getattr(self.struct, name) for name, *_ in self.struct._fields_}
        return type(self.struct), numbers | self.arrays

    def __setstate__(self, state: tuple[type[S], dict[str, Any]]) -> None:
        Shared.__init__(self, state[0], **state[1])


def structs(kind: type[ctypes.Structure], count: int) -> Array:
    """Room for so many structs."""
    return np.zeros((count, ctypes.sizeof(kind) // 8), np.int64)


def aligned(*shape: int) -> Array:
    """Room for sums, none of which straddles two cache lines."""
    size = int(np.prod(shape))
    room = np.empty(size + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + size].reshape(shape)
