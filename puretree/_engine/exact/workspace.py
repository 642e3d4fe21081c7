"""The memory that one thread grows its trees in, and the ``GrowthJob`` that describes it.

Kernels check no bounds, so every buffer gets its size here, in bytes.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from puretree._engine.criteria.programs import Program, Programs, programs_for
from puretree._engine.exact import state
from puretree._engine.exact.candidates import MOST_LEVELS
from puretree._engine.exact.sorting import FEW, MOST_DIGIT_BITS
from puretree._engine.exact.state import (
    COPIES,
    FIRST_STAT,
    HISTOGRAMS,
    LABEL,
    LABELLED_STRIDE,
    SUMS_PER_NODE,
    WEIGHT,
    ExactColumn,
    ExactNode,
    GrowthJob,
    ProgramHandle,
)
from puretree._engine.quads import padded
from puretree.criteria.criterion import Criterion
from puretree.data.columns import DECIMAL_LIMITS, DECIMAL_SCALES
from puretree.data.dataset import Dataset
from puretree.records.schema import Feature, is_timed
from puretree.splitting.many_levels import has_many_levels
from puretree.splitting.options import NO_LIMIT, Options
from puretree.splitting.region import is_centred, statistics_of, sums_classes, targets_of
from puretree.values import Array

MOST_LANES_OF_CLASSES = 8  # past this, adding a row to its own class beats adding to them all
MOST_HISTOGRAM_LANES = 2**14  # in one histogram, so that four stay in the L2 cache
PARTITIONS_PER_SORT = 3  # sorting a column's keys costs about as much as so many partitions of them
FIRST_NODE_BYTES = 2**28  # memory is only reserved until it is used, so this can be generous
FEW_ROWS = 6  # up to here, scoring every partition of the rows beats searching every column
FIRST_LEVELS = 2**12
CELLS_WORTH_TRACING = 2**14  # a user's criterion, for the search of one node
BLOCK = 256  # cuts at a time, so that they stay in the L1 cache
_CALLBACK_BLOCK = 2**14  # numbers in a block, where each block costs a call of NumPy code
_PAST_THE_END = 32  # loops read and write this far past a list: to prefetch, or four at a time
_DEEPEST_FULL_TREE = 31  # a deeper one would have more leaves than a table can have rows

# Sizes in bytes.
_INT = 4
_LONG = 8
_DOUBLE = 8
_CACHE_LINE = 64  # each buffer starts on one, so that no quad lies across two

_OUTPUT_COLUMNS = {  # of a NodeTable
    "kind": np.int8,
    "feature": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "value": np.float64,
    "rows": np.int32,
    "weight": np.float64,
    "gain": np.float64,
}


class GrowthPlan(NamedTuple):
    """What is worked out once for a data set, however many threads then grow trees on it."""

    data: Dataset
    criterion: Criterion
    options: Options
    statistics: Array | None  # None where they are the classes
    programs: Programs
    leaves_one_out: bool  # whether some column may be scored so
    for_one_node: bool  # only a root is searched


def plan_for(
    data: Dataset, criterion: Criterion, options: Options, for_one_node: bool = False
) -> GrowthPlan:
    """``options.monotone`` must name constrained columns of the data, and only those."""
    statistics = None if sums_classes(data, criterion) else statistics_of(data, criterion)
    kinds = {_kind(feature, options) for feature in data.features}
    needs_order = max(kinds) >= state.LEVELS
    needs_height = bool(options.monotone)
    is_brief = for_one_node and data.columns.codes.size < CELLS_WORTH_TRACING
    programs = programs_for(criterion, data, statistics, needs_order, needs_height, is_brief)
    return GrowthPlan(
        data, criterion, options, statistics, programs, state.MANY_LEVELS in kinds, for_one_node
    )


def _kind(feature: Feature, options: Options) -> int:
    if feature.kind != "category":
        return state.TIME if is_timed(feature.kind) else state.NUMBER
    if feature.ordered:
        return state.ORDERED
    may_leave_one_out = has_many_levels(feature) and options.level_rows() > 1
    return state.MANY_LEVELS if may_leave_one_out else state.LEVELS


def _min_histogram_rows(codes: int, lanes: int) -> int:
    """The fewest rows for which a histogram, with its visit to every code, beats sorting."""
    return 6 + codes // 3 if codes * lanes <= MOST_HISTOGRAM_LANES else NO_LIMIT


def _address(array: Array) -> Any:
    """An integer, which the kernel sees as a pointer."""
    return array.ctypes.data


def _handle(program: Program, request: int) -> ProgramHandle:
    return ProgramHandle(program.address, _address(program.constants), program.is_exact, request)


class Workspace:
    """A job and its buffers. ``view("cuts", "sums")`` is the array behind ``job.cuts.sums``."""

    def __init__(self, plan: GrowthPlan) -> None:
        self.plan = plan
        self.job = GrowthJob()
        self._buffers: dict[tuple[str, str], tuple[Array, int, int]] = {}  # block, start and size
        self._describe_criterion()
        self._choose_layout()
        self.fill_inputs(plan.data, plan.statistics)
        self.mark_copies(plan.data)
        self._choose_searches()
        self._describe_columns()
        self._allocate_scratch()

        options = plan.options
        rows = len(plan.data)
        full_tree = 2 ** min(options.depth(), _DEEPEST_FULL_TREE)
        self.most_nodes = 2 * min(rows, options.leaves() or rows, full_tree) + 1
        sums_per_node = 2 * SUMS_PER_NODE + 1  # in the pool and in the output, and its value
        node_bytes = ctypes.sizeof(ExactNode) + _DOUBLE * sums_per_node * self.job.layout.widest
        self.make_room_for_nodes(min(self.most_nodes, 3 + FIRST_NODE_BYTES // node_bytes))
        self.make_room_for_levels(FIRST_LEVELS)

    def view(self, struct: str, field: str, dtype: type = np.float64) -> Array:
        block, start, size = self._buffers[struct, field]
        return block[start : start + size].view(dtype)

    def fill_inputs(self, data: Dataset, statistics: Array | None) -> None:
        """Write all but the weights, which each tree sets, of no more rows than the plan has."""
        layout = self.job.layout
        inputs = self._inputs[: len(data)]
        if statistics is None:
            self._inputs_of_class.take(data.targets, axis=0, out=inputs, mode="clip")  # no buffer
            return
        inputs[:, FIRST_STAT : FIRST_STAT + layout.n_stats] = statistics
        if layout.first_mean != FIRST_STAT:
            inputs[:, layout.first_mean : layout.first_mean + layout.n_means] = targets_of(data)

    def mark_copies(self, data: Dataset) -> None:
        """Give the copies of each row a number to share, if leave-one-out needs that."""
        table = self.job.table
        origin = data.origin
        table.has_copies = self.plan.leaves_one_out and not (origin[1:] > origin[:-1]).all()
        if table.has_copies:
            self._originals = np.unique(origin, return_inverse=True)[1].astype(np.int32)
            table.originals = _address(self._originals)

    def make_room_for_nodes(self, count: int) -> None:
        job = self.job
        job.nodes.capacity = count
        sums = _DOUBLE * SUMS_PER_NODE * job.layout.widest * count
        overrun = _DOUBLE * 3 * job.layout.lanes  # the criterion reads four sums at a time
        self._allocate("nodes", each=ctypes.sizeof(ExactNode) * count, stack=_INT * count)
        self._allocate("nodes", sums=sums + overrun)

        sizes = {name: np.dtype(dtype).itemsize * count for name, dtype in _OUTPUT_COLUMNS.items()}
        sizes["value"] *= max(job.layout.n_means, 1)
        sizes["sums"] = sums if job.output.has_sums else 0
        sizes["large_gain"] = _DOUBLE * count if job.output.has_sums else 0
        self._allocate("output", zeroed=False, **sizes)
        columns = {
            name: self.view("output", name, dtype) for name, dtype in _OUTPUT_COLUMNS.items()
        }
        columns["value"] = columns["value"].reshape(count, -1)
        self.output_columns = columns

    def make_room_for_levels(self, count: int) -> None:
        self.job.nodes.levels_capacity = count
        self._allocate("nodes", levels=_INT * count)
        self._allocate("output", subsets=_LONG * count)

    def _allocate(self, struct: str, zeroed: bool = False, **sizes: int) -> None:
        """Give a struct's fields buffers of so many bytes, in one block. Old contents are kept."""
        spans = [(size // _CACHE_LINE + 1) * _CACHE_LINE for size in sizes.values()]
        allocate = np.zeros if zeroed else np.empty
        block = allocate(sum(spans) + _CACHE_LINE, np.uint8)
        owner = self.job if struct == "job" else getattr(self.job, struct)
        base = ctypes.addressof(ctypes.c_char.from_buffer(block.data))
        start = -base % _CACHE_LINE  # the first byte of the block that is aligned
        for (field, size), span in zip(sizes.items(), spans, strict=True):
            if (struct, field) in self._buffers:
                old = self.view(struct, field, np.uint8)
                block[start : start + len(old)] = old
            self._buffers[struct, field] = block, start, size
            setattr(owner, field, base + start)
            start += span

    def _describe_criterion(self) -> None:
        plan = self.plan
        programs = plan.programs
        own = self.job.criterion
        own.score = _handle(programs.score, state.SCORE)
        own.gain = _handle(programs.gain, state.GAIN)
        own.order = _handle(programs.order, state.ORDER)
        own.height = _handle(programs.height, state.HEIGHT)
        own.has_proxy = plan.criterion.proxy is not None
        own.has_order = programs.has_order
        own.sums_classes = plan.statistics is None
        own.centred = is_centred(plan.data, plan.criterion)
        own.rescale = bool(plan.criterion.rescale)
        own.large_gain_of_classes = programs.large_gain_of_classes

        self.job.limits.monotone = bool(plan.options.monotone)
        kernel_finds_values = plan.criterion.value is None or self.job.limits.monotone
        self.job.output.has_sums = not (kernel_finds_values and own.gain.is_exact)

    def _choose_layout(self) -> None:
        data = self.plan.data
        criterion = self.plan.criterion
        statistics = self.plan.statistics
        layout = self.job.layout
        layout.n_stats = len(data.classes or ()) if statistics is None else statistics.shape[1]
        layout.lanes = padded(FIRST_STAT + layout.n_stats)
        layout.has_labels = statistics is None and layout.lanes > MOST_LANES_OF_CLASSES
        layout.stride = LABELLED_STRIDE if layout.has_labels else layout.lanes
        layout.first_mean = FIRST_STAT
        layout.n_means = layout.n_stats if criterion.value is None else 0
        if criterion.value is None and criterion.statistics:  # a value is the targets' mean
            layout.first_mean = layout.lanes
            layout.n_means = len(data.classes) if data.classes else data.targets.shape[1]
            layout.stride += padded(layout.n_means)
        layout.widest = max(layout.lanes, layout.stride)

        table = self.job.table
        table.n_rows = len(data)
        self._allocate("table", zeroed=True, inputs=_DOUBLE * layout.stride * table.n_rows)
        self._inputs = self.view("table", "inputs").reshape(table.n_rows, layout.stride)
        if statistics is None:
            classes = np.arange(layout.n_stats)
            self._inputs_of_class = np.zeros((layout.n_stats, layout.stride))
            self._inputs_of_class[:, WEIGHT] = 1
            if layout.has_labels:
                self._inputs_of_class[:, LABEL] = classes
            else:
                self._inputs_of_class[classes, FIRST_STAT + classes] = 1
        else:
            self._inputs[:, WEIGHT] = 1
        table.decimal_limits = _address(DECIMAL_LIMITS)
        table.decimal_scales = _address(DECIMAL_SCALES)

    def _choose_searches(self) -> None:
        """Decide whether columns are kept sorted, and which nodes try every partition of rows."""
        job = self.job
        options = self.plan.options
        columns = len(self.plan.data.features)
        share_searched = (options.columns(columns) or columns) / columns
        job.rows.keeps_sorted = (
            share_searched * PARTITIONS_PER_SORT >= 1 and not self.plan.for_one_node
        )
        if job.limits.monotone:
            job.search.few_rows = 0
        elif job.criterion.gain.address and options.min_samples_leaf == 1:
            # The fewer columns are searched, the less often one of them makes the best partition.
            job.search.few_rows = FEW_ROWS if share_searched > 0.5 else FEW_ROWS // 2
        else:
            job.search.few_rows = 2  # two rows have one partition, which needs no score

    def _describe_columns(self) -> None:
        job = self.job
        data = self.plan.data
        options = self.plan.options
        columns = data.bins or data.columns
        directions = dict(options.monotone)
        rows = len(data)
        n_codes = np.diff(columns.offsets).tolist()
        min_histogram_rows = [_min_histogram_rows(count, job.layout.lanes) for count in n_codes]
        keeps_sorted = job.rows.keeps_sorted
        n_keys = [min(limit, rows) if keeps_sorted else 0 for limit in min_histogram_rows]
        is_float32 = columns.distinct.dtype == np.float32 and columns.greatest is None
        least = columns.distinct if is_float32 else np.asarray(columns.distinct, float)
        greatest = least if columns.greatest is None else columns.greatest

        # The job holds only addresses, so these attributes keep the memory alive.
        self._least = least
        self._keys = np.empty(sum(n_keys) + 1, np.int64)
        self._columns = (ExactColumn * len(n_codes))()
        job.table.n_columns = len(n_codes)
        job.table.columns = ctypes.addressof(self._columns)  # type: ignore[assignment]

        codes_at = _address(columns.codes)
        least_at = _address(least)
        greatest_at = _address(greatest)
        keys_at = _address(self._keys)
        for j, (own, feature) in enumerate(zip(self._columns, data.features, strict=True)):
            own.n_codes = n_codes[j]
            own.kind = _kind(feature, options)
            own.min_histogram_rows = min_histogram_rows[j]
            own.direction = directions.get(feature.name, 0)
            own.codes = codes_at
            own.keys = keys_at
            own.is_float32 = is_float32
            own.least = least_at
            own.greatest = greatest_at
            own.values32 = least_at
            codes_at += _INT * rows
            least_at += least.itemsize * n_codes[j]
            greatest_at += _DOUBLE * n_codes[j]
            keys_at += _LONG * n_keys[j]

    def _allocate_scratch(self) -> None:
        job = self.job
        lanes = job.layout.lanes
        sum_bytes = _DOUBLE * lanes
        widest_bytes = _DOUBLE * job.layout.widest
        rows = job.table.n_rows + _PAST_THE_END
        columns = job.table.n_columns
        bins = max((c.n_codes for c in self._columns if c.min_histogram_rows <= rows), default=0)
        levels = max((c.n_codes for c in self._columns if c.kind >= state.LEVELS), default=0)
        groups = min(levels, rows) + _PAST_THE_END
        job.search.n_slots = columns
        job.search.histogram_size = bins * lanes + _CACHE_LINE // _DOUBLE
        job.nodes.tournament_leaves = 2 ** rows.bit_length() if self.plan.options.leaves() else 0

        is_compiled = self.plan.programs.score.address != 0
        block = BLOCK if is_compiled else max(BLOCK, _CALLBACK_BLOCK // lanes)
        job.cuts.block = block
        # A block that is nearly full may get one more cut from each column of two levels, and then
        # all the cuts of one histogram, scan or set of levels. Missing values double the first two.
        subsets = 2 ** min(max(levels, FEW_ROWS), MOST_LEVELS - 1)
        cuts = block + columns + max(2 * bins, 2 * block, groups, subsets) + _PAST_THE_END
        children = 2 * cuts if job.limits.monotone else 0

        self._allocate(
            "nodes",
            zeroed=True,
            tournament=_DOUBLE * 2 * job.nodes.tournament_leaves,
            node_at=_INT * job.nodes.tournament_leaves,
        )
        self._allocate("requests", sums=sum_bytes * (1 + 2 * block), answers=_DOUBLE * 2 * block)
        self._allocate(
            "grid",
            zeroed=True,
            centre=widest_bytes,
            scale=widest_bytes,
            low=widest_bytes,
            high=widest_bytes,
        )
        self._allocate(
            "rows",
            order=_INT * rows,
            terms=_DOUBLE * job.layout.stride * rows,
            moved_to=_INT * rows,
            scratch=_INT * rows,
        )
        self._allocate(
            "search",
            zeroed=True,
            order=_INT * columns,
            sides=2 * sum_bytes,
            slots=_INT * 3 * columns,
            histograms=_DOUBLE * COPIES * HISTOGRAMS * job.search.histogram_size,
        )
        self._allocate(
            "groups",
            zeroed=True,
            codes=_LONG * groups,
            sums=sum_bytes * groups,
            values=_DOUBLE * groups,
            keys=_LONG * groups,
            by_code=_INT * levels,
            copied_weights=_DOUBLE * rows if self.plan.leaves_one_out else 0,
        )
        self._allocate(
            "sorting",
            unsorted=_LONG * rows,
            keys=_LONG * rows,
            counts=_INT * 2**MOST_DIGIT_BITS,
            few=_DOUBLE * 2 * FEW,
        )
        self._allocate(
            "cuts",
            sums=sum_bytes * cuts,
            ids=_LONG * cuts,
            scores=_DOUBLE * cuts,
            near_top=_INT * cuts,
            running=sum_bytes,
            missing=sum_bytes,
            children=sum_bytes * children,
            heights=_DOUBLE * children,
        )
        # Three sums of scratch, three that the criterion may read past them, and two best splits'.
        self._allocate("job", zeroed=True, scratch=8 * widest_bytes)
        job.best.left_sums = job.scratch + 6 * widest_bytes
        job.best_subset.left_sums = job.scratch + 7 * widest_bytes
