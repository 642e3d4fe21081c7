"""Adding up the rows that share a code."""

import numpy as np

from puretree.kernels.compiled.jit import add_four, helper, kernel, kernel_on_codes, prefetch, u
from puretree.kernels.layout import FIRST, ITEM, ROWS, WEIGHT, Amounts, Runs, Tasks, lanes
from puretree.values import Array

_BLOCK = 4096  # rows whose amounts stay in cache while every column is counted


def _aligned_zeros(rows: int, columns: int) -> Array:
    """Zeros that start on a cache line, so that no row of four lies across two."""
    spare = np.zeros(rows * columns + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: rows * columns].reshape(rows, columns)


@helper
def _add(sums: Array, at: int, table: Array, labels: Array, item: int) -> None:
    if table.shape[1] < sums.shape[1]:
        sums[at, ROWS] += table[item, ROWS]
        sums[at, WEIGHT] += table[item, WEIGHT]
        sums[at, FIRST + labels[item]] += table[item, WEIGHT]
    else:
        for lane in range(sums.shape[1]):
            sums[at, lane] += table[item, lane]


@helper
def _count_four_columns(
    codes: Array, columns: Array, offsets: Array, rows: Array, amounts: Array, sums: Array
) -> None:
    """Every code is loaded before any sum is stored, or each would wait for the store before."""
    a, b, c, d = codes[columns[0]], codes[columns[1]], codes[columns[2]], codes[columns[3]]
    to_a, to_b = sums[offsets[0] :], sums[offsets[1] :]
    to_c, to_d = sums[offsets[2] :], sums[offsets[3] :]
    row, final = u(rows[0]), u(len(rows) - 1)
    for i in range(u(len(rows))):
        p, q, r, s, row = a[row], b[row], c[row], d[row], u(rows[min(i + u(1), final)])
        add_four(to_a, p, amounts, i)
        add_four(to_b, q, amounts, i)
        add_four(to_c, r, amounts, i)
        add_four(to_d, s, amounts, i)


@helper
def _count_column(codes: Array, rows: Array, table: Array, at: Array, sums: Array) -> None:
    for i in range(0, len(rows) - 3, 4):
        p, q = codes[u(rows[u(i)])], codes[u(rows[u(i + 1)])]
        r, s = codes[u(rows[u(i + 2)])], codes[u(rows[u(i + 3)])]
        add_four(sums, p, table, at[u(i)])
        add_four(sums, q, table, at[u(i + 1)])
        add_four(sums, r, table, at[u(i + 2)])
        add_four(sums, s, table, at[u(i + 3)])
    for i in range(len(rows) & -4, len(rows)):
        add_four(sums, codes[u(rows[u(i)])], table, at[u(i)])


@helper
def _gather_four_lanes(table: Array, items: Array, rows: Array) -> None:
    for i in range(u(len(items))):
        prefetch(table, items[min(i + u(16), u(len(items) - 1))] * table.shape[1])
        item = u(items[i])
        a, b, c, d = table[item, 0], table[item, 1], table[item, 2], table[item, 3]
        rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3] = a, b, c, d


@kernel_on_codes("i4[] i8[] i8[] f8[,] i4[] i4[] i8[] i8[] i8[] f8[,]! f8[,]!")
def _count(
    codes: Array, rows: Array, starts: Array, sizes: Array, table: Array, labels: Array, at: Array,
    regions: Array, columns: Array, offsets: Array, scratch: Array, sums: Array,
) -> None:  # fmt: skip
    task = 0
    while task < len(regions):
        first, start = task, starts[regions[task]]
        end = start + sizes[regions[task]]
        while task < len(regions) and regions[task] == regions[first]:
            task += 1
        fours = task - (task - first) % 4 if sums.shape[1] == 4 else first
        for a in range(start, end if fours > first else start, _BLOCK):
            b = min(a + _BLOCK, end)
            _gather_four_lanes(table, at[a:b], scratch)  # once, for all of the region's columns
            for t in range(first, fours, 4):
                _count_four_columns(codes, columns[t:], offsets[t:], rows[a:b], scratch, sums)
        for t in range(fours, task):
            column, own = codes[columns[t]], sums[offsets[t] :]
            if sums.shape[1] == 4:
                _count_column(column, rows[start:end], table, at[start:end], own)
            else:
                for i in range(u(start), u(end)):
                    _add(own, column[u(rows[i])], table, labels, at[i])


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
    lengths = bins.take(tasks.columns)
    offsets, sums = lengths.cumsum() - lengths, _aligned_zeros(lengths.sum(), lanes(amounts.width))
    scratch = _aligned_zeros(min(_BLOCK, sizes.max()), 4)
    _count(codes, rows, starts, sizes, *amounts[:2], at, *tasks, offsets, scratch, sums)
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
            prefetch(table, table.shape[1] * (keys[min(i + u(24), u(len(keys) - 1))] & ITEM))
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


@kernel("f8[,] i4[] i4[] f8[,]! i4[]!")
def _gather(table: Array, labels: Array, items: Array, rows: Array, their_labels: Array) -> None:
    _gather_four_lanes(table, items, rows)
    for i in range(u(len(items) if table.shape[1] > 4 else 0)):
        for lane in range(4, table.shape[1]):
            rows[i, lane] = table[u(items[i]), lane]
    for i in range(u(len(their_labels))):
        their_labels[i] = labels[u(items[i])]


def gather(amounts: Amounts, items: Array) -> Amounts:
    table = np.empty((len(items), amounts.table.shape[1]))
    labels = np.empty(len(items) if len(amounts.labels) else 0, np.int32)
    _gather(*amounts[:2], items, table, labels)
    return Amounts(table, labels, amounts.width)
