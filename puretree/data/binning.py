"""Coarser columns, for faster growth."""

from collections.abc import Callable

import attrs
import numpy as np

from puretree import checks
from puretree.data.columns import pack, threshold_between
from puretree.data.dataset import Dataset, as_dataset
from puretree.records.schema import is_timed
from puretree.values import Array

_NEIGHBOURS = 17  # how many values a weight or a gap is compared with


def binned(data: Dataset, *, max_bins: int = 255) -> Dataset:
    """The same data, on which learners only cut between ``max_bins`` ranges of each column.

    The ranges have about equal weight, except that zero and much repeated values get their own,
    and none spans a wide gap. Thresholds stay in the user's units. Categories, and columns with
    few values, lose nothing.
    """
    data, max_bins = as_dataset(data), checks.whole("max_bins", max_bins, 2, 2**16 - 1)
    weights = _in_rows(data.weights)
    encoded, greatest = [], []
    for j, feature in enumerate(data.features):
        codes, values = data.columns.codes[j], data.columns.least_of(j)
        low = high = values  # the first stands for missing
        if feature.kind != "category" and len(values) > max_bins + 1:
            mass = np.bincount(codes, weights, len(values))
            bin_of_code, low, high = _bins(values[1:], mass[1:], max_bins, is_timed(feature.kind))
            codes = bin_of_code.take(codes)
        encoded.append((codes, low))
        greatest.append(high)
    return attrs.evolve(data, bins=attrs.evolve(pack(encoded), greatest=np.concatenate(greatest)))


def _in_rows(weights: Array) -> Array | None:
    """The weights in units of a light row, or ``None`` where counting the rows will do."""
    if weights.min() == weights.max():
        return None
    positive = np.sort(weights[weights > 0])
    in_rows: Array = weights / max(positive[len(positive) // 4], 1e-200)
    return in_rows


def _bins(values: Array, mass: Array, bins: int, timed: bool) -> tuple[Array, Array, Array]:
    """Each code's bin, and each bin's least and greatest value. Code 0 and bin 0 are missing."""
    seen = values
    if not mass.all():
        seen, mass = (values[mass > 0], mass[mass > 0]) if mass.any() else (values[:1], np.ones(1))
    cuts = _cuts(seen, mass, bins)
    low = np.concatenate([[np.nan, seen[0]], seen[cuts]])
    high = np.concatenate([[np.nan], seen[cuts - 1], seen[-1:]])
    if len(seen) < len(values):
        # A value of no weight goes where a tree would send it, should it be given some later.
        cuts = values.searchsorted(threshold_between(seen[cuts - 1], seen[cuts], timed))
    sizes = np.diff(np.concatenate([[-1, 0], cuts, [len(values)]]))
    return np.arange(len(sizes), dtype=np.int32).repeat(sizes), low, high


def _cuts(values: Array, mass: Array, bins: int) -> Array:
    """The position of the first value of each bin after the first."""
    if len(values) <= bins:
        return np.arange(1, len(values))
    repeated = _standing_out(mass, lambda usual: 2 * usual + 8, bins // 5)  # too often for chance
    alone = np.concatenate([np.flatnonzero(values == 0), repeated])[: bins // 5]
    with np.errstate(over="ignore"):
        after_gaps = 1 + _standing_out(np.diff(values), lambda usual: 50 * usual, bins // 10)
    starts_a_bin = np.zeros(len(values) + 1, bool)
    starts_a_bin[alone] = starts_a_bin[alone + 1] = starts_a_bin[after_gaps] = True
    inner = starts_a_bin[1:-1]
    rest = mass.astype(float)
    rest[alone] = 0
    starts_a_bin[_even_cuts(rest, bins - int(inner.sum()))] = True
    return 1 + inner.nonzero()[0]


def _standing_out(sizes: Array, bar: Callable[[Array], Array], most: int) -> Array:
    """The positions of up to ``most`` sizes that reach ``bar(usual)``, largest first.

    The usual size is the median, both of a sample of them all and of those close by.
    """
    sample = sizes[:: 1 + len(sizes) // 256]
    large = np.flatnonzero(sizes >= bar(_middle(sample)))
    if not len(large):
        return large
    if len(large) > 100 * most:  # a long tail, where few will stand out from their neighbours
        large = np.sort(large[np.argpartition(-sizes[large], 100 * most)[: 100 * most]])
    width = min(_NEIGHBOURS, len(sizes))
    window = (large - width // 2).clip(0, len(sizes) - width)[:, None] + np.arange(width)
    large = large[sizes[large] >= bar(_middle(sizes[window]))]
    return large[np.argsort(-sizes[large], kind="stable")[:most]]


def _middle(sizes: Array) -> Array:
    return np.sort(sizes, axis=-1)[..., sizes.shape[-1] // 2]


def _even_cuts(mass: Array, bins: int) -> Array:
    """Cuts into bins of about equal mass. A value that fills several leaves the rest to others."""
    for _ in range(bins):
        share = mass.sum() / bins
        if mass.max() <= 1.5 * share:
            break
        mass = np.minimum(mass, share)
    middles = mass.cumsum() - mass / 2
    cuts: Array = middles.searchsorted(mass.sum() * np.arange(1, bins) / bins)
    return cuts
