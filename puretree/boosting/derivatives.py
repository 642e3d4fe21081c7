"""The gradient and Hessian that a round's tree is fitted to, and the step that keeps a total."""

import numpy as np

from puretree.boosting.statistics import SUM_BITS
from puretree.data.sketch import round_to_bits
from puretree.losses.classes import PROBABILITIES
from puretree.losses.loss import Loss, answer
from puretree.values import Array


def derivatives(
    loss: Loss, y: Array, scores: Array, median_errors: Array | None
) -> tuple[Array, Array]:
    """Each row's gradient and Hessian, shaped like the scores. Their values are not yet checked.

    Only a loss with a line search needs the median size of each output's residuals.
    """
    for known, probabilities in PROBABILITIES:
        if loss == known:  # on a cluster it is a copy
            p = probabilities(scores)
            return p - y, p * (1 - p)
    y = y.astype(float, copy=False)
    gradient = answer(loss, "gradient", y, scores)
    if median_errors is None:
        return gradient, answer(loss, "hessian", y, scores)
    return gradient, _secant_curvature(loss, scores - y, median_errors)


def _secant_curvature(loss: Loss, residuals: Array, median_errors: Array) -> Array:
    """``(gradient(r) - gradient(-r)) / 2r`` for a residual ``r``, scaled to 1 at the median ``r``.

    As in iteratively reweighted least squares, it stands in for the Hessian of a loss that is
    straight in places. The gradient of such a loss tells only on which side a row lies, so alone
    it never separates the far rows from the near. Residuals count as no smaller than their median,
    since the ratio has no bound near zero.
    """

    def secant(r: Array) -> Array:
        zeros = np.zeros_like(r)
        rise = answer(loss, "gradient", zeros, r) - answer(loss, "gradient", zeros, -r)
        curvature: Array = np.abs(rise) * (median_errors / r)
        return curvature

    at_the_median = secant(median_errors[None])
    errors = np.maximum(np.abs(residuals), median_errors)
    scaled: Array = secant(errors) / np.where(at_the_median > 0, at_the_median, 1)
    return scaled


def observed_and_predicted(y: Array, scores: Array, weights: Array) -> Array:
    """The total of the targets, and of what the log link predicts. Those of shards add up."""
    return np.array([weights @ y, weights @ np.exp(scores)])


def step_to_the_total(totals: Array) -> Array:
    """The Newton step under Poisson's loss, up to 1, which closes the gap between the totals."""
    observed, predicted = round_to_bits(totals, SUM_BITS)
    step: Array = np.minimum(observed / predicted - 1, 1)
    return step
