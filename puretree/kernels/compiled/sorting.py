"""Keeping rows in order as regions divide."""

import numpy as np

from puretree.kernels.compiled.jit import kernel, u
from puretree.kernels.layout import ITEM, Tests
from puretree.values import Array, spans

_SHORT = 48  # the longest stretch that insertion sorts faster than NumPy is called


@kernel("f8[] i8[] i8[]!")
def _insertion_sort(values: Array, sizes: Array, order: Array) -> None:
    end = 0
    for size in sizes:
        start, end = end, end + size
        for i in range(start, end if size <= _SHORT else start):
            j = i
            while j > start and values[order[j - 1]] > values[i]:
                order[j] = order[j - 1]
                j -= 1
            order[j] = i


def argsort_within(values: Array, sizes: Array) -> Array:
    order = np.empty(len(values), np.int64)
    _insertion_sort(values, sizes, order)
    long = np.flatnonzero(sizes > _SHORT)
    if len(long):
        items = spans((sizes.cumsum() - sizes)[long], sizes[long])
        owner = np.arange(len(long), dtype=np.min_scalar_type(len(long))).repeat(sizes[long])
        order[items] = items[np.lexsort((values[items], owner))]
    return order


@kernel("i4[,] i4[] i8[] i8[] i8[] i8[] i8[] i8[] b1[]! i4[]! i4[]!")
def _divide(
    codes: Array, rows: Array, starts: Array, sizes: Array, columns: Array, least: Array,
    most: Array, subsets: Array, member: Array, lefts: Array, rights: Array,
) -> None:  # fmt: skip
    n_left, n_right, key = u(0), u(0), 0
    for region in range(len(starts)):
        first, column, low, high = key, u(columns[region]), least[region], most[region]
        while key < len(subsets) and subsets[key] >> 32 == region:
            member[subsets[key] & ITEM] = True
            key += 1
        for i in range(u(starts[region]), u(starts[region] + sizes[region])):
            code = codes[column, u(rows[i])]
            left = (
                member[u(min(code, len(member) - 1))]
                if low > high
                else (low <= code) & (code <= high)
            )
            lefts[n_left] = rights[n_right] = i
            n_left += u(left)
            n_right += u(not left)
        for k in range(first, key):
            member[subsets[k] & ITEM] = False
    for i in range(n_right):
        lefts[n_left + i] = rights[i]


def divide(codes: Array, rows: Array, starts: Array, sizes: Array, tests: Tests) -> Array:
    origin, rights = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.int32)
    member = np.zeros((tests.subsets & ITEM).max(initial=0) + 2, bool)
    _divide(codes, rows, starts, sizes, *tests, member, origin, rights)
    return origin


@kernel("i8[,] i4[] i8 i4[]! i8[]!")
def _carry(keys: Array, origin: Array, lefts: int, target: Array, carried: Array) -> None:
    size, spare = len(origin), len(carried) - 1
    for i in range(size):
        target[u(origin[i])] = i
    for column in range(len(keys)):
        left, right = column * size, column * size + lefts
        for key in keys[column]:
            item = target[u(key & ITEM)]
            is_left, is_right = u(item) < u(lefts), item >= lefts
            # Arithmetic, not a branch, which would be mispredicted half of the time.
            carried[u(spare + is_left * (left - spare) + is_right * (right - spare))] = (
                key & ~ITEM | item
            )
            left += is_left
            right += is_right


def carry(keys: Array, origin: Array, lefts: int) -> Array:
    carried = np.empty(len(keys) * len(origin) + 1, np.int64)
    _carry(keys, origin, lefts, np.full(keys.shape[1], -1, np.int32), carried)
    return carried[:-1].reshape(len(keys), -1)
