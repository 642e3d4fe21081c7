"""Which rows are copies of one another, and so must be held out together.

A held-out row whose copy was trained on rewards memorising. But rows can also be equal by chance,
as in a table of a few categories. New rows will then repeat the old ones too, so such rows are
held out one by one. Rows with equal features count as copies in two cases:

- They are few. That covers a table that was joined to itself, and a table of counts, with a
  weighted row for each class.
- They are many, but all have the same target, and the table's columns have so many combinations
  that chance would make no two rows equal. That covers oversampling.
"""

import numpy as np

from puretree import seeds
from puretree.data.dataset import Dataset
from puretree.values import Array

_FEW_ROWS = 4  # or as many as there are classes
_LARGEST_SHARE = 0.1  # of the table; a larger set of rows would unbalance its fold
_SAMPLE_ROWS = 2000  # from which the chance of equal rows is estimated
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing


def feature_hashes(data: Dataset) -> Array:
    """64 bits for each row. Rows with equal features get the same, in any partition."""
    hashes = np.zeros(len(data), np.uint64)
    for j in range(len(data.features)):
        _mix_in(hashes, _value_bits(data, j).take(data.columns.codes[j]))
    return hashes


def target_hashes(data: Dataset) -> Array:
    hashes = np.zeros(len(data), np.uint64)
    for target in data.targets.reshape(len(data), -1).T:
        _mix_in(hashes, (target + 0.0).view(np.uint64))  # adding 0.0 turns -0.0 into 0.0
    return hashes


def _value_bits(data: Dataset, j: int) -> Array:
    """The bits of the value that each of a column's codes stands for."""
    values = data.columns.least_of(j).astype(float)
    values[0] = np.nan  # NaN has many bit patterns, and only one may be hashed
    return values.view(np.uint64)


def _mix_in(hashes: Array, bits: Array) -> None:
    """A product mixes only its high bits well, and a round number has only high bits set."""
    hashes ^= bits
    for _ in range(2):
        hashes ^= hashes >> 32
        hashes *= _GOLDEN


def sample_of_cells(data: Dataset, n_rows: int, start: int = 0) -> Array:
    """The cells of some random rows, if ``data`` is the rows from ``start`` on of ``n_rows``."""
    share = min(_SAMPLE_ROWS / n_rows, 1)
    rows = np.flatnonzero(seeds.raw_draws(0, len(data), start) <= share * 2.0**64)
    columns = range(len(data.features))
    return np.column_stack(
        [_value_bits(data, j).take(data.columns.codes[j][rows]) for j in columns]
    )


def repeat_by_chance(sample: Array, n_rows: int) -> bool:
    """Whether a row would expect an equal one, if the columns were independent.

    Two rows agree in a column with the chance that is its Simpson index.
    """
    expected = float(n_rows)
    pairs = max(len(sample) * (len(sample) - 1), 1)
    for column in sample.T:
        _, counts = np.unique(column, return_counts=True)
        expected *= float(counts @ (counts - 1)) / pairs
    return expected >= 1


def leaders(
    features: Array, targets: Array, draws: Array, n_rows: int, n_classes: int, by_chance: bool
) -> Array:
    """For each row, the position of the one among its copies that has the least random draw.

    The first two arguments are hashes. They may be of some of a table's ``n_rows``, as long as
    equal rows are all among them.
    """
    order = np.lexsort((draws, features))
    in_order = features[order]
    starts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
    sizes = np.diff(starts, append=len(order))

    are_copies = sizes <= max(_FEW_ROWS, n_classes)
    if not by_chance:
        least = np.minimum.reduceat(targets[order], starts)
        greatest = np.maximum.reduceat(targets[order], starts)
        are_copies |= (least == greatest) & (sizes <= _LARGEST_SHARE * n_rows)

    leader = np.empty_like(order)
    leader[order] = np.where(are_copies.repeat(sizes), order[starts].repeat(sizes), order)
    return leader


def has_equal_rows(features: Array) -> bool:
    """A quick test that spares most tables the search for leaders."""
    in_order = np.sort(features)
    return bool((in_order[1:] == in_order[:-1]).any())
