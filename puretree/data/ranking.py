"""Quick ways, in plain NumPy, to find the distinct values of a column and to rank numbers.

On a small table NumPy's cost is in its calls, so columns are ranked together, a block at a time.
That, counting whole numbers, and the packed sort each save from a tenth to a half of encoding.
"""

import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from puretree.values import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing
_MOST_BITS = 17  # of a hash, so that its table stays in the cache
_BLOCK = 2**15  # cells that stay in the cache together
_TOO_SMALL_TO_COUNT = 2**12  # cells that sort in the time it takes to see if they are whole
_SLOTS_A_ROW = 4  # counting whole numbers beats sorting them while they span no more than this


def distinct_in_list(cells: list[Any]) -> tuple[list[Any], Array]:
    """The distinct cells, and each cell's position among them. Unhashable cells all differ."""
    place: dict[Any, int] = defaultdict(itertools.count().__next__)  # numbers each new cell
    try:
        index = np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        return cells, np.arange(len(cells))
    # In the repeated hour of a clock change, Python calls two times equal that are an hour apart.
    if any(issubclass(kind, dt.datetime) for kind in set(map(type, place))):
        pairs, index = distinct_in_list([(cell, getattr(cell, "fold", 0)) for cell in cells])
        return [cell for cell, _ in pairs], index
    return list(place), index


def distinct_in_array(array: Array) -> tuple[list[Any], Array]:
    """The same for an array, without taking a Python step for each row.

    File readers make one object of each distinct text, and the bytes of an array of objects are
    their addresses. So rows with equal bytes are found in NumPy, and only one of them is looked at.
    """
    if array.dtype.kind == "O":
        words = np.frombuffer(array.tobytes(), np.uintp)
        twin = _twins(words, words.astype(np.uint64, copy=False))
    else:
        letters = np.frombuffer(array.tobytes(), np.uint32).reshape(len(array), array.itemsize // 4)
        twin = _twins(array, letters @ np.full(letters.shape[1], _GOLDEN).cumprod())
    looked_at = np.zeros(len(array), bool)
    looked_at[twin] = True
    rows = looked_at.nonzero()[0]
    # NaN equals no other NaN, and a column may have as many of them as it has gaps.
    picked = [None if type(x) is float and x != x else x for x in array[rows].tolist()]
    cells, positions = distinct_in_list(picked)
    index = np.empty(len(array), np.intp)
    index[rows] = positions
    return cells, index.take(twin)


def _twins(values: Array, keys: Array) -> Array:
    """For each row, one with an equal value: the same for nearly all such rows, or else itself."""
    bits = min(len(values).bit_length() + 2, _MOST_BITS)
    hashes = keys * _GOLDEN
    hashes >>= np.uint64(64 - bits)
    slots = hashes.view(np.int64).astype(np.intp, copy=False)
    occupant = np.empty(1 << bits, np.intp)
    occupant[slots] = np.arange(len(values))
    twin: Array = occupant.take(slots)
    collided = (values.take(twin) != values).nonzero()[0]
    twin[collided] = collided
    return twin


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
    if block.size <= _TOO_SMALL_TO_COUNT:
        return list(_by_sorting(block))
    low = np.fmin.reduce(block, axis=1)
    high = np.fmax.reduce(block, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        countable = high - low <= _SLOTS_A_ROW * block.shape[1]
    countable &= ~(np.floor(block) < block).any(axis=1)
    if countable.all():
        return list(_by_counting(block, low, high))
    if not countable.any():
        return list(_by_sorting(block))
    counted = _by_counting(block[countable], low[countable], high[countable])
    in_order = _by_sorting(block[~countable])
    return [next(counted if flag else in_order) for flag in countable.tolist()]


def _by_counting(block: Array, low: Array, high: Array) -> Iterator[Ranked]:
    """Each column gets a slot for NaN and one for each whole number in its range."""
    sizes = (high - low + 2).astype(np.intp)
    ends = sizes.cumsum()
    starts = ends - sizes
    place = block - low[:, None]
    slots = np.fmax(place, -1.0, out=place).astype(np.intp)  # NaN becomes -1
    slots += starts[:, None] + 1
    held = np.full(ends[-1], np.nan)
    held[slots] = block
    taken = held == held
    taken[starts] = True
    count = taken.cumsum(dtype=np.int32)
    codes = count.take(slots)
    codes -= count[starts][:, None]
    return _split(codes, held[taken] + 0.0, count[ends - 1])


def _by_sorting(block: Array) -> Iterator[Ranked]:
    block += 0.0  # which makes -0.0 the same as 0.0
    order, ordered = _sorted(block)
    present = ordered == ordered
    fresh = present.copy()
    fresh[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    ranks = fresh.cumsum(axis=1, dtype=np.int32)
    ends = (ranks[:, -1] + 1).cumsum()
    values = np.full(ends[-1], np.nan)
    is_value = np.ones(ends[-1], bool)
    is_value[0] = is_value[ends[:-1]] = False
    values[is_value] = ordered.compress(fresh.ravel())
    del ordered  # on a long table, these few columns are all that encoding needs beyond its result
    ranks *= present
    codes = np.empty(block.size, np.int32)
    codes[order] = ranks
    return _split(codes.reshape(block.shape), values, ends)


def _sorted(block: Array) -> tuple[Array, Array]:
    """The flat positions that sort each column, and the columns in that order, NaN at an end.

    Sorting is several times faster than ``argsort``, so positions ride in the last bits of the
    numbers. Where that mixes up close neighbours, a second sort has little left to do.
    """
    last_bits = (1 << block.size.bit_length()) - 1
    bits = block.view(np.int64)
    keys = bits >> 63 & (1 << 63) - 1  # flipping a negative number's other bits orders it as an int
    keys ^= bits
    keys &= ~last_bits
    keys |= np.arange(block.size).reshape(block.shape)
    keys.sort(axis=1)
    keys &= last_bits
    order = keys.astype(np.intp, copy=False)
    ordered = block.take(order)
    if (ordered[:, 1:] < ordered[:, :-1]).any():
        order = np.take_along_axis(order, ordered.argsort(axis=1, kind="stable"), axis=1)
        ordered = block.take(order)
    return order, ordered


def _split(codes: Array, values: Array, ends: Array) -> Iterator[Ranked]:
    bounds = [0, *ends.tolist()]
    return (Ranked(own, values[bounds[j] : bounds[j + 1]]) for j, own in enumerate(codes))
