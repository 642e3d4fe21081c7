"""Adding up the rows that share a code."""

import numpy as np

from puretree.kernels.layout import FIRST, ITEM, ROWS, WEIGHT, Amounts, Runs, Tasks, lanes
from puretree.values import Array, spans


def gather(amounts: Amounts, items: Array) -> Amounts:
    """The amounts of these items, in this order."""
    table, labels, width = amounts
    return Amounts(table.take(items, axis=0), labels.take(items) if len(labels) else labels, width)


class _Adder:
    """Sums the amounts of some items by cell, for any assignment of them to cells."""

    def __init__(self, amounts: Amounts, items: Array) -> None:
        table, labels, self.width = gather(amounts, items)
        self.labels = labels if len(labels) else None
        last = FIRST + (self.width if self.labels is None else 0)
        self.lanes = np.ascontiguousarray(table[:, :last].T)
        self.unweighted = bool((self.lanes[WEIGHT] == 1).all())

    def __call__(self, cells: Array, size: int) -> Array:
        sums = np.zeros((size, lanes(self.width)))
        weights = None if self.unweighted else self.lanes[WEIGHT]
        if self.labels is None:
            sums[:, WEIGHT] = np.bincount(cells, weights, size)
            for lane in range(FIRST, FIRST + self.width):
                sums[:, lane] = np.bincount(cells, self.lanes[lane], size)
        else:
            by_class = np.bincount(cells * self.width + self.labels, weights, size * self.width)
            sums[:, FIRST : FIRST + self.width] = by_class.reshape(size, self.width)
            sums[:, WEIGHT] = sums[:, FIRST:] @ np.ones(sums.shape[1] - FIRST)
        sums[:, ROWS] = sums[:, WEIGHT] if self.unweighted else np.bincount(cells, None, size)
        return sums


def count(
    codes: Array,
    rows: Array,
    starts: Array,
    sizes: Array,
    amounts: Amounts,
    at: Array,
    tasks: Tasks,
    bins: Array,
) -> Array:
    """A histogram for each task, one after another: ``bins[column]`` sums, one for each code.

    The row at position ``i`` adds item ``at[i]`` of ``amounts``.
    """
    lengths = bins[tasks.columns]
    offsets = lengths.cumsum() - lengths
    sums = np.empty((lengths.sum(), lanes(amounts.width)))
    order = np.argsort(tasks.columns, kind="stable")
    regions = None
    for same in np.split(order, np.flatnonzero(np.diff(tasks.columns[order])) + 1):
        column = tasks.columns[same[0]]
        if regions is None or not np.array_equal(regions, tasks.regions[same]):
            regions = tasks.regions[same]
            items = spans(starts[regions], sizes[regions])
            members, add = rows.take(items).astype(np.intp), _Adder(amounts, at.take(items))
            owner = np.arange(len(regions)).repeat(sizes[regions])
        counted = add(owner * bins[column] + codes[column].take(members), len(same) * bins[column])
        if same[-1] - same[0] == len(same) - 1:
            sums[offsets[same[0]] :][: len(counted)] = counted
        else:
            sums[spans(offsets[same], lengths[same])] = counted
    return sums


def occupied(sums: Array, offsets: Array, lengths: Array) -> tuple[Array, Array]:
    """Keys for the bins that hold rows in each of these histograms, and how many each has."""
    cells = spans(offsets, lengths)
    filled = np.flatnonzero((sums[:, ROWS] > 0).take(cells))
    sizes = np.diff(np.searchsorted(filled, lengths.cumsum()), prepend=0)
    cells = cells.take(filled)
    return (cells - offsets.repeat(sizes)) << 32 | cells, sizes


def merge(runs: Runs, amounts: Amounts) -> tuple[Array, Array, Array]:
    """Sums for each code in each run, with keys for them and how many each run has."""
    keys = runs.keys.take(spans(runs.starts, runs.sizes))
    code, firsts = keys >> 32, runs.sizes.cumsum() - runs.sizes
    fresh = np.ones(len(keys), bool)
    fresh[1:] = code[1:] != code[:-1]
    fresh[firsts] = True
    cells = fresh.cumsum() - 1
    size = cells[-1] + 1
    sums = _Adder(amounts, keys & ITEM)(cells, size)
    return sums, code.compress(fresh) << 32 | np.arange(size), np.diff(cells[firsts], append=size)
