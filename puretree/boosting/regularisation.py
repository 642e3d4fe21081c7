"""The default strength of each penalty, in the units of this table's weights and loss."""

from typing import NamedTuple

import numpy as np

from puretree.boosting.newton import NewtonRule
from puretree.boosting.parameters import Parameters
from puretree.boosting.rows import BinnedRows
from puretree.boosting.statistics import SUM_BITS, TableStatistics
from puretree.data.sketch import round_to_bits
from puretree.losses.loss import Loss, evaluate
from puretree.shards import Shards
from puretree.values import Array

_LEAST_HESSIAN = 1e-3  # of one row or event; LightGBM and scikit-learn use the same
_PRIOR_EVENTS = 20.0
_MOST_PRIOR_SHARE = 0.1  # of all the events


class _Moments(NamedTuple):
    """Sums for each output at the baseline, with ``w`` a row's share of the heaviest weight."""

    hessian: Array  # of w h
    squared_gradient: Array  # of w g**2
    amount: Array  # of w y, under the log link
    squared_amount: Array  # of (w y)**2


def regularisation_for(
    loss: Loss,
    parameters: Parameters,
    rows: Shards[BinnedRows],
    statistics: TableStatistics,
    baseline: Array,
) -> tuple[NewtonRule, float]:
    """The rule for steps and gains, and the prior weight with which values are shrunk.

    By default ``l2`` is one row's Hessian. For classes, the least Hessian stops the scores of
    separable classes from growing without end. Under the log link, ``l2`` is as if each leaf had
    further events that agree with the model so far, so that a chance event or two can't multiply
    its rate. Shrinking then counts events too.
    """
    largest_target = np.abs(statistics.greatest).max() or 1
    sums = rows.reduce(_moments, loss, baseline, statistics.heaviest, largest_target)
    moments = _Moments(*round_to_bits(sums, SUM_BITS))
    total_hessian = moments.hessian * statistics.heaviest

    one_row = statistics.typical_weight
    l2 = total_hessian / statistics.rows * (one_row / statistics.mean_weight)
    min_hessian = 0.0 if loss.link == "identity" else _LEAST_HESSIAN * one_row
    prior_weight = parameters.shrink * one_row
    if loss.link == "log":
        events = _effective_events(moments)
        l2 = total_hessian * np.minimum(_PRIOR_EVENTS / events, _MOST_PRIOR_SHARE)
        min_hessian = _LEAST_HESSIAN * float((total_hessian / events).min())
        prior_weight *= statistics.rows / float(events.max())

    if parameters.l2 is not None:
        l2 = np.full(len(baseline), float(parameters.l2))
    if parameters.min_hessian is not None:
        min_hessian = float(parameters.min_hessian)
    return NewtonRule(l2, min_hessian, loss.max_step, _output_weights(loss, moments)), prior_weight


def _effective_events(moments: _Moments) -> Array:
    """Kish's effective number of events, which is their count if each is a row's only one."""
    kish = moments.amount**2 / np.maximum(moments.squared_amount, 1e-300)
    return np.where(moments.amount > 0, kish, 1)


def _output_weights(loss: Loss, moments: _Moments) -> Array:
    """Each target counts in inverse proportion to its dispersion. Classes all count alike."""
    outputs = len(moments.hessian)
    is_defined = moments.squared_gradient.all() and moments.hessian.all()
    if outputs == 1 or loss.link == "softmax" or not is_defined:
        return np.ones(outputs)
    dispersion = moments.squared_gradient / moments.hessian
    weights: Array = dispersion.min() / dispersion
    return weights


def _moments(
    rows: BinnedRows, loss: Loss, baseline: Array, heaviest: float, largest_target: float
) -> Array:
    """A shard's ``_Moments``, as the rows of an array. The divisors keep squares in range."""
    y = rows.y.astype(float, copy=False)
    weights = rows.weights[:, None] / heaviest
    scores = np.tile(baseline, (len(y), 1))
    hessian = np.ones_like(scores) if loss.line_search else evaluate(loss, "hessian", y, scores)
    moments = np.zeros((len(_Moments._fields), len(baseline)))
    moments[0] = (weights * hessian).sum(axis=0)
    moments[1] = (weights * evaluate(loss, "gradient", y, scores) ** 2).sum(axis=0)
    if loss.link == "log":
        amounts = weights * (y[:, : len(baseline)] / largest_target)
        moments[2] = amounts.sum(axis=0)
        moments[3] = (amounts**2).sum(axis=0)
    return moments
