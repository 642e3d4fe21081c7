"""Losses of the residual ``f - y``, where the score ``f`` is the prediction itself."""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

import numpy as np

from puretree import checks
from puretree.criteria.bound import bind
from puretree.losses.averages import mean, quantile_of, quantiles
from puretree.losses.loss import Loss
from puretree.values import Array


def _squared(y: Array, f: Array) -> Array:
    """``(f - y)**2 / 2``"""
    return (f - y) ** 2 / 2


def _residual(y: Array, f: Array) -> Array:
    return f - y


def _one(y: Array, f: Array) -> Array:
    return np.ones_like(f)


squared = Loss(_squared, _residual, _one, mean, name="squared")


def _pinball(under: float, over: float, y: Array, f: Array) -> Array:
    """Each unit of error costs ``under`` when the score is too low, and ``over`` when too high."""
    return np.maximum(under * (y - f), over * (f - y))


def _pinball_gradient(under: float, over: float, y: Array, f: Array) -> Array:
    return over * (f > y) - under * (f < y)


def _zero(y: Array, f: Array) -> Array:
    return np.zeros_like(f)


def pinball(under: float, over: float, name: str) -> Loss:
    return Loss(
        value=bind(_pinball, under, over),
        gradient=bind(_pinball_gradient, under, over),
        hessian=_zero,
        baseline=bind(quantiles, under / (under + over)),
        line_search=True,
        name=name,
    )


def quantile(level: float) -> Loss:
    """``max(level (y - f), (1 - level) (f - y))``, least at this quantile of the target."""
    level = checks.real("level", level, 0, 1, ends="()")
    return pinball(level, 1 - level, f"quantile({level})")


absolute = pinball(1.0, 1.0, "absolute")


def huber(delta: float = 1.0) -> Loss:
    """``r**2 / 2`` for an error ``r`` of up to ``delta``, and ``delta (r - delta / 2)`` beyond."""
    delta = checks.real("delta", delta, 0, ends="()")
    return Loss(
        value=bind(_huber, delta),
        gradient=bind(_huber_gradient, delta),
        hessian=bind(_huber_hessian, delta),
        baseline=bind(_huber_baseline, delta),
        line_search=True,
        name=f"huber({delta})",
    )


def _huber(delta: float, y: Array, f: Array) -> Array:
    error = np.abs(f - y)
    quadratic = np.minimum(error, delta)
    linear = error - quadratic
    return quadratic**2 / 2 + delta * linear


def _huber_gradient(delta: float, y: Array, f: Array) -> Array:
    return np.clip(f - y, -delta, delta)


def _huber_hessian(delta: float, y: Array, f: Array) -> Array:
    return np.where(np.abs(f - y) <= delta, 1.0, 0.0)


def _huber_baseline(delta: float, y: Array, weights: Array) -> Array:
    return np.array([_huber_centre(delta, column, weights) for column in y.T])


def _huber_centre(delta: float, y: Array, weights: Array) -> float:
    """Where the total gradient is zero. It is a straight line between the corners ``y ± delta``."""
    median = quantile_of(y, weights, 0.5)
    # The answer is within delta of the median, so these two cuts only keep the sums accurate.
    offsets = np.clip(y - median, -2 * delta, 2 * delta)
    delta = min(delta, np.ptp(offsets))
    corners = np.concatenate([offsets - delta, offsets + delta])
    order = corners.argsort()
    slopes = np.concatenate([weights, -weights])[order].cumsum()
    rises = np.concatenate([[0], slopes[:-1].clip(min=0) * np.diff(corners[order])])
    gradient = rises.cumsum() - delta * weights.sum()
    return median + float(np.interp(0, gradient, corners[order]))
