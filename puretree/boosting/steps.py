"""The size of a step: the baseline before the first, and the penalties on those that follow."""

import attrs
import numpy as np

from puretree.boosting.parts import Parts
from puretree.boosting.recipe import Recipe
from puretree.boosting.rows import Rows
from puretree.boosting.survey import Survey
from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import means, weight
from puretree.data.tally import Tally, bucketed, to_bits
from puretree.losses.loss import Loss, best_constant, check_claims, evaluate
from puretree.splitting.sums import Grid, power_of_two, rounded_terms
from puretree.values import Array

_MOST_TARGETS = 2**16  # the baseline of a longer table is found from a tally of its targets
_LEAST_HESSIAN = 1e-3  # of one row or event; LightGBM and scikit-learn use the same
_PRIOR_EVENTS = 20.0


@attrs.frozen(eq=False)
class Steps:
    """Newton's method on sums that hold a weight, and then each output's ``G`` and ``H``.

    A step ``s`` changes a region's loss by about ``G s + (H + l2) s**2 / 2``.
    """

    l2: Array
    min_hessian: float
    max_step: float
    emphasis: Array  # how much each output counts, so that targets in any units count alike
    pull: float  # the strength of shrinking, as a weight

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.gain, value=self.step, rescale=False, name="newton")

    def curvature(self, sums: Array) -> Array:
        """``H + l2``"""
        curvature: Array = np.maximum(sums[..., 2::2], self.min_hessian) + self.l2
        return curvature

    def step(self, sums: Array) -> Array:
        """``-G / (H + l2)``, cut to ``max_step``."""
        curvature = self.curvature(sums)
        step = np.where(curvature > 0, -sums[..., 1::2] / curvature, 0)
        return step.clip(-self.max_step, self.max_step)

    def gain(self, left: Array, right: Array) -> Array:
        """``(G_left**2 / (H_left + l2) + G_right**2 / (H_right + l2) - G**2 / (H + l2)) / 2W``

        It must be positive beyond rounding. It is cut to 32 bits, so that ties are exact.
        """
        per_weight = 1 / weight(left + right)[..., None]

        def removed(sums: Array) -> Array:
            gradient, curvature = sums[..., 1::2], self.curvature(sums)
            each = self.emphasis * (gradient * per_weight) * (gradient / curvature)
            return _in_order(np.where(curvature > 0, each, 0))

        by_children = removed(left) + removed(right)
        gain = (by_children - removed(left + right)) / 2
        least_hessian = np.minimum(_in_order(left[..., 2::2]), _in_order(right[..., 2::2]))
        allowed = (gain > by_children * 2.0**-40) & (least_hessian >= self.min_hessian)
        return np.where(allowed, (gain.view(np.int64) & -(2**20)).view(float), -np.inf)


def _in_order(by_output: Array) -> Array:
    """The sum over the outputs. Unlike ``sum``, this always adds from first to last."""
    return by_output.cumsum(axis=-1)[..., -1]


def baseline_of(loss: Loss, rows: Parts[Rows], survey: Survey, outputs: int) -> Array:
    """The best constant scores, which don't depend on the order of the rows or on their parts."""
    if survey.rows <= _MOST_TARGETS or not loss.pointwise:
        y, weights = map(np.concatenate, zip(*rows.ask(_targets), strict=True))
        order = np.lexsort((weights, *y.T)) if loss.pointwise else slice(None)
        y, weights = y[order].astype(float), weights[order]
    else:
        are_classes = loss.link not in ("identity", "log")
        least, greatest = (
            (np.zeros(1), np.ones(1)) if are_classes else (survey.least, survey.greatest)
        )
        centre = least / 2 + greatest / 2
        grid = attrs.evolve(survey.grid(), centre=centre, scale=power_of_two(greatest - centre))
        tally = rows.total(_tally_of_targets, grid)
        y, weights = (centre + means(tally.sums)).clip(least, greatest), weight(tally.sums)
        if not are_classes:
            y[:, 0] = y[:, 0].clip(tally.least, tally.greatest)
    check_claims(loss, y, outputs)
    return best_constant(loss, y, weights, outputs)


def _targets(rows: Rows) -> tuple[Array, Array]:
    return rows.y, rows.weights


def _tally_of_targets(rows: Rows, grid: Grid) -> Tally:
    """The weight and weighted targets of the rows, by their class or their first target."""
    keys = rows.y @ np.arange(1.0, rows.y.shape[1] + 1) if rows.y.dtype == bool else rows.y[:, 0]
    tally, buckets = bucketed(keys, _MOST_TARGETS)
    sums = [np.bincount(buckets, term) for term in rounded_terms(grid, rows.y, rows.weights).T]
    return attrs.evolve(tally, sums=np.column_stack(sums))


def steps_for(
    loss: Loss, recipe: Recipe, rows: Parts[Rows], survey: Survey, baseline: Array
) -> Steps:
    """Penalties in the units of these rows, unless the recipe has its own.

    For classes, the least Hessian stops the scores of separable classes from growing without end.
    Under the log link, ``l2`` is as if each leaf had further events that agree with the model so
    far, so that a chance event or two can't multiply its rate. Shrinking then counts events too.
    """
    sums = rows.total(_moments, loss, baseline, survey.heaviest, np.abs(survey.greatest).max() or 1)
    hessian, squared_gradient, amount, squared_amount = to_bits(sums, 24)
    total_hessian = hessian * survey.heaviest
    one_row = survey.usual_weight
    l2, pull = total_hessian / survey.rows * (one_row / survey.mean_weight), recipe.shrink * one_row
    least_hessian = 0.0 if loss.link == "identity" else _LEAST_HESSIAN * one_row
    if loss.link == "log":
        # Kish's effective number of events, which is the count if each is a row's only one.
        events = np.where(amount > 0, amount**2 / np.maximum(squared_amount, 1e-300), 1)
        l2 = total_hessian * np.minimum(_PRIOR_EVENTS / events, 0.1)
        least_hessian = _LEAST_HESSIAN * float((total_hessian / events).min())
        pull *= survey.rows / float(events.max())
    emphasis = np.ones(len(baseline))
    if len(baseline) > 1 and loss.link != "softmax" and squared_gradient.all() and hessian.all():
        dispersion = squared_gradient / hessian
        emphasis = dispersion.min() / dispersion
    return Steps(
        l2=l2 if recipe.l2 is None else np.full(len(baseline), float(recipe.l2)),
        min_hessian=least_hessian if recipe.min_hessian is None else float(recipe.min_hessian),
        max_step=loss.max_step,
        emphasis=emphasis,
        pull=pull,
    )


def _moments(rows: Rows, loss: Loss, baseline: Array, heaviest: float, largest: float) -> Array:
    """For each output at the baseline: ``sum(w h)``, ``sum(w g**2)``, and the same of ``w y``."""
    y, weights = rows.y.astype(float, copy=False), rows.weights[:, None] / heaviest
    scores = np.tile(baseline, (len(y), 1))
    hessian = np.ones_like(scores) if loss.line_search else evaluate(loss, "hessian", y, scores)
    sums = [(weights * hessian).sum(axis=0)]
    sums.append((weights * evaluate(loss, "gradient", y, scores) ** 2).sum(axis=0))
    amounts = weights * (y[:, : len(baseline)] / largest if loss.link == "log" else 0 * baseline)
    return np.array([*sums, amounts.sum(axis=0), (amounts**2).sum(axis=0)])
