"""Samplers: functions ``(data, seed) -> counts``, which multiply the rows' weights.

A stored bag keeps a digest of each member's counts, so they can't change, even in the last bit.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.groups import GroupsLike, group_codes, read_groups
from puretree.values import Array, read_only

Sampler: TypeAlias = Callable[[Dataset, int], Array]
Draw: TypeAlias = Callable[[int], Array]  # seed -> counts

_THINNING_STREAM = 2  # derives a seed for thinning from a member's, apart from that of its draws


def _bootstrap(chances: Array, uniform: Array, size: int) -> Array:
    """One draw for each uniform number, in proportion to ``chances``, whose mean is 1.

    A row counts for the times that it was drawn over its chance, so that its weight has its effect
    only once. The counts add up to ``size``, on average.
    """
    rows = len(chances)
    draws = len(uniform)
    drawn = chances.cumsum()[:-1].searchsorted(np.sort(rows * uniform))
    return np.bincount(drawn, minlength=rows) * (size / draws / chances)


def _expected_draws(weights: Array) -> Array:
    """``w / mean(w)``, within limits, so that heavy rows neither fill a bag nor are in them all."""
    weights = weights / weights.max()
    expected: Array = np.clip(weights * len(weights) / weights.cumsum()[-1], 0.1, 3)
    return expected


class _BuiltIn(ABC):
    __slots__ = ()
    draws_evenly = True  # whatever the weights

    @abstractmethod
    def prepare(self, data: Dataset, rows: Array) -> Draw:
        """A function from a seed to these rows' counts. The work that seeds share is done once."""

    def __call__(self, data: Dataset, seed: int) -> Array:
        return read_only(Samples(self, as_dataset(data)).counts(checks.whole("seed", seed, 0)))


@attrs.frozen(repr=False)
class _Bootstrap(_BuiltIn):
    """As many draws as there are rows, with replacement, and in proportion to their weights.

    ``stratified_bootstrap`` draws within each class, so that each keeps its share, and
    ``balanced_bootstrap`` as many from each class as the rarest has.
    """

    __name__: str = attrs.field(alias="name")
    by_class: bool = False
    balanced: bool = False
    draws_evenly = False

    def prepare(self, data: Dataset, rows: Array) -> Draw:
        if self.by_class and data.classes is None:
            raise ValueError(f"{data!r} has no classes to sample within. Use pt.bootstrap.")
        labels = data.targets[rows] if self.by_class else np.zeros(len(rows), np.intp)
        order = labels.argsort(kind="stable")
        sizes = np.unique(labels, return_counts=True)[1]
        wanted = np.full_like(sizes, sizes.min()) if self.balanced else sizes
        expected = _expected_draws(data.weights[rows[order]])
        ends = sizes.cumsum()

        if (expected == 1).all() and len(sizes) == 1:  # the next case, with less to look up
            return lambda seed: np.bincount(
                seeds.below(seed, len(rows), len(rows)), minlength=len(rows)
            )
        if (expected == 1).all():  # equal weights: plain draws of positions within each stratum
            start = (ends - sizes).repeat(wanted)
            size = sizes.repeat(wanted)
            return lambda seed: np.bincount(
                order[start + seeds.below(seed, len(size), size)], minlength=len(rows)
            )

        totals = np.diff(expected.cumsum()[ends - 1], prepend=0)
        chances = expected * (sizes / totals).repeat(sizes)
        draws = wanted if self.balanced else np.rint(totals).clip(1).astype(np.intp)
        strata = list(zip(_slices(ends), _slices(draws.cumsum()), wanted, strict=True))

        def draw(seed: int) -> Array:
            uniform = seeds.uniform(seed, int(draws.sum()))
            counts = np.empty(len(rows))
            for own_rows, own_draws, size in strata:
                counts[order[own_rows]] = _bootstrap(chances[own_rows], uniform[own_draws], size)
            return counts

        return draw

    def __repr__(self) -> str:
        return self.__name__


def _slices(ends: Array) -> list[slice]:
    """Consecutive slices from 0, with these ends."""
    return list(map(slice, [0, *ends], ends))


bootstrap: Sampler = _Bootstrap("bootstrap")
stratified_bootstrap: Sampler = _Bootstrap("stratified_bootstrap", by_class=True)
balanced_bootstrap: Sampler = _Bootstrap("balanced_bootstrap", by_class=True, balanced=True)


@attrs.frozen
class _Subsample(_BuiltIn):
    fraction: float

    def prepare(self, data: Dataset, rows: Array) -> Draw:
        size = max(1, round(self.fraction * len(rows)))

        def draw(seed: int) -> Array:
            chosen = np.argpartition(seeds.uniform(seed, len(rows)), size - 1)[:size]
            return np.bincount(chosen, minlength=len(rows))

        return draw


def subsample(fraction: float) -> Sampler:
    """A sampler that draws this fraction of the rows, without replacement."""
    return _Subsample(checks.real("fraction", fraction, 0, 1, ends="(]"))


@attrs.frozen
class _GroupBootstrap(_BuiltIn):
    groups: GroupsLike = attrs.field(converter=read_groups)

    def prepare(self, data: Dataset, rows: Array) -> Draw:
        present, group = np.unique(group_codes(data, self.groups)[rows], return_inverse=True)
        size = len(present)
        return lambda seed: np.bincount(seeds.below(seed, size, size), minlength=size)[group]


def group_bootstrap(groups: Any) -> Sampler:
    """A sampler that draws whole groups, with replacement. ``groups`` is that of ``holdout``."""
    return _GroupBootstrap(groups)


@attrs.frozen
class _BlockBootstrap(_BuiltIn):
    length: int

    def prepare(self, data: Dataset, rows: Array) -> Draw:
        in_time = data.index[rows].argsort(kind="stable")
        length = checks.whole("length", self.length, 1, len(rows))
        blocks = math.ceil(len(rows) / length)

        def draw(seed: int) -> Array:
            starts = seeds.below(seed, blocks, len(rows) - length + 1)
            places = (starts[:, None] + np.arange(length)).ravel()[: len(rows)]
            return np.bincount(in_time[places], minlength=len(rows))

        return draw


def block_bootstrap(length: int) -> Sampler:
    """A sampler for time series: moving blocks of this many rows, in the table's original order."""
    return _BlockBootstrap(checks.whole("length", length, 1))


def as_sampler(sampler: Sampler) -> Sampler:
    makers: list[object] = [subsample, group_bootstrap, block_bootstrap]
    if sampler in makers:
        name = checks.name_of(sampler)
        raise TypeError(f"sampler={name} makes samplers, but isn't one. Pass pt.{name}(...).")
    return checks.function(
        "sampler", sampler, "of (data, seed) that returns counts, as pt.bootstrap does"
    )


class Samples:
    """A sampler on one data set.

    It draws among the distinct rows of positive weight: a row of no weight is as if dropped, and
    the first of a row's copies stands for them all, with all their weight.
    """

    def __init__(self, sampler: Sampler, data: Dataset) -> None:
        as_sampler(sampler)
        self._weights = data.weights
        self._has_weight = data.weights > 0

        # The sampler draws among ``rows``. Each row's stand-in is at ``_place`` among those.
        weighted = np.flatnonzero(self._has_weight)
        rows = weighted
        self._place = np.zeros(len(data), np.intp)
        self._place[weighted] = np.arange(len(weighted))
        origin = data.origin[weighted]
        if (np.diff(origin) <= 0).any():  # some rows may be copies of others
            _, first, copy_of = np.unique(origin, return_index=True, return_inverse=True)
            rows = np.sort(weighted[first])
            self._place[weighted] = first.argsort().argsort()[copy_of]
            data = with_weights(data, np.bincount(rows[self._place], data.weights, len(data)))

        self._kept = None  # each row's chance of surviving thinning, if there is any
        self.is_built_in = isinstance(sampler, _BuiltIn)
        if isinstance(sampler, _BuiltIn):
            self._draw = sampler.prepare(data, rows)
            if sampler.draws_evenly and data.classes is not None:
                self._kept = _chances_of_being_kept(data.targets[rows], data.weights[rows])
        else:
            self._draw = lambda seed: _checked_counts(sampler, data, seed)[rows]

    def counts(self, seed: int) -> Array:
        """How often each row of the data set is in the bag of this seed."""
        counts = self._draw(seed)
        if len(counts) == len(self._place):
            return counts
        spread: Array = counts[self._place] * self._has_weight
        return spread

    def weights(self, counts: Array, seed: int) -> Array:
        """The rows' weights for the member that drew these counts from this seed."""
        weights: Array = self._weights * counts
        if self._kept is None:
            return weights
        is_kept = seeds.uniform(seeds.derive(seed, _THINNING_STREAM), len(self._kept)) < self._kept
        thinned: Array = weights * (is_kept / self._kept)[self._place]
        return thinned if thinned.any() else weights


def _chances_of_being_kept(labels: Array, weights: Array) -> Array | None:
    """How to thin a sample that was drawn evenly, or ``None`` if the classes weigh the same.

    A full tree gives each row a leaf, whatever its weight. So a light class has to lose rows, until
    it has as few, beside the heaviest, as in a bootstrap.
    """
    expected = np.bincount(labels, _expected_draws(weights))[labels] / np.bincount(labels)[labels]
    in_a_bootstrap = 1 - np.exp(-expected)
    chances: Array = np.round(in_a_bootstrap / in_a_bootstrap.max(), 3)
    return None if chances.min() == 1 else chances


def _checked_counts(sampler: Sampler, data: Dataset, seed: int) -> Array:
    counts = np.asarray(sampler(data, seed))
    if counts.shape != (len(data),) or counts.dtype.kind not in "biuf":
        fault = f"{counts.dtype} of shape {counts.shape}"
    elif not (valid := (counts >= 0) & (counts <= np.float64(1e30))).all():
        fault = f"{counts[valid.argmin()]} for row {valid.argmin()}"
    elif not (counts * data.weights).any():
        fault = "no row of positive weight"
    else:
        return counts
    raise ValueError(
        f"The sampler {checks.name_of(sampler)!r} returned {fault}. Return how often each of the "
        f"{len(data)} rows is drawn: counts from 0 to 1e30 that are not all zero."
    )
