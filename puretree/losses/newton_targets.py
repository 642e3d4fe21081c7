"""What boosting hands the Newton criterion: each row's derivatives, and bounds on their scale."""

from collections.abc import Callable

import attrs
import numpy as np

from puretree.criteria.newton import Newton, gradient_over_hessian, newton
from puretree.losses.averages import mean, quantile_of
from puretree.losses.classes import PROBABILITIES
from puretree.losses.loss import Loss, best_constant, evaluate
from puretree.losses.residuals import squared
from puretree.threads import Threads
from puretree.values import Array

_LEAST_HESSIAN = 1e-3  # of one row or event; LightGBM and scikit-learn use the same
_BLOCK = 2**14
_PRIOR_EVENTS = 20.0


def derivatives(
    loss: Loss, y: Array, scores: Array, weights: Array, threads: Threads
) -> tuple[Array, Array]:
    """The gradient and the Hessian that a round's trees are fitted to, shaped like the scores."""
    for known, probabilities in PROBABILITIES:
        if loss is known:
            return _of_classes(probabilities, y, scores, threads)
    gradient = evaluate(loss, "gradient", y, scores)
    if loss is squared:
        return gradient, loss.hessian(y, scores)
    if loss.line_search:
        return gradient, _secant_curvature(loss, scores - y, weights)
    return gradient, evaluate(loss, "hessian", y, scores)


def _of_classes(
    probabilities: Callable[[Array], Array], y: Array, scores: Array, threads: Threads
) -> tuple[Array, Array]:
    """``p - y`` and ``p (1 - p)``, in blocks of rows that fit the cache. Threads share them."""
    gradient, hessian = np.empty_like(scores), np.empty_like(scores)
    starts = range(0, len(y), _BLOCK)
    parts = min(threads.count, len(starts))

    def fill(part: int) -> None:
        for start in starts[part::parts]:
            rows = slice(start, start + _BLOCK)
            p = probabilities(scores[rows])
            np.subtract(p, y[rows], out=gradient[rows])
            np.multiply(p, 1 - p, out=hessian[rows])

    threads.map(fill, parts)
    return gradient, hessian


def _secant_curvature(loss: Loss, residuals: Array, weights: Array) -> Array:
    """``(gradient(r) - gradient(-r)) / 2r`` for a residual ``r``, scaled to 1 at the median ``r``.

    As in iteratively reweighted least squares, it stands in for the Hessian of a loss that is
    straight in places. The gradient of such a loss tells only on which side a row lies, so alone
    it never parts the far rows from the near. Residuals count as no smaller than their median,
    since the ratio has no bound near zero.
    """

    def secant(r: Array) -> Array:
        above, below = (evaluate(loss, "gradient", np.zeros_like(r), side) for side in (r, -r))
        curvature: Array = np.abs(above - below) * (median / r)
        return curvature

    distance = np.abs(residuals)
    median = np.array([[_positive_quantile(r, weights, 0.5) or 1.0 for r in distance.T]])
    usual = secant(median)
    scaled: Array = secant(np.maximum(distance, median)) / np.where(usual > 0, usual, 1)
    return scaled


def _positive_quantile(values: Array, weights: Array, level: float) -> float:
    """A quantile of the positive values, or 0 if there are none."""
    kept = (values > 0) & (weights > 0)
    return quantile_of(values[kept], weights[kept], level) if kept.any() else 0.0


def step_criteria(
    loss: Loss, y: Array, weights: Array, l2: float | None, min_hessian: float | None
) -> list[Newton]:
    """The Newton criterion for each output, with defaults in the units of these rows.

    For classes, the least Hessian stops the scores of separable classes from growing without end.
    Under the log link, a leaf's step is also shrunk as if it had further events that agree with
    the model so far, so that a chance event or two can't multiply its rate.
    """
    y, weights = y[weights > 0], weights[weights > 0]
    if loss.line_search:
        _check_of_residuals(loss, y)
    unit = prior = np.zeros(y.shape[1])
    if loss.link == "log":
        unit, total = _hessians_of_events(loss, y, weights)
        prior = np.minimum(_PRIOR_EVENTS * unit, total / 10)
    elif loss.link != "identity":
        unit = unit + np.median(weights)
    criteria = (
        newton(
            float(own_prior) if l2 is None else l2,
            max_step=loss.max_step,
            min_hessian=_LEAST_HESSIAN * float(own_unit) if min_hessian is None else min_hessian,
        )
        for own_unit, own_prior in zip(unit, prior, strict=True)
    )
    # Boosting gives up two exactnesses for speed: it rounds once a tree, and cuts levels in order
    # even where the least Hessian forbids the best of those cuts.
    return [attrs.evolve(each, rescale=False, order=gradient_over_hessian) for each in criteria]


def _check_of_residuals(loss: Loss, y: Array) -> None:
    """A line search sees only residuals, so the loss may depend on nothing else."""
    scores = np.roll(y, 1, axis=0)
    in_place = evaluate(loss, "gradient", y, scores)
    with np.errstate(all="ignore"):
        moved = np.reshape(loss.gradient(np.zeros_like(y), scores - y), y.shape)
    if not np.allclose(in_place, moved, rtol=0, atol=1e-6 * np.abs(in_place).max()):
        raise ValueError(
            f"{loss!r} has line_search=True, but it depends on more than the score minus the "
            "target. Give it a Hessian in place of the line search, or put each row's own factor "
            "in the data's weights."
        )


def _hessians_of_events(loss: Loss, y: Array, weights: Array) -> tuple[Array, Array]:
    """For each output, the Hessian of one event and of all of them, at the best constant.

    One event is the lower quartile of the positive ``weight * y``: 1 for rare counts, whether
    they are given as counts or as rates with their exposure as weights.
    """
    scores = np.tile(best_constant(loss, y, weights), (len(y), 1))
    hessian, rate = mean(evaluate(loss, "hessian", y, scores), weights), mean(y, weights)
    event = [_positive_quantile(weights * column, np.ones(len(y)), 0.25) for column in y.T]
    return hessian * (event / np.where(rate > 0, rate, 1)), hessian * np.sort(weights).sum()
