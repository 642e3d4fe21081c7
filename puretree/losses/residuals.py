"""Losses of the residual ``f - y``, where the score ``f`` is the prediction itself."""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from puretree import checks
from puretree.criteria.bound import Bound, bind
from puretree.losses.averages import mean, quantile_of, quantiles
from puretree.losses.loss import Loss
from puretree.values import Array

QuantileOf: TypeAlias = Callable[[Array, Array, float], Array]  # as ``quantile_of``

_MOST_STEPS = 100  # of Newton's method, for Huber's baseline
_CONVERGED = 1e-13  # a total gradient this small, relative to its terms, is rounding error


def _squared(y: Array, f: Array) -> Array:
    """``(f - y)**2 / 2``"""
    return (f - y) ** 2 / 2


def _residual(y: Array, f: Array) -> Array:
    return f - y


def _one(y: Array, f: Array) -> Array:
    return np.ones(f.shape)


squared = Loss(_squared, _residual, _one, mean, name="squared")


def _pinball(under: float, over: float, y: Array, f: Array) -> Array:
    """Each unit of error costs ``under`` when the score is too low, and ``over`` when too high."""
    return np.maximum(under * (y - f), over * (f - y))


def _pinball_gradient(under: float, over: float, y: Array, f: Array) -> Array:
    return np.sign(f - y).clip(-under, over)  # neither is more than 1


def _zero(y: Array, f: Array) -> Array:
    return np.zeros_like(f)


def pinball(under: float, over: float, name: str) -> Loss:
    """The pinball loss with these slopes, for scores that are too low and too high."""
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
    one_leaf = weights[None]
    return np.concatenate([_huber_centres(delta, column, one_leaf, quantile_of) for column in y.T])


def _huber_centres(
    delta: float, y: Array, weights_by_leaf: Array, quantile_of: QuantileOf
) -> Array:
    """Where each leaf's total gradient is zero, which is within ``delta`` of its median.

    The gradient is piecewise linear, so Newton's method finds the root exactly. A step that would
    leave the bracket is replaced by bisection. A leaf drops out once it has converged.
    """
    medians = quantile_of(y, weights_by_leaf, 0.5)
    centres = 0 * medians  # measured from the medians

    leaves = np.arange(len(medians))
    weights = weights_by_leaf
    offsets = y - medians[:, None]
    centre = centres
    reach = np.nextafter(delta, np.inf)  # since the root may be exactly delta from the median
    low = centre - reach
    high = centre + reach
    for _ in range(_MOST_STEPS):
        errors = centre[:, None] - offsets
        clipped = errors.clip(-delta, delta)
        terms = weights * clipped
        gradient = terms.sum(axis=1)
        has_converged = np.abs(gradient) <= _CONVERGED * np.abs(terms).sum(axis=1)
        if has_converged.all():
            break
        curvature = (weights * (errors == clipped)).sum(axis=1)
        low = np.where(gradient < 0, centre, low)
        high = np.where(gradient > 0, centre, high)
        newton = centre - gradient / curvature
        centre = np.where((low < newton) & (newton < high), newton, low / 2 + high / 2)
        if has_converged.any():
            leaves, weights, offsets, centre, low, high = (
                each[~has_converged] for each in (leaves, weights, offsets, centre, low, high)
            )
        centres[leaves] = centre
    return medians + centres


def baseline_by_leaf(
    loss: Loss, y: Array, weights_by_leaf: Array, quantile_of: QuantileOf
) -> Array | None:
    """A built-in baseline of one column for all the leaves at once, or ``None`` for a user's."""
    baseline = loss.baseline
    if isinstance(baseline, Bound) and baseline.func is quantiles:
        (level,) = baseline.args
        return quantile_of(y, weights_by_leaf, level)
    if isinstance(baseline, Bound) and baseline.func is _huber_baseline:
        (delta,) = baseline.args
        return _huber_centres(delta, y, weights_by_leaf, quantile_of)
    return None
