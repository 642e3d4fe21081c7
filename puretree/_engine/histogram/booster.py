"""The histogram grower as the rest of the library sees it: rows that count, and a tree that searches.

The two meet only through a ``Shape`` and through sums, so the rows may be in many shards.
"""

import numpy as np

from puretree._engine.histogram import counting, finishing
from puretree._engine.histogram.kernels import begin, work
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


def _lanes(outputs: int) -> int:
    return 4 * (outputs // 2 + 1)


class Counter:
    """Some rows, kept in the order of the tree's leaves. Only rows that ``train`` can be counted."""

    def __init__(
        self, shape: Shared[Shape], narrow: Array, wide: Array, weights: Array, trains: bool
    ) -> None:
        size, self._lanes, room = len(weights), shape.struct.lanes, shape.arrays
        terms = aligned(trains * size + 1, self._lanes)
        terms[:] = 0
        if trains:
            terms[:size, ROWS], terms[:size, WEIGHT] = 1, weights
        self._rows = Shared(
            Rows,
            size=size,
            cells=narrow,
            words=narrow,
            n_narrow=narrow.shape[1],
            wide=wide,
            n_wide=wide.shape[1],
            terms=terms,
            order=np.zeros(size + 64 + AHEAD, np.int32),
            aside=np.empty(size + 1, np.int32),
            listed=np.empty(2 * shape.struct.n_columns, np.int64),
            spans=structs(Span, 2 * len(room["splits"])),
        )
        self._at, self._size = self._rows.address, shape.struct.slots * self._lanes
        self._counts = aligned(trains * len(room["wanted"]) * self._size)
        counting.restart.run(self._at)

    def keep(self, start: int, gradient: Array, hessian: Array, largest: Array) -> bool:
        """Take the derivatives of a block of rows, raise ``largest``, and say if they are valid."""
        by_output = gradient.ravel("F"), hessian.ravel("F")
        return bool(counting.keep.run(self._at, start, self._lanes, *by_output, largest))

    def draw(
        self, shape: Shared[Shape], drawn: Array, largest: Array, grid: Grid, output: int
    ) -> Array:
        """Start a tree, and return the sums by which to put levels in order."""
        counting.draw.run(self._at, shape.address, drawn, largest, grid.step, grid.repeats)
        sums = np.zeros(4 * shape.struct.n_levels)
        counting.sum_levels.run(self._at, shape.address, output, sums)
        return sums

    def count(self, shape: Shared[Shape], search: int = 0) -> Array:
        """The histograms that the tree wants, until the next call. See ``work`` for ``search``."""
        work.run(self._at, search, shape.address, self._counts)
        return self._counts[: shape.struct.n_wanted * self._size]

    def sum_spare(self, shape: Shared[Shape]) -> Array:
        """The sum of the spare rows in each leaf of a finished tree."""
        work.run(self._at, 0, shape.address, self._counts)  # which now only divides
        sums = np.zeros((2 * shape.struct.n_splits + 1) * self._lanes)
        counting.sum_spare.run(self._at, shape.address, sums)
        return sums

    def spread(self, shape: Shared[Shape], by_node: Array, rate: float, by_row: Array) -> None:
        """Add each leaf's numbers to those of its rows, which have the shape (outputs, rows)."""
        work.run(self._at, 0, shape.address, self._counts)
        counting.add.run(self._at, by_node, rate, by_row)

    def restart(self) -> None:
        counting.restart.run(self._at)


class Grower:
    """One tree at a time, from histograms that others count.

    ``columns`` has an array for each field of ``Column`` that is not an offset, and ``rules`` the
    fields of ``Rules`` that are not growth's options. Nodes are counted ``wave_bytes`` at a time.
    """

    def __init__(
        self,
        columns: dict[str, Array],
        edges: Array,
        growth: Options,
        rules: dict[str, Array | float],
        rows: int,
        wave_bytes: int,
    ) -> None:
        columns = columns | {"slots": -(-columns["slots"] // 4) * 4}
        outputs, codes = np.size(rules["l2"]), columns["codes"]
        lanes, slots = _lanes(outputs), int(columns["slots"].sum()) + 1  # the last is for padding
        possible = min(2 ** min(growth.depth(), 31), max(rows // growth.leaf_rows(rows), 1))
        leaves = min(growth.leaves() or possible, possible)
        is_best_first, nodes, size = leaves < possible, 2 * leaves, slots * lanes
        wave = 1 if is_best_first else min(max(wave_bytes // (8 * size), 1), 32)
        reserve = min(growth.depth(), rows.bit_length()) + 2
        histograms = leaves if is_best_first else reserve + 2 * wave
        self.shape = Shared(
            Shape,
            outputs=outputs,
            lanes=lanes,
            slots=slots,
            splits=structs(Split, leaves),
            wanted=np.zeros(wave, np.int64),
            steps=np.zeros(nodes * outputs),
            **_layout(columns, lanes),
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
            scores=aligned(2 * slots),
            tops=np.empty(len(codes)),
            keys=np.empty(2 * codes.max()),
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

    def begin(self, level_sums: Array, seed: int) -> None:
        """Start a tree on a view of its own. Its shape then wants the root to be counted."""
        begin.run(*self._at, level_sums, seed)

    def advance(self, histograms: Array) -> None:
        """Take the histograms that the shape wanted. It then wants more, or none."""
        work.run(0, *self._at, histograms)

    def advance_to_the_end(self, only_shard: Counter) -> None:
        only_shard.count(self.shape, self._search.address)

    def finish(self, spare: Array, leaf_steps: Array | None, root_step: Array) -> NodeTable:
        """Give the nodes their values. ``leaf_steps`` replace Newton's, for the ``leaves_of``.

        If there is a ``root_step``, all the values move by as much as makes the root's that.
        """
        shape, table = self.shape, self._table
        if leaf_steps is not None:
            shape.arrays["steps"].reshape(-1, shape.struct.outputs)[leaves_of(shape)] = leaf_steps
        finishing.settle.run(*self._at, spare, leaf_steps is not None, root_step)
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


def _layout(columns: dict[str, Array], lanes: int) -> dict[str, Array | int]:
    """The fields of ``Shape`` that say where each column's cells, codes and slots are."""
    places, levels = columns["place"], columns["codes"] * columns["is_unordered"]
    first_code, first_slot, first_level = (
        np.append(0, sizes.cumsum()) for sizes in (columns["codes"], columns["slots"], levels)
    )
    fields = columns | {
        "first_code": first_code[:-1],
        "first_slot": first_slot[:-1],
        "first_level": np.where(levels > 0, first_level[:-1], -1),
    }
    # The cells that pad a row to whole words count as one more column, of one code and one slot.
    narrow = np.flatnonzero(places >= 0)
    column_at = np.full(-(-len(narrow) // 4) * 4, len(places))
    column_at[places[narrow]] = narrow
    words_are_plain = np.append(columns["is_plain"], True)[column_at].reshape(-1, 4).all(axis=1)
    n_plain = int(words_are_plain.cumprod().sum())
    is_plain = np.arange(len(column_at)) < 4 * n_plain
    return {
        "n_columns": len(places),
        "n_levels": int(first_level[-1]),
        "columns": np.array([fields[name] for name, *_ in Column._fields_], np.int64).T.copy(),
        "slot_of": np.full(first_code[-1] + 1, first_slot[-1] * lanes, np.int32),
        "n_plain_words": n_plain,
        "starts": np.where(is_plain, first_slot[column_at] * lanes, first_code[column_at]),
        "wide_columns": np.flatnonzero(places < 0),
    }


def leaves_of(shape: Shared[Shape]) -> Array:
    """The nodes that have no split, in the order of their numbers."""
    is_leaf = np.ones(2 * shape.struct.n_splits + 1, bool)
    is_leaf[shape.arrays["splits"][: shape.struct.n_splits, 0]] = False
    return is_leaf.nonzero()[0]
