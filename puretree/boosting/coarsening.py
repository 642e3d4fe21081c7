"""How each tree merges a column's bins or levels into a few ordered *coarse bins* of its own.

A number keeps every k-th of its edges, from a random start, so that trees cut at different places.
A category's levels are sorted by their Newton steps, as in Fisher's method. With many levels that
order would fit the noise of the rows that it came from, so it comes from the out-of-bag rows.
"""

from typing import NamedTuple

import attrs
import numpy as np

from puretree.boosting.bins import Bins
from puretree.boosting.hashing import hashed, rehashed
from puretree.boosting.parameters import Parameters
from puretree.splitting.splits import is_unordered
from puretree.values import Array, read_only

LEVEL_PRIOR_ROWS = 20  # a level's step is taken as if it had this many more rows, with no gradient
STANDARD_ERRORS_TO_CONFIRM = 2.0
_FEW_LEVELS = 7  # up to this many are put in order in the bag, as they can fit little noise
_MOST_SHUFFLED = 1000  # levels; more would only fit noise, in splits that are long to store
_NEVER_ZERO = 1e-300  # added to a divisor


class LevelSums(NamedTuple):
    """The sums of some rows, for each level of a column."""

    rows: Array
    gradient: Array
    hessian: Array

    def smoothed_steps(self) -> Array:
        """``G / (H + prior)``, where the prior is the Hessian of 20 average rows."""
        prior = LEVEL_PRIOR_ROWS * self.hessian.sum() / max(self.rows.sum(), 1) + _NEVER_ZERO
        steps: Array = self.gradient / (self.hessian + prior)
        return steps

    def confirm(self, steps: Array) -> bool:
        """Whether these gradients agree with steps from other rows, by two standard errors."""
        with np.errstate(all="ignore"):
            products = steps * self.gradient
            agreement = products.cumsum()[-1]  # unlike sum, it adds in the engine's order
            standard_error = np.sqrt((products * products).cumsum()[-1])
            return bool(agreement > STANDARD_ERRORS_TO_CONFIRM * standard_error)


@attrs.frozen(eq=False)
class Coarsening:
    """Each field has an entry for each column. Coarse bins count from 1, since 0 is missing."""

    is_unordered: Array = attrs.field(converter=read_only)
    n_bins: Array = attrs.field(converter=read_only)  # or levels
    n_coarse_bins: Array = attrs.field(converter=read_only)  # a random start may add one
    strides: Array = attrs.field(converter=read_only)  # the k of an ordered column
    hashes: Array = attrs.field(converter=read_only)
    is_ordered_out_of_bag: Array = attrs.field(converter=read_only)
    may_shuffle: Array = attrs.field(converter=read_only)
    min_level_rows: Array = attrs.field(converter=read_only)

    def of_bins(self, j: int, seed: int) -> Array:
        """The coarse bin of each bin of a number, or of each level of a declared order."""
        start = int(rehashed(self.hashes, seed)[j]) * self.strides[j] // 2**32
        coarse_bins: Array = 1 + (start + np.arange(self.n_bins[j])) // self.strides[j]
        return coarse_bins

    def of_levels(self, j: int, in_bag: LevelSums, out_of_bag: LevelSums, seed: int) -> Array:
        """The coarse bin of each level. Each has about as many, but equal keys stay together."""
        keys = self._sort_keys(j, in_bag, out_of_bag, seed)
        ranks = 1 + np.sort(keys).searchsorted(keys)
        coarse_bins: Array = np.ceil(ranks * self.n_coarse_bins[j] / len(keys))
        return coarse_bins

    def _sort_keys(self, j: int, in_bag: LevelSums, out_of_bag: LevelSums, seed: int) -> Array:
        """A key of 0 stands for an average level."""
        if not self.is_ordered_out_of_bag[j]:
            return np.where(in_bag.rows >= self.min_level_rows[j], in_bag.smoothed_steps(), 0)
        if in_bag.confirm(out_of_bag.smoothed_steps()):
            return out_of_bag.smoothed_steps()
        # The order is noise. But one that ignores the targets may still find an interaction.
        random_keys = hashed(self.hashes[j] + np.arange(self.n_bins[j]), seed) - 2.0**31
        is_in_both = (in_bag.rows > 0) & (out_of_bag.rows > 0)
        return np.where(self.may_shuffle[j] & is_in_both, random_keys, 0)


def coarsening_for(bins: Bins, parameters: Parameters, n_rows: int) -> Coarsening:
    unordered = np.array([is_unordered(feature) for feature in bins.features])
    other_codes = np.where(unordered, 2, 1)  # for missing values, and for unseen levels
    n_bins = np.maximum(bins.n_codes - other_codes, 1)
    if parameters.max_cuts is not None:
        limit = np.full(len(n_bins), parameters.max_cuts)
    elif parameters.max_bins is not None:
        limit = np.where(unordered, parameters.max_bins, n_bins)
    else:
        limit = n_bins

    # With ``min_samples_level`` rows for each level, the in-bag order is trusted. By default never.
    has_enough_rows = n_rows / n_bins >= parameters.level_rows()
    has_many_levels = unordered & (n_bins > _FEW_LEVELS) & ~has_enough_rows
    is_ordered_out_of_bag = has_many_levels & (parameters.subsample < 1)
    return Coarsening(
        is_unordered=unordered,
        n_bins=n_bins,
        n_coarse_bins=np.minimum(n_bins, limit),
        strides=(n_bins + limit - 1) // limit,
        hashes=hashed(np.arange(len(n_bins)), 0),
        is_ordered_out_of_bag=is_ordered_out_of_bag,
        may_shuffle=n_bins <= _MOST_SHUFFLED,
        # With no rows out of bag, a rare level's own noise would decide its place.
        min_level_rows=np.where(has_many_levels & ~is_ordered_out_of_bag, LEVEL_PRIOR_ROWS, 0),
    )
