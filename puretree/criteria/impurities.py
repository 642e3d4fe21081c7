"""Criteria for classes, each made from an impurity: a loss of the class proportions."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.criterion import Criterion, OfSums
from puretree.values import Array, read_only


@attrs.frozen(repr=False)
class Impurity(Criterion):
    """A criterion made by ``from_impurity``. Calling it gives the loss of class proportions."""

    loss: OfSums = attrs.field(kw_only=True)
    concave: bool = attrs.field(default=False, kw_only=True)

    def __call__(self, proportions: Any) -> Array:
        return self.loss(np.asanyarray(proportions))


@attrs.frozen
class _Remaining:
    """Minus the children's loss, each weighted by its size."""

    loss: OfSums

    def __call__(self, left: Array, right: Array) -> Array:
        w1, w2 = left[..., 0], right[..., 0]
        remaining: Array = (w1 * _loss(self.loss, left) + w2 * _loss(self.loss, right)) / (w1 + w2)
        return -remaining


@attrs.frozen
class _Decrease:
    """The parent's loss less the children's."""

    loss: OfSums

    def __call__(self, left: Array, right: Array) -> Array:
        decrease: Array = _loss(self.loss, left + right) + _Remaining(self.loss)(left, right)
        return decrease


def _loss(loss: OfSums, sums: Array) -> Array:
    result = loss(sums[..., 1:] / sums[..., :1])
    if np.shape(result) != sums.shape[:-1]:
        raise ValueError(
            f"The impurity {checks.name_of(loss)!r} returned shape {np.shape(result)} for "
            f"proportions of shape {sums[..., 1:].shape}. Return one loss for each row: reduce "
            "over the classes only, with axis=-1."
        )
    return result


def _share_of_second_class(total: Array) -> Array | None:
    return total[..., 2] / total[..., 0] if total.shape[-1] == 3 else None


def from_impurity(
    loss: Callable[[Array], Array], *, concave: bool = False, name: str | None = None
) -> Impurity:
    """The criterion whose gain is the decrease in ``loss(p)``, with classes on the last axis.

    ``concave=True`` claims that the loss is concave, so that with two classes the best split of
    any number of categories is found by ordering them.
    """
    checks.function("loss", loss, "of class proportions")
    return Impurity(
        _Decrease(loss),
        order=_share_of_second_class if concave else None,
        proxy=_Remaining(loss),
        name=checks.name_of(loss) if name is None else name,
        loss=loss,
        concave=concave,
    )


def _misclassification(p: Array) -> Any:
    return 1 - p.max(axis=-1)


def _entropy(p: Array) -> Any:
    return 0 - (p * np.log2(np.maximum(p, np.finfo(float).tiny))).sum(axis=-1)


def _gini(p: Array) -> Any:
    return (p * (1 - p)).sum(axis=-1)


def _gini_by_gaps(left: Array, right: Array) -> Any:
    """Gini's gain in fewer steps. With two classes, one's gap is the other's."""
    w1, w2 = left[..., 0], right[..., 0]
    if left.shape[-1] == 3:
        gaps = (left[..., 2] / w1 - right[..., 2] / w2) ** 2 * 2
    else:
        gaps = ((left[..., 1:] / left[..., :1] - right[..., 1:] / right[..., :1]) ** 2).sum(axis=-1)
    share = w1 / (w1 + w2)
    return gaps * share * (1 - share)


misclassification = from_impurity(_misclassification, concave=True, name="misclassification")
entropy = from_impurity(_entropy, concave=True, name="entropy")
gini = attrs.evolve(from_impurity(_gini, concave=True, name="gini"), proxy=_gini_by_gaps)


def split_gain(impurity: Criterion | OfSums, left_counts: Any, right_counts: Any) -> Any:
    """The gain of dividing a region into children with these class counts on the last axis.

    >>> split_gain(gini, [4, 0], [0, 4])
    0.5
    """
    criterion = impurity if isinstance(impurity, Criterion) else from_impurity(impurity)
    left, right = np.asarray(left_counts, dtype=float), np.asarray(right_counts, dtype=float)
    valid = left.ndim and left.shape == right.shape
    if not (valid and np.isfinite([left, right]).all() and min(left.min(), right.min()) >= 0):
        raise ValueError(
            f"{left_counts!r:.80} and {right_counts!r:.80} are not two sets of class counts. "
            "Give each child one finite count, not negative, for each class."
        )
    a, b = (np.concatenate([c.sum(axis=-1, keepdims=True), c], axis=-1) for c in (left, right))
    empty = (a[..., :1] == 0) | (b[..., :1] == 0)
    even = np.r_[left.shape[-1], np.ones(left.shape[-1])]
    gain = criterion.gain(np.where(empty, even, a), np.where(empty, even, b))
    gain = np.where(empty[..., 0], 0.0, gain)  # a split with an empty child changes nothing
    return read_only(gain) if gain.ndim else float(gain)
