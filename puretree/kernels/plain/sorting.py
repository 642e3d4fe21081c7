"""Putting rows in order, and keeping them so as regions divide."""

import numpy as np

from puretree.kernels.layout import ITEM, Tasks, Tests
from puretree.values import Array, spans


def sort_columns(codes: Array, columns: Array, bins: Array) -> Array:
    """The sorted keys of every row in each of these columns. An item is a row."""
    keys: Array = codes[columns].astype(np.int64)
    keys <<= 32
    keys |= np.arange(codes.shape[1])
    keys.sort(axis=1)
    return keys


def sort_keys(
    codes: Array, rows: Array, starts: Array, sizes: Array, tasks: Tasks, bins: Array
) -> Array:
    """Each task's keys, sorted, one task after another. An item is a position in ``rows``."""
    lengths = sizes[tasks.regions]
    ends, bits = lengths.cumsum(), int(bins.max()).bit_length()
    keys, done = np.empty(ends[-1], np.int64), 0
    while done < len(ends):
        # Short tasks are sorted together: as many as can be told apart by the bits above a code.
        at = ends[done] - lengths[done]
        stop = min(ends.searchsorted(at + 2**14, "right"), done + (1 << 31 - bits))
        chunk = slice(done, done := max(done + 1, stop))
        size = lengths[chunk]
        items = spans(starts[tasks.regions[chunk]], size)
        cells = (tasks.columns[chunk] * codes.shape[1]).repeat(size)
        cells += rows.take(items)
        packed = keys[at : at + len(items)]
        np.add((np.arange(len(size)) << bits).repeat(size), codes.take(cells), out=packed)
        packed <<= 32
        packed |= items
        packed.sort()
        packed &= (1 << 32 + bits) - 1
    return keys


def argsort_within(values: Array, sizes: Array) -> Array:
    """A stable sort of each stretch of ``values``, as positions."""
    return np.lexsort((values, np.arange(len(sizes)).repeat(sizes)))


def divide(
    codes: Array, rows: Array, starts: Array, sizes: Array, tests: Tests
) -> tuple[Array, Array]:
    """The left rows of each of these regions, then the right rows, and where each of them was."""
    items = spans(starts, sizes)
    code = codes.take((tests.columns * codes.shape[1]).repeat(sizes) + rows.take(items))
    left = (code >= tests.least.repeat(sizes)) & (code <= tests.most.repeat(sizes))
    if len(tests.subsets):
        asked = np.flatnonzero((tests.least > tests.most).repeat(sizes))
        keys = (np.arange(len(sizes)) << 32).repeat(sizes).take(asked) | code.take(asked)
        left[asked] = tests.subsets.take(np.searchsorted(tests.subsets, keys), mode="clip") == keys
    origin = np.concatenate([items.compress(left), items.compress(~left)])
    return rows.take(origin), origin


def carry(keys: Array, origin: Array, lefts: int) -> Array:
    """The children's sorted keys from their parents', a row of keys for each column.

    Item ``i`` of the children was item ``origin[i]``, and the first ``lefts`` went left.
    """
    side = np.zeros(keys.shape[1], np.int8)
    side[origin[:lefts]], side[origin[lefts:]] = 1, 2
    shift = np.empty(keys.shape[1], np.int64)
    shift[origin] = np.arange(len(origin)) - origin
    carried = np.empty((len(keys), len(origin)), np.int64)
    step = max(2**15 // keys.shape[1], 1)
    for a in range(0, len(keys), step):
        old, new = keys[a : a + step].ravel(), carried[a : a + step]
        items = old & ITEM
        sides, moved = side.take(items), shift.take(items)
        moved += old
        new[:, :lefts] = moved.take((sides == 1).nonzero()[0]).reshape(len(new), -1)
        new[:, lefts:] = moved.take((sides == 2).nonzero()[0]).reshape(len(new), -1)
    return carried
