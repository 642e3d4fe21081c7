"""From rows to a region's exact sums, its value, and the scale of its gains."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree.criteria.criterion import Criterion, answer, checked, finite
from puretree.data.dataset import Dataset
from puretree.kernels.layout import FIRST, WEIGHT, Amounts, Tasks, lanes
from puretree.values import Array

NO_LABELS = np.empty(0, np.int32)
_MOST_REPEATS = 2**22  # more would leave whole weights too few bits for the statistics


class Sums(NamedTuple):
    """A batch of regions. The row at position ``i`` adds item ``at[i]`` of ``amounts``."""

    amounts: Amounts
    at: Array
    totals: Array
    value: Array
    weight: Array
    pure: Array
    unit: Array  # the size of a large gain here, against which rounding error is judged


@attrs.frozen(eq=False)
class Statistics:
    """What each row of a data set contributes under a criterion."""

    criterion: Criterion
    kernels: Any
    weights: Array
    whole: bool
    targets: Array | None  # what the default value is the mean of, unless that is ``values``
    values: Array  # (rows, width), or (rows, 0) where the statistics are one-hot ``labels``
    labels: Array
    width: int
    unit: float = 0.0
    fixed: Amounts | None = None  # each row's amounts, where one rounding serves the whole tree

    def seen(self, sums: Array) -> Array:
        """The lanes that a criterion sees."""
        return sums[:, WEIGHT : FIRST + self.width]


def _are_whole(weights: Array) -> bool:
    """Whether the weights can stand for repeated rows."""
    least, most = weights.min(), weights.max()
    few = most == 1 or weights.sum() <= _MOST_REPEATS
    return bool(least == most == 1 or (few and (weights == np.rint(weights)).all()))


def statistics_of(data: Dataset, criterion: Criterion, kernels: Any) -> Statistics:
    weights, classes = data.weights, len(data.classes or ())
    whole = _are_whole(weights)
    if classes and criterion.statistics is None:
        empty, labels = np.empty((len(data), 0)), data.targets.astype(np.int32, copy=False)
        unit = _class_unit(criterion, classes)
        return Statistics(criterion, kernels, weights, whole, None, empty, labels, classes, unit)
    y = np.eye(classes)[data.targets] if classes else data.targets
    values = y
    if criterion.statistics is not None:
        live = y if weights.min() else np.where(weights[:, None] > 0, y, y[weights.argmax()])
        values = np.ascontiguousarray(finite(criterion, "statistics", live, ndim=2))
    targets = None if values is y else y
    return Statistics(
        criterion, kernels, weights, whole, targets, values, NO_LABELS, values.shape[1]
    )


def start(statistics: Statistics, rows: Array) -> tuple[Statistics, Sums]:
    """The root's sums, and the statistics with their rounding fixed if it can be."""
    size = np.array([len(rows)])
    sums = summarise(statistics, rows, size)
    exact = len(statistics.labels) and statistics.whole
    if not exact and (statistics.criterion.rescale or statistics.criterion.value is None):
        return statistics, sums
    table = sums.amounts.table
    if len(rows) < len(statistics.weights):
        table = np.zeros((len(statistics.weights), table.shape[1]))
        table[rows] = sums.amounts.table
    fixed = Amounts(table, statistics.labels, statistics.width)
    statistics = attrs.evolve(statistics, fixed=fixed, unit=sums.unit[0])
    return statistics, summarise(statistics, rows, size, sums.totals)


def summarise(
    statistics: Statistics, rows: Array, sizes: Array, totals: Array | None = None
) -> Sums:
    """Sum each region's rows. Under a fixed rounding, the parents' splits gave the ``totals``."""
    if statistics.fixed is not None and totals is not None:
        return _inherited(statistics, statistics.fixed, rows, sizes, totals)
    criterion, kernels, at = (
        statistics.criterion,
        statistics.kernels,
        np.arange(len(rows), dtype=np.int32),
    )
    table, totals, low, high, precise = kernels.summarise(
        statistics.values, statistics.weights, rows, sizes, statistics.whole, _centred(criterion)
    )
    if len(statistics.labels):
        amounts = _one_hot(table, statistics.labels.take(rows), statistics.width)
        totals = region_totals(kernels, amounts, sizes)
        return _inherited(statistics, amounts, at, sizes, totals)._replace(weight=precise[:, 0])
    weight, pure = precise[:, :1], (low == high).all(axis=1)
    centre = low / 2 + high / 2 if _centred(criterion) else 0
    ends = (weight * np.c_[np.ones(len(sizes)), end - centre] for end in (low, high))
    unit = _contrast(criterion, *(statistics.seen(totals) + end for end in ends))
    if criterion.value is not None:
        value = checked(criterion, "value", precise, ndim=2)
    else:
        if statistics.targets is not None:
            _, _, low, high, precise = kernels.summarise(
                statistics.targets, statistics.weights, rows, sizes, statistics.whole, False
            )
        value = (precise[:, 1:] / weight).clip(low, high)  # so a constant comes back exactly
    amounts = Amounts(table, NO_LABELS, statistics.width)
    return Sums(amounts, at, totals, value, weight[:, 0], pure, unit)


def _centred(criterion: Criterion) -> bool:
    """Centred sums can't give a value, and under a fixed rounding there are no others."""
    return criterion.shift_invariant and (criterion.rescale or criterion.value is None)


def _inherited(
    statistics: Statistics, amounts: Amounts, at: Array, sizes: Array, totals: Array
) -> Sums:
    criterion, seen = statistics.criterion, statistics.seen(totals)
    if len(statistics.labels):
        pure = np.count_nonzero(seen[:, 1:], axis=1) == 1
    else:
        pure = _all_alike(statistics.values, at, sizes)
    if criterion.value is None:
        value = seen[:, 1:] / seen[:, :1]
    else:
        value = checked(criterion, "value", seen, ndim=2)
    unit = np.full(len(sizes), statistics.unit)
    return Sums(amounts, at, totals, value, totals[:, WEIGHT], pure, unit)


def _all_alike(values: Array, rows: Array, sizes: Array) -> Array:
    """Whether each region's rows have the same values. Eight rows settle it for most."""
    starts = sizes.cumsum() - sizes
    some = values[rows[starts[:, None] + (sizes[:, None] - 1) * np.arange(8) // 7]]
    alike: Array = (some == some[:, :1]).all(axis=(1, 2))
    for region in np.flatnonzero(alike & (sizes > 8)):
        every = values.take(rows[starts[region] :][: sizes[region]], axis=0)
        alike[region] = (every == every[0]).all()
    return alike


def _one_hot(table: Array, labels: Array, classes: int) -> Amounts:
    if lanes(classes) == table.shape[1]:
        table[:, FIRST + 1] = table[:, WEIGHT] * labels
        table[:, FIRST] = table[:, WEIGHT] - table[:, FIRST + 1]
    return Amounts(table, labels, classes)


def region_totals(kernels: Any, amounts: Amounts, sizes: Array, at: Array | None = None) -> Array:
    """The sums of consecutive stretches of items: histograms of a column with one code."""
    everyone, regions = np.zeros(sizes.sum(), np.int32), np.arange(len(sizes))
    totals: Array = kernels.count(
        everyone[None, :1],
        everyone,
        sizes.cumsum() - sizes,
        sizes,
        amounts,
        np.arange(len(everyone), dtype=np.int32) if at is None else at,
        Tasks(regions, np.zeros_like(regions)),
        np.ones(1, np.int64),
    )
    return totals


def _contrast(criterion: Criterion, left: Array, right: Array) -> Array:
    gain = np.abs(answer(criterion, "gain", np.asfortranarray(left), np.asfortranarray(right)))
    return np.where(gain < np.inf, gain, 0.0)


def _class_unit(criterion: Criterion, classes: int) -> float:
    """The largest gain between an even mixture tilted to one class and one tilted to the next."""
    tilted = np.c_[np.full(classes, 2.0 * classes), 1 + classes * np.eye(classes)]
    return float(_contrast(criterion, tilted, np.roll(tilted, 1, axis=0)).max())


def tolerance(gain: Array, unit: Array) -> Array:
    """How far two gains near ``gain`` may differ through rounding alone."""
    allowed: Array = 2.0**-40 * np.abs(gain) + 2.0**-44 * unit
    return allowed
