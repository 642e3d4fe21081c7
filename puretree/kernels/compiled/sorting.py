"""Keeping rows in order as regions divide."""

import numpy as np

from puretree.kernels.compiled.jit import helper, kernel, kernel_on_codes, prefetch, u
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


@kernel_on_codes("i4[] i8[] i8[] i8[] i8[] i8[] i8[] b1[]! i4[]! i4[]!")
def _divide(
    codes: Array, rows: Array, starts: Array, sizes: Array, columns: Array, least: Array,
    most: Array, subsets: Array, member: Array, lefts: Array, rights: Array,
) -> None:  # fmt: skip
    n_left, n_right, key, final = u(0), u(0), 0, u(len(rows) - 1)
    for region in range(len(starts)):
        first, column = key, u(columns[region])
        low, span = least[region], most[region] - least[region]
        while key < len(subsets) and subsets[key] >> 32 == region:
            member[subsets[key] & ITEM] = True
            key += 1
        for i in range(u(starts[region]), u(starts[region] + sizes[region])):
            prefetch(codes, columns[region] * codes.shape[1] + rows[min(i + u(24), final)])
            code = codes[column, u(rows[i])]
            left = member[u(min(code, len(member) - 1))] if span < 0 else u(code - low) <= u(span)
            lefts[n_left] = rights[n_right] = i
            n_left += u(left)
            n_right += u(not left)
        for k in range(first, key):
            member[subsets[k] & ITEM] = False
    for i in range(n_right):
        lefts[n_left + i] = rights[i]


@kernel("i4[] i4[] i4[]!")
def _gather(values: Array, places: Array, gathered: Array) -> None:
    for i in range(u(len(places))):
        gathered[i] = values[u(places[i])]


def divide(
    codes: Array, rows: Array, starts: Array, sizes: Array, tests: Tests
) -> tuple[Array, Array]:
    origin, divided = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.int32)
    member = np.zeros((tests.subsets & ITEM).max(initial=0) + 2, bool)
    _divide(codes, rows, starts, sizes, *tests, member, origin, divided)
    _gather(rows, origin, divided)
    return divided, origin


@helper
def _carry_column(keys: Array, target: Array, lefts: int, carried: Array) -> None:
    """Each key is written to both sides, and kept on one: a branch would often be mispredicted."""
    left, right = u(0), u(lefts)
    for i in range(u(len(keys))):
        item = np.int64(target[u(keys[i] & ITEM)])
        carried[left] = carried[right] = keys[i] & ~ITEM | item
        left += u(u(item) < u(lefts))
        right += u(item >= lefts)
    for i in range(u(len(keys) if right > u(lefts) else 0)):  # the left side ran over by one
        if target[u(keys[i] & ITEM)] >= lefts:
            carried[lefts] = keys[i] & ~ITEM | target[u(keys[i] & ITEM)]
            break


@kernel("i8[,] i4[] i8 i4[]! i8[]!")
def _carry(keys: Array, origin: Array, lefts: int, target: Array, carried: Array) -> None:
    for i in range(len(origin)):
        target[u(origin[i])] = i
    for column in range(len(keys)):
        _carry_column(keys[column], target, lefts, carried[column * len(origin) :])


def carry(keys: Array, origin: Array, lefts: int) -> Array:
    carried = np.empty(len(keys) * len(origin) + 1, np.int64)
    _carry(keys, origin, lefts, np.full(keys.shape[1], -1, np.int32), carried)
    return carried[:-1].reshape(len(keys), -1)


@kernel("i4[] i4[]! i8[]!")
def _counting_sort(codes: Array, places: Array, keys: Array) -> None:
    for i in range(u(len(codes))):
        places[u(codes[i] + 1)] += 1
    for code in range(u(1), u(len(places))):
        places[code] += places[code - u(1)]
    for row in range(len(codes)):
        code = codes[row]
        keys[u(places[u(code)])] = np.int64(code) << 32 | row
        places[u(code)] += 1


def sort_columns(codes: Array, columns: Array, bins: Array) -> Array:
    keys = np.empty((len(columns), codes.shape[1]), np.int64)
    for column, sorted_keys in zip(columns, keys, strict=True):
        _counting_sort(codes[column], np.zeros(bins[column] + 1, np.int32), sorted_keys)
    return keys
