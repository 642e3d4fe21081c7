"""What the kernels know while a tree grows: a struct for each concern, and a ``GrowthJob`` of all.

The sums of some rows lie in *lanes*: the number of rows, their weight, and then the weighted
statistics. The lanes are padded to a multiple of four, and loops take them a ``Quad`` at a time.

A row's *inputs* are its weight and statistics as they were given. Its *terms* are what it adds to
each lane. Terms are rounded to the grid of ``splitting/sums.py``, so sums add and subtract exactly.

A node's rows are a range of ``RowPartition.order``, and a row's *position* is its index there.
"""

import ctypes

from puretree._engine.structs import Bytes, Doubles, Ints, Longs, Pointer, Singles, struct

ROWS, WEIGHT, FIRST_STAT = range(3)  # the lanes
INPUT_WEIGHT = 0  # a row's inputs have its weight in this lane, and 1 in the lane WEIGHT

# With many classes a row is *labelled*: it holds the number of its class, not a lane for each.
LABEL = FIRST_STAT
LABELLED_STRIDE = 4

NUMBER, TIME, ORDERED, LEVELS, MANY_LEVELS = range(5)  # kinds of column; the last two are unordered
LEAF, THRESHOLD, SUBSET, IS_MISSING = range(4)  # kinds of node, equal to those of records/table.py

# Each node has four sets of lanes:
TOTAL = 0  # the sums of its terms
LEFT = 1  # the same, on the left of its best split
CENTRE = 2  # what was subtracted from each statistic before rounding
PRECISE = 3  # its weight, and the means or sums that give its value, to full precision
SUMS_PER_NODE = 4

# What a kernel may ask of Python. The first five run a function of the criterion.
SCORE, GAIN, ORDER, HEIGHT, CHECKED_GAIN, MORE_NODES, MORE_LEVELS, CHECK_INTERRUPT = range(8)

PREFETCH_AHEAD = 12  # a loop over scattered rows starts to load them this many rows early
HISTOGRAMS = 4  # so many are built in one pass over a node's rows
COPIES = 4  # of those, where they are small; a power of two
NO_COLUMN = -1
MAX_UINT32 = 0xFFFFFFFF  # above every code; as a mask, it wraps a negative number round to the top


@struct
class ExactColumn(ctypes.Structure):
    n_codes: int  # counting code 0, which is for missing values
    kind: int
    direction: int  # of its monotone constraint: 1, -1, or 0 for none
    min_histogram_rows: int  # a node with fewer rows sorts the column, and builds no histogram
    codes: Ints  # by row
    least: Doubles  # the least and the greatest value that has each code
    greatest: Doubles
    is_float32: bool  # then each code has one value, which is in ``values32`` instead
    values32: Singles
    keys: Longs  # a key for each position in the range below, sorted within each node
    sorted_start: int
    sorted_end: int
    no_split_start: int  # a range of positions in which the column is known to have no split
    no_split_end: int


@struct
class TrainingTable(ctypes.Structure):
    """The data, in the order of its rows."""

    n_rows: int
    n_columns: int
    columns: Pointer[ExactColumn]
    inputs: Doubles  # ``stride`` numbers a row: its weight, 1, its statistics, then any targets
    has_copies: bool
    originals: Ints  # a number that the copies of a row share
    decimal_limits: Doubles  # DECIMAL_LIMITS and DECIMAL_SCALES of data/columns.py
    decimal_scales: Doubles


@struct
class SumLayout(ctypes.Structure):
    """How sums and inputs lie in memory."""

    n_stats: int
    lanes: int  # how many numbers one set of sums takes
    stride: int  # how many numbers one row's inputs or terms take
    widest: int  # the larger of those two
    has_labels: bool
    first_mean: int  # the inputs whose means are a node's value
    n_means: int  # 0 if the criterion has its own function for values


@struct
class ProgramHandle(ctypes.Structure):
    """How to run one function of the criterion."""

    address: int  # of its machine code, or 0 if Python is called back
    constants: Doubles
    is_exact: bool  # it rounds just as NumPy does
    request: int  # what to ask of Python, if there is no machine code


@struct
class CompiledCriterion(ctypes.Structure):
    score: ProgramHandle  # the proxy, or the gain if there is none
    gain: ProgramHandle
    order: ProgramHandle  # the key by which levels are sorted
    height: ProgramHandle  # the number in a node's value that monotone constraints compare
    has_proxy: bool
    has_order: bool
    sums_classes: bool  # the statistics are the classes, one-hot
    centred: bool
    rescale: bool  # each node has a grid of its own; otherwise all use the root's
    large_gain_of_classes: float


@struct
class GrowthLimits(ctypes.Structure):
    max_depth: int
    max_leaves: int  # 0 for depth-first growth
    min_leaf_rows: int
    min_split_rows: int
    min_level_rows: int
    min_decrease: float
    max_features: int  # how many columns a node draws; 0 takes them all in order
    monotone: bool


@struct
class PythonRequests(ctypes.Structure):
    """The function by which a kernel calls Python, and what they pass to each other."""

    callback: int
    stopped: bool  # the tree is given up, as after an exception in Python
    work: int  # cells visited since Python last had a chance to stop the kernel
    count: int  # how many sums or levels the request is about
    sums: Doubles  # a total, and then a block of left sums
    answers: Doubles


@struct
class RoundingGrid(ctypes.Structure):
    """The ``Grid`` of ``splitting/sums.py``, for the current node."""

    counts_classes: bool  # the sums are whole counts, which no grid changes
    all_repeats: bool  # the root's weights are whole, and so every node's are
    repeats: bool
    step: float
    centre: Doubles
    scale: Doubles
    low: Doubles  # the extremes of the inputs
    high: Doubles


@struct
class RowPartition(ctypes.Structure):
    """The rows of positive weight, in an order that keeps each node's rows together."""

    order: Ints  # the row at each position
    terms: Doubles  # ``stride`` numbers for each position
    keeps_sorted: bool  # a column's sorted keys are partitioned with the rows, not sorted again
    has_root_keys: bool  # all the rows are there, and no split has moved the columns' keys
    moved_to: Ints  # where the latest split sent each position
    scratch: Ints


@struct
class ExactNode(ctypes.Structure):
    index: int  # in ``NodePool.each``
    start: int  # the positions of its rows
    end: int
    depth: int
    random_key: int  # the key of splitting/chance.py
    pure: bool
    large_gain: float  # the size of a large gain here, against which rounding error is judged
    low: float  # the bounds that monotone constraints put on its height
    high: float
    # The best split, once the node has been searched.
    column: int
    cut_id: int  # without the slot; NO_CUT if there is no split
    gain: float
    # The split, once it is taken.
    kind: int
    left: int  # the left child's index. The right child's is one less.
    missing_left: bool
    first_right: int  # the least code on the right of a threshold
    threshold: float
    levels_start: int  # the levels that go left, as a range of ``NodePool.levels``
    levels_end: int


@struct
class NodePool(ctypes.Structure):
    """The nodes being grown. Depth-first growth reuses a node's index once it is written out."""

    each: Pointer[ExactNode]
    sums: Doubles  # SUMS_PER_NODE for each
    count: int  # how many the tree has so far
    next_index: int
    capacity: int
    levels: Ints
    n_levels: int
    levels_capacity: int
    stack: Ints  # the nodes that are yet to be written out
    # Best-first growth's priority queue: a tournament tree of decreases, with a leaf for each
    # position. A node is entered at the position of its first row.
    tournament: Doubles
    tournament_leaves: int
    node_at: Ints  # the index of the node that is entered at each position


@struct
class ColumnSearch(ctypes.Structure):
    """The search of the current node's columns. A column's *slot* is its index in ``order``."""

    order: Ints
    n_slots: int  # every column has one, unless the caller has listed some in ``order``
    few_rows: int  # a node with no more rows is searched by trying every partition of them
    sides: Doubles  # the sums of the two sides of its best partition
    n_shuffled: int  # how many slots have had their column drawn
    random_state: int
    slots: Ints  # three lists, one for each way to search a column
    histograms: Doubles  # all zero between uses
    histogram_size: int


@struct
class LevelGroups(ctypes.Structure):
    """The current node's rows, added up into a *group* for each level of one column."""

    column: int  # which one the latest node's search left here, or NO_COLUMN
    count: int
    codes: Longs
    sums: Doubles
    values: Doubles  # a number for each group, such as the one to sort it by
    keys: Longs  # in the order of the values
    by_code: Ints  # a number for each code: its group, or whether it goes left
    copied_weights: Doubles  # the weight of all the copies of each row; zero between uses


@struct
class SortBuffers(ctypes.Structure):
    unsorted: Longs
    keys: Longs  # of a column that is not kept sorted
    counts: Ints  # for each digit of a radix sort
    few: Doubles  # the values and the ranks of an enumeration sort


@struct
class Cuts(ctypes.Structure):
    """Candidate splits. First come those on the shortlist, and then those yet to be scored."""

    sums: Doubles  # on their left
    ids: Longs
    scores: Doubles
    near_top: Ints  # the indices of the new cuts that will join the shortlist
    shortlisted: int
    count: int
    block: int  # how many are scored at a time
    uses_proxy: bool
    gains_from_python: bool  # since the last bits of the machine code's could matter
    running: Doubles  # the current column's cumulative sums so far
    missing: Doubles  # the sums of its missing values
    children: Doubles  # the sums and the heights of the cuts' children, for monotone constraints
    heights: Doubles


@struct
class BestSplit(ctypes.Structure):
    """The best of the splits that have been considered so far.

    A split's *rank* is its gain, or for a column of many levels no more than it gains on new rows.
    """

    top_score: float  # the highest score of any cut
    top_rank: float  # every split within the tolerance of this is tied
    rank: float
    gain: float
    unevenness: float  # the difference between the weights of its children
    cut_id: int
    left_sums: Doubles
    must_repeat: bool  # it is no longer tied for the top, but a split that it beat may still be
    is_close_call: bool  # the last bits of a gain could have changed which split is best


@struct
class OutputTree(ctypes.Structure):
    """The finished tree, as the columns of a ``NodeTable``."""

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
class GrowthJob(ctypes.Structure):
    table: TrainingTable
    layout: SumLayout
    criterion: CompiledCriterion
    limits: GrowthLimits
    requests: PythonRequests
    grid: RoundingGrid
    rows: RowPartition
    nodes: NodePool
    search: ColumnSearch
    groups: LevelGroups
    sorting: SortBuffers
    cuts: Cuts
    best: BestSplit
    best_subset: BestSplit  # of one column of many levels
    output: OutputTree
    scratch: Doubles  # three sets of sums, for a routine that calls no other that uses them
