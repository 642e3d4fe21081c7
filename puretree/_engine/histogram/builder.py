"""``HistogramBuilder``: the side of the histogram engine that touches rows."""

from typing import NamedTuple

import numpy as np

from puretree._engine.buffers import Shared, aligned, struct_array
from puretree._engine.histogram import kernels
from puretree._engine.histogram.state import (
    MASK_ROWS,
    PREFETCH_ROWS,
    ROOT,
    ROWS,
    WEIGHT,
    HistogramLayout,
    PartialTree,
    RowSpan,
    ShardRows,
)
from puretree.splitting.sums import Grid
from puretree.values import Array


class BuilderSpec(NamedTuple):
    """What each shard needs to know of the grower and of the fit."""

    layout: Shared[HistogramLayout]
    max_nodes: int
    max_open: int
    learning_rate: float
    grid: Grid  # of the weights


class HistogramBuilder:
    """One shard's rows. It keeps ``tree_sums``, of shape (outputs, rows), up to date in place.

    Validation rows have no ``weights``, and only ``add_tree`` works on them. With ``copy_codes``
    the codes are held a second time, column after column, which makes partitioning faster.
    The sums that a method returns last until the next call.
    """

    def __init__(
        self,
        spec: BuilderSpec,
        byte_codes: Array,
        wide_codes: Array,
        tree_sums: Array,
        weights: Array | None,
        copy_codes: bool,
    ) -> None:
        self._layout = layout = spec.layout.struct
        n_rows = len(byte_codes)

        terms = aligned(1 if weights is None else n_rows + 1, layout.lanes)
        terms[:] = 0
        if weights is not None:
            terms[:n_rows, ROWS] = 1
            terms[:n_rows, WEIGHT] = weights

        # As ``partitioning.reset`` leaves them. Prefetching reads past the end of the order.
        order = np.zeros(n_rows + MASK_ROWS + PREFETCH_ROWS, np.int32)
        order[:n_rows] = np.arange(n_rows)
        spans = struct_array(RowSpan, spec.max_nodes)
        spans["out_of_bag_end"][ROOT] = n_rows
        spans["is_leaf"][ROOT] = True

        partition_codes = np.asfortranarray(byte_codes) if copy_codes else byte_codes
        self._rows = Shared(
            ShardRows,
            layout=spec.layout,
            n_rows=n_rows,
            byte_codes=byte_codes,
            words=byte_codes,
            bytes_in_a_row=byte_codes.shape[1],
            partition_codes=partition_codes,
            row_stride=partition_codes.strides[0],
            column_stride=partition_codes.strides[1],
            wide_codes=wide_codes,
            n_wide_columns=wide_codes.shape[1],
            tree_sums=tree_sums,
            learning_rate=spec.learning_rate,
            grid_step=spec.grid.step,
            weights_are_repeats=spec.grid.repeats,
            terms=terms,
            in_bag=np.empty(n_rows, bool),
            order=order,
            spans=spans,
            goes_left=np.empty(spec.layout.arrays["columns"]["n_codes"].max(), np.uint8),
            right_rows=np.empty(n_rows + 1, np.int32),
            row_offsets=np.empty(layout.n_columns, np.int64),
        )
        self._address = self._rows.address
        self._histogram_size = layout.n_slots * layout.lanes
        self._root_size = self._histogram_size + layout.n_levels * layout.level_lanes
        self._sums = aligned(
            max(
                self._root_size, spec.max_open * self._histogram_size, spec.max_nodes * layout.lanes
            )
        )

    def set_in_bag(self, in_bag: Array | None) -> None:
        """Say which rows are in the next tree's bag, or with ``None`` that all are."""
        self._rows.struct.all_in_bag = in_bag is None
        if in_bag is not None:
            self._rows.arrays["in_bag"][:] = in_bag

    def new_largest(self) -> Array:
        """Zeros, in which ``store_derivatives`` keeps a running maximum for each lane."""
        return np.zeros(self._layout.lanes)

    def store_derivatives(
        self, start: int, gradient: Array, hessian: Array, largest: Array
    ) -> bool:
        """Store those of a block of rows and update ``largest``. Returns whether they are valid."""
        are_valid: bool = kernels.store_derivatives.run(
            self._address, start, gradient.ravel("F"), hessian.ravel("F"), largest
        )
        return are_valid

    def sum_root(self, tree: Shared[PartialTree]) -> Array:
        """Start a tree. Returns the root's histogram, and then the sums that order the levels."""
        kernels.sum_root.run(self._address, tree.address, self._sums)
        return self._sums[: self._root_size]

    def build_histograms(self, tree: Shared[PartialTree]) -> Array:
        """The histograms of the tree's open nodes."""
        kernels.build_histograms.run(self._address, tree.address, self._sums)
        return self._sums[: tree.struct.n_open * self._histogram_size]

    def sum_out_of_bag(self, tree: Shared[PartialTree]) -> Array:
        """For each node of a tree that has all its splits, the sum of a leaf's out-of-bag rows."""
        kernels.sum_out_of_bag.run(self._address, tree.address, self._sums)
        return self._sums[: (2 * tree.struct.n_splits + 1) * self._layout.lanes]

    def grow_alone(self, search_address: int, tree: Shared[PartialTree]) -> Array:
        """All from ``sum_root`` to ``sum_out_of_bag`` in one call, for the only shard."""
        kernels.grow_on_one_shard.run(self._address, search_address, tree.address, self._sums)
        return self._sums

    def leaf_of_each_row(self, tree: Shared[PartialTree]) -> Array:
        """After ``sum_out_of_bag``, each row's leaf, from 0 in the order of the nodes."""
        leaves = np.empty(self._rows.struct.n_rows, np.int64)
        kernels.label_leaves.run(self._address, tree.address, leaves)
        return leaves

    def add_tree(self, tree: Shared[PartialTree]) -> None:
        """Add a finished tree to ``tree_sums``, at the learning rate."""
        kernels.add_tree.run(self._address, tree.address)
