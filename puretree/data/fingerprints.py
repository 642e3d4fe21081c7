"""Telling whether a model learnt from some rows, though it holds none of them.

The rows with the least hashes are a random sample that doesn't depend on the rows' order.
"""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from puretree.data.dataset import Dataset
from puretree.records.tree import FINGERPRINT_SIZE, Fingerprint
from puretree.values import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
_BEYOND_CHANCE = 1e-6


def fingerprint_of(data: Dataset) -> Fingerprint:
    """Of the rows of positive weight. Only regression needs one."""
    if data.classes is not None:
        return Fingerprint()
    hashes = np.sort(_row_hashes(data, [feature.name for feature in data.features]))
    distinct = hashes[np.append(True, hashes[1:] != hashes[:-1])]
    return Fingerprint(distinct[:FINGERPRINT_SIZE].tolist())


def shares_rows(fingerprint: Fingerprint, names: Iterable[str], data: Dataset) -> bool:
    """Whether more of the sampled rows are in ``data`` than chance would put there.

    Separate rows can be equal. One that was drawn apart from ``data`` has a twin there as often
    as the rows of ``data`` have twins among themselves. ``names`` are the model's columns.
    """
    _, distinct = np.unique(data.origin[data.weights > 0], return_index=True)
    hashes, times = np.unique(_row_hashes(data, names)[distinct], return_counts=True)
    twin = (times[times > 1].sum() + 2) / (len(distinct) + 2)  # as if there were one more pair
    size = len(fingerprint.hashes)
    found = np.isin(fingerprint.hashes, hashes).sum()
    as_many = (
        math.comb(size, k) * twin**k * (1 - twin) ** (size - k) for k in range(found, size + 1)
    )
    return bool(sum(as_many) < _BEYOND_CHANCE)


def _row_hashes(data: Dataset, names: Iterable[str]) -> Array:
    """32 bits for each row of positive weight, from its targets and its cells in these columns."""
    place = {feature.name: j for j, feature in enumerate(data.features)}
    hashes = np.zeros(len(data), np.uint64)

    def mix_in(numbers: Array) -> None:
        nonlocal hashes
        hashes ^= numbers.view(np.uint64)
        hashes *= _ODD
        hashes.byteswap(inplace=True)  # a product's high bytes are the well-mixed ones

    for name in sorted(place.keys() & names):
        j = place[name]
        values = data.columns.least_of(j).copy()
        if levels := data.features[j].levels:
            values[1:] = [zlib.crc32(ascii(levels[int(x)]).encode()) for x in values[1:].tolist()]
        values[0] = np.nan  # of its many bit patterns, the usual one
        mix_in(values.take(data.columns.codes[j]))
    for target in (data.targets + 0.0).T:  # which turns -0.0 into 0.0
        mix_in(target)
    return (hashes * _ODD >> 32).astype(np.uint32)[data.weights > 0]
