"""Linear statistics of weighted rows: standard scores, and regression on the terms that matter."""

from typing import NamedTuple, Self

import numpy as np

from puretree.values import Array

_TAIL = 0.05  # the share of a column's distinct values, at each end, that can't move its fences
_REACH = 2  # how far beyond the other values a fence stands, in multiples of their range
_RIDGE = 1e-4
_LEAST_F = 4.0  # of a term that stays, which is a t statistic of 2
_LEAST_SHARE = 2e-4  # of the explained variance, that a term has to add


class Scale(NamedTuple):
    """A column's fences, beyond which a value is an outlier, and the moments of the rest."""

    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        distinct = np.unique(values[np.isfinite(values)])
        tail = round(_TAIL * len(distinct))
        least = distinct[tail]
        greatest = distinct[-1 - tail]
        low = least - _REACH * (greatest - least)
        high = greatest + _REACH * (greatest - least)
        is_usual = (low <= values) & (values <= high)
        mean = np.average(values[is_usual], weights=weights[is_usual])
        unit = greatest - least or 1.0  # in which squares can't overflow
        variance = np.average(((values[is_usual] - mean) / unit) ** 2, weights=weights[is_usual])
        return cls(low, high, float(mean), unit * float(np.sqrt(variance)) or 1.0)

    def imputed(self, values: Array) -> Array:
        """Standard scores, with the mean in place of missing values and outliers."""
        is_usual = (self.low <= values) & (values <= self.high)
        return self.winsorised(np.where(is_usual, values, self.mean))

    def winsorised(self, values: Array) -> Array:
        """Standard scores, with outliers moved to the fences."""
        return np.asarray((values.clip(self.low, self.high) - self.mean) / self.deviation)


def covariance(columns: Array, weights: Array) -> Array:
    centred = columns - np.average(columns, axis=0, weights=weights)
    return np.asarray((centred.T * (weights / weights.sum())) @ centred)


def effective_size(weights: Array) -> float:
    """Kish's effective sample size: as many rows of equal weight would tell as much."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def slopes(x: Array, y: Array, weights: Array) -> Array:
    """Ridge regression on standard scores. Backward elimination sets needless slopes to zero."""
    rows = effective_size(weights)
    moments = covariance(np.column_stack([x, y]), weights)
    gram = moments[:-1, :-1] + (_RIDGE + 1 / rows) * np.eye(x.shape[1])
    with_target = moments[:-1, -1]
    result = np.zeros(x.shape[1])
    kept = np.arange(x.shape[1])
    while len(kept):
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        fitted = inverse @ with_target[kept]
        explained = fitted @ with_target[kept]
        noise = (moments[-1, -1] - explained) / max(rows - len(kept), 1)
        added = fitted**2 / inverse.diagonal()  # the variance that only this term explains
        if added.min() > max(_LEAST_F * noise, _LEAST_SHARE * explained):
            result[kept] = fitted
            break
        kept = np.delete(kept, added.argmin())
    return result
