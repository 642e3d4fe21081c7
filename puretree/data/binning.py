"""Coarser columns, for faster growth."""

import attrs
import numpy as np

from puretree import checks
from puretree.data.columns import pack
from puretree.data.dataset import Dataset, as_dataset
from puretree.records.schema import is_timed, threshold_between
from puretree.values import Array


def binned(data: Dataset, *, max_bins: int = 255) -> Dataset:
    """The same data, on which learners only cut between ``max_bins`` quantiles of each column.

    Thresholds stay in the user's units. Categories, and columns with few values, lose nothing.
    """
    data, max_bins = as_dataset(data), checks.whole("max_bins", max_bins, 2, 2**16 - 1)
    columns, encoded, greatest = data.columns, [], []
    most = max(len(feature.levels) for feature in data.features)
    dtype = np.min_scalar_type(max(most, max_bins)) if most < 2**16 else np.dtype(np.int32)
    weights = None if data.weights.min() == data.weights.max() else data.weights
    for j, feature in enumerate(data.features):
        values = columns.values[columns.offsets[j] : columns.offsets[j + 1]]
        if feature.kind == "category" or len(values) <= max_bins + 1:
            encoded.append((columns.codes[j].astype(dtype), values))
            greatest.append(values)
            continue
        mass = np.bincount(columns.codes[j], weights, len(values))[1:]
        seen = 1 + (np.flatnonzero(mass) if mass.any() else np.zeros(1, int))
        firsts = _first_of_each_bin(mass[seen - 1], max_bins)
        low, high = values[seen[firsts]], values[seen[np.r_[firsts[1:], len(seen)] - 1]]
        # A value of no weight goes where a tree would send it, should it be given some later.
        edges = 1 + np.searchsorted(
            values[1:], threshold_between(high[:-1], low[1:], is_timed(feature.kind))
        )
        sizes = np.diff(np.r_[0, 1, edges, len(values)])
        code = np.arange(len(sizes), dtype=dtype).repeat(sizes)
        encoded.append((code.take(columns.codes[j]), np.r_[np.nan, low]))
        greatest.append(np.r_[np.nan, high])
    return attrs.evolve(data, bins=attrs.evolve(pack(encoded), greatest=np.concatenate(greatest)))


def _first_of_each_bin(mass: Array, bins: int) -> Array:
    """Bins of about equal mass. A value that fills several leaves the rest to the others."""
    if len(mass) <= bins:
        return np.arange(len(mass))
    for _ in range(bins):
        share = mass.sum() / bins
        if mass.max() <= 1.5 * share:
            break
        mass = np.minimum(mass, share)
    middles = mass.cumsum() - mass / 2
    firsts = np.searchsorted(middles, mass.sum() * np.arange(bins) / bins)
    return np.unique(firsts[firsts < len(mass)])
