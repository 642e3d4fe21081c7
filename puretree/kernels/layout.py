"""The shapes of data that kernels take and return.

*Sums* lie in the lanes of a last axis: the number of rows, their weight, then the weighted
statistics, padded to at least four lanes. Within a region each lane holds whole multiples of one
power of two, and no more than 2**52 of them in all, so float64 adds them exactly, in any order.

A *key* is ``code << 32 | item``: sorting keys sorts items by their code.
"""

from typing import NamedTuple

import numpy as np

from puretree.values import Array

ROWS, WEIGHT, FIRST = range(3)
ITEM = 0xFFFFFFFF
SLACK = 2.0**-36  # a shortlist keeps scores this close to the best, relative to their scale


def lanes(width: int) -> int:
    """How many lanes hold ``width`` statistics."""
    return max(4, FIRST + width)


class Amounts(NamedTuple):
    """What each item adds to a sum.

    Many classes would make a wide table of zeros, so with ``labels`` the table may stop short
    of the statistics: item ``i`` then adds its weight to statistic ``labels[i]``.
    """

    table: Array
    labels: Array  # empty unless the statistics are one-hot
    width: int


class Summary(NamedTuple):
    table: Array  # each row's rounded amounts
    totals: Array  # their sums in each region
    low: Array  # the least value of each statistic in each region
    high: Array
    precise: Array  # the weight and the uncentred statistics, summed to about twice as many bits


class Runs(NamedTuple):
    """Stretches of keys to cut wherever the code changes. Each adds up to its region's totals."""

    keys: Array
    starts: Array
    sizes: Array
    regions: Array


class Tasks(NamedTuple):
    """Pairs of a region and a column to search."""

    regions: Array
    columns: Array


class Shortlist(NamedTuple):
    run: Array
    last: Array  # where in the keys the left side ends
    left: Array  # the left side's sums
    best: Array  # each region's best score so far


class Tests(NamedTuple):
    """A split of codes for each region. Codes from ``least`` to ``most`` go left; where that
    range is empty, those among the sorted ``subsets`` keys (``region << 32 | code``) do."""

    columns: Array
    least: Array
    most: Array
    subsets: Array


NODE = np.dtype([("threshold", np.float64), ("left", np.int32), ("test", np.int32)])


class Routes(NamedTuple):
    """Trees laid end to end for prediction, with each right child just after its sibling.

    A node's ``test`` is ``feature << 2 | is a subset << 1 | missing goes left``. A subset keeps
    ``how many << 32 | where`` of its keys in the bits of ``threshold``. A leaf has ``~number`` for
    a feature, NaN for a threshold, and itself for a left child.
    """

    roots: Array
    nodes: Array
    subsets: Array  # sorted keys, ``node << 32 | level``
    values: Array  # by the leaves' numbers
