"""The criterion of gradient boosting: its targets are a loss's gradient and Hessian.

A region's sums are ``(W, G, H)``: its weight, its total gradient and its total Hessian. A step
``s`` changes its loss by about ``G s + (H + l2) s**2 / 2``. The best step is ``-G / (H + l2)``,
and that removes ``G**2 / 2(H + l2)``.
"""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.bound import bind, refuse_stale, unpickles_as
from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import weight
from puretree.values import Array

_FLAT = 1e-300  # stands in for a curvature of zero, where no step can be taken


@attrs.frozen(repr=False)
class Newton(Criterion):
    """A criterion made by ``newton``, with the options that it was made from."""

    l2: float = attrs.field(kw_only=True)
    max_step: float = attrs.field(kw_only=True)
    min_hessian: float = attrs.field(kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse_stale(self.gain, bind(_gain, self.l2, self.min_hessian), "pt.newton")
        refuse_stale(self.value, bind(_step, self.l2, self.max_step), "pt.newton")


def newton(l2: float = 0.0, *, max_step: float = np.inf, min_hessian: float = 0.0) -> Newton:
    """Splits and steps that most reduce a loss's quadratic model plus ``l2 * step**2 / 2``.

    A step is cut to ``max_step``, and a child's total Hessian is at least ``min_hessian``.
    """
    l2 = checks.real("l2", l2, 0)
    max_step = checks.real("max_step", max_step, 0, ends="(]")
    min_hessian = checks.real("min_hessian", min_hessian, 0)
    return Newton(
        bind(_gain, l2, min_hessian),
        _two_columns,
        bind(_step, l2, max_step),
        # Where the best cut of the levels is forbidden, the best subset may be no cut.
        order=None if min_hessian else gradient_over_hessian,
        proxy=bind(_removed_by_children, l2, min_hessian),
        name="newton",
        l2=l2,
        max_step=max_step,
        min_hessian=min_hessian,
    )


def _gradient(sums: Array) -> Array:
    return sums[..., 1]


def _curvature(sums: Array, l2: float) -> Array:
    """``H + l2``"""
    return sums[..., 2] + l2 if l2 else sums[..., 2]


def _step(l2: float, max_step: float, total: Array) -> Array:
    """``-G / (H + l2)``, cut to ``max_step``."""
    curvature = _curvature(total, l2)
    step = np.where(curvature > 0, -_gradient(total) / np.maximum(curvature, _FLAT), 0)
    return step.clip(-max_step, max_step)


def _gain(l2: float, min_hessian: float, left: Array, right: Array) -> Array:
    """``(G_left**2 / (H_left + l2) + G_right**2 / (H_right + l2) - G**2 / (H + l2)) / 2W``

    Those terms can be large and nearly cancel, so the gain is found from two that don't: the
    contrast between the children, less the cost of paying ``l2`` for two leaves in place of one.
    """
    contrast = _contrast(l2, min_hessian, left, right)
    if not l2:
        return contrast
    total = left + right
    gradient = _gradient(total)
    curvature = _curvature(total, l2)
    second_leaf = (gradient / curvature) * (gradient / (curvature + l2)) * l2
    return contrast - second_leaf / (2 * weight(total))


def _contrast(l2: float, min_hessian: float, left: Array, right: Array) -> Array:
    """``(step_left - step_right)**2 a b / (a + b) / 2W``, for the curvatures ``a`` and ``b``."""
    a = _curvature(left, l2)
    b = _curvature(right, l2)
    gap = _gradient(left) / a - _gradient(right) / b
    contrast = gap * (gap * (a / _twice_the_weight(left, right)) * (b / (a + b)))
    return _if_curved(l2, min_hessian, np.minimum(a, b), contrast)


def _removed_by_children(l2: float, min_hessian: float, left: Array, right: Array) -> Array:
    """The gain without the parent's term, which is the same for every split."""
    a = _curvature(left, l2)
    b = _curvature(right, l2)
    removed = _gradient(left) * (_gradient(left) / a) + _gradient(right) * (_gradient(right) / b)
    return _if_curved(l2, min_hessian, np.minimum(a, b), removed / _twice_the_weight(left, right))


def _twice_the_weight(left: Array, right: Array) -> Array:
    return 2 * (weight(left) + weight(right))


def _if_curved(l2: float, min_hessian: float, least_curvature: Array, gain: Array) -> Array:
    """The gain, or ``-inf`` where a child has too little Hessian for a step."""
    return np.where(least_curvature >= max(min_hessian + l2, _FLAT), gain, -np.inf)


def gradient_over_hessian(total: Array) -> Array:
    """The order of levels in which the best subset is a cut."""
    return (_gradient(total) / np.maximum(_curvature(total, 0), _FLAT)).clip(-1e300, 1e300)


def _two_columns(y: Array) -> Array:
    if y.shape[-1] != 2 or (y[..., 1] < 0).any():
        raise ValueError(
            f"The Newton criterion got targets of shape {y.shape}, or a negative Hessian. "
            "Give each row a gradient, and a Hessian that is not negative."
        )
    return y


# Names that released pickles look for.
_Gain = unpickles_as(_gain, 0.0)
_Contrast = unpickles_as(_contrast, 0.0)
_Step = unpickles_as(_step)
_gradient_over_hessian = gradient_over_hessian
