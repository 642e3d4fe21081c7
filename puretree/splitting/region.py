"""``Region``: some rows as a criterion sees them."""

from functools import cached_property
from typing import TypeAlias

import attrs
import numpy as np

from puretree.criteria.choice import CriterionLike, as_criterion
from puretree.criteria.criterion import Criterion, answer, checked, finite
from puretree.criteria.fields import weight
from puretree.data.dataset import Dataset, as_dataset
from puretree.records.nodes import Leaf
from puretree.splitting.sums import Grid, grid_for, precise_total, rounded_terms, weight_and_mean
from puretree.values import Array

# Bounds on the rounding error of a gain, as shares of that gain and of the region's large gain.
_RELATIVE_ERROR = 2.0**-40
_NOISE_FLOOR = 2.0**-44


@attrs.frozen(eq=False)
class RoundedOnce:
    """A criterion with ``rescale=False``, and the root's rounding, which every region keeps."""

    criterion: Criterion
    grid: Grid
    large_gain: float  # the scale of rounding noise in gains; 0 if the criterion sees to that
    sees_only_sums: bool = False  # as boosting's histograms do, which can't show that rows are pure


Scoring: TypeAlias = CriterionLike | RoundedOnce


@attrs.frozen(eq=False)
class Region:
    """The rows of ``data`` that have positive weight. Each sum is worked out when first needed."""

    data: Dataset
    criterion: Criterion
    rows: Array  # their positions in ``data``
    statistics: Array
    weights: Array
    root: RoundedOnce | None

    @cached_property
    def grid(self) -> Grid:
        if self.root is not None:
            return self.root.grid
        return grid_for(self.statistics, self.weights, is_centred(self.data, self.criterion))

    @cached_property
    def terms(self) -> Array:
        """What each row adds to a sum: its weight, and its weighted statistics."""
        return rounded_terms(self.grid, self.statistics, self.weights)

    @cached_property
    def total(self) -> Array:
        total: Array = self.terms.sum(axis=0)
        return total

    @cached_property
    def large_gain(self) -> float:
        """The size of a large gain here, against which rounding error is judged."""
        if self.root is not None:
            return self.root.large_gain
        if sums_classes(self.data, self.criterion):
            return large_gain_of_classes(self.criterion, self.statistics.shape[1])
        return _large_gain_of_numbers(
            self.criterion, self.total, self.statistics - self.grid.centre
        )

    @cached_property
    def is_pure(self) -> bool:
        if self.root is not None and self.root.sees_only_sums:
            return False
        return bool((self.statistics == self.statistics[0]).all())

    @cached_property
    def leaf(self) -> Leaf:
        data = self.data
        criterion = self.criterion
        if criterion.value is None:
            own_weight, value = weight_and_mean(targets_of(data)[self.rows], self.weights)
        else:
            total = (
                precise_total(self.statistics, self.weights) if criterion.rescale else self.total
            )
            own_weight = float(weight(total))
            value = custom_values(data, criterion, total[None])[0]
        if not criterion.rescale:
            own_weight = float(weight(self.total))
        return leaf_of(data, value.tolist(), len(self.rows), own_weight)

    def gains(self, left_sums: Array) -> Array:
        """The gain of each split, given its left child's sums."""
        return checked(self.criterion, "gain", left_sums, self.total - left_sums)

    def gain_of(self, goes_left: Array) -> float:
        """The gain of one split, given a boolean for each row of ``data``."""
        goes_left = goes_left[self.rows]
        if self.is_pure or goes_left.all() or not goes_left.any():
            return 0.0
        gain = self.gains(self.terms[goes_left].sum(axis=0, keepdims=True))[0]
        return float(without_noise(gain, self.large_gain))


def leaf_of(data: Dataset, value: list[float], rows: int, own_weight: float) -> Leaf:
    """A regression's one number stands by itself, and not in a tuple."""
    is_scalar = data.classes is None and len(value) == 1
    return Leaf(value[0] if is_scalar else value, rows, own_weight)


def region_of(data: Dataset, scoring: Scoring) -> Region:
    """The rows of ``data`` under a criterion, or under the task's default."""
    data = as_dataset(data)
    if isinstance(scoring, RoundedOnce):
        criterion = scoring.criterion
        root = scoring
    else:
        criterion = as_criterion(scoring, data.classes is not None)
        root = None
    rows = np.flatnonzero(data.weights)
    statistics = statistics_of(data, criterion)[rows]
    return Region(data, criterion, rows, statistics, data.weights[rows], root)


def for_whole_tree(data: Dataset, criterion: Scoring) -> Criterion | RoundedOnce:
    """What to pass to the steps as ``criterion=``, for a tree whose root is ``data``."""
    if isinstance(criterion, RoundedOnce):
        return criterion
    root = region_of(data, criterion)
    if root.criterion.rescale:
        return root.criterion
    return RoundedOnce(root.criterion, root.grid, root.large_gain)


def targets_of(data: Dataset) -> Array:
    """A row of numbers for each row: its targets, or its class as a one-hot row."""
    if data.classes is None:
        return data.targets
    one_hot: Array = data.targets[:, None] == np.arange(len(data.classes))
    return one_hot.astype(float)


def statistics_of(data: Dataset, criterion: Criterion) -> Array:
    """Each row's statistics. The criterion is never asked about a row of no weight."""
    y = targets_of(data)
    if criterion.statistics is None:
        return y
    if not data.weights.all():
        y = np.where(data.weights[:, None] > 0, y, y[data.weights.argmax()])
    return finite(criterion, "statistics", y, ndim=2)


def sums_classes(data: Dataset, criterion: Criterion) -> bool:
    """Whether the sums are the weight of each class."""
    return data.classes is not None and criterion.statistics is None


def is_centred(data: Dataset, criterion: Criterion) -> bool:
    """Whether statistics are centred. Sums that a value will be read from are not."""
    gives_value = criterion.value is not None and not criterion.rescale
    return criterion.shift_invariant and not gives_value and not sums_classes(data, criterion)


def custom_values(data: Dataset, criterion: Criterion, totals: Array) -> Array:
    """The criterion's own value for each total, if ``predict`` can use it."""
    values = checked(criterion, "value", totals, ndim=2)
    if data.classes is not None and values.shape[1] != len(data.classes):
        raise ValueError(
            f"The value of criterion {criterion.name!r} has {values.shape[1]} numbers, but "
            f"there are {len(data.classes)} classes. Return one for each class, the highest for "
            "the class to predict, or make the data with pt.regression."
        )
    return values


def tolerance(gain: Array | float, large_gain: Array | float) -> Array:
    """How far two gains near ``gain`` may differ through rounding alone."""
    allowed: Array = _RELATIVE_ERROR * np.abs(gain) + _NOISE_FLOOR * large_gain
    return allowed


def without_noise(gain: Array | float, large_gain: Array | float) -> Array:
    """The gain, or zero if it is within rounding of zero."""
    return np.where(np.abs(gain) <= _NOISE_FLOOR * large_gain, 0.0, gain)


def large_gain_of_classes(criterion: Criterion, classes: int) -> float:
    """A scale for gains: the best split whose children are each about half of one class."""
    counts = 1 + classes * np.eye(classes)
    tilted = np.hstack([counts.sum(axis=1, keepdims=True), counts])
    return _largest_gain(criterion, tilted, np.roll(tilted, 1, axis=0))


def _large_gain_of_numbers(criterion: Criterion, total: Array, statistics: Array) -> float:
    """A scale for gains: that of a split into two shifted copies of the region.

    One has its means moved half way to the least statistics, and the other to the greatest.
    """
    to_least = total + weight(total) * np.append(1, statistics.min(axis=0))
    to_greatest = total + weight(total) * np.append(1, statistics.max(axis=0))
    return _largest_gain(criterion, to_least[None], to_greatest[None])


def _largest_gain(criterion: Criterion, left: Array, right: Array) -> float:
    """The largest finite magnitude among the gains of these splits, or 0."""
    sizes = np.abs(answer(criterion, "gain", np.asfortranarray(left), np.asfortranarray(right)))
    return float(sizes[np.isfinite(sizes)].max(initial=0))
