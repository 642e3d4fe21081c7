"""Criteria for classes, each made from an impurity: a loss of the class proportions."""

# NumPy types much arithmetic as Any, and a formula is clearest when it is returned as it is.
# mypy: disable-error-code="no-any-return"

from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from puretree import checks
from puretree.criteria.bound import bind, refuse_stale, unpickles_as
from puretree.criteria.criterion import Criterion, OfSums
from puretree.criteria.fields import means, totals, weight
from puretree.criteria.regression import TINY, explained_squares, squared_error
from puretree.values import Array, read_only


@attrs.frozen(repr=False)
class Impurity(Criterion):
    """A criterion made by ``from_impurity``. Calling it gives the loss of class proportions."""

    loss: OfSums = attrs.field(kw_only=True)
    concave: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        refuse_stale(self.gain, bind(_decrease, self.loss), "pt.from_impurity")

    def __call__(self, proportions: ArrayLike) -> Array:
        return self.loss(np.asanyarray(proportions))


def from_impurity(loss: OfSums, *, concave: bool = False, name: str | None = None) -> Impurity:
    """The criterion whose gain is the decrease in ``loss(p)``, with classes on the last axis.

    ``concave=True`` claims that the loss is concave, so that with two classes the best split of
    any number of categories is found by ordering them.
    """
    checks.function("loss", loss, "of class proportions")
    return Impurity(
        bind(_decrease, loss),
        order=_share_of_second_class if concave else None,
        proxy=bind(_minus_remaining, loss),
        name=checks.name_of(loss) if name is None else name,
        loss=loss,
        concave=concave,
    )


def _decrease(loss: OfSums, left: Array, right: Array) -> Array:
    """``L(parent) - (w_left L(left) + w_right L(right)) / (w_left + w_right)``"""
    return _loss_of(loss, left + right) + _minus_remaining(loss, left, right)


def _minus_remaining(loss: OfSums, left: Array, right: Array) -> Array:
    """The gain without the parent's loss, which is the same for every split."""
    remaining = weight(left) * _loss_of(loss, left) + weight(right) * _loss_of(loss, right)
    return -remaining / (weight(left) + weight(right))


def _loss_of(loss: OfSums, sums: Array) -> Array:
    proportions = means(sums)
    result = loss(proportions)
    if np.shape(result) != proportions.shape[:-1]:
        raise ValueError(
            f"The impurity {checks.name_of(loss)!r} returned shape {np.shape(result)} for "
            f"proportions of shape {proportions.shape}. Return one loss for each row: reduce "
            "over the classes only, with axis=-1."
        )
    return result


def _share_of_second_class(total: Array) -> Array | None:
    return means(total)[..., 1] if _has_two_classes(total) else None


def _has_two_classes(sums: Array) -> bool:
    return sums.shape[-1] == 3  # the weight, and a count for each class


def _misclassification(p: Array) -> Array:
    """``1 - max(p)``"""
    return 1 - p.max(axis=-1)


def _entropy(p: Array) -> Array:
    """``-sum(p log2(p))``, where ``0 log 0`` is 0."""
    return 0 - (p * np.log2(np.maximum(p, TINY))).sum(axis=-1)  # unlike -x, 0 - x is never -0.0


def _gini(p: Array) -> Array:
    """``sum(p (1 - p))``"""
    return (p * (1 - p)).sum(axis=-1)


# Proxies rank cuts as the gains do. They avoid a division for each class.


def _accuracy(left: Array, right: Array) -> Array:
    correct = totals(left).max(axis=-1) + totals(right).max(axis=-1)
    return correct / (weight(left) + weight(right))


def _log_likelihood(left: Array, right: Array) -> Array:
    def of(child: Array) -> Array:
        counts = totals(child)
        per_weight = 1 / weight(child)[..., None]
        return (counts * np.log(np.maximum(counts * per_weight, TINY))).sum(axis=-1)

    return (of(left) + of(right)) / ((weight(left) + weight(right)) * np.log(2))


def _gini_by_gaps(left: Array, right: Array) -> Array:
    """Gini's gain is ``p q`` times the sum of the squared gaps between the children's proportions.

    With two classes, that is twice the variance between the children of one class.
    """
    if _has_two_classes(left):
        return 2 * explained_squares(left, right)[..., 1]
    per_left = 1 / weight(left)[..., None]
    per_right = -1 / weight(right)[..., None]
    gaps = totals(left) * per_left + totals(right) * per_right
    per_total = 1 / (weight(left) + weight(right))
    return (gaps**2).sum(axis=-1) * (weight(left) * per_total) * (weight(right) * per_total)


misclassification = attrs.evolve(
    from_impurity(_misclassification, concave=True, name="misclassification"), proxy=_accuracy
)
entropy = attrs.evolve(from_impurity(_entropy, concave=True, name="entropy"), proxy=_log_likelihood)
gini = attrs.evolve(from_impurity(_gini, concave=True, name="gini"), proxy=_gini_by_gaps)


def split_gain(
    impurity: Criterion | OfSums, left_counts: ArrayLike, right_counts: ArrayLike
) -> Any:
    """The gain of splitting a region into children with these class counts on the last axis.

    It is a float, or an array for a batch of splits.

    >>> split_gain(gini, [4, 0], [0, 4])
    0.5
    """
    criterion = impurity if isinstance(impurity, Criterion) else from_impurity(impurity)
    if criterion.statistics is not None or criterion.gain is squared_error.gain:
        raise ValueError(
            f"{criterion!r} doesn't score class counts, which are all that split_gain is given. "
            "Pass an impurity such as pt.gini, or use pt.gain(data, split, criterion)."
        )
    left = np.asarray(left_counts, dtype=float)
    right = np.asarray(right_counts, dtype=float)
    same_shape = left.ndim > 0 and left.shape == right.shape
    if not (same_shape and np.isfinite([left, right]).all() and np.min([left, right]) >= 0):
        raise ValueError(
            f"{left_counts!r:.80} and {right_counts!r:.80} are not two sets of class counts. "
            "Give each child one finite count, not negative, for each class."
        )
    has_both_children = left.any(axis=-1) & right.any(axis=-1)
    gain = np.zeros(has_both_children.shape)  # a split with an empty child changes nothing
    if has_both_children.any():
        left_sums = _with_weight(left[has_both_children])
        right_sums = _with_weight(right[has_both_children])
        gain[has_both_children] = criterion.gain(left_sums, right_sums)
    return read_only(gain) if gain.ndim else float(gain)


def _with_weight(counts: Array) -> Array:
    return np.column_stack([counts.sum(axis=-1), counts])


# Names that pickles of release 0.1 look for.
_Decrease = unpickles_as(_decrease)
_Remaining = unpickles_as(_minus_remaining)
