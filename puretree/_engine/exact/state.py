"""Everything that the kernels know while a tree grows.

Sums lie in *lanes*: the number of rows, their weight, and then the weighted statistics, padded to
a multiple of four. They are on the grid of ``splitting/sums.py``, so they add and subtract exactly.

A node's rows are a stretch of ``Job.rows``, and a row's *position* is its place there. A *key* is
``code << 32 | item``, so that sorting keys sorts items by their code.
"""

import ctypes

from puretree._engine.structs import Bytes, Doubles, Ints, Longs, Pointer, Shorts, struct

ROWS, WEIGHT, FIRST = range(3)  # the lanes
LABEL = FIRST  # where a row's terms keep its class, if classes are too many for a lane each
ITEM = 0xFFFFFFFF  # the part of a key that is not the code

NUMBER, TIME, ORDERED, LEVELS, MANY_LEVELS = range(5)  # the kinds of column
LEAF, THRESHOLD, SUBSET, IS_MISSING = range(4)  # the kinds of node, as a NodeTable numbers them

# What a kernel may ask of Python. The first five run a part of the criterion.
SCORE, GAIN, ORDER, HEIGHT, CHECKED_GAIN = range(5)
MORE_NODES, MORE_LEVELS, COUNT_ON_THREADS, GO_ON = range(5, 9)


@struct
class Program(ctypes.Structure):
    """A part of the criterion, as steps for the machine."""

    steps: Longs
    length: int
    result: Doubles  # the register that holds the answers
    traced: bool  # otherwise Python is called back to fill that register
    exact: bool  # the steps round just as NumPy does
    request: int


@struct
class Column(ctypes.Structure):
    size: int  # how many codes it has, with 0 for missing
    kind: int
    direction: int  # of its monotone constraint
    narrow: bool  # its histogram fits the scratch space
    carried: bool  # it is sorted once, and ``keys`` then stays sorted within each node
    kept_at: int  # where it starts in a kept histogram, or -1
    codes: Ints
    least: Doubles  # the least and the greatest value that has each code
    greatest: Doubles
    keys: Longs
    spent_start: int  # a stretch of positions where it is known to have no cut
    spent_end: int


@struct
class Node(ctypes.Structure):
    slot: int  # its place in ``Job.nodes``, which depth-first growth soon uses again
    start: int
    end: int
    depth: int
    key: int  # its source of randomness
    pure: bool
    histogram: int  # the slot of its kept histogram, or -1
    large_gain: float
    # Its spread, for columns of many levels. The precision is 0 until that is known, and falls
    # from 1 as subtraction wears it down.
    squares: float
    variance: float
    precision: float
    low: float  # the bounds on its height
    high: float
    # The best split. The place is -1 if there is none.
    column: int
    place: int
    gain: float
    # The split, once it is taken. The right child's slot is the one before the left's.
    kind: int
    left: int
    missing_left: bool
    threshold: float
    first_level: int  # a stretch of ``Job.levels``
    last_level: int


@struct
class Contest(ctypes.Structure):
    """The leader among the splits that have been offered so far."""

    top_score: float
    best: float  # the highest rank; every split within the tolerance of it is tied
    rank: float
    gain: float
    gap: float  # between the weights of its children
    place: int  # slot << 34 | 2 * cut + whether missing values go left; the lowest wins a tie
    left: Doubles
    must_repeat: bool  # a later split moved the tolerance past the leader, but not past all others
    near_miss: bool  # the last bits of a gain could have changed the leader


@struct
class Job(ctypes.Structure):
    ask: int  # the address of the function that Python answers requests with
    stopped: bool
    work: int  # cells visited since Python last had a chance to stop the kernel

    # The data.
    size: int
    n_columns: int
    columns: Pointer[Column]
    weights: Doubles
    has_fresh_statistics: bool  # the next two, to put in the inputs
    gradient: Doubles
    hessian: Doubles
    has_copies: bool
    originals: Ints  # a number for each row, which its copies share
    inputs: Doubles  # ``stride`` numbers a row: its weight, 1, its statistics, then any targets
    stride: int
    lanes: int
    width: int  # how many statistics there are
    signals: int
    has_labels: bool
    labels: Ints
    first_mean: int  # the inputs whose means are a node's value
    n_means: int

    # The criterion.
    score: Program
    gain: Program
    order: Program
    height: Program
    has_proxy: bool
    uses_proxy: bool  # in the node at hand
    has_order: bool
    sums_classes: bool
    centred: bool
    rescale: bool
    large_gain_of_classes: float

    # The limits.
    max_depth: int
    max_leaves: int  # 0 for depth-first growth
    min_leaf_rows: int
    min_split_rows: int
    min_level_rows: int
    min_decrease: float
    sample: int  # how many columns a node draws; 0 takes them all in order
    is_averaged: bool
    monotone: bool
    seed: int

    # The rows.
    rows: Ints
    live: int  # how many have positive weight
    keys_fit_all_rows: bool  # no split has disturbed the last root's, as after a stump
    repeats: bool  # the root's weights are whole, and so every node's are
    rounded_once: bool
    terms: Doubles  # by position
    root_terms: Doubles  # by row, if they are rounded once

    # The nodes. ``numbers`` has a total, left sums, a centre and precise sums for each.
    nodes: Pointer[Node]
    n_nodes: int
    free_slot: int
    room_for_nodes: int
    numbers: Doubles
    room: int  # for each of those four
    levels: Ints
    n_levels: int
    room_for_levels: int
    waiting: Ints
    ranking: Doubles  # a tournament tree over positions, of the leaves' decreases
    ranking_size: int
    node_at: Ints

    # The machine's registers: one for each lane of the left sums and the right, from the weight on.
    left: Doubles
    right: Doubles
    block: int  # how many cuts they hold
    pitch: int  # from one register to the next
    cuts: int
    asked: int  # how many entries a request is about
    places: Longs
    heights: Doubles
    careful: bool  # gains come from Python

    # Cuts that scored near the top, and wait for their gains.
    shortlist: Doubles
    shortlist_places: Longs
    shortlisted: int
    contest: Contest
    inner_contest: Contest

    # Kept histograms.
    cells: Shorts  # for each row and column that they cover, its bin's place in a page
    n_kept_columns: int
    pages: Longs  # each one's first column and where it starts, and then the number of columns
    n_pages: int
    histograms: Doubles
    histogram_size: int
    n_histograms: int
    free_slots: Ints
    n_free: int
    threads: int
    counted: int  # the node that a request to count is about

    # Scratch space.
    column_order: Ints
    pending: Ints
    scratch: Doubles  # four histograms, all zero between uses
    scratch_size: int
    groups: Doubles
    group_keys: Longs
    order_keys: Doubles
    keys: Longs
    spare_keys: Longs
    spare_rows: Ints
    moved_to: Ints
    digit_places: Ints
    copied_weights: Doubles  # by original, all zero between uses
    goes_left: Bytes  # by code
    low: Doubles
    high: Doubles
    spare: Doubles
    decimal_limits: Doubles
    decimal_scales: Doubles

    # The finished tree, in preorder.
    n_written: int
    n_keys_written: int
    writes_numbers: bool
    out_numbers: Doubles
    out_large_gain: Doubles
    out_kind: Bytes
    out_feature: Ints
    out_threshold: Doubles
    out_missing_left: Bytes
    out_value: Doubles
    out_rows: Ints
    out_weight: Doubles
    out_gain: Doubles
    out_subsets: Longs
    value_from_height: bool
    finds_leaves: bool
    out_leaf: Longs  # by row
