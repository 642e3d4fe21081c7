"""``HistogramGrower``: the side of the histogram engine that sees only sums."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from puretree._engine.buffers import Shared, aligned, struct_array
from puretree._engine.histogram import kernels
from puretree._engine.histogram.inputs import ColumnSpec, TreeSpec
from puretree._engine.histogram.layout import edges_by_code, initial_offsets, lay_out
from puretree._engine.histogram.state import (
    GrownTrees,
    PartialTree,
    SearchNode,
    SplitRules,
    SplitSearch,
    TreeSplit,
)
from puretree.records import table
from puretree.records.table import NodeTable, table_of_copies
from puretree.values import Array, unchecked

_MAX_POOL_BYTES = 2**33
_MAX_OPEN_NODES = 32
_SPARE_SPLITS = 2  # that looking ahead may make and not use, for each node that it may open at once
_MAX_OPEN_BYTES = 2**25  # of the histograms that are built at once
_NODE_COLUMNS = {  # of a NodeTable, in its order
    "kind": np.int8,
    "feature": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "value": np.float64,
    "rows": np.int32,
    "weight": np.float64,
    "gain": np.float64,
}
_FIRST_ROOM = 2**12  # nodes or levels, so that a short fit seldom has to make more
_NOT_GIVEN = np.zeros(0)


class HistogramGrower:
    """Grows ``tree`` again and again, from histograms that builders make of ``n_rows`` rows in all.

    With one shard it opens one node at a time, whose histogram stays in the processor's cache.
    With ``opens_many`` it opens all that it is sure to need, which saves trips to the shards. With
    ``looks_ahead`` it also opens those that it is likely to need.
    """

    def __init__(
        self,
        columns: Sequence[ColumnSpec],
        spec: TreeSpec,
        n_rows: int,
        opens_many: bool,
        looks_ahead: bool,
    ) -> None:
        self._outputs = len(spec.l2)
        self.layout = lay_out(columns, self._outputs)
        lanes = self.layout.struct.lanes
        n_slots = self.layout.struct.n_slots
        histogram_bytes = 8 * n_slots * lanes

        possible_leaves = min(2 ** min(spec.max_depth, 31), max(n_rows // spec.min_leaf_rows, 1))
        max_leaves = min(spec.max_leaves or possible_leaves, possible_leaves)
        is_best_first = max_leaves < possible_leaves
        self.max_open = 1
        if looks_ahead or (opens_many and not is_best_first):
            self.max_open = min(max(_MAX_OPEN_BYTES // histogram_bytes, 1), _MAX_OPEN_NODES)
        spare_splits = _SPARE_SPLITS * (self.max_open - 1) if is_best_first else 0
        max_splits = max_leaves + spare_splits
        self.max_nodes = 2 * max_splits

        # Depth first, a histogram waits only for a larger child, so at most log2(rows) of them do.
        reserve = min(spec.max_depth, n_rows.bit_length()) + 2
        n_histograms = max_splits if is_best_first else reserve + 2 * self.max_open
        if n_histograms * histogram_bytes > _MAX_POOL_BYTES:
            raise ValueError(
                f"A tree's histograms would take {n_histograms * histogram_bytes / 2**30:.0f} GB, "
                f"and the limit is {_MAX_POOL_BYTES / 2**30:.0f} GB. "
                "Lower max_bins, max_cuts or max_leaf_nodes."
            )

        self.tree = Shared(
            PartialTree,
            largest=np.zeros(lanes),
            offsets=initial_offsets(self.layout),
            splits=struct_array(TreeSplit, max_splits),
            open_nodes=np.zeros(self.max_open, np.int64),
            values=np.zeros(self.max_nodes * self._outputs),
        )
        self._search = Shared(
            SplitSearch,
            layout=self.layout,
            rules=_rules(spec, columns, max_leaves, is_best_first),
            nodes=struct_array(SearchNode, self.max_nodes),
            sums=aligned(self.max_nodes, lanes),
            best_left=aligned(self.max_nodes, lanes),
            frontier=np.empty(self.max_nodes, np.int64),
            histograms=aligned(n_histograms, n_slots, lanes),
            n_histograms=n_histograms,
            free=np.empty(n_histograms, np.int64),
            reserve=reserve,
            spare_splits=spare_splits,
            node_list=np.empty(self.max_nodes, np.int64),
            max_open=self.max_open,
            drawn_columns=np.empty(len(columns), np.int64),
            quick_scores=aligned(2, n_slots),
            column_tops=np.empty(len(columns)),
            left=aligned(lanes),
            right=aligned(lanes),
            level_scratch=aligned(max(column.n_codes for column in columns), lanes),
        )
        self.search_address = self._search.address
        self._grown = _no_trees(edges_by_code(columns), self._outputs)
        self._ends = [(0, 0)]  # where the nodes and the levels of each grown tree end

    @property
    def has_open_nodes(self) -> bool:
        return self.tree.struct.n_open > 0

    def set_penalties(self, l2: Array, min_hessian: float, prior_weight: float) -> None:
        """Replace those of the ``TreeSpec``."""
        self._search.arrays["rules"].arrays["l2"][:] = l2
        self._search.struct.rules.min_hessian = min_hessian
        self._search.struct.rules.prior_weight = prior_weight

    def start_tree(self, seed: int, largest: Array) -> None:
        """Open the root of a new tree, given the size of the largest derivatives."""
        self.tree.struct.seed = seed
        self.tree.arrays["largest"][:] = largest
        kernels.open_root.run(self.search_address, self.tree.address)

    def advance(self, histograms: Array) -> None:
        """Take the histograms of the open nodes. Then split leaves, which may open more."""
        scratch = np.array(histograms)  # since the kernel writes to them
        kernels.advance.run(self.search_address, self.tree.address, scratch)

    def finish_tree(
        self, out_of_bag: Array, leaf_values: Array | None, root_value: Array | None
    ) -> None:
        """Set the nodes' values, and keep the tree for ``take_tables``.

        ``leaf_values`` replace Newton's steps. With a ``root_value``, every value moves by as much
        as gives the root that one. Shrinking and constraints come after both.
        """
        kernels.set_values.run(
            self.search_address,
            self.tree.address,
            out_of_bag,
            _NOT_GIVEN if leaf_values is None else leaf_values.ravel(),
            _NOT_GIVEN if root_value is None else root_value,
        )
        grown = self._grown
        while not kernels.append_tree.run(self.search_address, self.tree.address, grown.address):
            self._make_room()
        self._ends.append((grown.struct.n_nodes, grown.struct.n_levels))

    def _make_room(self) -> None:
        """For twice what the grown trees and the new one can need."""
        grown = self._grown
        n_splits = self.tree.struct.n_splits
        split_columns = self.layout.arrays["columns"][
            self.tree.arrays["splits"]["column"][:n_splits]
        ]
        new_levels = int(split_columns["n_codes"] @ split_columns["is_category"])
        nodes = max(2 * (grown.struct.n_nodes + 2 * n_splits + 1), _FIRST_ROOM)
        levels = max(2 * (grown.struct.n_levels + new_levels), _FIRST_ROOM)
        if nodes > grown.struct.room_for_nodes:
            for name in _NODE_COLUMNS:
                grown.set(**{name: _enlarged(grown.arrays[name], nodes)})
            grown.set(room_for_nodes=nodes)
        if levels > grown.struct.room_for_levels:
            grown.set(subsets=_enlarged(grown.arrays["subsets"], levels), room_for_levels=levels)

    def take_tables(self, count: int) -> list[NodeTable]:
        """The first ``count`` trees since the last call. Any later ones are dropped.

        The tables are slices of the same read-only columns, which are copied once for them all.
        """
        ends = self._ends[: count + 1]
        n_nodes, n_levels = ends[-1]
        arrays = self._grown.arrays
        columns = [arrays[name][:n_nodes] for name in _NODE_COLUMNS]
        whole = table_of_copies(*columns, arrays["subsets"][:n_levels])
        self._ends = [(0, 0)]
        self._grown.struct.n_nodes = 0
        self._grown.struct.n_levels = 0

        if count == 1:
            return [whole]
        columns = [getattr(whole, name) for name in _NODE_COLUMNS]
        subsets = whole.subsets
        tables = []
        for (first_node, first_level), (end_node, end_level) in pairwise(ends):
            own = [column[first_node:end_node] for column in columns]
            tables.append(unchecked(NodeTable, [*own, subsets[first_level:end_level]]))
        return tables


def _rules(
    spec: TreeSpec, columns: Sequence[ColumnSpec], max_leaves: int, is_best_first: bool
) -> Shared[SplitRules]:
    worked_out = {
        "l2": spec.l2.copy(),
        "is_best_first": is_best_first,
        "max_leaves": max_leaves,
        "draws_columns": spec.columns_per_split is not None,
        "columns_per_split": spec.columns_per_split or len(columns),
        "is_constrained": any(column.direction for column in columns),
    }
    return Shared(SplitRules, **(spec._asdict() | worked_out))


def _no_trees(edges: Array, outputs: int) -> Shared[GrownTrees]:
    columns: dict[str, Array] = {name: np.empty(0, dtype) for name, dtype in _NODE_COLUMNS.items()}
    columns["value"] = np.empty((0, outputs))
    return Shared(
        GrownTrees,
        **columns,
        subsets=np.empty(0, np.int64),
        edges=edges,
        leaf_kind=table.LEAF,
        threshold_kind=table.THRESHOLD,
        subset_kind=table.SUBSET,
        is_missing_kind=table.IS_MISSING,
        level_bits=table.LEVEL_BITS,
        max_rows=table.MAX_ROWS,
    )


def _enlarged(array: Array, size: int) -> Array:
    larger = np.empty((size, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
