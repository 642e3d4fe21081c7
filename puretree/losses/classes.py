"""Losses for classes. ``y`` is 0 or 1 for two classes, and a one-hot row under softmax."""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

import numpy as np

from puretree.losses.averages import log_mean, log_odds
from puretree.losses.loss import Loss
from puretree.values import Array

_MAX_STEP = 10.0
_MAX_EXPONENT = 300  # so that even the square of the exponential loss is finite


def _logistic(y: Array, f: Array) -> Array:
    """``log(1 + exp(f)) - y f``"""
    return np.logaddexp(0, f) - y * f


def _sigmoid(f: Array) -> Array:
    """``1 / (1 + exp(-f))``"""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-f))


def _logistic_gradient(y: Array, f: Array) -> Array:
    return _sigmoid(f) - y


def _logistic_hessian(y: Array, f: Array) -> Array:
    p = _sigmoid(f)
    return p * (1 - p)


def _sum_over_classes(x: Array) -> Array:
    """Class by class, since the rounding of NumPy's own sum depends on the layout in memory."""
    return np.asarray(sum(np.moveaxis(x, -1, 0)))


def _cross_entropy(y: Array, f: Array) -> Array:
    """``log(sum(exp(f))) - sum(y f)``"""
    largest = f.max(axis=-1)
    odds = np.exp(f - largest[..., None])
    return np.log(_sum_over_classes(odds)) + (largest - (y * f).sum(axis=-1))


def _softmax(f: Array) -> Array:
    """``exp(f) / sum(exp(f))``"""
    odds = np.exp(f - f.max(axis=-1, keepdims=True))
    return odds / _sum_over_classes(odds)[..., None]


def _softmax_gradient(y: Array, f: Array) -> Array:
    return _softmax(f) - y


def _softmax_hessian(y: Array, f: Array) -> Array:
    p = _softmax(f)
    return p * (1 - p)


def _exponential(y: Array, f: Array) -> Array:
    """``exp(-s f)``, where the sign ``s`` is -1 for the first class and 1 for the second."""
    return np.exp(np.minimum((1 - 2 * y) * f, _MAX_EXPONENT))


def _exponential_gradient(y: Array, f: Array) -> Array:
    return (1 - 2 * y) * _exponential(y, f)


def _half_log_odds(y: Array, weights: Array) -> Array:
    return log_odds(y, weights) / 2


logistic = Loss(
    value=_logistic,
    gradient=_logistic_gradient,
    hessian=_logistic_hessian,
    baseline=log_odds,
    link="logit",
    max_step=_MAX_STEP,
    name="logistic",
)
softmax = Loss(
    value=_cross_entropy,
    gradient=_softmax_gradient,
    hessian=_softmax_hessian,
    baseline=log_mean,
    link="softmax",
    max_step=_MAX_STEP,
    name="softmax",
)
exponential = Loss(
    value=_exponential,
    gradient=_exponential_gradient,
    hessian=_exponential,
    baseline=_half_log_odds,
    link="half_logit",
    name="exponential",
)

# Both derivatives of these losses come from the probabilities, which boosting then finds once.
PROBABILITIES = ((logistic, _sigmoid), (softmax, _softmax))
