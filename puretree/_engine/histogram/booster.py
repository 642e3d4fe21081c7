"""The histogram grower as the rest of the library sees it: rows that count, and a tree that searches.

The two meet only through a ``Shape`` and through sums, so the rows may be in many shards.
"""

import numpy as np

from puretree._engine.histogram import counting, finishing, searching
from puretree._engine.histogram.state import (
    AHEAD,
    ROWS,
    WEIGHT,
    Column,
    Node,
    Rows,
    Rules,
    Search,
    Shape,
    Shared,
    Span,
    Split,
    Table,
    aligned,
    structs,
)
from puretree.records.table import NodeTable, table_of_copies
from puretree.splitting.options import Options
from puretree.splitting.sums import Grid
from puretree.values import Array

KERNELS = (
    *(counting.keep, counting.draw, counting.sum_levels, counting.divide, counting.count),
    *(counting.sum_spare, counting.add, counting.restart),
    *(searching.begin, searching.advance, finishing.settle, finishing.tabulate),
)
_WAVE_BYTES = 2**25  # of histograms, for shards to send at once


def _lanes(outputs: int) -> int:
    return 4 * (outputs // 2 + 1)


class Counter:
    """Some rows, kept in the order of the tree's leaves. Only rows that ``train`` can be counted."""

    def __init__(
        self, narrow: Array, wide: Array, weights: Array, outputs: int, trains: bool
    ) -> None:
        size, self._lanes = len(weights), _lanes(outputs)
        terms = aligned(trains * size + 1, self._lanes)
        terms[:] = 0
        if trains:
            terms[:size, ROWS], terms[:size, WEIGHT] = 1, weights
        self._rows = Shared(
            Rows,
            size=size,
            cells=np.ascontiguousarray(narrow),
            n_narrow=narrow.shape[1],
            wide=np.ascontiguousarray(wide),
            n_wide=wide.shape[1],
            terms=terms,
            order=np.zeros(size + 2 * AHEAD + 4, np.int32),
            aside=np.empty(size + 1, np.int32),
            spans=structs(Span, 1),
        )
        self._at, self._room, self._counts = self._rows.address, 1, aligned(0)
        counting.restart.run(self._at)

    def keep(self, start: int, gradient: Array, hessian: Array, largest: Array) -> bool:
        """Take the derivatives of a block of rows, raise ``largest``, and say if they are valid."""
        by_output = gradient.ravel("F"), hessian.ravel("F")
        return bool(counting.keep.run(self._at, start, self._lanes, *by_output, largest))

    def draw(self, shape: Shared[Shape], drawn: Array, grid: Grid, output: int) -> Array:
        """Start a tree, and return the sums by which to put levels in order."""
        counting.draw.run(self._at, shape.address, drawn, grid.scale, grid.step, grid.repeats)
        sums = np.zeros(4 * shape.struct.n_levels)
        counting.sum_levels.run(self._at, shape.address, output, sums)
        return sums

    def count(self, shape: Shared[Shape]) -> Array:
        """The histograms that the tree wants. The next call overwrites them."""
        self._divide(shape)
        size = shape.struct.n_wanted * shape.struct.slots * self._lanes
        if size != len(self._counts):
            self._counts = aligned(size)
        counting.count.run(self._at, shape.address, self._counts)
        return self._counts

    def sum_spare(self, shape: Shared[Shape]) -> Array:
        """The sum of each leaf's spare rows."""
        sums = np.zeros(self._divide(shape) * self._lanes)
        counting.sum_spare.run(self._at, shape.address, sums)
        return sums

    def spread(self, shape: Shared[Shape], by_node: Array, by_row: Array) -> None:
        """Add each leaf's numbers to those of its rows, which have the shape (outputs, rows)."""
        self._divide(shape)
        counting.add.run(self._at, len(by_row), by_node, by_row.reshape(-1))

    def restart(self) -> None:
        counting.restart.run(self._at)

    def _divide(self, shape: Shared[Shape]) -> int:
        nodes = 2 * shape.struct.n_splits + 1
        if nodes > self._room:
            self._room, old = 2 * nodes, self._rows.arrays["spans"]
            self._rows.set(spans=np.concatenate([old, structs(Span, self._room - len(old))]))
        counting.divide.run(self._at, shape.address)
        return nodes


class Grower:
    """One tree at a time, from histograms that others count.

    ``columns`` has an array for each field of ``Column`` that is not an offset, and ``rules`` the
    fields of ``Rules`` that are not growth's options.
    """

    def __init__(
        self,
        columns: dict[str, Array],
        edges: Array,
        growth: Options,
        rules: dict[str, Array | float],
        rows: int,
        in_waves: bool,
    ) -> None:
        outputs, codes, slots = np.size(rules["l2"]), columns["codes"], columns["slots"]
        lanes, levels = _lanes(outputs), codes * columns["is_unordered"]
        columns = columns | {
            "first_code": codes.cumsum() - codes,
            "first_slot": slots.cumsum() - slots,
            "first_level": np.where(levels > 0, levels.cumsum() - levels, -1),
        }
        possible = min(2 ** min(growth.depth(), 31), max(rows // growth.leaf_rows(rows), 1))
        leaves = min(growth.leaves() or possible, possible)
        is_best_first, nodes, size = leaves < possible, 2 * leaves, int(slots.sum()) * lanes
        wave = min(max(_WAVE_BYTES // (8 * size), 1), 32) if in_waves and not is_best_first else 1
        reserve = min(growth.depth(), rows.bit_length()) + 2
        histograms = leaves if is_best_first else reserve + 2 * wave
        self.shape = Shared(
            Shape,
            outputs=outputs,
            lanes=lanes,
            slots=int(slots.sum()),
            n_levels=int(levels.sum()),
            n_columns=len(codes),
            columns=np.column_stack([columns[name] for name, *_ in Column._fields_]).astype(
                np.int64
            ),
            range_of=np.zeros(codes.sum(), np.int32),
            splits=structs(Split, leaves),
            wanted=np.zeros(wave, np.int64),
            steps=np.zeros(nodes * outputs),
        )
        self._search = Shared(
            Search,
            rules=Shared(
                Rules,
                depth=growth.depth(),
                leaves=leaves if is_best_first else 0,
                leaf_rows=growth.leaf_rows(rows),
                split_rows=growth.split_rows(rows),
                decrease=growth.min_impurity_decrease,
                sample=growth.columns(len(codes)) or 0,
                is_constrained=bool(growth.monotone),
                **rules,
            ),
            nodes=structs(Node, nodes),
            sums=aligned(nodes, lanes),
            best_left=aligned(nodes, lanes),
            left=aligned(lanes),
            right=aligned(lanes),
            histograms=aligned(histograms, size),
            n_histograms=histograms,
            free=np.empty(histograms, np.int64),
            reserve=reserve,
            wave=wave,
            frontier=np.empty(nodes, np.int64),
            sample=np.empty(len(codes), np.int64),
        )
        self._table = Shared(
            Table,
            kind=np.empty(nodes, np.int8),
            feature=np.empty(nodes, np.int32),
            threshold=np.empty(nodes),
            missing_left=np.empty(nodes, bool),
            value=np.empty((nodes, outputs)),
            rows=np.empty(nodes, np.int32),
            weight=np.empty(nodes),
            gain=np.empty(nodes),
            subsets=np.empty(1, np.int64),
        )
        self._columns = list(self._table.arrays.values())[:-1]
        self._table.set(edges=edges)
        self._most_levels = int((codes * columns["is_category"]).max())
        self._at = self._search.address, self.shape.address

    def begin(self, range_of: Array, seed: int) -> None:
        """Start a tree on this view. Its shape then wants the root to be counted."""
        self.shape.arrays["range_of"][:] = range_of
        searching.begin.run(*self._at, seed)

    def advance(self, histograms: Array) -> bool:
        """Take the histograms that were wanted, and say whether more are."""
        searching.advance.run(*self._at, histograms)
        return self.shape.struct.n_wanted > 0

    def finish(self, spare: Array, leaf_steps: Array | None) -> NodeTable:
        """Give the nodes their values. ``leaf_steps`` replace Newton's, for the ``leaves_of``."""
        shape, table = self.shape, self._table
        if leaf_steps is not None:
            shape.arrays["steps"].reshape(-1, shape.struct.outputs)[leaves_of(shape)] = leaf_steps
        finishing.settle.run(*self._at, spare, leaf_steps is not None)
        room = shape.struct.n_splits * self._most_levels + 1
        if room > len(table.arrays["subsets"]):
            table.set(subsets=np.empty(room, np.int64))
        levels, nodes = (
            finishing.tabulate.run(*self._at, table.address),
            2 * shape.struct.n_splits + 1,
        )
        return table_of_copies(
            *[c[:nodes] for c in self._columns], table.arrays["subsets"][:levels]
        )


def leaves_of(shape: Shared[Shape]) -> Array:
    """The nodes that have no split, in the order of their numbers."""
    is_leaf = np.ones(2 * shape.struct.n_splits + 1, bool)
    is_leaf[shape.arrays["splits"][: shape.struct.n_splits, 0]] = False
    return is_leaf.nonzero()[0]
