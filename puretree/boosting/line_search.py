"""The best constant for each leaf's residuals, for the absolute, quantile and Huber losses.

It is found from a quantile sketch of the residuals, since sketches of shards add up.
"""

import attrs
import numpy as np

from puretree.data.sketch import QuantileSketch, bucketed
from puretree.losses.averages import quantile_of
from puretree.losses.loss import Loss, best_constant, evaluate
from puretree.losses.residuals import QuantileOf, baseline_by_leaf
from puretree.values import Array

MOST_RESIDUALS = 512  # more than this many are rounded, each by a few hundredths of itself
_DOUBLINGS = 60
_BISECTIONS = 40  # which leave an error far below that rounding


@attrs.frozen(eq=False)
class LeafResiduals:
    """For each output, a sketch whose sums are each leaf's weight in each bucket of residuals."""

    sketches: list[QuantileSketch]

    def __add__(self, other: "LeafResiduals") -> "LeafResiduals":
        return LeafResiduals([a + b for a, b in zip(self.sketches, other.sketches, strict=True)])

    def median_errors(self) -> Array:
        """For each output, the median size of the residuals that are not zero, or else 1."""
        return np.array([_median_error(sketch) for sketch in self.sketches])

    def best_steps(self, loss: Loss, quantile_of: QuantileOf = quantile_of) -> Array:
        """The best constant for each leaf's residuals: shape (leaves, outputs).

        ``quantile_of`` is given the residuals in order, and a row of weights for each leaf.
        """
        return np.array([_best_steps(sketch, loss, quantile_of) for sketch in self.sketches]).T


def _median_error(sketch: QuantileSketch) -> float:
    errors = np.abs(sketch.middles)
    weights = sketch.sums.sum(axis=1)
    if not errors.any():
        return 1.0
    return float(quantile_of(errors[errors > 0], weights[errors > 0], 0.5))


def _best_steps(sketch: QuantileSketch, loss: Loss, quantile_of: QuantileOf) -> Array:
    residuals = sketch.middles
    weights_by_leaf = np.ascontiguousarray(sketch.sums.T)
    if loss.baseline is None:
        return _bisected_steps(loss, residuals, weights_by_leaf)
    built_in = baseline_by_leaf(loss, residuals, weights_by_leaf, quantile_of)
    if built_in is not None:
        return built_in
    steps = []
    for weights in weights_by_leaf:
        in_leaf = weights > 0
        steps.append(best_constant(loss, residuals[in_leaf, None], weights[in_leaf], outputs=1))
    return np.concatenate(steps)


def _bisected_steps(loss: Loss, residuals: Array, weights_by_leaf: Array) -> Array:
    """Where each leaf's total gradient changes sign. All the leaves are bisected in step."""
    leaf, bucket = weights_by_leaf.nonzero()
    weights = weights_by_leaf[leaf, bucket]
    y = residuals[bucket, None]

    def slopes(steps: Array) -> Array:
        gradient = evaluate(loss, "gradient", y, steps[leaf, None])
        return np.bincount(leaf, weights * gradient[:, 0], len(weights_by_leaf))

    starts = leaf.searchsorted(np.arange(len(weights_by_leaf)))
    low = np.minimum.reduceat(y[:, 0], starts)
    high = np.maximum.reduceat(y[:, 0], starts)
    for _ in range(_DOUBLINGS):  # for a loss whose least value is not at a residual of 0
        is_too_high = slopes(low) > 0
        is_too_low = slopes(high) < 0
        if not (is_too_high | is_too_low).any():
            break
        width = np.where(high > low, high - low, 1.0)
        low = np.where(is_too_high, low - width, low)
        high = np.where(is_too_low, high + width, high)
    for _ in range(_BISECTIONS):
        middle = low / 2 + high / 2
        slope = slopes(middle)
        low = np.where(slope <= 0, middle, low)
        high = np.where(slope >= 0, middle, high)
    steps: Array = low / 2 + high / 2
    return steps


class Residuals:
    """Some rows' targets less their scores, which are sorted into buckets once for a round."""

    def __init__(self, y: Array, scores: Array, weights: Array) -> None:
        self._bucketed = [bucketed(column, MOST_RESIDUALS) for column in (y - scores).T]
        self._weights = weights

    def of_all_rows(self) -> LeafResiduals:
        """As one leaf."""
        return self._sketched(self._weights)

    def among(self, is_inside: Array) -> LeafResiduals:
        """Of some rows, as one leaf."""
        return self._sketched(self._weights * is_inside)

    def _sketched(self, weights: Array) -> LeafResiduals:
        sketches = []
        for sketch, bucket_of_row in self._bucketed:
            sketches.append(sketch.with_sums(np.bincount(bucket_of_row, weights)[:, None]))
        return LeafResiduals(sketches)
