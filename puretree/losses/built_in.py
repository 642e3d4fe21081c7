"""The built-in losses by name: the names that models keep, and those that old pickles use."""

from types import SimpleNamespace

from puretree.losses.averages import log_mean, log_odds, mean
from puretree.losses.classes import exponential, logistic, softmax
from puretree.losses.loss import Loss
from puretree.losses.rates import gamma, poisson, tweedie
from puretree.losses.residuals import absolute, huber, pinball, quantile, squared

_PLAIN = (squared, absolute, poisson, gamma, logistic, softmax, exponential)
_WITH_A_PARAMETER = (quantile, huber, tweedie)


def loss_named(name: str) -> Loss | None:
    """The built-in loss with this name, such as ``"poisson"`` or ``"quantile(0.05)"``."""
    family, _, parameter = name.removesuffix(")").partition("(")
    for make in _WITH_A_PARAMETER:
        if make.__name__ == family and parameter:
            try:
                return make(float(parameter))
            except ValueError:
                return None
    return next((loss for loss in _PLAIN if loss.name == name), None)


def name_to_keep(loss: Loss) -> str:
    """The name that a model keeps. A user's loss never passes for the built-in of its name."""
    return loss.name if loss_named(loss.name) == loss else f"custom {loss.name}"


# Pickles of release 0.1 look for a loss's functions here, as attributes of these names.
_mean = mean
_log_mean = log_mean
_log_odds = log_odds
_Squared = squared
_Poisson = poisson
_Exponential = exponential
_Logistic = logistic
_Softmax = softmax


class _Pinball(SimpleNamespace):
    def __setstate__(self, fields: dict[str, float]) -> None:
        loss = pinball(fields["under"], fields["over"], "quantile")
        self.value = loss.value
        self.gradient = loss.gradient
        self.hessian = loss.hessian
        self.baseline = loss.baseline


class _Huber(SimpleNamespace):
    def __setstate__(self, fields: dict[str, float]) -> None:
        loss = huber(fields["delta"])
        self.value = loss.value
        self.gradient = loss.gradient
        self.hessian = loss.hessian
