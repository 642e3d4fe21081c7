"""What the kernels know while a tree grows: a struct for each concern, and a ``Job`` of them.

Sums lie in *lanes*: the number of rows, their weight, and then the weighted statistics, padded to
a multiple of four. They are on the grid of ``splitting/sums.py``, so they add and subtract exactly.

A node's rows are a stretch of ``Rows.order``, and a row's *position* is its place there. A *key* is
``code << 32 | item``, so that sorting keys sorts items by their code.
"""

import ctypes

from puretree._engine.structs import Bytes, Doubles, Ints, Longs, Pointer, Singles, struct

ROWS, WEIGHT, FIRST = range(3)  # the lanes
LABEL = FIRST  # where a row keeps its class, if classes are too many for a lane each
ITEM = 0xFFFFFFFF  # the part of a key that is not the code
SLOT = 34  # a cut's place is slot << SLOT | 2 * number | whether missing values go left
CUT = (1 << SLOT) - 1

NUMBER, TIME, ORDERED, LEVELS, MANY_LEVELS = range(5)  # the kinds of column
LEAF, THRESHOLD, SUBSET, IS_MISSING = range(4)  # the kinds of node, as a NodeTable numbers them
TOTAL, LEFT, CENTRE, PRECISE = range(4)  # a node's sums

# What a kernel may ask of Python. The first five run a part of the criterion.
SCORE, GAIN, ORDER, HEIGHT, CHECKED_GAIN, MORE_NODES, MORE_LEVELS, GO_ON = range(8)


@struct
class Column(ctypes.Structure):
    size: int  # how many codes it has, with 0 for missing
    kind: int
    direction: int  # of its monotone constraint
    counted_from: int  # a node of this many rows counts it into a histogram; a smaller one sorts it
    codes: Ints
    least: Doubles  # the least and the greatest value that has each code
    greatest: Doubles
    is_single: bool  # both are float32, and these
    singles: Singles
    keys: Longs  # for a stretch of positions, in which they are sorted within each node
    sorted_start: int
    sorted_end: int
    spent_start: int  # a stretch of positions where it is known to have no split
    spent_end: int


@struct
class Table(ctypes.Structure):
    """The data, by row."""

    size: int
    n_columns: int
    columns: Pointer[Column]
    inputs: Doubles  # ``stride`` numbers a row: its weight, 1, its statistics, then any targets
    has_copies: bool
    originals: Ints  # a number that the copies of a row share
    decimal_limits: Doubles
    decimal_scales: Doubles


@struct
class Shape(ctypes.Structure):
    """How sums and inputs are laid out."""

    width: int  # how many statistics there are
    lanes: int
    stride: int
    room: int  # the larger of those two
    has_labels: bool
    first_mean: int  # the inputs whose means are a node's value
    n_means: int


@struct
class Program(ctypes.Structure):
    """A part of the criterion."""

    address: int  # of its machine code, or 0 if Python is called back
    constants: Doubles
    exact: bool  # it rounds just as NumPy does
    request: int


@struct
class Criterion(ctypes.Structure):
    score: Program
    gain: Program
    order: Program
    height: Program
    has_proxy: bool
    has_order: bool
    sums_classes: bool
    centred: bool
    rescale: bool
    large_gain_of_classes: float


@struct
class Limits(ctypes.Structure):
    depth: int
    leaves: int  # 0 for depth-first growth
    leaf_rows: int
    split_rows: int
    level_rows: int
    decrease: float
    drawn: int  # how many columns a node draws; 0 takes them all in order
    monotone: bool


@struct
class Requests(ctypes.Structure):
    """The way to Python."""

    callback: int
    stopped: bool
    work: int  # cells visited since Python last had a chance to stop the kernel
    count: int  # how many things a request is about
    sums: Doubles  # a total, and then a block of left sums
    answers: Doubles


@struct
class Grid(ctypes.Structure):
    """As in ``splitting/sums.py``, for the node at hand."""

    counts_classes: bool  # the sums are whole counts, which no grid changes
    all_repeats: bool  # the root's weights are whole, and so every node's are
    repeats: bool
    step: float
    centre: Doubles
    scale: Doubles
    low: Doubles  # the extremes of the inputs
    high: Doubles


@struct
class Rows(ctypes.Structure):
    """The rows of positive weight, by position."""

    order: Ints
    terms: Doubles  # ``stride`` numbers each
    carries: bool  # a column that has been sorted is kept so as its rows are divided
    is_undivided: bool  # all the rows are there, and no split has moved the columns' keys
    moved_to: Ints
    spare: Ints


@struct
class Node(ctypes.Structure):
    slot: int  # its place in ``Nodes.each``, which depth-first growth soon uses again
    start: int
    end: int
    depth: int
    key: int  # its source of randomness
    pure: bool
    large_gain: float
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
    first_level: int  # a stretch of ``Nodes.levels``
    last_level: int


@struct
class Nodes(ctypes.Structure):
    each: Pointer[Node]
    sums: Doubles  # four for each
    count: int
    free_slot: int
    room: int
    levels: Ints
    n_levels: int
    room_for_levels: int
    waiting: Ints
    ranking: Doubles  # a tournament tree over positions, of the leaves' decreases
    ranking_size: int
    slot_at: Ints


@struct
class Search(ctypes.Structure):
    """The columns of the node at hand. A column's *slot* is its place in ``order``."""

    order: Ints
    few_rows: int  # a node of so few is searched by its partitions, and carries no keys
    sides: Doubles  # the sums of the two sides of its best partition
    n_drawn: int
    state: int  # of the draws
    slots: Ints  # a list for each way to search a column
    bins: Doubles  # four histograms, all zero between uses
    bins_size: int


@struct
class Groups(ctypes.Structure):
    """The levels that the node at hand has of one column."""

    count: int
    codes: Longs
    sums: Doubles
    values: Doubles
    keys: Longs  # in the order of the values
    of_code: Ints
    copied_weights: Doubles  # by original, all zero between uses


@struct
class Sorter(ctypes.Structure):
    unsorted: Longs
    keys: Longs  # of a column that is not carried
    digits: Ints
    few: Doubles


@struct
class Cuts(ctypes.Structure):
    """Candidate splits. First come those on the shortlist, and then those yet to be scored."""

    sums: Doubles  # on their left
    places: Longs  # the lowest wins a tie
    scores: Doubles
    near: Ints  # those of the new ones that are near the top
    shortlisted: int
    count: int
    block: int  # how many are scored at a time
    uses_proxy: bool
    careful: bool  # gains come from Python
    running: Doubles  # the sums so far of the column at hand, and those of its missing values
    missing: Doubles
    children: Doubles  # for monotone constraints
    heights: Doubles


@struct
class Contest(ctypes.Structure):
    """The leader among the splits that have been offered so far."""

    top_score: float
    best: float  # the highest rank; every split within the tolerance of it is tied
    rank: float
    gain: float
    gap: float  # between the weights of its children
    place: int
    left: Doubles
    must_repeat: bool  # a later split moved the tolerance past the leader, but not past all others
    near_miss: bool  # the last bits of a gain could have changed the leader


@struct
class Output(ctypes.Structure):
    """The finished tree, in preorder."""

    count: int
    kind: Bytes
    feature: Ints
    threshold: Doubles
    missing_left: Bytes
    value: Doubles
    rows: Ints
    weight: Doubles
    gain: Doubles
    subsets: Longs
    n_subsets: int
    has_sums: bool  # for Python to work out what the kernel can't round as NumPy does
    sums: Doubles
    large_gain: Doubles


@struct
class Job(ctypes.Structure):
    table: Table
    shape: Shape
    criterion: Criterion
    limits: Limits
    requests: Requests
    grid: Grid
    rows: Rows
    nodes: Nodes
    search: Search
    groups: Groups
    sorter: Sorter
    cuts: Cuts
    contest: Contest
    inner_contest: Contest  # among the subsets of one column of many levels
    output: Output
    spare: Doubles  # three sums, for a routine that calls no other that uses them
