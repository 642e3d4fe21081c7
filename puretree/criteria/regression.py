"""Criteria for numeric targets."""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import means, totals, weight
from puretree.values import Array

TINY = float(np.finfo(float).tiny)
_JUST_ABOVE_MINUS_ONE = 2.0**-53 - 1  # the least float whose log1p is finite


def _mean_of_one_output(total: Array) -> Array | None:
    return means(total)[..., 0] if total.shape[-1] == 2 else None


def _average(by_output: Array) -> Array:
    return by_output[..., 0] if by_output.shape[-1] == 1 else by_output.mean(axis=-1)


def _variance_between(left: Array, right: Array) -> Array:
    """The decrease in mean squared error: ``p q (mean_left - mean_right)**2``.

    ``p`` and ``q`` are the children's shares of the weight.
    """
    total = weight(left) + weight(right)
    p = weight(left) / total
    q = weight(right) / total
    return p * q * _average((means(left) - means(right)) ** 2)


def explained_squares(left: Array, right: Array) -> Array:
    """``p mean_left**2 + q mean_right**2`` for each statistic.

    Less the parent's ``mean**2``, which is the same for every split, this is the variance between
    the children. It takes fewer steps, so it serves as a proxy.
    """
    squares = totals(left) * means(left) + totals(right) * means(right)
    return squares * (1 / (weight(left) + weight(right)))[..., None]


def _mean_explained_squares(left: Array, right: Array) -> Array:
    return _average(explained_squares(left, right))


def _counts(y: Array) -> Array:
    if (y < 0).any():
        row = int((y < 0).any(axis=-1).argmax())
        raise ValueError(
            f"y is {y[row].min()} in row {row}, but the Poisson criterion is for counts and "
            "rates. Pass targets that are not negative, or use pt.squared_error."
        )
    return y


def _half_deviance(rate: Array, expected: Array) -> Array:
    """``rate log(rate / expected) - (rate - expected)``, kept accurate where the two are close."""
    excess = (rate - expected) / np.maximum(expected, TINY)
    log_ratio = np.log1p(np.maximum(excess, _JUST_ABOVE_MINUS_ONE))
    return expected * ((1 + excess) * log_ratio - excess)


def _deviance_removed(left: Array, right: Array) -> Array:
    """The decrease in half the Poisson deviance.

    A split may not leave a child without events. Its rate would be 0, and the first new event
    there would have an infinite deviance.
    """
    total = left + right
    p = weight(left) / weight(total)
    q = weight(right) / weight(total)
    left_term = p * _average(_half_deviance(means(left), means(total)))
    right_term = q * _average(_half_deviance(means(right), means(total)))
    fewest_events = np.where(total > 0, np.minimum(left, right), 1).min(axis=-1)
    return np.where(fewest_events > 0, np.maximum(left_term + right_term, 0), -np.inf)


squared_error = Criterion(
    _variance_between,
    order=_mean_of_one_output,
    shift_invariant=True,
    proxy=_mean_explained_squares,
    name="squared_error",
)
# It claims no order: where the best cut of the levels is forbidden, the best subset is no cut.
poisson = Criterion(_deviance_removed, _counts, name="poisson")
