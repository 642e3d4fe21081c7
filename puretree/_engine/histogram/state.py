"""The records that the histogram kernels work on.

A *sum* describes some rows by ``lanes`` numbers: how many they are, their weight, and then each
output's gradient and Hessian. It is padded to a whole number of ``Quad`` vectors.

A histogram has a *slot*, which holds one sum, for each coarse bin of each column. A column's first
slot is for its missing values. An *offset* counts doubles from the start of a histogram.
"""

import ctypes
from collections.abc import Sequence

from puretree._engine.structs import Bytes, Doubles, Ints, Longs, UnsignedBytes, struct

ROWS, WEIGHT, GRADIENT, HESSIAN = range(4)  # the lanes of a sum; output k's are 2k further on
QUAD = 4  # doubles in a vector

# To put levels in order, each has a vector for one output out of bag, and then its in-bag sum.
IN_BAG = QUAD

ROOT = 0  # the number of a tree's first node
NO_CHILD = 0  # since the root is nobody's child
NO_NODE = -1
NO_COLUMN = -1
MISSING_ONLY = 1  # the cut that sends only missing values left

PREFETCH_ROWS = 16  # how many rows ahead a loop asks for memory
MASK_ROWS = 64  # rows are partitioned this many at a time, with a bit for each in one word


@struct
class HistogramColumn(ctypes.Structure):
    # As in ``inputs.ColumnSpec``:
    is_wide: bool
    position: int
    n_codes: int
    is_category: bool
    is_unordered: bool
    n_coarse_bins: int
    stride: int
    hash: int
    is_ordered_out_of_bag: bool
    may_shuffle: bool
    min_level_rows: int
    direction: int
    # Where it is, as ``layout.py`` works out:
    is_direct: bool  # its histogram is built with a slot for each code, so no lookup is needed
    first_slot: int
    n_slots: int  # a multiple of four, so that four cuts can be scored at once
    first_code: int  # where its codes start in ``PartialTree.offsets``, and in the edges
    first_build_code: int  # the same, for the offsets at which its histogram is built
    first_level: int  # where its codes start among the sums that put levels in order


@struct
class HistogramLayout(ctypes.Structure):
    """Where everything stands in a row and in a histogram. It is the same for every tree."""

    outputs: int
    lanes: int
    n_slots: int
    n_levels: int  # the codes of all the columns that are put in order out of bag
    level_lanes: int  # what each of those takes
    n_columns: int
    columns: Sequence[HistogramColumn]
    in_row_order: Longs  # the columns of bytes as they stand in a row, and then the wide ones
    n_byte_columns: int
    # A row's bytes are read as *words* of four columns. The direct columns' words come first.
    n_words: int
    n_direct_words: int
    word_starts: Longs  # for each column of bytes: a direct word's offset, or ``first_build_code``


@struct
class TreeSplit(ctypes.Structure):
    """Split number ``s`` has the children ``2s + 1`` and ``2s + 2``."""

    node: int
    column: int
    cut: int  # the first coarse bin that goes right
    missing_left: bool
    unseen_left: bool  # an unseen level follows the heavier child
    made_as: int  # its number before unused splits were dropped, as in ``lookahead.py``


@struct
class PartialTree(ctypes.Structure):
    """The tree so far. This is all that a shard is told from one step to the next."""

    seed: int
    largest: Doubles  # a sum with the size of the largest gradient and Hessian of each output
    offsets: Ints  # for each code of each column, the offset of its coarse bin
    n_splits: int
    splits: Sequence[TreeSplit]
    n_open: int
    open_nodes: Longs  # those whose histograms are to be built next
    values: Doubles  # of each node, once the tree is finished


@struct
class RowSpan(ctypes.Structure):
    """Where a node's in-bag rows, and its out-of-bag ones, stand in ``ShardRows.order``."""

    start: int
    end: int
    out_of_bag_start: int
    out_of_bag_end: int
    is_leaf: bool


@struct
class ShardRows(ctypes.Structure):
    layout: HistogramLayout
    n_rows: int
    byte_codes: UnsignedBytes  # row after row
    words: Ints  # the same memory, four codes at a time
    bytes_in_a_row: int
    partition_codes: UnsignedBytes  # the same again, or a copy that is column after column
    row_stride: int  # of ``partition_codes``
    column_stride: int
    wide_codes: Ints  # row after row
    n_wide_columns: int
    tree_sums: Doubles  # each row's raw scores less the baseline, output after output
    learning_rate: float
    grid_step: float  # as in ``splitting.sums.Grid``
    weights_are_repeats: bool
    terms: Doubles  # the sum of each row alone, and then one of zeros
    all_in_bag: bool
    in_bag: UnsignedBytes
    order: Ints  # the rows, with each node's together
    spans: Sequence[RowSpan]  # for each node
    n_partitioned: int  # how many of the tree's splits ``order`` reflects
    # Scratch:
    goes_left: UnsignedBytes  # for each code of the column that is being split
    right_rows: Ints
    row_offsets: Longs  # for each column


@struct
class SearchNode(ctypes.Structure):
    depth: int
    key: int  # from which its columns are drawn, as in ``splitting.chance``
    low: float  # the bounds that monotone constraints put on its value
    high: float
    histogram: int  # its place in the pool
    left: int  # its left child, which the right one follows
    is_chosen: bool  # its split is in the tree, and was not only made to look ahead
    has_searched_children: bool
    score: float  # ``G**2 / (H + l2)`` for each unit of its weight
    # Its best split so far:
    column: int
    cut: int
    missing_left: bool
    gain: float  # for each unit of its own weight
    decrease: float  # the same, for each unit of the root's weight
    imbalance: float  # the difference between the children's weights, which breaks ties


@struct
class SplitRules(ctypes.Structure):
    """As in ``inputs.TreeSpec``."""

    max_depth: int
    is_best_first: bool  # since it can't have every leaf that the other limits allow
    max_leaves: int
    min_leaf_rows: int
    min_split_rows: int
    min_decrease: float
    draws_columns: bool
    columns_per_split: int
    is_constrained: bool
    l2: Doubles
    min_hessian: float
    max_step: float
    output_weights: Doubles
    prior_weight: float
    gain_noise: float
    gain_mask: int
    tie_tolerance: float
    level_prior_rows: float
    standard_errors_to_confirm: float


@struct
class SplitSearch(ctypes.Structure):
    layout: HistogramLayout
    rules: SplitRules
    nodes: Sequence[SearchNode]
    sums: Doubles  # for each node
    best_left: Doubles  # for each node, the sum of its best split's left child
    # The leaves that have a split to offer. Under best-first growth they are from left to right.
    frontier: Longs
    n_frontier: int
    insert_at: int  # where the last split's children belong in the frontier
    n_chosen: int  # splits
    waiting: int  # under best-first growth, the chosen node whose children are open, or NO_NODE
    spare_splits: int  # how many splits may be made beyond those that the tree can have
    # The pool of histograms, in which each leaf of the frontier keeps one:
    histograms: Doubles
    n_histograms: int
    free: Longs
    n_free: int
    reserve: int  # as many as growing depth first, one node at a time, can need
    max_open: int  # the most nodes to open at once
    # Scratch:
    node_list: Longs
    drawn_columns: Longs
    quick_scores: Doubles  # of each cut with missing values on the right, and then on the left
    column_tops: Doubles  # the best quick score of each drawn column
    left: Doubles  # the sums of the split that is being considered
    right: Doubles
    level_scratch: Doubles


@struct
class GrownTrees(ctypes.Structure):
    """Finished trees, one after another, in the columns of a ``NodeTable``."""

    n_nodes: int
    room_for_nodes: int
    kind: Bytes
    feature: Ints
    threshold: Doubles
    missing_left: Bytes
    value: Doubles
    rows: Ints
    weight: Doubles
    gain: Doubles
    n_levels: int
    room_for_levels: int
    subsets: Longs
    edges: Doubles  # for each code of a number, the threshold below it
    # The constants of ``records.table``:
    leaf_kind: int
    threshold_kind: int
    subset_kind: int
    is_missing_kind: int
    level_bits: int
    max_rows: int
