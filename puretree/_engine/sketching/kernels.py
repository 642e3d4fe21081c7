"""The passes over rows and over buckets."""

import math

from numba import types

from puretree._engine.jit import as_bits, helper, input_array, kernel, unsigned
from puretree.values import Array

_SLOT_BITS = 13
SLOTS = 2**_SLOT_BITS  # many more than a sketch has buckets, so that a second probe is rare
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, for Fibonacci hashing
_EMPTY = -1
_TOO_MANY = -1

# The fields of a group, which is a bucket before the buckets are put in order.
LEAST, GREATEST, WEIGHT = range(3)
FIELDS = 3

_GIVEN = input_array(types.float64)
_SHORTS = types.int16[::1]
_LONGS = types.int64[::1]
_TABLE = types.float64[:, ::1]


@helper
def _number_keys(
    values: Array, bits_ignored: int, group_in_slot: Array, keys: Array, group_of_row: Array
) -> int:
    """Number the distinct keys, which are the values' first bits, by hashing with linear probing.

    Returns how many there are, or ``_TOO_MANY`` as soon as ``keys`` has no room for another.
    """
    for at in range(SLOTS):
        group_in_slot[at] = _EMPTY
    n_groups = 0
    for row in range(len(values)):
        key = as_bits(values[row] + 0.0) >> bits_ignored  # the sum makes -0.0 the same as 0.0
        slot = (unsigned(key) * unsigned(_GOLDEN)) >> unsigned(64 - _SLOT_BITS)
        group = group_in_slot[slot]
        while group != _EMPTY and keys[unsigned(group)] != key:
            slot = (slot + unsigned(1)) % unsigned(SLOTS)
            group = group_in_slot[slot]
        if group == _EMPTY:
            if n_groups == len(keys):
                return _TOO_MANY
            group = n_groups
            group_in_slot[slot] = group
            keys[group] = key
            n_groups += 1
        group_of_row[row] = group
    return n_groups


@kernel(_GIVEN, types.int64, _SHORTS, _LONGS, _SHORTS)
def group_rows(
    values: Array, guess: int, group_in_slot: Array, keys: Array, group_of_row: Array
) -> tuple[int, int]:
    """Group the rows, ignoring as few last bits as will do. Returns how many bits, and groups.

    The search starts from a guess. If that is right it takes one pass, and the start of another.
    """
    ignored = guess
    while ignored > 0:
        if _number_keys(values, ignored - 1, group_in_slot, keys, group_of_row) == _TOO_MANY:
            break
        ignored -= 1
    while True:
        n_groups = _number_keys(values, ignored, group_in_slot, keys, group_of_row)
        if n_groups != _TOO_MANY:
            return ignored, n_groups
        ignored += 1


@kernel(_GIVEN, _GIVEN, _SHORTS, _TABLE)
def summarise_groups(values: Array, weights: Array, group_of_row: Array, groups: Array) -> None:
    """Fill in each group's least and greatest value, and its weight."""
    for group in range(len(groups)):
        groups[group, LEAST] = math.inf
        groups[group, GREATEST] = -math.inf
        groups[group, WEIGHT] = 0.0
    for row in range(len(values)):
        value = values[row] + 0.0
        group = unsigned(group_of_row[row])
        least = groups[group, LEAST]
        greatest = groups[group, GREATEST]
        groups[group, LEAST] = least if least < value else value
        groups[group, GREATEST] = greatest if greatest > value else value
        groups[group, WEIGHT] += weights[row]


@kernel(_GIVEN, _LONGS, _SHORTS, _LONGS, _TABLE)
def sum_by_leaf(
    weights: Array, leaf_of_row: Array, group_of_row: Array, bucket_of_group: Array, sums: Array
) -> None:
    """Add each row's weight to ``sums``, of shape (leaves, buckets)."""
    for row in range(len(weights)):
        bucket = bucket_of_group[unsigned(group_of_row[row])]
        sums[unsigned(leaf_of_row[row]), unsigned(bucket)] += weights[row]


@kernel(input_array(types.float64, 2), types.float64, _LONGS)
def find_level(weights_by_leaf: Array, level: float, buckets: Array) -> None:
    """Note each leaf's first bucket that has ``level`` of its weight at or below it."""
    n_leaves, n_buckets = weights_by_leaf.shape
    for leaf in range(n_leaves):
        weights = weights_by_leaf[leaf]
        total = 0.0
        for bucket in range(n_buckets):
            total += weights[bucket]
        below = 0.0
        for bucket in range(n_buckets):
            below += weights[bucket]
            if below / total >= level:
                buckets[leaf] = bucket
                break


KERNELS = (group_rows, summarise_groups, sum_by_leaf, find_level)
