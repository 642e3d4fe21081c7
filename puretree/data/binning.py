"""Coarser columns, for faster growth."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from puretree import checks
from puretree.data.columns import Columns, pack, threshold_between
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.sketch import QuantileSketch, merged, round_to_bits
from puretree.records.schema import Feature, is_timed
from puretree.values import Array

USUAL_BINS = 255
MOST_BINS = 2**16 - 1
_NEIGHBOURS = 17  # how many values a weight or a gap is compared with


def binned(data: Dataset, *, max_bins: int = USUAL_BINS) -> Dataset:
    """The same data, on which learners only cut between ``max_bins`` ranges of each column.

    The ranges have about equal weight, except that zero and much repeated values get their own,
    and none spans a wide gap. Thresholds stay in the user's units. Categories, and columns with
    few values, lose nothing.
    """
    data = as_dataset(data)
    max_bins = checks.whole("max_bins", max_bins, 2, MOST_BINS)
    return attrs.evolve(data, bins=bins_of(data, max_bins))


def bins_of(data: Dataset, max_bins: int) -> Columns:
    """The columns, with the codes of bins in place of those of values."""
    weights = np.sort(data.weights[data.weights > 0])
    one_row = weight_of_one_row(weights.sum(), len(weights), (weights % 1 == 0).all())
    encoded = []
    greatest = []
    for feature, codes, (values, sketch) in zip(
        data.features, data.columns.codes, sketches(data, max_bins), strict=True
    ):
        low = high = values  # the first stands for missing
        if feature.kind != "category" and len(values) > max_bins + 1 and len(sketch.least):
            least, most = bin_ends(sketch, max_bins, one_row)
            codes = bin_of_each(values, edges_between(least, most, feature)).take(codes)
            low = np.append(np.nan, least)
            high = np.append(np.nan, most)
        encoded.append((codes, low))
        greatest.append(high)
    return attrs.evolve(pack(encoded), greatest=np.concatenate(greatest))


def weight_of_one_row(total: float, rows: int, are_whole: bool) -> float:
    """Whole weights count as repeated rows."""
    return 1.0 if are_whole else float(round_to_bits(total / rows, 24))


def sketches(data: Dataset, max_bins: int | None) -> Iterator[tuple[Array, QuantileSketch]]:
    """For each column, the value of each code, and the weight of those that some row has."""
    weights = (
        None if (data.weights == 1).all() else round_to_bits(data.weights, 16)
    )  # to add exactly
    # All the columns' sketches are small enough to send, and each is far finer than its bins.
    buckets = int(np.clip(2**21 // len(data.features), 2**13, 2**16)) * max(
        (max_bins or 0) // 256, 1
    )
    for j, feature in enumerate(data.features):
        values = data.columns.least_of(j).astype(float, copy=False)
        mass = np.bincount(data.columns.codes[j], weights, len(values))[1:]
        seen = values[1:]
        if not mass.all():
            seen = seen[mass > 0]
            mass = mass[mass > 0]
        keeps_all = max_bins is None or feature.kind == "category"
        sketch = QuantileSketch(seen, seen, mass, np.inf if keeps_all else buckets)
        yield values, sketch if len(seen) <= sketch.most else merged(sketch)


def bin_ends(sketch: QuantileSketch, bins: int | None, one_row: float) -> tuple[Array, Array]:
    """The least and the greatest value in each bin."""
    if bins is None or len(sketch.least) <= bins:
        return sketch.least, sketch.greatest
    cuts = _cuts(sketch, sketch.sums / one_row, bins)
    return sketch.least[np.append(0, cuts)], sketch.greatest[np.append(cuts, 0) - 1]


def edges_between(least: Array, greatest: Array, feature: Feature) -> Array:
    """The thresholds that part bins with these ends."""
    return threshold_between(greatest[:-1], least[1:], is_timed(feature.kind))


def bin_of_each(values: Array, edges: Array) -> Array:
    """The bin, from 1, of each of a column's values in order. The first is missing, in bin 0."""
    starts = np.concatenate([[-1, 0], values[1:].searchsorted(edges), [len(values) - 1]])
    return np.arange(len(edges) + 2, dtype=np.int32).repeat(starts[1:] - starts[:-1])


def _cuts(sketch: QuantileSketch, mass: Array, bins: int) -> Array:
    """The position of the first bucket of each bin after the first. ``mass`` is in rows."""
    repeated = _standing_out(mass, lambda usual: 2 * usual + 8, bins // 5)  # too often for chance
    alone = np.concatenate([np.flatnonzero(sketch.least == 0), repeated])[: bins // 5]
    with np.errstate(over="ignore"):
        gaps = sketch.least[1:] - sketch.greatest[:-1]
        after_gaps = 1 + _standing_out(gaps, lambda usual: 50 * usual, bins // 10)
    starts_a_bin = np.zeros(len(mass) + 1, bool)
    starts_a_bin[alone] = starts_a_bin[alone + 1] = starts_a_bin[after_gaps] = True
    inner = starts_a_bin[1:-1]
    rest = mass.copy()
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
