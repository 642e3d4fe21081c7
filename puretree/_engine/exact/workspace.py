"""The memory that one thread grows its trees in, and the ``Job`` that describes it."""

import ctypes
from typing import Any

import numpy as np

from puretree._engine.exact import state
from puretree._engine.exact.plan import MOST_KEPT_LANES, Plan, padded
from puretree._engine.exact.sorting import MOST_DIGIT_BITS
from puretree._engine.exact.state import FIRST, WEIGHT, Column, Contest, Job, Node, Program
from puretree.data.columns import DECIMAL_LIMITS, DECIMAL_SCALES
from puretree.splitting.limits import Limits
from puretree.splitting.many_levels import is_averaged
from puretree.splitting.region import is_centred
from puretree.values import Array

FIRST_NODE_BYTES = 2**28  # memory is only reserved until it is used, so this can be generous
FIRST_LEVELS = 2**12
_LOOK_AHEAD = 32  # loops read this far past the end of a list, for what to prefetch
_LINE = 64  # each buffer starts on a cache line, so that no four lanes lie across two


def address(array: Array) -> Any:
    """An integer, which the kernel sees as a pointer."""
    return array.ctypes.data


class Workspace:
    """Each of the job's pointers leads to a buffer, which ``view`` finds by the field's name."""

    def __init__(self, plan: Plan, limits: Limits, threads: int, finds_leaves: bool) -> None:
        self.plan, self.job = plan, Job()
        self._buffers: dict[str, tuple[Array, int, int]] = {}  # a block, a start and a size
        self._structs: list[Any] = []  # kept alive for as long as the job points to them
        self.job.threads, self.job.finds_leaves = threads, finds_leaves
        self.job.is_averaged = is_averaged(limits, plan.criterion)
        self._describe_sums()
        self._allocate_scratch(limits)
        self._describe_columns()
        self._describe_programs()
        self._fill_inputs()
        most_leaves = min(len(plan.data), limits.leaves or 2**31, 2 ** min(limits.depth, 31))
        self.most_nodes = 2 * most_leaves + 1
        node_bytes = ctypes.sizeof(Node) + 72 * self.job.room
        self.make_room_for_nodes(min(self.most_nodes, 3 + FIRST_NODE_BYTES // node_bytes))
        self.make_room_for_levels(FIRST_LEVELS)

    def view(self, name: str, dtype: type = np.float64) -> Array:
        block, start, size = self._buffers[name]
        return block[start : start + size].view(dtype)

    def set_limits(self, limits: Limits) -> None:
        job = self.job
        job.max_depth, job.max_leaves = limits.depth, limits.leaves or 0
        job.min_leaf_rows, job.min_split_rows = limits.leaf_rows, limits.split_rows
        job.min_level_rows, job.min_decrease = limits.level_rows, limits.decrease
        job.sample = limits.features or 0

    def make_room_for_nodes(self, count: int) -> None:
        job = self.job
        job.room_for_nodes = count
        self._allocate(
            nodes=ctypes.sizeof(Node) * count,
            numbers=8 * 4 * job.room * count,
            waiting=4 * count,
            out_numbers=8 * 4 * job.room * count * job.writes_numbers,
            out_large_gain=8 * count * job.writes_numbers,
            out_kind=count,
            out_feature=4 * count,
            out_threshold=8 * count,
            out_missing_left=count,
            out_value=8 * max(job.n_means, 1) * count,
            out_rows=4 * count,
            out_weight=8 * count,
            out_gain=8 * count,
        )

    def make_room_for_levels(self, count: int) -> None:
        self.job.room_for_levels = count
        self._allocate(levels=4 * count, out_subsets=8 * count)

    def _allocate(self, zeroed: bool = False, **sizes: int) -> None:
        """Give these fields buffers of so many bytes, in one block. Old contents are copied."""
        spans = [size + _LINE & -_LINE for size in sizes.values()]
        block = (np.zeros if zeroed else np.empty)(sum(spans) + _LINE, np.uint8)
        base = address(block)
        start = -base % _LINE
        for (name, size), span in zip(sizes.items(), spans, strict=True):
            if name in self._buffers:
                old = self.view(name, np.uint8)
                block[start : start + len(old)] = old
            self._buffers[name] = block, start, size
            setattr(self.job, name, base + start)
            start += span

    def _keep(self, struct: Any) -> Any:
        """The address of a ctypes value."""
        self._structs.append(struct)
        return ctypes.addressof(struct)

    def _describe_sums(self) -> None:
        plan, job, criterion = self.plan, self.job, self.plan.criterion
        job.size, job.width, job.lanes = len(plan.data), plan.width, plan.lanes
        job.signals = min(criterion.signals or plan.width, plan.width)
        job.sums_classes, job.has_labels = plan.statistics is None, plan.has_labels
        job.centred, job.rescale = is_centred(plan.data, criterion), bool(criterion.rescale)
        job.has_copies = plan.originals is not None
        job.stride = 4 if plan.has_labels else plan.lanes
        job.first_mean, job.n_means = FIRST, plan.width if criterion.value is None else 0
        if plan.extra_targets is not None:
            job.first_mean, job.n_means = plan.lanes, plan.extra_targets.shape[1]
            job.stride += padded(job.n_means)
        job.room = max(job.lanes, job.stride)
        job.monotone = any(column.direction for column in plan.column_plans)
        # The kernel works out a value of one number. Python does the rest, and inexact gains.
        is_number = job.monotone or (plan.programs.value_is_a_number and not plan.data.classes)
        job.value_from_height = criterion.value is not None and is_number
        has_value = job.n_means or job.value_from_height
        job.writes_numbers = not (has_value and plan.programs.parts[state.GAIN].exact)

    def _allocate_scratch(self, limits: Limits) -> None:
        plan, job = self.plan, self.job
        rows, columns, block = job.size + _LOOK_AHEAD, plan.column_plans, plan.programs.block
        most_codes = max(column.size for column in columns)
        grouped = [c for c in columns if c.narrow or c.kept_at >= 0 or c.kind >= state.LEVELS]
        groups = min(max((c.size for c in grouped), default=0), rows) + _LOOK_AHEAD
        narrow_codes = max((c.size for c in columns if c.narrow), default=0)
        carried = sum(column.carried for column in columns)
        job.scratch_size = narrow_codes * job.lanes + 8
        job.ranking_size = 1 << job.size.bit_length() if limits.leaves else 0
        job.histogram_size = plan.histogram_size
        if plan.histogram_size:
            wanted = limits.leaves or min(limits.depth, 62) + 2
            job.n_histograms = min(wanted, job.size, MOST_KEPT_LANES // plan.histogram_size)
        self._allocate(
            zeroed=True,
            scratch=8 * 4 * job.scratch_size,
            copied_weights=8 * job.size * job.has_copies,
            ranking=8 * 2 * job.ranking_size,
        )
        self._allocate(
            originals=4 * job.size * job.has_copies,
            inputs=8 * job.stride * job.size,
            rows=4 * rows,
            terms=8 * job.stride * job.size,
            root_terms=8 * job.stride * job.size * (not job.rescale),
            node_at=4 * job.ranking_size,
            left=plan.programs.registers.nbytes,
            places=8 * block,
            heights=8 * (block + 8),
            shortlist=8 * 2 * block * (FIRST + job.width),
            shortlist_places=8 * 2 * block,
            histograms=8 * plan.histogram_size * (job.n_histograms + job.threads - 1),
            digit_places=4 * 2**MOST_DIGIT_BITS,
            free_slots=4 * job.n_histograms,
            column_order=4 * len(columns),
            pending=4 * 4,
            groups=8 * job.lanes * groups,
            group_keys=8 * groups,
            order_keys=8 * groups,
            keys=8 * rows * (1 + carried),  # the carried columns' come after the spare ones
            spare_keys=8 * rows,
            moved_to=4 * rows * (carried > 0),
            goes_left=most_codes,
            low=8 * job.room,
            high=8 * job.room,
            spare=8 * 3 * job.room,  # the contests' sums come after
            out_leaf=8 * job.size * job.finds_leaves,
        )
        job.spare_rows = address(self.view("spare_keys"))  # rows and keys are divided in turn
        if job.rescale:  # only whole counts of classes are then rounded once, and need no inputs
            job.root_terms = job.inputs
        if plan.originals is not None:
            self.view("originals", np.int32)[:] = plan.originals
        job.contest = self._keep(Contest(left=job.spare + 8 * job.room))
        job.inner_contest = self._keep(Contest(left=job.spare + 16 * job.room))
        job.decimal_limits, job.decimal_scales = _DECIMALS

    def _describe_columns(self) -> None:
        plan, job, columns = self.plan, self.job, self.plan.columns
        codes, least = address(columns.codes), address(columns.values)
        greatest = least if columns.greatest is None else address(columns.greatest)
        described, keys, offset = [], address(self.view("keys")), 0
        for j, column in enumerate(plan.column_plans):
            keys += 8 * (job.size + _LOOK_AHEAD) * column.carried
            described.append(
                Column(
                    **column._asdict(),
                    codes=codes + 4 * j * job.size,
                    least=least + offset,
                    greatest=greatest + offset,
                    keys=keys,
                )
            )
            offset += 8 * column.size
        job.n_columns = len(described)
        job.columns = self._keep((Column * len(described))(*described))
        self.view("column_order", np.int32)[:] = range(len(described))
        job.cells, job.n_kept_columns = address(plan.cells), plan.cells.shape[1]
        job.pages, job.n_pages = address(plan.pages), len(plan.pages) // 2

    def _describe_programs(self) -> None:
        job, programs = self.job, self.plan.programs
        self.registers = self.view("left").reshape(programs.registers.shape)
        self.registers[:] = programs.registers
        job.block, job.pitch = programs.block, programs.registers.shape[1]
        job.right = job.left + 8 * job.pitch * programs.inputs
        job.has_proxy, job.has_order = self.plan.criterion.proxy is not None, programs.has_order
        job.large_gain_of_classes = programs.large_gain_of_classes
        described = {}
        for request, part in programs.parts.items():
            program = Program(result=job.left + 8 * part.result, exact=part.exact, request=request)
            if part.steps is not None:
                program.steps, program.length = address(part.steps), len(part.steps)
                program.traced = True
            described[request] = self._keep(program)
        job.score, job.gain = described[state.SCORE], described[state.GAIN]
        job.order, job.height = described[state.ORDER], described[state.HEIGHT]

    def _fill_inputs(self) -> None:
        plan, job = self.plan, self.job
        if plan.statistics is None:
            self._labels = np.ascontiguousarray(plan.data.targets, np.int32)
            job.labels = address(self._labels)
            return
        inputs = self.view("inputs").reshape(job.size, job.stride)
        inputs[:] = 0
        inputs[:, WEIGHT] = 1
        inputs[:, FIRST : FIRST + plan.width] = plan.statistics
        if plan.extra_targets is not None:
            inputs[:, job.first_mean : job.first_mean + job.n_means] = plan.extra_targets


_DECIMALS = address(DECIMAL_LIMITS), address(DECIMAL_SCALES)
