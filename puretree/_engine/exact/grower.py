"""Exact growth as the rest of the library sees it, and Python's side of a running kernel."""

import ctypes
from collections.abc import Generator
from typing import Any

import numpy as np

from puretree._engine.exact import state
from puretree._engine.exact.growing import grow_tree, measure_tree
from puretree._engine.exact.state import (
    FIRST_STAT,
    LEAF,
    LEFT,
    PRECISE,
    SUMS_PER_NODE,
    TOTAL,
    WEIGHT,
)
from puretree._engine.exact.workspace import GrowthPlan, Workspace
from puretree.criteria.criterion import answer, checked, in_fixed_layout
from puretree.interrupts import stop_if_called_off
from puretree.records.table import NodeTable, table_of_copies
from puretree.splitting.monotone import heights
from puretree.splitting.region import custom_values, without_noise
from puretree.values import Array

_Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)


class ExactGrower:
    """Grows one tree at a time, in memory that it reuses. After an error it can't go on."""

    def __init__(self, plan: GrowthPlan) -> None:
        self._plan = plan
        self._space = Workspace(plan)
        self._limits_set_for: tuple[int, bool] | None = None
        self._errors: list[BaseException] = []
        answering = _answering(self._space, self._errors)
        next(answering)
        self._callback = _Callback(answering.send)

        job = self._space.job
        options = plan.options
        sizes = (options.min_samples_leaf, options.min_samples_split)
        self._has_fractions = any(isinstance(size, float) for size in sizes)
        job.requests.callback = ctypes.c_void_p.from_buffer(self._callback).value or 0
        job.limits.max_depth = options.depth()
        job.limits.max_leaves = options.leaves() or 0
        job.limits.min_level_rows = options.level_rows()
        job.limits.min_decrease = options.min_impurity_decrease

    def grow(self, weights: Array, seed: int) -> NodeTable:
        self._set_limits(weights, seed)
        return self._run(grow_tree, weights, _as_int64(seed))

    def measure(self, ranges: Array) -> NodeTable:
        """The values, weights and gains of the nodes with these ``(start, middle, end)`` rows."""
        self._space.make_room_for_nodes(max(len(ranges), self._space.job.nodes.capacity))
        return self._run(measure_tree, self._plan.data.weights, ranges.astype(np.int64, "C"))

    def _set_limits(self, weights: Array, seed: int) -> None:
        """Set the limits that can differ from tree to tree, unless the last tree's still hold."""
        options = self._plan.options
        rows = int(np.count_nonzero(weights)) if self._has_fractions else 0  # which then is unused
        depends_on = (rows, seed == 0)
        if depends_on != self._limits_set_for:
            self._limits_set_for = depends_on
            limits = self._space.job.limits
            limits.min_leaf_rows = options.leaf_rows(rows)
            limits.min_split_rows = options.split_rows(rows)
            limits.max_features = options.columns_to_draw(len(self._plan.data.features), seed) or 0

    def _run(self, kernel: Any, weights: Array, argument: object) -> NodeTable:
        job = self._space.job
        by_row = np.ascontiguousarray(weights, np.float64).reshape(job.table.n_rows)
        kernel.run(ctypes.addressof(job), by_row, argument)
        self._raise_any_error()
        if job.requests.stopped:
            raise ValueError("Every row has weight zero. Keep a row of positive weight.")
        return self._table()

    def _raise_any_error(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _table(self) -> NodeTable:
        """What the kernel can't round as NumPy does is worked out here, for all nodes at once."""
        plan = self._plan
        space = self._space
        job = space.job
        count = job.output.count
        out = {name: column[:count] for name, column in space.output_columns.items()}
        if job.output.has_sums:
            sums = space.view("output", "sums").reshape(-1, SUMS_PER_NODE, job.layout.widest)
            sums = sums[:count, :, WEIGHT : FIRST_STAT + job.layout.n_stats]
            if not job.layout.n_means and not job.limits.monotone:
                values = custom_values(plan.data, plan.criterion, sums[:, PRECISE])
                out["value"] = values + 0.0  # which turns -0.0 into 0.0
            branches = np.flatnonzero(out["kind"] != LEAF)
            if len(branches) and not job.criterion.gain.is_exact:
                left = sums[branches, LEFT]
                total = sums[branches, TOTAL]
                gains = checked(plan.criterion, "gain", left, total - left)
                large_gains = space.view("output", "large_gain")[branches]
                out["gain"][branches] = without_noise(gains, large_gains)
        subsets = space.view("output", "subsets", np.int64)[: job.output.n_subsets]
        return table_of_copies(*out.values(), subsets)


def _as_int64(seed: int) -> int:
    """The signed integer that has the seed's low 64 bits."""
    return (seed + 2**63) % 2**64 - 2**63


def _answering(space: Workspace, errors: list[BaseException]) -> Generator[bool, int, None]:
    """The kernel's callback. It is sent each request, and yields whether the kernel should stop.

    ctypes prints an exception and drops it, and Ctrl-C is raised at the first instruction of the
    callback. A function would be outside its ``try`` there; a generator resumes inside it.
    """
    try:
        while True:
            request = yield False
            _answer(request, space)
    except GeneratorExit:
        raise
    except BaseException as error:
        errors.append(error)
    yield True


def _answer(request: int, space: Workspace) -> None:
    job = space.job
    count = job.requests.count
    stop_if_called_off()
    if request == state.MORE_NODES:
        space.make_room_for_nodes(min(2 * job.nodes.capacity, space.most_nodes))
    elif request == state.MORE_LEVELS:
        space.make_room_for_levels(4 * (job.nodes.n_levels + count))
    elif request != state.CHECK_INTERRUPT:
        space.view("requests", "answers")[:count] = _run_criterion(request, space)[:count]


def _run_criterion(request: int, space: Workspace) -> Array:
    criterion = space.plan.criterion
    job = space.job
    sums = space.view("requests", "sums").reshape(-1, job.layout.lanes)
    sums = sums[: 1 + job.requests.count, WEIGHT : FIRST_STAT + job.layout.n_stats]
    total = sums[0]
    left = in_fixed_layout(sums[1:])
    if request == state.ORDER:
        return checked(criterion, "order", left)
    if request == state.HEIGHT:
        return heights(criterion, left)
    if request == state.CHECKED_GAIN:
        return checked(criterion, "gain", left, total - left)
    function = "proxy" if request == state.SCORE and criterion.proxy else "gain"
    return answer(criterion, function, left, total - left)
