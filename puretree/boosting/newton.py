"""Newton's method on a node's sums: the gain of a split, and the step that a leaf takes."""

import attrs
import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import weight
from puretree.values import Array, floats

GAIN_NOISE = 2.0**-40  # a gain under this share of the children's scores is rounding error
GAIN_MASK = -(2**20)  # clears the last 20 of a gain's 52 bits, so that near ties are exact ties


@attrs.frozen(eq=False)
class NewtonRule:
    """A sum holds a weight, and then each output's gradient ``G`` and Hessian ``H``.

    To second order, a step ``s`` changes a node's loss by ``G s + (H + l2) s**2 / 2``.
    """

    l2: Array = attrs.field(converter=floats)  # of each output
    min_hessian: float
    max_step: float
    output_weights: Array = attrs.field(converter=floats)  # so that any units count alike
    prior_weight: float  # a step is then shrunk, as if its parent's had this weight in it

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.gain, value=self.step, rescale=False, name="newton")

    def step(self, sums: Array) -> Array:
        """``-G / (H + l2)``, cut to ``max_step``."""
        curvature = self._curvature(sums)
        step = np.where(curvature > 0, -_gradients(sums) / curvature, 0)
        return step.clip(-self.max_step, self.max_step)

    def gain(self, left: Array, right: Array) -> Array:
        """Half of what the children's structure scores add to their parent's, as in XGBoost.

        It is ``-inf`` unless it is positive beyond rounding and each child has ``min_hessian``.
        """
        per_weight = 1 / weight(left + right)[..., None]
        of_children = self._score(left, per_weight) + self._score(right, per_weight)
        gain = (of_children - self._score(left + right, per_weight)) / 2

        least_hessian = np.minimum(_added(_hessians(left)), _added(_hessians(right)))
        is_allowed = (gain > of_children * GAIN_NOISE) & (least_hessian >= self.min_hessian)
        return np.where(is_allowed, _truncated(gain), -np.inf)

    def _score(self, sums: Array, per_weight: Array) -> Array:
        """The structure score ``G**2 / (H + l2)``, for each unit of the parent's weight."""
        gradient = _gradients(sums)
        curvature = self._curvature(sums)
        of_each_output = self.output_weights * (gradient * per_weight) * (gradient / curvature)
        return _added(np.where(curvature > 0, of_each_output, 0))

    def _curvature(self, sums: Array) -> Array:
        """``H + l2``"""
        curvature: Array = np.maximum(_hessians(sums), self.min_hessian) + self.l2
        return curvature


def _gradients(sums: Array) -> Array:
    return sums[..., 1::2]


def _hessians(sums: Array) -> Array:
    return sums[..., 2::2]


def _added(by_output: Array) -> Array:
    """The sum over the outputs. Unlike ``sum``, this adds them in order, as the engine does."""
    return by_output.cumsum(axis=-1)[..., -1]


def _truncated(gain: Array) -> Array:
    bits = gain.view(np.int64)
    return (bits & GAIN_MASK).view(float)
