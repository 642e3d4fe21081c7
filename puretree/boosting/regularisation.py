"""The default strength of each penalty, in the units of this table's weights and loss."""

import attrs
import numpy as np

from puretree.boosting.newton import NewtonRule
from puretree.boosting.parameters import Parameters
from puretree.boosting.rows import BinnedRows
from puretree.boosting.statistics import SUM_BITS, TableStatistics
from puretree.data.sketch import round_to_bits
from puretree.losses.loss import Loss, evaluate
from puretree.shards import Shards
from puretree.splitting.sums import Grid
from puretree.values import Array

_LEAST_HESSIAN = 1e-3  # of one row or event; LightGBM and scikit-learn use the same
_PRIOR_EVENTS = 20.0
_MOST_PRIOR_SHARE = 0.1  # of all the events


def newton_rule_for(
    loss: Loss,
    parameters: Parameters,
    rows: Shards[BinnedRows],
    statistics: TableStatistics,
    baseline: Array,
) -> NewtonRule:
    """Penalties in rows of typical weight. By default ``l2`` is one such row's Hessian.

    For classes, the least Hessian stops the scores of separable classes from growing without end.
    """
    sums = rows.reduce(_moments_at_baseline, loss, baseline, statistics.heaviest)
    hessian, squared_gradient = round_to_bits(sums, SUM_BITS)
    one_row = statistics.typical_weight
    mean_hessian = hessian * statistics.heaviest / statistics.rows
    rule = NewtonRule(
        l2=mean_hessian * (one_row / statistics.mean_weight),
        min_hessian=0.0 if loss.link == "identity" else _LEAST_HESSIAN * one_row,
        max_step=loss.max_step,
        output_weights=_output_weights(loss, statistics, hessian, squared_gradient),
        prior_weight=parameters.shrink * one_row,
    )
    return _with_users_own(rule, parameters)


def _with_users_own(rule: NewtonRule, parameters: Parameters) -> NewtonRule:
    if parameters.l2 is not None:
        rule = attrs.evolve(rule, l2=np.full(len(rule.l2), float(parameters.l2)))
    if parameters.min_hessian is not None:
        rule = attrs.evolve(rule, min_hessian=float(parameters.min_hessian))
    return rule


def _moments_at_baseline(rows: BinnedRows, loss: Loss, baseline: Array, heaviest: float) -> Array:
    """For each output, the sums of ``w h`` and ``w g**2``, where the heaviest ``w`` is 1."""
    y = rows.y.astype(float, copy=False)
    weights = rows.weights[:, None] / heaviest
    scores = np.tile(baseline, (len(y), 1))
    gradient = evaluate(loss, "gradient", y, scores)
    hessian = np.ones_like(scores) if loss.line_search else evaluate(loss, "hessian", y, scores)
    return np.array([(weights * hessian).sum(axis=0), (weights * gradient**2).sum(axis=0)])


def _output_weights(
    loss: Loss, statistics: TableStatistics, hessian: Array, squared_gradient: Array
) -> Array:
    """Each target counts in inverse proportion to its dispersion, and a constant one not at all.

    Classes all count alike.
    """
    outputs = len(hessian)
    if outputs == 1 or loss.link == "softmax":
        return np.ones(outputs)
    varies = (squared_gradient > 0) & (hessian > 0)
    if loss.outputs is None:  # a constant's gradients may be rounding error, and not quite zero
        varies &= statistics.least < statistics.greatest
    if not varies.any():
        return np.ones(outputs)
    dispersion = squared_gradient[varies] / hessian[varies]
    weights = np.zeros(outputs)
    weights[varies] = dispersion.min() / dispersion
    return weights


def _most_weight(grid: Grid) -> float:
    return grid.step * 2.0**52


def dispersion_sums(gradient: Array, hessian: Array, weights: Array, grid: Grid) -> Array:
    """What ``counting_events`` needs of some rows, for each output. Those of shards add up."""
    weights = weights / _most_weight(grid)  # so that squares stay in range
    weighted_gradient = weights[:, None] * gradient
    step = np.divide(gradient, hessian, out=np.zeros_like(gradient), where=hessian > 0)
    return np.array(
        [
            np.full(gradient.shape[1], len(gradient)),
            weights @ hessian,
            (weighted_gradient * weighted_gradient).sum(axis=0),
            (weighted_gradient * step).sum(axis=0),
        ]
    )


def counting_events(
    rule: NewtonRule, parameters: Parameters, sums: Array, grid: Grid
) -> NewtonRule:
    """One round's rule under the log link, whose penalties count events and not rows.

    A chance event or two could multiply the rate of a small leaf. So ``l2`` is as if each leaf had
    20 more events that agree with the model so far.

    The Hessian of one event is the dispersion of the round's residuals, which is 1 for Poisson
    counts. So spread that the model has explained is not taken for noise. Of two estimates the
    lower is used: large counts can inflate the pooled one, and tiny Hessians can inflate Pearson's.
    """
    rows = sums[0]
    hessian, squared_gradient, pearson = round_to_bits(sums[1:], SUM_BITS)
    if not (hessian > 0).all():
        return rule
    one_event = np.minimum(squared_gradient / hessian, pearson / rows)
    rows_an_event = float((rows * (one_event / hessian)).min())
    one_event = one_event * _most_weight(grid)
    hessian = hessian * _most_weight(grid)
    in_events = attrs.evolve(
        rule,
        l2=np.minimum(_PRIOR_EVENTS * one_event, _MOST_PRIOR_SHARE * hessian),
        min_hessian=_LEAST_HESSIAN * float(one_event.min()),
        prior_weight=rule.prior_weight * rows_an_event,
    )
    return _with_users_own(in_events, parameters)
