"""Keeping rows in order as regions divide."""

import numpy as np

from puretree.kernels.compiled.jit import choose, helper, kernel, kernel_on_codes, u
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


@kernel_on_codes("i4[] i8[] i8[] i8[] i8[] i8[] i8[] b1[]! b1[]!")
def _test(
    codes: Array, rows: Array, starts: Array, sizes: Array, columns: Array, least: Array,
    most: Array, subsets: Array, member: Array, left: Array,
) -> None:  # fmt: skip
    key = 0
    for region in range(len(starts)):
        first, column = key, codes[columns[region]]
        low, span = least[region], most[region] - least[region]
        while key < len(subsets) and subsets[key] >> 32 == region:
            member[subsets[key] & ITEM] = True
            key += 1
        a, b = u(starts[region]), u(starts[region] + sizes[region])
        if span < 0:
            for i in range(a, b):
                left[i] = member[u(min(column[u(rows[i])], len(member) - 1))]
        else:
            for i in range(a, b):
                left[i] = u(column[u(rows[i])] - low) <= u(span)
        for k in range(first, key):
            member[subsets[k] & ITEM] = False


@kernel("i4[] i8[] i8[] b1[] i8 i4[]! i4[]!")
def _part(
    rows: Array, starts: Array, sizes: Array, left: Array, lefts: int, divided: Array, origin: Array
) -> None:
    on_left, on_right = 0, lefts
    for region in range(len(starts)):
        for i in range(u(starts[region]), u(starts[region] + sizes[region])):
            goes_left, row = left[i], rows[i]
            place = u(choose(goes_left, on_left, on_right))
            divided[place], origin[place] = row, i
            on_left += goes_left
            on_right += not goes_left


def divide(
    codes: Array, rows: Array, starts: Array, sizes: Array, tests: Tests
) -> tuple[Array, Array]:
    """In two passes: a store whose place hangs on a slow load holds up the loads after it."""
    divided, origin = np.empty(total := sizes.sum(), np.int32), np.empty(total, np.int32)
    member = np.zeros((tests.subsets & ITEM).max(initial=0) + 2, bool)
    _test(codes, rows, starts, sizes, *tests, member, left := np.zeros(len(rows), bool))
    _part(rows, starts, sizes, left, np.count_nonzero(left), divided, origin)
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
