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
    return np.array([quantile_of(column, weights, level) for column in y.T])


def quantile_of(values: Array, weights: Array, level: float) -> float:
    """The least of the values that has ``level`` of the weight at or below it."""
    if weights.min() == weights.max():
        ordered, below = np.sort(values), np.arange(1, len(values) + 1)
    else:
        order = values.argsort()
        ordered, below = values[order], weights[order].cumsum()
    return float(ordered[(below / below[-1]).searchsorted(level)])
