"""The losses that come with the library."""

from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.losses.loss import Loss, Pointwise
from puretree.prediction.outputs import softmax as _softmax
from puretree.values import Array

_RAREST = 1e-12  # the share that a baseline gives a class, or a rate, that was never seen


def _mean(y: Array, weights: Array) -> Any:
    origin = y[weights.argmax()]  # measured from one of them, equal targets come back exactly
    return origin + np.average(y - origin, axis=0, weights=weights)


def _log_mean(y: Array, weights: Array) -> Any:
    mean = _mean(y, weights)
    return np.log(np.where(mean > 0, mean, _RAREST))


def _log_odds(y: Array, weights: Array) -> Any:
    return _log_mean(y, weights) - _log_mean(1 - y, weights)


class _Squared:
    @staticmethod
    def value(y: Array, f: Array) -> Any:
        return (f - y) ** 2 / 2

    @staticmethod
    def gradient(y: Array, f: Array) -> Any:
        return f - y

    @staticmethod
    def hessian(y: Array, f: Array) -> Any:
        return np.ones_like(f)


@attrs.frozen
class _Pinball:
    """Each unit of error costs ``under`` when the score is too low, and ``over`` when too high."""

    under: float
    over: float

    def value(self, y: Array, f: Array) -> Any:
        return np.maximum(self.under * (y - f), self.over * (f - y))

    def gradient(self, y: Array, f: Array) -> Any:
        return self.over * (f > y) - self.under * (f < y)

    def hessian(self, y: Array, f: Array) -> Any:
        return np.zeros_like(f)

    def baseline(self, y: Array, weights: Array) -> Any:
        level = self.under / (self.under + self.over)
        return np.quantile(y, level, axis=0, weights=weights, method="inverted_cdf")


@attrs.frozen
class _Huber:
    delta: float

    def value(self, y: Array, f: Array) -> Any:
        clipped = self.gradient(y, f)
        return clipped * (f - y - clipped / 2)

    def gradient(self, y: Array, f: Array) -> Any:
        return np.clip(f - y, -self.delta, self.delta)

    def hessian(self, y: Array, f: Array) -> Any:
        return 1.0 * (np.abs(f - y) <= self.delta)


class _Poisson:
    @staticmethod
    def value(y: Array, f: Array) -> Any:
        return np.exp(f) - y * f

    @staticmethod
    def gradient(y: Array, f: Array) -> Any:
        return np.exp(f) - y

    @staticmethod
    def hessian(y: Array, f: Array) -> Any:
        return np.exp(f)


class _Logistic:
    @staticmethod
    def value(y: Array, f: Array) -> Any:
        return np.logaddexp(0, f) - y * f

    @staticmethod
    def gradient(y: Array, f: Array) -> Any:
        return 1 / (1 + np.exp(np.minimum(-f, 700))) - y

    @staticmethod
    def hessian(y: Array, f: Array) -> Any:
        odds = np.exp(-np.abs(f))
        return odds / (1 + odds) ** 2


class _Softmax:
    @staticmethod
    def value(y: Array, f: Array) -> Any:
        return np.logaddexp.reduce(f, axis=-1) - (y * f).sum(axis=-1)

    @staticmethod
    def gradient(y: Array, f: Array) -> Any:
        return _softmax(f) - y

    @staticmethod
    def hessian(y: Array, f: Array) -> Any:
        p = _softmax(f)
        return p * (1 - p)


class _Exponential:
    @staticmethod
    def value(y: Array, f: Array) -> Any:
        return np.exp(np.minimum((1 - 2 * y) * f, 300))

    @staticmethod
    def gradient(y: Array, f: Array) -> Any:
        return (1 - 2 * y) * _Exponential.value(y, f)

    hessian = value

    @staticmethod
    def baseline(y: Array, weights: Array) -> Any:
        return _log_odds(y, weights) / 2


def _loss(name: str, parts: Any, baseline: Pointwise | None = None, **options: Any) -> Loss:
    baseline = getattr(parts, "baseline", baseline)
    return Loss(parts.value, parts.gradient, parts.hessian, baseline, name=name, **options)


def quantile(level: float) -> Loss:
    """The pinball loss, whose best prediction is this quantile of the target."""
    level = checks.real("level", level, 0, 1, ends="()")
    return _loss("quantile", _Pinball(level, 1 - level), line_search=True)


def huber(delta: float = 1.0) -> Loss:
    """Squared for errors up to ``delta``, in the target's units, and absolute beyond."""
    return _loss("huber", _Huber(checks.real("delta", delta, 0, ends="()")), line_search=True)


squared = _loss("squared", _Squared, _mean)
absolute = _loss("absolute", _Pinball(1.0, 1.0), line_search=True)
poisson = _loss("poisson", _Poisson, _log_mean, link="log", max_step=2.0)
logistic = _loss("logistic", _Logistic, _log_odds, link="logit", max_step=10.0)
softmax = _loss("softmax", _Softmax, _log_mean, link="softmax", max_step=10.0)
exponential = _loss("exponential", _Exponential, link="half_logit")
