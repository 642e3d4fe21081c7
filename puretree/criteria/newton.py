"""The criterion of gradient boosting: its targets are a loss's gradient and Hessian."""

from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.criterion import Criterion
from puretree.values import Array

_FLAT = 1e-300  # stands in for a curvature of zero, where no step can be taken


@attrs.frozen
class _Step:
    """On sums ``(weight, G, H)``, the step is ``-G / (H + l2)``."""

    l2: float
    max_step: float

    def __call__(self, total: Array) -> Any:
        curvature = total[..., 2] + self.l2
        step = np.where(curvature > 0, -total[..., 1] / np.maximum(curvature, _FLAT), 0)
        return step.clip(-self.max_step, self.max_step)


@attrs.frozen
class _Contrast:
    """The gain, less a term that is the same for every split of the region."""

    l2: float

    def __call__(self, left: Array, right: Array) -> Any:
        a, b = left[..., 2] + self.l2, right[..., 2] + self.l2
        gap = left[..., 1] / a - right[..., 1] / b
        contrast = gap * gap * a * (b / ((a + b) * (2 * (left[..., 0] + right[..., 0]))))
        return np.where(np.minimum(a, b) > 0, contrast, -np.inf)


@attrs.frozen
class _Gain:
    """A step removes ``G**2 / 2(H + l2)``: how much more the children's do than the parent's."""

    l2: float

    def __call__(self, left: Array, right: Array) -> Any:
        total, l2 = left + right, self.l2
        gradient, curvature = total[..., 1], np.maximum(total[..., 2] + l2, _FLAT)
        penalty = (gradient / curvature) * (gradient / (curvature + l2)) if l2 else 0
        return _Contrast(l2)(left, right) - penalty * l2 / (2 * total[..., 0])


def _gradient_over_hessian(total: Array) -> Any:
    return (total[..., 1] / np.maximum(total[..., 2], _FLAT)).clip(-1e300, 1e300)


def _two_columns(y: Array) -> Array:
    if y.shape[-1] != 2 or (y[..., 1] < 0).any():
        raise ValueError(
            f"The Newton criterion got targets of shape {y.shape}, or a negative Hessian. "
            "Give each row a gradient, and a Hessian that is not negative."
        )
    return y


def newton(l2: float = 0.0, *, max_step: float = np.inf) -> Criterion:
    """Splits and steps that most reduce a loss's quadratic model plus ``l2 * step**2 / 2``."""
    max_step = checks.real("max_step", max_step, 0, ends="(]")
    l2 = checks.real("l2", l2, 0)
    return Criterion(
        _Gain(l2),
        _two_columns,
        _Step(l2, max_step),
        order=_gradient_over_hessian,
        proxy=_Contrast(l2),
        rescale=False,
        name="newton",
    )
