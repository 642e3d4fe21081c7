"""The engine as the rest of the library sees it, and Python's side of a running kernel."""

import ctypes
from collections.abc import Generator
from typing import Any

import numpy as np

from puretree._engine.exact import state
from puretree._engine.exact.growing import grow_tree, measure_tree
from puretree._engine.exact.state import FIRST, LEAF, LEFT, PRECISE, TOTAL, WEIGHT
from puretree._engine.exact.workspace import Plan, Workspace
from puretree.criteria.criterion import answer, checked, in_fixed_layout
from puretree.interrupts import stop_if_called_off
from puretree.records.table import NodeTable, table_of_copies
from puretree.splitting.monotone import heights
from puretree.splitting.region import custom_values, without_noise
from puretree.values import Array

_Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)


class Engine:
    """Grows one tree at a time, in memory that it reuses. After an error it can't go on."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._space = Workspace(plan)
        self._limited_for: tuple[int, bool] | None = None
        self._errors: list[BaseException] = []
        answering = _answering(self._space, self._errors)
        next(answering)
        self._callback = _Callback(answering.send)
        job = self._space.job
        options = plan.options
        job.requests.callback = ctypes.c_void_p.from_buffer(self._callback).value or 0
        job.limits.depth = options.depth()
        job.limits.leaves = options.leaves() or 0
        job.limits.level_rows = options.level_rows()
        job.limits.decrease = options.min_impurity_decrease

    def grow(self, weights: Array, seed: int) -> NodeTable:
        limits = self._space.job.limits
        options = self._plan.options
        rows = len(weights)
        if any(isinstance(x, float) for x in (options.min_samples_leaf, options.min_samples_split)):
            rows = int(np.count_nonzero(weights))  # of which those are fractions
        if (rows, seed == 0) != self._limited_for:
            self._limited_for = rows, seed == 0
            limits.leaf_rows = options.leaf_rows(rows)
            limits.split_rows = options.split_rows(rows)
            limits.drawn = options.drawn(len(self._plan.data.features), seed) or 0
        return self._run(grow_tree, weights, (seed + 2**63) % 2**64 - 2**63)  # as 64 signed bits

    def measure(self, stretches: Array) -> NodeTable:
        """The values, weights and gains of the nodes with these ``(start, middle, end)`` rows."""
        self._space.make_room_for_nodes(max(len(stretches), self._space.job.nodes.room))
        return self._run(measure_tree, self._plan.data.weights, stretches.astype(np.int64, "C"))

    def _run(self, kernel: Any, weights: Array, last: object) -> NodeTable:
        job = self._space.job
        by_row = np.ascontiguousarray(weights, np.float64).reshape(job.table.size)
        kernel.run(ctypes.addressof(job), by_row, last)
        if self._errors:
            raise self._errors.pop()
        if job.requests.stopped:
            raise ValueError("Every row has weight zero. Keep a row of positive weight.")
        return self._table()

    def _table(self) -> NodeTable:
        """What the kernel can't round as NumPy does is worked out here, for all nodes at once."""
        plan = self._plan
        space = self._space
        job = self._space.job
        count = job.output.count
        out = {name: column[:count] for name, column in space.columns.items()}
        if job.output.has_sums:
            sums = space.view("output", "sums").reshape(-1, 4, job.shape.room)[:count]
            sums = sums[..., WEIGHT : FIRST + job.shape.width]
            if not job.shape.n_means and not job.limits.monotone:
                out["value"] = custom_values(plan.data, plan.criterion, sums[:, PRECISE]) + 0.0
            branches = np.flatnonzero(out["kind"] != LEAF)
            if len(branches) and not job.criterion.gain.exact:
                left = sums[branches, LEFT]
                total = sums[branches, TOTAL]
                gains = checked(plan.criterion, "gain", left, total - left)
                large_gains = space.view("output", "large_gain")[branches]
                out["gain"][branches] = without_noise(gains, large_gains)
        subsets = space.view("output", "subsets", np.int64)[: job.output.n_subsets]
        return table_of_copies(*out.values(), subsets)


def _answering(space: Workspace, errors: list[BaseException]) -> Generator[bool, int, None]:
    """Yields whether the kernel should stop.

    ctypes prints an exception and drops it, and Ctrl-C is raised at the first instruction of the
    callback. A function would be outside its ``try`` there; a generator resumes inside it.
    """
    try:
        while True:
            _answer((yield False), space)
    except GeneratorExit:
        raise
    except BaseException as error:
        errors.append(error)
    yield True


def _answer(request: int, space: Workspace) -> None:
    job = space.job
    count = space.job.requests.count
    stop_if_called_off()
    if request == state.MORE_NODES:
        space.make_room_for_nodes(min(2 * job.nodes.room, space.most_nodes))
    elif request == state.MORE_LEVELS:
        space.make_room_for_levels(4 * (job.nodes.n_levels + count))
    elif request != state.GO_ON:
        space.view("requests", "answers")[:count] = _run_criterion(request, space)[:count]


def _run_criterion(request: int, space: Workspace) -> Array:
    criterion = space.plan.criterion
    job = space.job
    sums = space.view("requests", "sums").reshape(-1, job.shape.lanes)
    sums = sums[: 1 + job.requests.count, WEIGHT : FIRST + job.shape.width]
    total = sums[0]
    left = in_fixed_layout(sums[1:])
    if request == state.ORDER:
        return checked(criterion, "order", left)
    if request == state.HEIGHT:
        return heights(criterion, left)
    if request == state.CHECKED_GAIN:
        return checked(criterion, "gain", left, total - left)
    part = "proxy" if request == state.SCORE and criterion.proxy else "gain"
    return answer(criterion, part, left, total - left)
