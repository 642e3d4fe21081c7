"""Quick ways, in plain NumPy, to find the distinct values of a column and to rank numbers.

On a small table NumPy's cost is in its calls, so columns are ranked together, a block at a time.
Whole numbers get a counting sort, and others a sort of keys that carry their positions. Each of
these three tricks saves from a tenth to a half of the time that encoding takes.
"""

import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from puretree.values import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing
_MOST_HASH_BITS = 17  # so that the hash table stays in the cache
_BLOCK = 2**15  # cells that stay in the cache together
_TOO_SMALL_TO_COUNT = 2**12  # cells that sort in the time it takes to see if they are whole
_GLANCE = 64  # rows
_SLOTS_PER_ROW = 4  # a counting sort is the faster while the range is at most this times the rows
_ALL_BUT_SIGN = (1 << 63) - 1  # the bits of a float64's magnitude


def distinct_in_list(cells: list[Any]) -> tuple[list[Any], Array]:
    """The distinct cells, and each cell's position among them. Unhashable cells all differ."""
    position: dict[Any, int] = defaultdict(itertools.count().__next__)  # numbers each new cell
    try:
        index = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        return cells, np.arange(len(cells))
    # In the repeated hour of a clock change, Python calls two times equal that are an hour apart.
    if any(issubclass(kind, dt.datetime) for kind in set(map(type, position))):
        pairs, index = distinct_in_list([(cell, getattr(cell, "fold", 0)) for cell in cells])
        return [cell for cell, _ in pairs], index
    return list(position), index


def distinct_in_array(array: Array) -> tuple[list[Any], Array]:
    """The same for an array, without taking a Python step for each row.

    File readers make one object of each distinct text, and the bytes of an array of objects are
    their addresses. So rows with equal bytes are found in NumPy, and only one of them is looked at.
    """
    if array.dtype.kind == "O":
        addresses = np.frombuffer(array.tobytes(), np.uintp)
        representative = _representatives(addresses, addresses.astype(np.uint64, copy=False))
    else:
        letters = np.frombuffer(array.tobytes(), np.uint32).reshape(len(array), array.itemsize // 4)
        powers = np.full(letters.shape[1], _GOLDEN).cumprod()  # for a polynomial hash of the text
        representative = _representatives(array, letters @ powers)

    is_representative = np.zeros(len(array), bool)
    is_representative[representative] = True
    rows = is_representative.nonzero()[0]
    # NaN equals no other NaN, and a column may have as many of them as it has gaps.
    picked = [None if type(x) is float and x != x else x for x in array[rows].tolist()]
    cells, positions = distinct_in_list(picked)
    index = np.empty(len(array), np.intp)
    index[rows] = positions
    return cells, index.take(representative)


def _representatives(values: Array, keys: Array) -> Array:
    """For each row, a row with an equal value, found through a hash table of the keys.

    Equal rows share the one that holds their slot. After a collision a row represents itself.
    """
    bits = min(len(values).bit_length() + 2, _MOST_HASH_BITS)  # at least four slots for a row
    hashes = keys * _GOLDEN
    hashes >>= np.uint64(64 - bits)
    slots = hashes.view(np.int64).astype(np.intp, copy=False)

    occupant = np.empty(1 << bits, np.intp)
    occupant[slots] = np.arange(len(values))
    representative: Array = occupant.take(slots)
    collided = (values.take(representative) != values).nonzero()[0]
    representative[collided] = collided
    return representative


class Ranked(NamedTuple):
    codes: Array  # 0 for a missing value, and otherwise its rank from 1
    values: Array  # what each code stands for: NaN, then the distinct values in order


def rank_columns(columns: Sequence[Array]) -> Iterator[Ranked]:
    """Rank columns of one length, whose numbers float64 holds exactly.

    >>> [(codes, values)] = rank_columns([np.array([0.5, np.nan, -2.0, 0.5])])
    >>> codes.tolist(), values.tolist()
    ([2, 0, 1, 2], [nan, -2.0, 0.5])
    """
    together = max(1, _BLOCK // len(columns[0])) if columns else 1
    for start in range(0, len(columns), together):
        yield from _rank_block(np.array(columns[start : start + together], dtype=float))


def _rank_block(block: Array) -> list[Ranked]:
    """Rank columns, which are the rows of ``block``, each by the sort that suits it."""
    if block.size <= _TOO_SMALL_TO_COUNT:
        return list(_by_sorting(block))
    low = np.fmin.reduce(block, axis=1)
    high = np.fmax.reduce(block, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        countable = high - low <= _SLOTS_PER_ROW * block.shape[1]
    for cells in (block[:, :_GLANCE], block):  # a glance rules out most columns of fractions
        if countable.any():
            countable &= ~(np.floor(cells) < cells).any(axis=1)
    if countable.all():
        return list(_by_counting(block, low, high))
    if not countable.any():
        return list(_by_sorting(block))
    counted = _by_counting(block[countable], low[countable], high[countable])
    in_order = _by_sorting(block[~countable])
    return [next(counted if flag else in_order) for flag in countable.tolist()]


def _by_counting(block: Array, low: Array, high: Array) -> Iterator[Ranked]:
    """A counting sort. Each column gets a slot for NaN, and one for each integer in its range."""
    sizes = (high - low + 2).astype(np.intp)
    ends = sizes.cumsum()
    starts = ends - sizes
    above_low = block - low[:, None]
    slots = np.fmax(above_low, -1.0, out=above_low).astype(np.intp)  # NaN becomes -1
    slots += starts[:, None] + 1

    values = np.full(ends[-1], np.nan)
    values[slots] = block
    has_code = ~np.isnan(values)
    has_code[starts] = True  # NaN has the code 0 whether or not it occurs

    codes_so_far = has_code.cumsum(dtype=np.int32)
    codes = codes_so_far.take(slots)
    codes -= codes_so_far[starts][:, None]
    distinct = values[has_code] + 0.0  # which turns -0.0 into 0.0
    return _by_column(codes, distinct, codes_so_far[ends - 1])


def _by_sorting(block: Array) -> Iterator[Ranked]:
    block += 0.0  # which makes -0.0 the same as 0.0
    order, ordered = _sorted(block)
    present = ordered == ordered  # not NaN
    is_new = present.copy()
    is_new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    ranks = is_new.cumsum(axis=1, dtype=np.int32)

    # Each column's values are NaN and then its distinct numbers.
    ends = (ranks[:, -1] + 1).cumsum()
    values = np.full(ends[-1], np.nan)
    is_number = np.ones(ends[-1], bool)
    is_number[0] = False
    is_number[ends[:-1]] = False
    values[is_number] = ordered.compress(is_new.ravel())
    del ordered  # to lower the peak of memory, which on a long table is reached here

    ranks *= present  # a missing value gets the code 0
    codes = np.empty(block.size, np.int32)
    codes[order] = ranks
    return _by_column(codes.reshape(block.shape), values, ends)


def _sorted(block: Array) -> tuple[Array, Array]:
    """The flat positions that sort each column, and the columns in that order, NaN at an end.

    ``sort`` is several times faster than ``argsort``, so each number's lowest bits are replaced by
    its position. Where that mixes up close neighbours, a second sort has little left to do.
    """
    position_mask = (1 << block.size.bit_length()) - 1
    bits = block.view(np.int64)
    # Floats sort as integers do, once the negative ones have their magnitude's bits flipped.
    keys = (bits >> 63) & _ALL_BUT_SIGN
    keys ^= bits
    keys &= ~position_mask
    keys |= np.arange(block.size).reshape(block.shape)
    keys.sort(axis=1)
    keys &= position_mask

    order = keys.astype(np.intp, copy=False)
    ordered = block.take(order)
    if (ordered[:, 1:] < ordered[:, :-1]).any():
        order = np.take_along_axis(order, ordered.argsort(axis=1, kind="stable"), axis=1)
        ordered = block.take(order)
    return order, ordered


def _by_column(codes: Array, values: Array, ends: Array) -> Iterator[Ranked]:
    """Each column's codes, with its own stretch of ``values``."""
    bounds = [0, *ends.tolist()]
    return (Ranked(own, values[bounds[j] : bounds[j + 1]]) for j, own in enumerate(codes))
