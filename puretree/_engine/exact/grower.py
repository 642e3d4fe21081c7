"""The engine as the rest of the library sees it: from weights and a seed to a tree's nodes."""

import numpy as np

from puretree._engine.exact import state
from puretree._engine.exact.plan import Plan
from puretree._engine.exact.requests import Runner
from puretree._engine.exact.state import FIRST, LEAF, WEIGHT
from puretree._engine.exact.workspace import Workspace
from puretree.criteria.criterion import checked
from puretree.records.table import NodeTable, table_of_copies
from puretree.splitting.chance import root_key
from puretree.splitting.limits import Limits
from puretree.splitting.region import custom_values, without_noise
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array

_NONE = np.empty(0)
_TOTAL, _LEFT, _CENTRE, _PRECISE = range(4)  # a node's numbers


class Engine:
    """Grows one tree at a time, in memory that it reuses. Each thread needs its own."""

    def __init__(
        self, plan: Plan, limits: Limits, threads: Threads = ONE_THREAD, finds_leaves: bool = False
    ) -> None:
        self._plan, self._space = plan, Workspace(plan, limits, threads.count, finds_leaves)
        self._runner = Runner(self._space, threads)
        self._limits: Limits | None = None
        self._leaves = self._space.view("out_leaf", np.int64)
        self._out: _Outputs | None = None

    def grow(
        self, weights: Array, limits: Limits, seed: int, statistics: tuple[Array, Array] | None
    ) -> NodeTable:
        """Only the limits on rows may differ from those that the engine was made for.

        ``statistics`` are a finite gradient and Hessian, to replace the rows' own.
        """
        space, job = self._space, self._space.job
        if limits is not self._limits:
            self._limits = limits
            space.set_limits(limits)
        job.seed = root_key(seed)  # ctypes wraps it to a signed number
        gradient, hessian = map(self._by_row, statistics) if statistics else (_NONE, _NONE)
        self._runner.run(self._by_row(weights), gradient, hessian)
        if job.stopped:
            raise ValueError("Every row has weight zero. Keep a row of positive weight.")
        return self._table()

    def leaves(self) -> Array | None:
        """Where in the last table each row ended up; ``None`` if some had no weight."""
        job = self._space.job
        return self._leaves if job.live == job.size else None

    def _by_row(self, values: Array) -> Array:
        """A number for each row, laid out for the kernel."""
        return np.ascontiguousarray(values, np.float64).reshape(self._space.job.size)

    def _table(self) -> NodeTable:
        """What the kernel can't round as NumPy does is worked out here, for all nodes at once."""
        plan, job = self._plan, self._space.job
        if self._out is None or self._out.room != (job.room_for_nodes, job.room_for_levels):
            self._out = _Outputs(self._space)
        out, count = self._out, job.n_nodes
        value, gain = out.value[:count], out.gain[:count]
        if not job.n_means and not job.value_from_height:
            value = custom_values(plan.data, plan.criterion, out.sums[:count, _PRECISE]) + 0.0
        if count > 1 and not plan.programs.parts[state.GAIN].exact:
            branches = np.flatnonzero(out.kind[:count] != LEAF)
            left, total = out.sums[branches, _LEFT], out.sums[branches, _TOTAL]
            gains = checked(plan.criterion, "gain", left, total - left)
            gain[branches] = without_noise(gains, out.large_gain[branches])
        return table_of_copies(
            out.kind[:count],
            out.feature[:count],
            out.threshold[:count],
            out.missing_left[:count],
            value,
            out.rows[:count],
            out.weight[:count],
            gain,
            out.subsets[: job.n_levels],
        )


class _Outputs:
    """Typed views of the kernel's output, which last until it asks for more room."""

    def __init__(self, space: Workspace) -> None:
        self.room = space.job.room_for_nodes, space.job.room_for_levels
        numbers = space.view("out_numbers").reshape(-1, 4, space.job.room)
        self.sums = numbers[..., WEIGHT : FIRST + space.job.width]
        self.large_gain = space.view("out_large_gain")
        self.kind = space.view("out_kind", np.int8)
        self.feature = space.view("out_feature", np.int32)
        self.threshold = space.view("out_threshold")
        self.missing_left = space.view("out_missing_left", np.bool_)
        self.value = space.view("out_value").reshape(len(self.kind), -1)
        self.rows = space.view("out_rows", np.int32)
        self.weight = space.view("out_weight")
        self.gain = space.view("out_gain")
        self.subsets = space.view("out_subsets", np.int64)
