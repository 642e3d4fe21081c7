"""Weighted averages of each column of ``y``. They don't depend on the order of the rows."""

import numpy as np

from puretree.values import Array

_RAREST = 1e-12  # the share that a baseline gives a class, or a rate, that was never seen


def mean(y: Array, weights: Array) -> Array:
    """``sum(w y) / sum(w)``"""
    terms = np.sort(y.T * weights, axis=-1)  # sorted terms round the same way in any row order
    average: Array = terms.sum(axis=-1) / np.sort(weights).sum()
    return average.clip(y.min(axis=0), y.max(axis=0))  # so that equal targets come back exactly


def log_mean(y: Array, weights: Array) -> Array:
    average = mean(y, weights)
    return np.log(np.where(average > 0, average, _RAREST))


def log_odds(y: Array, weights: Array) -> Array:
    return log_mean(y, weights) - log_mean(1 - y, weights)


def quantiles(level: float, y: Array, weights: Array) -> Array:
    return np.stack([quantile_of(column, weights, level) for column in y.T], axis=-1)


def quantile_of(values: Array, weights: Array, level: float) -> Array:
    """The least of the values that has ``level`` of the weight at or below it.

    With a row of weights for each of several groups, the answer has a value for each too.
    """
    order = values.argsort(kind="stable")
    below = weights.take(order, axis=-1).cumsum(axis=-1)
    quantile: Array = values[order[(below / below[..., -1:] >= level).argmax(axis=-1)]]
    return quantile
