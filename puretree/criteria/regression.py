"""Criteria for numeric targets."""

from typing import Any

import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.values import Array


def _means(sums: Array) -> Array:
    means: Array = sums[..., 1:] / sums[..., :1]
    return means


def _mean_of_one_output(total: Array) -> Array | None:
    return total[..., 1] / total[..., 0] if total.shape[-1] == 2 else None


def _variance_between(left: Array, right: Array) -> Any:
    """The decrease in squared error, averaged over outputs, as a difference of means."""
    w1, w2 = left[..., 0], right[..., 0]
    gaps = (_means(left) - _means(right)) ** 2
    gap = gaps[..., 0] if gaps.shape[-1] == 1 else gaps.mean(axis=-1)
    weight = w1 + w2
    return (w1 / weight) * (w2 / weight) * gap


def _counts(y: Array) -> Array:
    if (y < 0).any():
        row = int((y < 0).any(axis=-1).argmax())
        raise ValueError(
            f"y is {y[row].min()} in row {row}, but the Poisson criterion is for counts and "
            "rates. Pass targets that are not negative, or use pt.squared_error."
        )
    return y


def _deviance_removed(left: Array, right: Array) -> Any:
    """The decrease in half the Poisson deviance, averaged over outputs; 0 log 0 is 0."""
    total = left + right
    mean = _means(total)

    def term(child: Array) -> Any:
        # m log(m / mean) - (m - mean), in a form that stays accurate where m is near the mean
        excess = (_means(child) - mean) / np.maximum(mean, np.finfo(float).tiny)
        removed = (1 + excess) * np.log1p(np.maximum(excess, 2.0**-53 - 1)) - excess
        return child[..., :1] / total[..., :1] * mean * removed

    return np.maximum((term(left) + term(right)).mean(axis=-1), 0)


squared_error = Criterion(
    _variance_between, order=_mean_of_one_output, shift_invariant=True, name="squared_error"
)
poisson = Criterion(_deviance_removed, _counts, order=_mean_of_one_output, name="poisson")
