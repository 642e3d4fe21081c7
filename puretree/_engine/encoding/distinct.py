"""Finding the distinct values of a column of Python objects or of NumPy text."""

import datetime as dt
import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from puretree.values import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing
_MOST_BITS = 17  # of a hash, so that its table stays in the cache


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
