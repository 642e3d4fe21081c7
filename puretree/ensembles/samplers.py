"""Samplers: functions ``(data, seed) -> counts``, which multiply the rows' weights.

The built-in ones draw among the rows of positive weight, so a row of no weight is as if dropped.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.groups import Groups, group_codes, read_groups
from puretree.values import Array, read_only

Sampler: TypeAlias = Callable[[Dataset, int], Array]
Draw: TypeAlias = Callable[[int], Array]  # a sampler for one data set: seed -> counts

# How often a bootstrap draws a row, on average, is held between these. So a few heavy rows can't
# crowd out all the others, and even the heaviest is out of bag for one member in twenty.
_LEAST_DRAWS, _MOST_DRAWS = 0.1, 3.0


def as_sampler(sampler: Sampler) -> Sampler:
    makers: list[object] = [subsample, group_bootstrap, block_bootstrap]
    if sampler in makers:
        name = checks.name_of(sampler)
        raise TypeError(f"sampler={name} makes samplers, but isn't one. Pass pt.{name}(...).")
    return checks.function(
        "sampler", sampler, "of (data, seed) that returns counts, as pt.bootstrap does"
    )


def drawing(sampler: Sampler, data: Dataset) -> Draw:
    """The sampler for this data set, with the work that all seeds share done once.

    The copies of a row are drawn as one: the first stands for them all, with all their weight.
    """
    live = np.flatnonzero(as_dataset(data).weights)
    _, first, copy_of = np.unique(data.origin[live], return_index=True, return_inverse=True)
    if len(first) == len(live):
        return _drawing_rows(sampler, data)
    stand_in = np.arange(len(data))
    stand_in[live] = live[first[copy_of]]
    merged = with_weights(data, np.bincount(stand_in, data.weights, len(data)))
    draw = _drawing_rows(sampler, merged)
    return lambda seed: draw(seed)[stand_in]


def _drawing_rows(sampler: Sampler, data: Dataset) -> Draw:
    if sampler is bootstrap and not np.ptp(data.weights):  # the usual case, in fewer steps
        rows = len(data)
        return lambda seed: np.bincount(seeds.below(seed, rows, rows), minlength=rows)
    if sampler is bootstrap:
        return _bootstrap_within(np.zeros(len(data), np.intp), data, balanced=False)
    if sampler is stratified_bootstrap or sampler is balanced_bootstrap:
        if data.classes is None:
            raise ValueError(f"{data!r} has no classes to sample within. Use pt.bootstrap.")
        return _bootstrap_within(data.targets, data, balanced=sampler is balanced_bootstrap)
    if isinstance(sampler, _WithOption):
        return sampler.drawing(data)
    return partial(_checked_counts, sampler, data)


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


def bootstrap(data: Dataset, seed: int) -> Array:
    """As many draws as there are rows, with replacement.

    Where weights differ, rows are drawn in proportion to them. Each count is then divided by its
    expected value, so that a row's weight has its effect only once.
    """
    return read_only(drawing(bootstrap, data)(seed))


def stratified_bootstrap(data: Dataset, seed: int) -> Array:
    """A bootstrap within each class, so that every class keeps its share."""
    return read_only(drawing(stratified_bootstrap, data)(seed))


def balanced_bootstrap(data: Dataset, seed: int) -> Array:
    """From each class, with replacement, as many rows as the rarest class has."""
    return read_only(drawing(balanced_bootstrap, data)(seed))


def _bootstrap_within(strata: Array, data: Dataset, balanced: bool) -> Draw:
    """Draws with replacement from each stratum."""
    live = np.flatnonzero(data.weights)
    rows = live[np.argsort(strata[live], kind="stable")]
    _, starts, sizes = np.unique(strata[rows], return_index=True, return_counts=True)
    weights = data.weights[rows] / data.weights.max()
    # Running sums add in one order on every platform, and a stored bag is replayed to the last bit.
    expected = np.clip(weights * len(rows) / weights.cumsum()[-1], _LEAST_DRAWS, _MOST_DRAWS)
    expected_in_stratum = np.diff(expected.cumsum()[starts + sizes - 1], prepend=0)
    if balanced:
        draws = np.full_like(sizes, sizes.min())
    else:
        draws = np.rint(expected_in_stratum).clip(1).astype(np.intp)
    start, size = starts.repeat(draws), sizes.repeat(draws)  # of the stratum of each draw

    def evenly(seed: int) -> Array:
        return np.bincount(rows[start + seeds.below(seed, len(size), size)], minlength=len(data))

    if weights.min() == 1:
        return evenly

    # Each row owns a stretch of a line, of average length 1 within its stratum.
    lengths = expected * (sizes / expected_in_stratum).repeat(sizes)
    ends = lengths.cumsum()
    per_draw = np.zeros(len(data))
    per_draw[rows] = (1 if balanced else (sizes / draws).repeat(sizes)) / lengths

    def by_weight(seed: int) -> Array:
        points = np.sort(start + size * seeds.uniform(seed, len(size)))
        owners = ends.searchsorted(points).clip(start, start + size - 1)
        counts: Array = np.bincount(rows[owners], minlength=len(data)) * per_draw
        return counts

    return by_weight


class _WithOption(ABC):
    """A built-in sampler that holds an option. These draw evenly, whatever the weights."""

    __slots__ = ()

    @abstractmethod
    def drawing(self, data: Dataset) -> Draw:
        """The sampler for a data set that has no copies."""

    def __call__(self, data: Dataset, seed: int) -> Array:
        return read_only(drawing(self, data)(seed))


@attrs.frozen
class _Subsample(_WithOption):
    fraction: float

    def drawing(self, data: Dataset) -> Draw:
        rows = np.flatnonzero(data.weights)
        size = max(1, round(self.fraction * len(rows)))

        def draw(seed: int) -> Array:
            luckiest = np.argpartition(seeds.uniform(seed, len(rows)), size - 1)[:size]
            return np.bincount(rows[luckiest], minlength=len(data))

        return draw


def subsample(fraction: float) -> Sampler:
    """A sampler that draws this fraction of the rows, without replacement."""
    return _Subsample(checks.real("fraction", fraction, 0, 1, ends="(]"))


@attrs.frozen
class _GroupBootstrap(_WithOption):
    groups: Groups = attrs.field(converter=read_groups)

    def drawing(self, data: Dataset) -> Draw:
        rows = np.flatnonzero(data.weights)
        present, group = np.unique(group_codes(data, self.groups)[rows], return_inverse=True)
        size = len(present)

        def draw(seed: int) -> Array:
            counts = np.zeros(len(data), np.intp)
            counts[rows] = np.bincount(seeds.below(seed, size, size), minlength=size)[group]
            return counts

        return draw


def group_bootstrap(groups: Any) -> Sampler:
    """A sampler that draws whole groups, with replacement. ``groups`` is that of ``holdout``."""
    return _GroupBootstrap(groups)


@attrs.frozen
class _BlockBootstrap(_WithOption):
    length: int

    def drawing(self, data: Dataset) -> Draw:
        live = np.flatnonzero(data.weights)
        rows = live[np.argsort(data.index[live], kind="stable")]
        length = checks.whole("length", self.length, 1, len(rows))
        blocks = math.ceil(len(rows) / length)

        def draw(seed: int) -> Array:
            starts = seeds.below(seed, blocks, len(rows) - length + 1)
            places = (starts[:, None] + np.arange(length)).ravel()[: len(rows)]
            return np.bincount(rows[places], minlength=len(data))

        return draw


def block_bootstrap(length: int) -> Sampler:
    """A sampler for time series: moving blocks of this many rows, in the table's original order."""
    return _BlockBootstrap(checks.whole("length", length, 1))
