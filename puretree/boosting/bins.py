"""A table as bins, about a byte a cell, and each tree's coarser view of them."""

from functools import cached_property
from typing import NamedTuple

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
_MOST_SHUFFLED = 1000  # levels; more would only fit noise, in splits that are long to store
_PRIOR_ROWS = 20  # a level's step is taken as if it had this many more rows, with no gradient


def hashed(numbers: Array, seed: int) -> Array:
    """32 random bits for each whole number, by SplitMix64."""
    z = (numbers.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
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
        # A view changes small columns least, and the engine counts those faster if they come first.
        by_size = self.sizes.argsort(kind="stable").argsort()
        return np.where(is_wide, ~(is_wide.cumsum() - 1), by_size)

    def encoded(self, data: Dataset) -> tuple[Array, Array]:
        """The codes of the narrow columns, padded to a multiple of four, and of the wide ones."""
        n_wide = int((self.places < 0).sum())
        narrow = np.zeros((len(data), -((n_wide - len(self.places)) // 4) * 4), np.uint8)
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
        return np.array([0, *(1 + seen.positions.get(x, len(seen.levels)) for x in own.levels)])


class Coarsening:
    """How a tree gets its own ordered *ranges* of each column's codes. Range 0 is missing.

    A number keeps every k-th of its edges, from a random start. A category's levels are put in
    order by their Newton steps, on rows that the search won't see if there are many levels.
    """

    def __init__(self, bins: Bins, recipe: Recipe, rows: int) -> None:
        self.is_unordered = np.array([is_unordered(feature) for feature in bins.features])
        self.values = values = np.maximum(bins.sizes - 1 - self.is_unordered, 1)  # bins or levels
        most = recipe.max_cuts or np.where(self.is_unordered, recipe.max_bins or values, values)
        self.most_ranges = np.minimum(values, most)  # and one more, if a number starts late
        self.strides = -(-values // most)  # the k of each column
        self.hashes = hashed(np.arange(len(values)), 0)
        has_many = (
            self.is_unordered & (values > _FEW_LEVELS) & (rows / values < recipe.level_rows())
        )
        self.ordered_on_spare = has_many & (recipe.subsample < 1)
        self.may_shuffle = values <= _MOST_SHUFFLED
        # With no rows to spare, a rare level's own noise would decide its place.
        self.fewest_rows = _PRIOR_ROWS * (has_many & ~self.ordered_on_spare)

    def of_bins(self, j: int, seed: int) -> Array:
        """The range of each bin of a number, or of each level of a declared order."""
        start = int(rehashed(self.hashes, seed)[j]) * self.strides[j] // 2**32
        ranges: Array = 1 + (start + np.arange(self.values[j])) // self.strides[j]
        return ranges

    def of_levels(self, j: int, drawn: "Levels", spare: "Levels", seed: int) -> Array:
        """The range of each level. Levels with equal keys share one."""
        if not self.ordered_on_spare[j]:
            keys = np.where(drawn.rows >= self.fewest_rows[j], drawn.steps(), 0)
        elif drawn.bear_out(spare.steps()):
            keys = spare.steps()
        else:  # the order is noise, but an order that ignores the targets may find an interaction
            bits = hashed(self.hashes[j] + np.arange(self.values[j]), seed)
            is_in_both = (drawn.rows > 0) & (spare.rows > 0)
            keys = np.where(self.may_shuffle[j] & is_in_both, bits - 2.0**31, 0)
        ranks = 1 + np.sort(keys).searchsorted(keys)
        ranges: Array = np.ceil(ranks * self.most_ranges[j] / len(keys))
        return ranges


class Levels(NamedTuple):
    """The sums of some rows, for each level of a column."""

    rows: Array
    gradient: Array
    hessian: Array

    def steps(self) -> Array:
        """``G / (H + 20 rows' worth)``"""
        prior = _PRIOR_ROWS * self.hessian.sum() / max(self.rows.sum(), 1) + 1e-300
        steps: Array = self.gradient / (self.hessian + prior)
        return steps

    def bear_out(self, steps: Array) -> bool:
        """Whether these gradients agree with steps from other rows, by two standard errors."""
        with np.errstate(all="ignore"):
            products = steps * self.gradient  # which cumsum always adds in order
            return bool(products.cumsum()[-1] > 2 * np.sqrt((products * products).cumsum()[-1]))
