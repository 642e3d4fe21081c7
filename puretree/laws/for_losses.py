"""Laws for a loss. ``y`` and ``scores`` have shape ``(rows, outputs)``, as ``Loss`` describes."""

from functools import partial

import numpy as np

from puretree.laws.comparing import call, require, require_repeatable, require_unchanged
from puretree.losses.loss import Loss, best_constant, evaluate
from puretree.values import Array

_STEP = 2.0**-14  # of the finite differences that derivatives are compared with


def _function_names(loss: Loss) -> tuple[str, ...]:
    """The loss's functions that boosting calls. A line search never reads the Hessian."""
    return ("value", "gradient") if loss.line_search else ("value", "gradient", "hessian")


def _at(loss: Loss, name: str, y: Array, scores: Array) -> Array:
    return call(partial(evaluate, loss, name), y, scores)


def loss_is_finite(loss: Loss, y: Array, scores: Array) -> None:
    """A round needs a finite gradient for each score, and a Hessian that is not negative."""
    for name in _function_names(loss):
        _at(loss, name, y, scores)


def loss_is_pure(loss: Loss, y: Array, scores: Array, weights: Array) -> None:
    """Every round uses the same targets and running scores, and a rerun gives the same model."""
    for require_that in (require_unchanged, require_repeatable):
        for name in _function_names(loss):
            require_that(name, getattr(loss, name), y, scores)
        if loss.baseline is not None:
            require_that("baseline", loss.baseline, y, weights)


def loss_is_pointwise(loss: Loss, y: Array, scores: Array) -> None:
    """Rows are scored in blocks, folds and partitions. If others matter, say pointwise=False."""
    for name in _function_names(loss):
        alone = _at(loss, name, y[:1], scores[:1])
        together = _at(loss, name, y, scores)[:1]
        complaint = name + " is {a} for y={y} alone, but {b} beside other rows"
        require(np.isclose(alone, together, rtol=1e-9, atol=0), complaint, a=alone, b=together, y=y)


def _curve(loss: Loss, of: str, y: Array, scores: Array, k: int, offset: float) -> Array:
    """For each row, with its score ``k`` moved: the value that this changes, or its gradient."""
    step = offset * np.eye(scores.shape[1])[k]
    if loss.pointwise:  # so all the rows can be moved at once
        found = _at(loss, of, y, scores + step)
        return found.sum(axis=1) if of == "value" else found[:, k]
    each = np.array([_at(loss, of, y, scores + np.outer(row, step)) for row in np.eye(len(y))])
    return each.sum(axis=(1, 2)) if of == "value" else each[:, :, k].diagonal()


def _require_derivative(loss: Loss, name: str, of: str, y: Array, scores: Array) -> None:
    """Require the function ``name`` to be the derivative of the function ``of``.

    It must lie among the finite differences on either side, which allows any subgradient at a kink.
    """
    claimed = _at(loss, name, y, scores)
    offsets = np.array([-1, -2 * _STEP, -_STEP, 0, _STEP, 2 * _STEP, 1])
    for k in range(scores.shape[1]):
        curve = np.array([_curve(loss, of, y, scores, k, offset) for offset in offsets])
        slopes = np.diff(curve, axis=0) / np.diff(offsets)[:, None]
        slack = 1e-5 * np.abs(slopes[[0, -1]]).max(axis=0) + 1e-9 * np.abs(curve).max(axis=0)
        if not loss.pointwise:  # a row that changes nothing still has the others' rounding
            slack += 1e-9 * (1 + np.abs(claimed).max())
        low = slopes[1:-1].min(axis=0)
        high = slopes[1:-1].max(axis=0)
        require(
            (low - slack <= claimed[:, k]) & (claimed[:, k] <= high + slack),
            f"{name} {k} is {{a}} for y={{y}} at {{scores}}, but the {of} has slope {{b:.4g}}",
            a=claimed[:, k],
            b=(low + high) / 2,
            y=y,
            scores=scores,
        )


def gradient_is_the_slope(loss: Loss, y: Array, scores: Array) -> None:
    """Trees follow the gradient, so otherwise they lower another loss than the one reported."""
    _require_derivative(loss, "gradient", "value", y, scores)


def hessian_is_the_curvature(loss: Loss, y: Array, scores: Array) -> None:
    """A leaf's step is divided by the Hessian, so a wrong one overshoots or crawls."""
    _require_derivative(loss, "hessian", "gradient", y, scores)


def baseline_is_best(loss: Loss, y: Array, weights: Array) -> None:
    """Boosting starts from the baseline, and under a line search each leaf's value is one too."""
    best = call(partial(best_constant, loss), y, weights, loss.outputs or y.shape[1])
    sizes = 4.0 ** np.arange(-6, 2)
    steps = np.kron(np.r_[0, sizes, -sizes][:, None], np.eye(len(best)))
    each = np.array([_at(loss, "value", y, np.tile(best + step, (len(y), 1))) for step in steps])
    totals = each.sum(axis=2) @ weights
    slack = 1e-9 * (np.abs(each[0]).sum(axis=1) @ weights + np.abs(totals - totals[0]).max())
    complaint = f"the loss is {totals[0]} at {best.tolist()}, but {{less}} at {{other}}"
    require(totals >= totals[0] - slack, complaint, less=totals, other=best + steps)
