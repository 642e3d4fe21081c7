"""A table as bins, about a byte a cell, and each tree's coarser view of them."""

from functools import cached_property

import attrs
import numpy as np

from puretree.boosting.recipe import Recipe
from puretree.data.binning import bin_of_each
from puretree.data.dataset import Dataset
from puretree.data.matrix import to_matrix
from puretree.records.schema import Feature
from puretree.splitting.splits import is_unordered
from puretree.values import Array

_FEW_LEVELS = 7  # up to this many are put in order on the drawn rows, as they can fit little noise
_PRIOR_ROWS = 20  # a level's step is taken as if it had this many more rows, with no gradient


def hashed(numbers: Array, seed: int) -> Array:
    """32 random bits for each whole number, by SplitMix64."""
    z = (numbers.astype(np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    bits: Array = (z >> 32).astype(np.uint32)
    return bits


def rehashed(hashes: Array, seed: int) -> Array:
    """32 fresh bits for each seed. The high ones are random."""
    return hashes * np.uint32(seed | 1)


@attrs.frozen(eq=False)
class Bins:
    """Each cell's *code*: 0 if it is missing, or else its bin or level from 1.

    A category has one more code, for levels that training never saw.
    """

    declared: tuple[Feature, ...]  # the columns of the training data
    features: tuple[Feature, ...]  # the same, with the levels that were seen
    edges: list[Array]

    @cached_property
    def sizes(self) -> Array:
        """How many codes each column has."""
        pairs = zip(self.features, self.edges, strict=True)
        return np.array([2 + len(feature.levels) + len(edges) for feature, edges in pairs])

    @cached_property
    def places(self) -> Array:
        """Each column's place among those that fit in a byte, or ``~place`` among the wide ones."""
        is_wide = self.sizes > 256
        return np.where(is_wide, ~(is_wide.cumsum() - 1), (~is_wide).cumsum() - 1)

    def encoded(self, data: Dataset) -> tuple[Array, Array]:
        """The codes of the narrow columns and of the wide ones, row by row."""
        n_wide = int((self.places < 0).sum())
        narrow = np.empty((len(data), len(self.places) - n_wide), np.uint8)
        wide = np.empty((len(data), n_wide), np.int32)
        matrix = None if data.features == self.declared else to_matrix(data, self.features)
        for j, place in enumerate(self.places.tolist()):
            column = narrow[:, place] if place >= 0 else wide[:, ~place]
            if matrix is None:
                column[:] = self._recoding(data, j).astype(column.dtype).take(data.columns.codes[j])
                continue
            is_category, cells = self.features[j].kind == "category", matrix[:, j]
            codes = 1 + (cells if is_category else self.edges[j].searchsorted(cells, "right"))
            column[:] = np.where(np.isnan(cells), 0, codes)
        return narrow, wide

    def _recoding(self, data: Dataset, j: int) -> Array:
        """Our code for each of the data set's own."""
        own, seen = data.features[j], self.features[j]
        if own.kind != "category":
            return bin_of_each(data.columns.least_of(j), self.edges[j])
        if len(own.levels) == len(seen.levels):
            return np.arange(len(own.levels) + 1)
        return 1 + np.array([-1, *(seen.positions.get(x, len(seen.levels)) for x in own.levels)])


class Coarsening:
    """How a tree gets its own ordered *ranges* of each column's codes. Range 0 is missing.

    A number keeps every k-th of its edges, from a random start. A category's levels are put in
    order by their Newton steps, on rows that the search won't see if there are many levels.
    """

    def __init__(self, bins: Bins, recipe: Recipe, rows: int) -> None:
        sizes, levels = bins.sizes, bins.sizes - 2
        self.is_unordered = np.array([is_unordered(feature) for feature in bins.features])
        most = recipe.max_cuts or np.where(self.is_unordered, recipe.max_bins or sizes, sizes)
        self.strides = -(-(sizes - 1) // most)  # the k of each column
        self.slots = 1 + np.minimum(sizes - 1, most + 1)  # a bound on its ranges
        has_many = (levels > _FEW_LEVELS) & (rows / np.maximum(levels, 1) < recipe.level_rows())
        self.ordered_on_spare = has_many & (recipe.subsample < 1)

        column = np.arange(len(sizes)).repeat(sizes)  # of each code, as the others below
        code = np.arange(len(column)) - (sizes.cumsum() - sizes)[column]
        self._hashes = hashed(np.arange(len(sizes)), 0)
        self._sizes, self._stride = sizes, self.strides[column].astype(np.int32)
        self._shifted = np.where(code > 0, code + self._stride - 1, 0).astype(np.int32)
        self._is_coarser = bool((self.strides[~self.is_unordered] > 1).any())

        self._levels = np.flatnonzero(self.is_unordered[column])
        column, code = column[self._levels], code[self._levels]
        self._keys = column - 0.5 * (code == 0) + 0j  # so that missing sorts before its column
        self._start = np.arange(len(code)) - code
        self._ranges_a_level = (np.minimum(most, sizes - 1) / (sizes - 1))[column]
        # With no rows to spare, a rare level's own noise would decide its place.
        self._fewest_rows = _PRIOR_ROWS * (has_many & ~self.ordered_on_spare)[column]

    def ranges(self, level_sums: Array, seed: int) -> Array:
        """The range of each code of each column.

        ``level_sums`` has the rows, weight, gradient and Hessian of each unordered column's codes.
        """
        if self._is_coarser:
            starts = (rehashed(self._hashes, seed) * self.strides >> 32).astype(np.int32)
            ranges: Array = (self._shifted + starts.repeat(self._sizes)) // self._stride
        else:
            ranges = self._shifted.copy()
        if len(self._levels):
            rows, _, gradient, hessian = level_sums.T
            total_rows, _, _, total_hessian = level_sums.sum(axis=0).tolist()
            prior = _PRIOR_ROWS * total_hessian / max(total_rows, 1) + 1e-300
            keys = self._keys.copy()
            keys.imag = gradient / (hessian + prior) * (rows >= self._fewest_rows)
            ranks = np.sort(keys).searchsorted(keys) - self._start  # equal keys share a rank
            ranges[self._levels] = np.ceil(ranks * self._ranges_a_level)
        return ranges
