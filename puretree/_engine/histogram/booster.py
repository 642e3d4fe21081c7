"""The histogram grower as the library sees it: rows that count, and a tree that searches.

The two meet only through a ``Shape`` and through sums, so the rows may be in many shards.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from puretree._engine.histogram import drawing, finishing
from puretree._engine.histogram.kernels import ADD, BEGIN, DRAW, GROW, SPARE, work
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
from puretree.records.table import NodeTable
from puretree.splitting.options import Options
from puretree.values import Array, read_only, spans, unchecked

_MOST_BYTES = 2**33
_NODE_TYPES = {"kind": "i1", "feature": "i4", "threshold": "f8", "missing_left": "?", "value": "f8"}
_NODE_TYPES |= {"rows": "i4", "weight": "f8", "gain": "f8"}


class Counter:
    """Some rows and the trees' ``total`` for each. Only rows that have ``weights`` can be counted.

    What a method returns lasts until the next call.
    """

    def __init__(
        self,
        shape: Shared[Shape],
        narrow: Array,
        wide: Array,
        total: Array,
        weights: Array | None,
        has_room: bool,
    ) -> None:
        size, known, nodes = len(narrow), shape.struct, 2 * len(shape.arrays["splits"])
        terms = aligned(1 if weights is None else size + 1, known.lanes)
        terms[:] = 0
        if weights is not None:
            terms[:size, ROWS], terms[:size, WEIGHT] = 1, weights
        by_column = np.asfortranarray(narrow) if has_room else narrow  # a copy divides faster
        order, in_order = np.zeros(size + 64 + AHEAD, np.int32), structs(Span, nodes)
        order[:size], in_order[0, 3] = np.arange(size), size  # all are spare rows of the root
        self._rows = Shared(
            Rows,
            size=size,
            outputs=known.outputs,
            cells=narrow,
            words=narrow,
            n_narrow=narrow.shape[1],
            by_column=by_column,
            row_stride=by_column.strides[0],
            column_stride=by_column.strides[1],
            wide=wide,
            n_wide=wide.shape[1],
            total=total,
            terms=terms,
            drawn=np.empty(size, bool),
            goes_left=np.empty(len(shape.arrays["slot_of"]), np.uint8),
            order=order,
            aside=np.empty(size + 1, np.int32),
            listed=np.empty(2 * known.n_columns + 2, np.int64),
            spans=in_order,
        )
        most = max(len(shape.arrays["wanted"]) * known.slots, 2 * known.n_levels, nodes)
        self._at, self._sums = self._rows.address, aligned(most * known.lanes)

    def keep(self, start: int, gradient: Array, hessian: Array, largest: Array) -> bool:
        """Take the derivatives of a block of rows, raise ``largest``, and say if they are valid."""
        are_valid: bool = drawing.keep.run(
            self._at, start, gradient.ravel("F"), hessian.ravel("F"), largest
        )
        return are_valid

    def choose(self, drawn: Array | None) -> None:
        """Say which rows the next tree draws, if not all."""
        self._rows.struct.draws_all = drawn is None
        if drawn is not None:
            self._rows.arrays["drawn"][:] = drawn

    def draw(self, shape: Shared[Shape]) -> Array:
        """Start a tree, and return the sums by which the spare rows put levels in order."""
        work.run(self._at, 0, shape.address, DRAW, DRAW, self._sums)
        return self._sums[: 8 * shape.struct.n_levels]

    def count(self, shape: Shared[Shape]) -> Array:
        """The histograms that the tree wants."""
        work.run(self._at, 0, shape.address, GROW, GROW, self._sums)
        return self._sums[: shape.struct.n_wanted * shape.struct.slots * shape.struct.lanes]

    def sum_spare(self, shape: Shared[Shape]) -> Array:
        """The sum of the spare rows in each leaf of a finished tree."""
        work.run(self._at, 0, shape.address, SPARE, SPARE, self._sums)
        return self._sums[: (2 * shape.struct.n_splits + 1) * shape.struct.lanes]

    def do_all(self, grower: "Grower") -> Array:
        """The three above, with the grower's answers in between. This must be its only shard."""
        work.run(self._at, *grower.addresses, DRAW, SPARE, self._sums)
        return self._sums

    def leaves(self, shape: Shared[Shape]) -> Array:
        """After ``sum_spare``, the position of each row's leaf among the ``leaves_of`` the tree."""
        starts, ends = self._rows.arrays["spans"][leaves_of(shape), :4].reshape(-1, 2).T
        in_order, leaves = starts.argsort(), np.empty(self._rows.struct.size, np.intp)
        leaves[self._rows.arrays["order"][: len(leaves)]] = (in_order // 2).repeat(
            (ends - starts)[in_order]
        )
        return leaves

    def add(self, shape: Shared[Shape]) -> int:
        """Add a finished tree to the total."""
        work.run(self._at, 0, shape.address, ADD, ADD, self._sums)
        return 0


class Grower:
    """One tree at a time, from histograms that others count.

    ``columns`` has an array for each field of ``Column`` that is not an offset. ``rules`` has the
    fields of ``Rules`` that are not growth's options, and ``grid`` those of ``Shape`` that say how
    to round. Nodes are counted ``wave_bytes`` at a time.
    """

    def __init__(
        self,
        columns: dict[str, Array],
        edges: Array,
        growth: Options,
        rules: dict[str, Array | float],
        grid: dict[str, float],
        rows: int,
        wave_bytes: int,
    ) -> None:
        outputs, codes = np.size(rules["l2"]), columns["codes"]
        lanes = 4 * (outputs // 2 + 1)
        layout = _layout(columns, lanes)
        slots = layout["slots"]
        possible = min(2 ** min(growth.depth(), 31), max(rows // growth.leaf_rows(rows), 1))
        leaves = min(growth.leaves() or possible, possible)
        is_best_first, nodes, size = leaves < possible, 2 * leaves, slots * lanes
        wave = 1 if is_best_first else min(max(wave_bytes // (8 * size), 1), 32)
        reserve = min(growth.depth(), rows.bit_length()) + 2
        histograms = leaves if is_best_first else reserve + 2 * wave
        if (needed := 8 * histograms * size) > _MOST_BYTES:
            raise ValueError(
                f"A tree's histograms would take {needed / 2**30:.0f} GB, and the limit is "
                f"{_MOST_BYTES >> 30} GB. Lower max_bins, max_cuts or max_leaf_nodes."
            )
        self.shape = Shared(
            Shape,
            outputs=outputs,
            lanes=lanes,
            largest=np.zeros(lanes),
            splits=structs(Split, leaves),
            wanted=np.zeros(wave, np.int64),
            steps=np.zeros(nodes * outputs),
            **layout,
            **grid,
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
            keys=aligned(lanes * codes.max()),
            histograms=aligned(histograms, size),
            n_histograms=histograms,
            free=np.empty(histograms, np.int64),
            reserve=reserve,
            wave=wave,
            frontier=np.empty(nodes, np.int64),
            sample=np.empty(len(codes), np.int64),
        )
        self.addresses = self._search.address, self.shape.address
        self._most_levels = int((codes * columns["is_category"]).max())
        empty = {name: np.empty(0, kind) for name, kind in _NODE_TYPES.items()}
        self._table = Shared(Table, edges=edges, subsets=np.empty(0, np.int64), **empty)
        self._ends = [(0, 0)]  # of each tree in the table: its nodes, and its levels

    def begin(self, level_sums: Array) -> None:
        """Start a tree on a view of its own. Its shape then wants the root to be counted."""
        work.run(0, *self.addresses, BEGIN, BEGIN, level_sums)

    def advance(self, histograms: Array) -> None:
        """Take the histograms that the shape wanted. It then wants more, or none."""
        work.run(0, *self.addresses, GROW, GROW, np.array(histograms))  # which it writes to

    def finish(self, spare: Array, leaf_steps: Array | None, root_step: Array) -> None:
        """Give the nodes their values. ``leaf_steps`` replace Newton's, for the ``leaves_of``.

        If there is a ``root_step``, all the values move by as much as makes the root's that.
        """
        shape, table = self.shape, self._table
        if leaf_steps is not None:
            shape.arrays["steps"].reshape(-1, shape.struct.outputs)[leaves_of(shape)] = leaf_steps
        finishing.settle.run(*self.addresses, spare, leaf_steps is not None, root_step)
        (nodes, levels), splits = self._ends[-1], shape.struct.n_splits
        if (needed := nodes + 2 * splits + 1) > len(table.arrays["kind"]):
            for name in _NODE_TYPES:
                self._enlarge(name, needed * (shape.struct.outputs if name == "value" else 1))
        if (needed := levels + splits * self._most_levels + 1) > len(table.arrays["subsets"]):
            self._enlarge("subsets", needed)
        finishing.tabulate.run(*self.addresses, table.address)
        self._ends.append((table.struct.n_nodes, table.struct.n_levels))

    def _enlarge(self, name: str, needed: int) -> None:
        old = self._table.arrays[name]
        larger = np.empty(4 * needed, old.dtype)
        larger[: len(old)] = old
        self._table.set(**{name: larger})

    def tables(self, count: int) -> list[NodeTable]:
        """The first ``count`` trees since the last call, all frozen at once. Others are dropped."""
        ends, self._ends, arrays = self._ends[: count + 1], [(0, 0)], self._table.arrays
        self._table.set(n_nodes=0, n_levels=0)
        by_node = arrays | {"value": arrays["value"].reshape(-1, self.shape.struct.outputs)}
        columns = [read_only(by_node[name][: ends[-1][0]]) for name in _NODE_TYPES]
        subsets = read_only(arrays["subsets"][: ends[-1][1]])
        return [
            unchecked(NodeTable, [*[column[a:b] for column in columns], subsets[c:d]])
            for (a, c), (b, d) in pairwise(ends)
        ]


def _layout(columns: dict[str, Array], lanes: int) -> dict[str, Any]:
    """The fields of ``Shape`` that say where each column's cells, codes and slots are."""
    places, codes, is_plain = columns["place"], columns["codes"], columns["is_plain"]
    slots = (columns["ranges"] + 5) // 4 * 4  # with missing, and the range that a late start adds
    room, levels = np.maximum(slots, is_plain * codes), codes * columns["ordered_on_spare"]
    first_code, first_slot, first_level = (
        sizes.cumsum() - sizes for sizes in (codes, room, levels)
    )
    # Levels that are counted before they are put in order have a second table, which never changes.
    fixed = codes * (is_plain & columns["is_unordered"])
    first_counted = np.where(fixed, codes.sum() + fixed.cumsum() - fixed, first_code)
    fields = columns | {"slots": slots, "first_code": first_code, "first_counted": first_counted}
    fields |= {"first_slot": first_slot, "first_level": first_level}
    by_place = np.lexsort((places, places < 0))
    words = by_place[: (places >= 0).sum() // 4 * 4].reshape(-1, 4)
    n_plain = int(is_plain[words].all(axis=1).cumprod().sum())
    return {
        "slots": int(room.sum()),
        "n_levels": int(levels.sum()),
        "n_columns": len(places),
        "columns": np.array([fields[name] for name, *_ in Column._fields_], np.int64).T.copy(),
        "by_place": by_place,
        "n_words": len(words),
        "n_plain": n_plain,
        "starts": np.append(first_slot[words[:n_plain]] * lanes, first_counted[words[n_plain:]]),
        "slot_of": np.append(np.zeros(codes.sum()), spans(first_slot, fixed) * lanes).astype(
            np.int32
        ),
    }


def leaves_of(shape: Shared[Shape]) -> Array:
    """The nodes that have no split, in the order of their numbers."""
    is_leaf = np.ones(2 * shape.struct.n_splits + 1, bool)
    is_leaf[shape.arrays["splits"][: shape.struct.n_splits, 0]] = False
    return is_leaf.nonzero()[0]
