"""Losses for gradient boosting."""

from puretree.losses.built_in import (
    absolute,
    exponential,
    huber,
    logistic,
    poisson,
    quantile,
    softmax,
    squared,
)
from puretree.losses.loss import Loss

__all__ = [
    "Loss",
    "absolute",
    "exponential",
    "huber",
    "logistic",
    "poisson",
    "quantile",
    "softmax",
    "squared",
]
