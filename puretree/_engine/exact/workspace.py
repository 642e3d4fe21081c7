"""The memory that one thread grows its trees in, and the ``Job`` that describes it."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from puretree._engine.criteria.programs import Programs, programs_for
from puretree._engine.exact import state
from puretree._engine.exact.cutting import MOST_LEVELS
from puretree._engine.exact.sorting import FEW, MOST_DIGIT_BITS
from puretree._engine.exact.state import FIRST, LABEL, WEIGHT, Column, Job, Node, Program
from puretree.criteria.criterion import Criterion
from puretree.data.columns import DECIMAL_LIMITS, DECIMAL_SCALES
from puretree.data.dataset import Dataset
from puretree.records.schema import Feature, is_timed
from puretree.splitting.many_levels import has_many_levels
from puretree.splitting.options import NO_LIMIT, Options
from puretree.splitting.region import is_centred, statistics_of, sums_classes, targets_of
from puretree.values import Array

MOST_LANES_OF_CLASSES = 8  # past this, adding a row to its own class beats adding to them all
MOST_COUNTED_LANES = 2**14  # in one histogram, so that four stay in the second cache
CARRIED_PER_SEARCHED = 3  # carrying a column costs about this much less than sorting it afresh
FIRST_NODE_BYTES = 2**28  # memory is only reserved until it is used, so this can be generous
FEW_ROWS = 6  # up to here, scoring every partition of the rows beats searching every column
FIRST_LEVELS = 2**12
BLOCK = 256  # cuts at a time, so that they stay in the nearest cache
_CALLED_BACK = 2**14  # numbers in a block, where each block costs a call of NumPy code
_PAST_THE_END = 32  # loops read and write this far past a list: to prefetch, or four at a time
_LINE = 64  # each buffer starts on a cache line, so that no four lanes lie across two
_COLUMNS = {  # of a NodeTable
    "kind": np.int8,
    "feature": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "value": np.float64,
    "rows": np.int32,
    "weight": np.float64,
    "gain": np.float64,
}


class Plan(NamedTuple):
    """What is worked out once for a data set, however many threads then grow trees on it."""

    data: Dataset
    criterion: Criterion
    options: Options
    statistics: Array | None  # None where they are the classes
    programs: Programs
    originals: Array | None  # numbers that copies of a row share, if that matters


def plan_for(data: Dataset, criterion: Criterion, options: Options) -> Plan:
    """``options.monotone`` must name constrained columns of the data, and only those."""
    statistics = None if sums_classes(data, criterion) else statistics_of(data, criterion)
    kinds = {_kind(feature, options) for feature in data.features}
    needs_order = max(kinds) >= state.LEVELS
    needs_height = bool(options.monotone)
    programs = programs_for(criterion, data, statistics, needs_order, needs_height)
    originals = None
    if state.MANY_LEVELS in kinds and not (np.diff(data.origin) > 0).all():
        originals = np.unique(data.origin, return_inverse=True)[1].astype(np.int32)
    return Plan(data, criterion, options, statistics, programs, originals)


def _kind(feature: Feature, options: Options) -> int:
    if feature.kind != "category":
        return state.TIME if is_timed(feature.kind) else state.NUMBER
    if feature.ordered:
        return state.ORDERED
    is_judged = has_many_levels(feature) and options.level_rows() > 1
    return state.MANY_LEVELS if is_judged else state.LEVELS


def _counted_from(codes: int, lanes: int) -> int:
    """The rows that pay for a visit to each of a column's codes."""
    return 6 + codes // 3 if codes * lanes <= MOST_COUNTED_LANES else NO_LIMIT


def _address(array: Array) -> Any:
    """An integer, which the kernel sees as a pointer."""
    return array.ctypes.data


def _padded(lanes: int) -> int:
    return -(-lanes // 4) * 4


class Workspace:
    """Each of the job's pointers leads to a buffer, which ``view`` finds by the field's path."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.job = Job()
        self._buffers: dict[tuple[str, str], tuple[Array, int, int]] = {}  # block, start and size
        self._describe_criterion()
        self._fill_inputs()
        self._describe_columns()
        self._allocate_scratch()
        options = plan.options
        size = len(plan.data)
        self.most_nodes = 2 * min(size, options.leaves() or size, 2 ** min(options.depth(), 31)) + 1
        node_bytes = ctypes.sizeof(Node) + 72 * self.job.shape.room
        self.make_room_for_nodes(min(self.most_nodes, 3 + FIRST_NODE_BYTES // node_bytes))
        self.make_room_for_levels(FIRST_LEVELS)

    def view(self, part: str, field: str, dtype: type = np.float64) -> Array:
        block, start, size = self._buffers[part, field]
        return block[start : start + size].view(dtype)

    def make_room_for_nodes(self, count: int) -> None:
        job = self.job
        job.nodes.room, sums = count, 8 * 4 * job.shape.room * count
        self._allocate("nodes", each=ctypes.sizeof(Node) * count, waiting=4 * count)
        self._allocate("nodes", sums=sums + 8 * 3 * job.shape.lanes)
        sizes = {name: np.dtype(dtype).itemsize * count for name, dtype in _COLUMNS.items()}
        sizes["value"] *= max(job.shape.n_means, 1)
        sizes |= {"sums": sums * job.output.has_sums, "large_gain": 8 * count * job.output.has_sums}
        self._allocate("output", False, **sizes)
        self.columns = {name: self.view("output", name, dtype) for name, dtype in _COLUMNS.items()}
        self.columns["value"] = self.columns["value"].reshape(count, -1)

    def make_room_for_levels(self, count: int) -> None:
        self.job.nodes.room_for_levels = count
        self._allocate("nodes", levels=4 * count)
        self._allocate("output", subsets=8 * count)

    def _allocate(self, part: str, zeroed: bool = False, **sizes: int) -> None:
        """Give these fields buffers of so many bytes, in one block. Old contents are copied."""
        spans = [size + _LINE & -_LINE for size in sizes.values()]
        block = (np.zeros if zeroed else np.empty)(sum(spans) + _LINE, np.uint8)
        owner = getattr(self.job, part, self.job)
        base = ctypes.addressof(ctypes.c_char.from_buffer(block.data))
        start = -base % _LINE
        for (field, size), span in zip(sizes.items(), spans, strict=True):
            if (part, field) in self._buffers:
                old = self.view(part, field, np.uint8)
                block[start : start + len(old)] = old
            self._buffers[part, field] = block, start, size
            setattr(owner, field, base + start)
            start += span

    def _describe_criterion(self) -> None:
        plan = self.plan
        own = self.job.criterion
        programs = self.plan.programs
        own.score, own.gain, own.order, own.height = (
            Program(part.address, _address(part.constants), part.exact, request)
            for request, part in enumerate(programs.parts)
        )
        own.has_proxy = plan.criterion.proxy is not None
        own.has_order = programs.has_order
        own.sums_classes = plan.statistics is None
        own.centred = is_centred(plan.data, plan.criterion)
        own.rescale = bool(plan.criterion.rescale)
        own.large_gain_of_classes = programs.large_gain_of_classes
        self.job.limits.monotone = bool(plan.options.monotone)
        has_value = plan.criterion.value is None or self.job.limits.monotone
        self.job.output.has_sums = not (has_value and own.gain.exact)

    def _fill_inputs(self) -> None:
        data = self.plan.data
        criterion = self.plan.criterion
        statistics = self.plan.statistics
        shape = self.job.shape
        table = self.job.table
        shape.width = len(data.classes or ()) if statistics is None else statistics.shape[1]
        shape.lanes = _padded(FIRST + shape.width)
        shape.has_labels = statistics is None and shape.lanes > MOST_LANES_OF_CLASSES
        shape.stride = 4 if shape.has_labels else shape.lanes
        shape.first_mean = FIRST
        shape.n_means = shape.width if criterion.value is None else 0
        targets = targets_of(data) if criterion.value is None and criterion.statistics else None
        if targets is not None:
            shape.first_mean = shape.lanes
            shape.n_means = targets.shape[1]
            shape.stride += _padded(shape.n_means)
        shape.room = max(shape.lanes, shape.stride)
        table.size = len(data)
        self._allocate("table", zeroed=True, inputs=8 * shape.stride * table.size)
        inputs = self.view("table", "inputs").reshape(table.size, shape.stride)
        inputs[:, WEIGHT] = 1
        if shape.has_labels:
            inputs[:, LABEL] = data.targets
        elif statistics is None:
            inputs[np.arange(table.size), FIRST + data.targets] = 1
        else:
            inputs[:, FIRST : FIRST + shape.width] = statistics
        if targets is not None:
            inputs[:, shape.first_mean : shape.first_mean + shape.n_means] = targets
        if self.plan.originals is not None:
            table.has_copies = True
            table.originals = _address(self.plan.originals)
        table.decimal_limits, table.decimal_scales = map(_address, (DECIMAL_LIMITS, DECIMAL_SCALES))

    def _describe_columns(self) -> None:
        job = self.job
        data = self.plan.data
        options = self.plan.options
        columns = data.bins or data.columns
        directions = dict(options.monotone)
        rows = len(data)
        sizes = np.diff(columns.offsets).tolist()
        searched = (options.columns(len(sizes)) or len(sizes)) / len(sizes)
        job.rows.carries = carries = searched * CARRIED_PER_SEARCHED >= 1
        if not job.limits.monotone:  # two rows have one partition, which needs no score
            scores_all = job.criterion.gain.address and options.min_samples_leaf == 1
            job.search.few_rows = FEW_ROWS if scores_all else 2
        counted_from = [_counted_from(size, job.shape.lanes) for size in sizes]
        lengths = [min(most, rows) * carries for most in counted_from]
        self._keys = np.empty(sum(lengths) + 1, np.int64)
        is_single = columns.distinct.dtype == np.float32 and columns.greatest is None
        self._least = least = columns.distinct if is_single else np.asarray(columns.distinct, float)
        greatest = least if columns.greatest is None else columns.greatest
        codes, lows, highs, keys = map(_address, (columns.codes, least, greatest, self._keys))
        self._columns = (Column * len(sizes))()
        for j, (own, feature) in enumerate(zip(self._columns, data.features, strict=True)):
            own.size = sizes[j]
            own.kind = _kind(feature, options)
            own.counted_from = counted_from[j]
            own.direction = directions.get(feature.name, 0)
            own.codes = codes + 4 * rows * j
            own.keys = keys
            own.is_single = is_single
            own.least = lows
            own.greatest = highs
            own.singles = lows
            lows = lows + least.itemsize * sizes[j]
            highs = highs + 8 * sizes[j]
            keys += 8 * lengths[j]
        job.table.n_columns, job.table.columns = len(sizes), ctypes.addressof(self._columns)  # type: ignore[assignment]

    def _allocate_scratch(self) -> None:
        job = self.job
        lanes = self.job.shape.lanes
        room = self.job.shape.room
        rows = job.table.size + _PAST_THE_END
        columns = job.table.n_columns
        codes = max((c.size for c in self._columns if c.counted_from <= rows), default=0)
        levels = max((c.size for c in self._columns if c.kind >= state.LEVELS), default=0)
        groups = min(levels, rows) + _PAST_THE_END
        job.search.bins_size = codes * lanes + 8
        is_traced = self.plan.programs.parts[state.SCORE].address
        job.cuts.block = block = BLOCK if is_traced else max(BLOCK, _CALLED_BACK // lanes)
        # A block that is nearly full may be given a pair of levels by each column, and then all
        # the cuts of one histogram, sweep or set of levels.
        subsets = 2 ** min(max(levels, FEW_ROWS), MOST_LEVELS - 1)
        cuts = block + columns + max(2 * codes, 2 * block, groups, subsets) + _PAST_THE_END
        constrained = 2 * cuts * job.limits.monotone
        job.nodes.ranking_size = 1 << rows.bit_length() if self.plan.options.leaves() else 0
        self._allocate(
            "nodes",
            zeroed=True,
            ranking=8 * 2 * job.nodes.ranking_size,
            slot_at=4 * job.nodes.ranking_size,
        )
        self._allocate("requests", sums=8 * lanes * (1 + 2 * block), answers=8 * 2 * block)
        self._allocate(
            "grid", zeroed=True, centre=8 * room, scale=8 * room, low=8 * room, high=8 * room
        )
        self._allocate(
            "rows",
            order=4 * rows,
            terms=8 * job.shape.stride * rows,
            moved_to=4 * rows,
            spare=4 * rows,
        )
        self._allocate(
            "search",
            zeroed=True,
            order=4 * columns,
            sides=8 * 2 * lanes,
            slots=4 * 3 * columns,
            bins=8 * 4 * job.search.bins_size,
        )
        self._allocate(
            "groups",
            zeroed=True,
            codes=8 * groups,
            sums=8 * lanes * groups,
            values=8 * groups,
            keys=8 * groups,
            of_code=4 * levels,
            copied_weights=8 * rows * job.table.has_copies,
        )
        self._allocate(
            "sorter",
            unsorted=8 * rows,
            keys=8 * rows,
            digits=4 * 2**MOST_DIGIT_BITS,
            few=8 * 2 * FEW,
        )
        self._allocate(
            "cuts",
            sums=8 * lanes * cuts,
            places=8 * cuts,
            scores=8 * cuts,
            near=4 * cuts,
            running=8 * lanes,
            missing=8 * lanes,
            children=8 * lanes * constrained,
            heights=8 * constrained,
        )
        self._allocate("", zeroed=True, spare=8 * room * 8)
        job.contest.left = job.spare + 8 * room * 6
        job.inner_contest.left = job.spare + 8 * room * 7
