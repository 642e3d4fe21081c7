"""The passes over rows and over buckets."""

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
def _key(value: float, bits_ignored: int) -> int:
    return unsigned(as_bits(value)) >> unsigned(bits_ignored)


@helper
def _group(
    values: Array,
    weights: Array,
    bits_ignored: int,
    group_in_slot: Array,
    group_of_row: Array,
    groups: Array,
) -> int:
    """Group the values that agree in all but their last bits, by hashing with linear probing.

    Returns the number of groups, or ``_TOO_MANY`` as soon as there is no room for another.
    """
    for at in range(SLOTS):
        group_in_slot[at] = _EMPTY
    n_groups = 0
    for row in range(len(values)):
        value = values[row] + 0.0  # which makes -0.0 the same as 0.0
        key = _key(value, bits_ignored)
        slot = (key * unsigned(_GOLDEN)) >> unsigned(64 - _SLOT_BITS)
        while True:
            if group_in_slot[slot] == _EMPTY:
                if n_groups == len(groups):
                    return _TOO_MANY
                group_in_slot[slot] = n_groups
                groups[n_groups, LEAST] = value
                groups[n_groups, GREATEST] = value
                groups[n_groups, WEIGHT] = 0.0
                n_groups += 1
            group = unsigned(group_in_slot[slot])
            if _key(groups[group, LEAST], bits_ignored) == key:
                break
            slot = (slot + unsigned(1)) % unsigned(SLOTS)
        group_of_row[row] = group
        groups[group, LEAST] = min(groups[group, LEAST], value)
        groups[group, GREATEST] = max(groups[group, GREATEST], value)
        groups[group, WEIGHT] += weights[row]
    return n_groups


@kernel(_GIVEN, _GIVEN, types.int64, _SHORTS, _SHORTS, _TABLE)
def group_rows(
    values: Array,
    weights: Array,
    guess: int,
    group_in_slot: Array,
    group_of_row: Array,
    groups: Array,
) -> tuple[int, int]:
    """Group the rows, ignoring as few bits as will do. Returns those bits and the groups' number.

    The search starts from a guess. If that is right it takes one pass, and the start of another.
    """
    ignored = guess
    while ignored > 0:
        if _group(values, weights, ignored - 1, group_in_slot, group_of_row, groups) == _TOO_MANY:
            break
        ignored -= 1
    while True:
        n_groups = _group(values, weights, ignored, group_in_slot, group_of_row, groups)
        if n_groups != _TOO_MANY:
            return ignored, n_groups
        ignored += 1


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


KERNELS = (group_rows, sum_by_leaf, find_level)
