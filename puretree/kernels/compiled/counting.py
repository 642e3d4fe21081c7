"""Adding up the rows that share a code."""

import numpy as np

from puretree.kernels.compiled.jit import add_four, helper, kernel, u
from puretree.kernels.layout import FIRST, ITEM, ROWS, WEIGHT, Amounts, Runs, Tasks, lanes
from puretree.values import Array


@helper
def _add(sums: Array, at: int, table: Array, labels: Array, item: int) -> None:
    if table.shape[1] < sums.shape[1]:
        sums[at, ROWS] += table[item, ROWS]
        sums[at, WEIGHT] += table[item, WEIGHT]
        sums[at, FIRST + labels[item]] += table[item, WEIGHT]
    else:
        for lane in range(sums.shape[1]):
            sums[at, lane] += table[item, lane]


@kernel("i4[,] i4[] i8[] i8[] f8[,] i4[] i4[] i8[] i8[] i8[] f8[,]!")
def _count(
    codes: Array, rows: Array, starts: Array, sizes: Array, table: Array, labels: Array, at: Array,
    regions: Array, columns: Array, bins: Array, sums: Array,
) -> None:  # fmt: skip
    offset = 0
    for task in range(len(regions)):
        column, start = u(columns[task]), u(starts[regions[task]])
        if sums.shape[1] == 4:
            for i in range(start, start + u(sizes[regions[task]])):
                add_four(sums, offset + codes[column, u(rows[i])], table, at[i])
        else:
            for i in range(start, start + u(sizes[regions[task]])):
                _add(sums, offset + codes[column, u(rows[i])], table, labels, at[i])
        offset += bins[column]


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
    sums = np.zeros((bins.take(tasks.columns).sum(), lanes(amounts.width)))
    _count(codes, rows, starts, sizes, amounts.table, amounts.labels, at, *tasks, bins, sums)
    return sums


@kernel("f8[,] i8[] i8[] i8[]! i8[]!")
def _occupied(sums: Array, offsets: Array, lengths: Array, keys: Array, sizes: Array) -> int:
    found = 0
    for task in range(len(offsets)):
        before = found
        for code in range(lengths[task]):
            keys[u(found)] = code << 32 | offsets[task] + code
            found += sums[u(offsets[task] + code), ROWS] > 0
        sizes[task] = found - before
    return found


def occupied(sums: Array, offsets: Array, lengths: Array) -> tuple[Array, Array]:
    keys, sizes = np.empty(lengths.sum(), np.int64), np.empty(len(offsets), np.int64)
    return keys[: _occupied(sums, offsets, lengths, keys, sizes)], sizes


@kernel("i8[] i8[] i8[] f8[,] i4[] f8[,]! i8[]! i8[]!")
def _merge(
    keys: Array, starts: Array, sizes: Array, table: Array, labels: Array,
    sums: Array, merged: Array, counts: Array,
) -> int:  # fmt: skip
    cell = -1
    for run in range(len(starts)):
        before, code = cell, -1
        for i in range(u(starts[run]), u(starts[run] + sizes[run])):
            cell += keys[i] >> 32 != code
            code = keys[i] >> 32
            merged[u(cell)] = code << 32 | cell
            if sums.shape[1] == 4:
                add_four(sums, cell, table, keys[i] & ITEM)
            else:
                _add(sums, cell, table, labels, keys[i] & ITEM)
        counts[run] = cell - before
    return cell + 1


def merge(runs: Runs, amounts: Amounts) -> tuple[Array, Array, Array]:
    keys, starts, sizes, _ = runs
    most = np.minimum(sizes, (keys.take(starts + sizes - 1) >> 32) + 1).sum()
    sums, merged = np.zeros((most, lanes(amounts.width))), np.empty(most, np.int64)
    counts = np.empty(len(starts), np.int64)
    cells = _merge(keys, starts, sizes, amounts.table, amounts.labels, sums, merged, counts)
    return sums[:cells], merged[:cells], counts
