"""The answers of ``data.sketch.bucketed`` and ``losses.averages.quantile_of``, sorting no rows."""

import numpy as np

from puretree._engine.sketching import kernels
from puretree.data.sketch import QuantileSketch
from puretree.values import Array


class Sketcher:
    """Sketches the same rows' values round after round, in from 2 to a few thousand buckets.

    Residuals change little in a round. So the bits that the last sketch ignored are a good guess
    for the next, which changes only how long it takes.
    """

    def __init__(self, weights: Array, most: int) -> None:
        assert 2 <= most < kernels.SLOTS
        self._weights = np.ascontiguousarray(weights, float)
        self._most = most
        self._group_in_slot = np.empty(kernels.SLOTS, np.int16)
        self._group_of_row = np.empty(len(weights), np.int16)
        self._keys = np.empty(most, np.int64)
        self._bucket_of_group = np.empty(most, np.int64)
        self._bits_ignored = 0

    def of_all_rows(self, values: Array) -> QuantileSketch:
        """A sketch with one column of sums, the weight in each bucket."""
        values = np.ascontiguousarray(values)
        self._bits_ignored, n_groups = kernels.group_rows.run(
            values, self._bits_ignored, self._group_in_slot, self._keys, self._group_of_row
        )
        groups = np.empty((n_groups, kernels.FIELDS))
        kernels.summarise_groups.run(values, self._weights, self._group_of_row, groups)

        order = groups[:, kernels.LEAST].argsort()
        self._bucket_of_group[order] = np.arange(n_groups)
        least, greatest, weights = groups.take(order, axis=0).T
        sums = weights[:, None]
        self._sketch = QuantileSketch(least, greatest, sums, self._most, self._bits_ignored)
        return self._sketch

    def by_leaf(self, leaf_of_row: Array, n_leaves: int) -> QuantileSketch:
        """The last sketch, with a column of sums for each leaf."""
        sums = np.zeros((n_leaves, len(self._sketch.least)))
        kernels.sum_by_leaf.run(
            self._weights, leaf_of_row, self._group_of_row, self._bucket_of_group, sums
        )
        return self._sketch.with_sums(sums.T)


def quantile_of_ordered(values: Array, weights_by_leaf: Array, level: float) -> Array:
    """Each leaf's quantile of values that are in order."""
    buckets = np.zeros(len(weights_by_leaf), np.int64)
    kernels.find_level.run(weights_by_leaf, level, buckets)
    quantile: Array = values[buckets]
    return quantile
