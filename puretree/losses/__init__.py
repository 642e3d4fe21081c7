"""Losses for gradient boosting."""

from puretree.losses.classes import exponential, logistic, softmax
from puretree.losses.loss import Loss
from puretree.losses.rates import gamma, poisson, tweedie
from puretree.losses.residuals import absolute, huber, quantile, squared

__all__ = [
    "Loss",
    "absolute",
    "exponential",
    "gamma",
    "huber",
    "logistic",
    "poisson",
    "quantile",
    "softmax",
    "squared",
    "tweedie",
]
