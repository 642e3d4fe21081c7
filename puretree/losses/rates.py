"""Losses for counts, rates and amounts, where the prediction is ``exp(f)``.

Each is half the deviance of a distribution, less the terms that don't depend on ``f``.
"""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

import numpy as np

from puretree import checks
from puretree.criteria.bound import bind
from puretree.losses.averages import log_mean
from puretree.losses.loss import Loss
from puretree.values import Array

_MAX_STEP = 2.0


def _poisson(y: Array, f: Array) -> Array:
    """``exp(f) - y f``"""
    return np.exp(f) - y * f


def _poisson_gradient(y: Array, f: Array) -> Array:
    return np.exp(f) - y


def _poisson_hessian(y: Array, f: Array) -> Array:
    return np.exp(f)


poisson = Loss(
    value=_poisson,
    gradient=_poisson_gradient,
    hessian=_poisson_hessian,
    baseline=log_mean,
    link="log",
    max_step=_MAX_STEP,
    name="poisson",
)


def _gamma(y: Array, f: Array) -> Array:
    """``y exp(-f) + f``"""
    return y * np.exp(-f) + f


def _gamma_gradient(y: Array, f: Array) -> Array:
    return 1 - y * np.exp(-f)


def _gamma_hessian(y: Array, f: Array) -> Array:
    return y * np.exp(-f)


def _gamma_baseline(y: Array, weights: Array) -> Array:
    if (y[weights > 0] <= 0).any():
        raise ValueError(
            f"y holds {y[weights > 0].min()}, but the gamma loss is for positive amounts. "
            "Drop such rows, or use pt.losses.tweedie(), which allows zeros."
        )
    return log_mean(y, weights)


gamma = Loss(
    value=_gamma,
    gradient=_gamma_gradient,
    hessian=_gamma_hessian,
    baseline=_gamma_baseline,
    link="log",
    max_step=_MAX_STEP,
    name="gamma",
)


def tweedie(power: float = 1.5) -> Loss:
    """``exp((2 - p) f) / (2 - p) + y exp((1 - p) f) / (p - 1)``, for amounts that are often zero.

    The variance grows as the mean to the ``power`` p, between Poisson's 1 and gamma's 2.
    """
    power = checks.real("power", power, 1, 2, ends="()")
    return Loss(
        value=bind(_tweedie, power),
        gradient=bind(_tweedie_gradient, power),
        hessian=bind(_tweedie_hessian, power),
        baseline=log_mean,
        link="log",
        max_step=_MAX_STEP,
        name=f"tweedie({power})",
    )


def _tweedie(p: float, y: Array, f: Array) -> Array:
    return np.exp((2 - p) * f) / (2 - p) + y * np.exp((1 - p) * f) / (p - 1)


def _tweedie_gradient(p: float, y: Array, f: Array) -> Array:
    return np.exp((2 - p) * f) - y * np.exp((1 - p) * f)


def _tweedie_hessian(p: float, y: Array, f: Array) -> Array:
    return (2 - p) * np.exp((2 - p) * f) + (p - 1) * y * np.exp((1 - p) * f)


def keeps_the_total(loss: Loss) -> bool:
    """Whether each tree's root steps towards the total of the targets, in place of down the loss.

    Poisson's Newton steps keep the total by themselves. Tweedie's drift down with each chance zero
    that is fitted, until rare large amounts are predicted at a fraction of their total.
    """
    return getattr(loss.gradient, "func", None) is _tweedie_gradient
