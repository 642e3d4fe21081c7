"""Small rules that the fast grower and the reference share."""

import numpy as np

from puretree import seeds
from puretree.values import Array

MOST_LEVELS_ENUMERATED = 12
MOST_ORDERS_TRIED = 8


def root_key(seed: int) -> Array:
    """A region's key is its source of randomness, and depends only on the seed and its path."""
    return np.array([seeds.derive(seed) << 32 | seeds.derive(seed, 0)], np.uint64)


def child_keys(keys: Array, right: bool) -> Array:
    return seeds.branch(keys, int(right))


def shuffled_columns(keys: Array, columns: int) -> Array:
    """The columns in a random order for each key: shape (keys, columns)."""
    mask = np.uint64((1 << columns.bit_length()) - 1)
    salts = seeds.branch(np.zeros(1, np.uint64), np.arange(2 * columns))
    draws: Array = keys[:, None] ^ salts[:columns]  # random already, so one product mixes enough
    draws *= salts[columns:] | np.uint64(1)
    draws &= ~mask
    draws |= np.arange(columns, dtype=np.uint64)
    draws.sort(axis=1)
    return (draws & mask).view(np.int64)


def likely_orders(sums: Array, sizes: Array) -> Array:
    """Keys to order levels by when no exact order is known: shape (levels, orders).

    ``sums`` has the levels of one region after another. The keys are the means of the statistics
    with the most to gain: those whose sums stray furthest from what the weights would suggest.
    """
    starts, means = sizes.cumsum() - sizes, sums[:, 1:] / sums[:, :1]
    if means.shape[1] <= MOST_ORDERS_TRIED:
        return np.asarray(means)
    totals = np.add.reduceat(sums, starts)
    expected = (totals[:, 1:] / totals[:, :1]).repeat(sizes, axis=0)
    stray = np.add.reduceat(np.abs(means - expected) * sums[:, :1], starts)
    chosen = np.argsort(-stray, axis=1, kind="stable")[:, :MOST_ORDERS_TRIED]
    return np.take_along_axis(means, chosen.repeat(sizes, axis=0), axis=1)
