"""What a round asks of the loss: each row's derivatives, and for a line search the steps."""

from typing import NamedTuple

import attrs
import numpy as np

from puretree.data.tally import Tally, bucketed, to_bits
from puretree.losses.averages import quantile_of
from puretree.losses.classes import PROBABILITIES
from puretree.losses.loss import Loss, answer, best_constant
from puretree.losses.residuals import FOR_MANY_LEAVES
from puretree.values import Array

_MOST_RESIDUALS = 512  # more than this many are rounded, each by a few hundredths of itself


def derivatives(loss: Loss, y: Array, scores: Array, medians: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian that a tree is fitted to, shaped like the scores, unchecked."""
    for known, probabilities in PROBABILITIES:
        if loss is known:
            p = probabilities(scores)
            return p - y, p * (1 - p)
    y = y.astype(float, copy=False)
    gradient = answer(loss, "gradient", y, scores)
    if loss.line_search:
        return gradient, _secant_curvature(loss, scores - y, medians)
    return gradient, answer(loss, "hessian", y, scores)


def _secant_curvature(loss: Loss, residuals: Array, medians: Array) -> Array:
    """``(gradient(r) - gradient(-r)) / 2r`` for a residual ``r``, scaled to 1 at the median ``r``.

    As in iteratively reweighted least squares, it stands in for the Hessian of a loss that is
    straight in places. The gradient of such a loss tells only on which side a row lies, so alone
    it never parts the far rows from the near. Residuals count as no smaller than their median,
    since the ratio has no bound near zero.
    """

    def secant(r: Array) -> Array:
        zeros = np.zeros_like(r)
        rise = answer(loss, "gradient", zeros, r) - answer(loss, "gradient", zeros, -r)
        curvature: Array = np.abs(rise) * (medians / r)
        return curvature

    usual = secant(medians[None])
    scaled: Array = secant(np.maximum(np.abs(residuals), medians)) / np.where(usual > 0, usual, 1)
    return scaled


def totals(y: Array, scores: Array, weights: Array) -> Array:
    """Of the targets, and of what the log link predicts."""
    return np.array([weights @ y, weights @ np.exp(scores)])


def step_to_the_total(totals: Array) -> Array:
    observed, predicted = to_bits(totals, 24)
    step: Array = np.minimum(observed / predicted - 1, 1)
    return step


class Tallies(NamedTuple):
    """The weight of the residuals in each leaf, for each output. Those of shards add up."""

    by_output: list[Tally]

    def __add__(self, other: "Tallies") -> "Tallies":  # type: ignore[override]
        return Tallies([a + b for a, b in zip(self.by_output, other.by_output, strict=True)])

    def medians(self) -> Array:
        """The median size of the residuals that are not zero, or else 1."""

        def median(tally: Tally) -> Array | float:
            sizes, weights = np.abs(tally.middles), tally.sums.sum(axis=1)
            return quantile_of(sizes[sizes > 0], weights[sizes > 0], 0.5) if sizes.any() else 1.0

        return np.array([median(tally) for tally in self.by_output])

    def best_steps(self, loss: Loss) -> Array:
        """The best constant for each leaf's residuals: shape (leaves, outputs)."""

        def of_output(tally: Tally) -> Array:
            residuals, by_leaf = tally.middles[:, None], np.ascontiguousarray(tally.sums.T)
            if loss.baseline and getattr(loss.baseline, "func", None) in FOR_MANY_LEAVES:
                return loss.baseline(residuals, by_leaf)
            return np.array([best_constant(loss, residuals[w > 0], w[w > 0], 1) for w in by_leaf])

        return np.hstack([of_output(tally) for tally in self.by_output])


class Residuals:
    """Some rows' targets less their scores, sorted into buckets once for a round."""

    def __init__(self, y: Array, scores: Array, weights: Array) -> None:
        self._bucketed = [bucketed(column, _MOST_RESIDUALS) for column in (y - scores).T]
        self._weights = weights

    def by_leaf(
        self, leaf: Array | int = 0, leaves: int = 1, among: Array | None = None
    ) -> Tallies:
        weights = self._weights if among is None else self._weights * among

        def of_output(tally: Tally, buckets: Array) -> Tally:
            sums = np.bincount(buckets * leaves + leaf, weights, len(tally.least) * leaves)
            return attrs.evolve(tally, sums=sums.reshape(len(tally.least), leaves))

        return Tallies([of_output(*each) for each in self._bucketed])
