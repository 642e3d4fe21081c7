"""Telling whether a model learnt from some rows, though it holds none of them.

A fingerprint is a bottom-k MinHash sketch: the rows with the least hashes are a random sample
that doesn't depend on the rows' order.
"""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from puretree.data.dataset import Dataset
from puretree.records.derived import originals
from puretree.records.tree import FINGERPRINT_SIZE, Fingerprint
from puretree.values import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing
_SIGNIFICANCE = 1e-6  # the p-value below which shared rows are not put down to chance


def fingerprint_of(data: Dataset) -> Fingerprint:
    """The fingerprint of the rows of positive weight. It is empty but for regression."""
    if data.classes is not None:
        return Fingerprint()
    hashes = np.sort(_row_hashes(data, [feature.name for feature in originals(data.features)]))
    distinct = hashes[np.append(True, hashes[1:] != hashes[:-1])]
    return Fingerprint(distinct[:FINGERPRINT_SIZE].tolist())


def shares_rows(fingerprint: Fingerprint, names: Iterable[str], data: Dataset) -> bool:
    """Whether more of the sampled rows are in ``data`` than chance would put there.

    This is a one-sided binomial test. Separate rows can be equal by chance: an independent row
    has a duplicate in ``data`` about as often as the rows of ``data`` have one among themselves.
    ``names`` are the model's columns.
    """
    _, originals = np.unique(data.origin[data.weights > 0], return_index=True)
    hashes, counts = np.unique(_row_hashes(data, names)[originals], return_counts=True)
    # The chance of a duplicate is smoothed, as if there were one more pair of equal rows.
    chance = (counts[counts > 1].sum() + 2) / (len(originals) + 2)

    size = len(fingerprint.hashes)
    found = np.isin(fingerprint.hashes, hashes).sum()
    p_value = sum(
        math.comb(size, k) * chance**k * (1 - chance) ** (size - k) for k in range(found, size + 1)
    )
    return bool(p_value < _SIGNIFICANCE)


def _row_hashes(data: Dataset, names: Iterable[str]) -> Array:
    """32 bits for each row of positive weight, from its targets and its cells in these columns."""
    position = {feature.name: j for j, feature in enumerate(data.features)}
    hashes = np.zeros(len(data), np.uint64)

    def mix_in(numbers: Array) -> None:
        nonlocal hashes
        hashes ^= numbers.view(np.uint64)
        hashes *= _GOLDEN
        hashes.byteswap(inplace=True)  # a product's high bytes are the well-mixed ones

    for name in sorted(position.keys() & names):
        j = position[name]
        values = data.columns.least_of(j).copy()
        if levels := data.features[j].levels:
            values[1:] = [zlib.crc32(ascii(levels[int(x)]).encode()) for x in values[1:].tolist()]
        values[0] = np.nan  # NaN has many bit patterns, and only one may be hashed
        mix_in(values.take(data.columns.codes[j]))
    for target in (data.targets + 0.0).T:  # which turns -0.0 into 0.0
        mix_in(target)
    high_halves = (hashes * _GOLDEN) >> 32
    return high_halves.astype(np.uint32)[data.weights > 0]
