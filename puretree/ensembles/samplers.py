"""Samplers: functions ``(data, seed) -> counts`` of how often each row is drawn.

All of them draw among the rows of positive weight, so that a row of no weight is as if dropped.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.rows import group_codes, label_codes
from puretree.values import Array, Value, read_only

Sampler: TypeAlias = Callable[[Dataset, int], Array]


def as_sampler(sampler: Sampler) -> Sampler:
    makers: list[object] = [subsample, group_bootstrap, block_bootstrap]
    if sampler in makers:
        name = checks.name_of(sampler)
        raise TypeError(f"sampler={name} makes samplers, but isn't one. Pass pt.{name}(...).")
    return checks.function(
        "sampler", sampler, "of (data, seed) that returns counts, as pt.bootstrap does"
    )


def draw(sampler: Sampler, data: Dataset, seed: int) -> Array:
    """A sampler's counts, checked."""
    counts, name = np.asarray(sampler(data, seed)), checks.name_of(sampler)
    if counts.shape != (len(data),) or counts.dtype.kind not in "biuf":
        fault = f"{counts.dtype} of shape {counts.shape}"
    elif not (valid := np.isfinite(counts) & (counts >= 0)).all():
        fault = f"{counts[valid.argmin()]} for row {valid.argmin()}"
    elif not counts[data.weights > 0].any():
        fault = "no row of positive weight"
    else:
        return counts.astype(float)
    raise ValueError(
        f"The sampler {name!r} returned {fault}. Return how often each of the {len(data)} rows is "
        "drawn: finite counts, not negative and not all zero."
    )


def _live(data: Dataset) -> Array:
    return np.flatnonzero(as_dataset(data).weights)


def _counts(data: Dataset, drawn: Array) -> Array:
    return read_only(np.bincount(drawn, minlength=len(data)))


def bootstrap(data: Dataset, seed: int) -> Array:
    """As many draws as there are rows, with replacement."""
    rows = _live(data)
    return _counts(data, rows[seeds.below(seed, len(rows), len(rows))])


def _within_classes(data: Dataset, seed: int, balanced: bool) -> Array:
    rows = _live(data)
    if data.classes is None:
        raise ValueError(f"{data!r} has no classes to sample within. Use pt.bootstrap.")
    rows = rows[np.argsort(data.targets[rows], kind="stable")]
    _, starts, sizes = np.unique(data.targets[rows], return_index=True, return_counts=True)
    draws = np.full_like(sizes, sizes.min()) if balanced else sizes
    drawn = starts.repeat(draws) + seeds.below(seed, int(draws.sum()), sizes.repeat(draws))
    return _counts(data, rows[drawn])


def stratified_bootstrap(data: Dataset, seed: int) -> Array:
    """A bootstrap within each class, so that every class keeps its size."""
    return _within_classes(data, seed, balanced=False)


def balanced_bootstrap(data: Dataset, seed: int) -> Array:
    """From each class, with replacement, as many rows as the rarest class has."""
    return _within_classes(data, seed, balanced=True)


@attrs.frozen
class _Subsample:
    fraction: float

    def __call__(self, data: Dataset, seed: int) -> Array:
        rows = _live(data)
        size = max(1, round(self.fraction * len(rows)))
        return _counts(data, rows[np.argpartition(seeds.uniform(seed, len(rows)), size - 1)[:size]])


def subsample(fraction: float) -> Sampler:
    """A sampler that draws this fraction of the rows, without replacement."""
    return _Subsample(checks.real("fraction", fraction, 0, 1, ends="(]"))


def _name_or_codes(groups: str | Array) -> str | Array:
    return groups if isinstance(groups, str) else read_only(groups)


@attrs.frozen(eq=False)
class _GroupBootstrap(Value):
    groups: str | Array = attrs.field(converter=_name_or_codes)

    def __call__(self, data: Dataset, seed: int) -> Array:
        rows = _live(data)
        present, group = np.unique(group_codes(data, self.groups)[rows], return_inverse=True)
        times = np.bincount(seeds.below(seed, len(present), len(present)), minlength=len(present))
        return _counts(data, rows.repeat(times[group]))


def group_bootstrap(groups: Any) -> Sampler:
    """A sampler that draws whole groups, with replacement.

    ``groups`` names a column, or has a label for each row of the original table.
    """
    return _GroupBootstrap(groups if isinstance(groups, str) else label_codes(groups))


@attrs.frozen
class _BlockBootstrap:
    length: int

    def __call__(self, data: Dataset, seed: int) -> Array:
        rows = _live(data)
        rows = rows[np.argsort(data.index[rows], kind="stable")]
        length = checks.whole("length", self.length, 1, len(rows))
        starts = seeds.below(seed, -(-len(rows) // length), len(rows) - length + 1)
        return _counts(data, rows[(starts[:, None] + np.arange(length)).ravel()[: len(rows)]])


def block_bootstrap(length: int) -> Sampler:
    """A sampler for time series: moving blocks of this many rows, in the table's original order."""
    return _BlockBootstrap(checks.whole("length", length, 1))
