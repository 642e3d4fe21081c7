"""One node at a time, for a recursion in Python: what a ``Region`` answers, from the kernels.

Setting up a workspace costs far more than searching a small node. So one workspace serves all the
nodes of a recursion, and each node's rows take the place of the last one's, as its root.
"""

import ctypes

import attrs
import numpy as np

from puretree._engine.exact.grower import ExactGrower
from puretree._engine.exact.growing import gain_at_root, split_root, start_root
from puretree._engine.exact.workspace import plan_for
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset
from puretree.records.nodes import Leaf, Split
from puretree.records.table import NodeTable
from puretree.records.tree import split_in
from puretree.splitting.options import Options
from puretree.splitting.region import leaf_of, statistics_of
from puretree.values import Array, changed, unchecked


class EngineRegion(ExactGrower):
    """The region of the data that it was last moved to. ``leaf`` is for a value that is a mean."""

    is_pure: bool

    def __init__(self, data: Dataset, criterion: Criterion, options: Options) -> None:
        stump = attrs.evolve(options, max_depth=1)
        # The copy lacks the cache that holds this object, so that the two form no cycle.
        super().__init__(plan_for(changed(data), criterion, stump, for_one_node=True))
        self.most_rows = len(data)  # or 0 after an error, which leaves it in no state to go on
        self._address = ctypes.addressof(self._space.job)
        self._slots = self._space.view("search", "order", np.int32)
        self._columns: list[int] = []  # those in the slots
        self._targets: Array | None = None  # which tell the data sets of one recursion apart

    def is_at(self, data: Dataset) -> bool:
        return data.targets is self._targets

    def move_to(self, data: Dataset) -> None:
        """``data`` must share the first data set's cache, and have some weight."""
        self._targets = None
        plan = self._plan
        statistics = None if plan.statistics is None else statistics_of(data, plan.criterion)
        self._space.fill_inputs(data, statistics)
        self._set_limits(data.weights, 0)
        self.is_pure = start_root.run(
            self._address, (data.bins or data.columns).codes, data.weights
        )
        self._raise_any_error()
        self._targets = data.targets

    @property
    def leaf(self) -> Leaf:
        root = self._space.output_columns
        value = root["value"][0].tolist()
        return leaf_of(self._plan.data, value, root["rows"].item(0), root["weight"].item(0))

    def gain_of(self, goes_left: Array) -> float:
        gain: float = gain_at_root.run(self._address, goes_left)
        self._raise_any_error()
        return gain

    def best_split(self, data: Dataset, columns: list[int]) -> Split | None:
        """What ``choose`` finds in one or more distinct columns of the current data."""
        space = self._space
        if self.is_pure:
            return None
        if columns != self._columns:
            self._slots[: len(columns)] = columns
            space.job.search.n_slots = len(columns)
            self._columns = columns
        space.mark_copies(data)

        self._targets = None  # a split moves the rows
        has_split = split_root.run(self._address)
        self._raise_any_error()
        if not has_split:
            return None
        subsets = space.view("output", "subsets", np.int64)[: space.job.output.n_subsets]
        output = unchecked(NodeTable, [*space.output_columns.values(), subsets])
        return split_in(output, data.features, 0)

    def _raise_any_error(self) -> None:
        if self._errors:
            self.most_rows = 0
            self._targets = None
            super()._raise_any_error()
