"""Boost rules: how much say a member gets, and how its mistakes reweigh the rows."""

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.values import Array, floats

_LARGEST_EXPONENT = 600  # exp of this, times any weights that add up to 1, is finite


@attrs.frozen
class BoostRule:
    """``say(error, n_classes)`` weighs a member; ``update(weights, wrong, say)`` reweighs rows."""

    say: Callable[[float, int], float] = attrs.field(validator=attrs.validators.is_callable())
    update: Callable[[Array, Array, float], Array] = attrs.field(
        validator=attrs.validators.is_callable()
    )


def _samme_say(error: float, n_classes: int) -> float:
    """``log((1 - e) / e) + log(K - 1)``: positive when the member beats a random guess."""
    error = checks.real("error", error, 0, 1, ends="[]")
    n_classes = checks.whole("n_classes", n_classes, 2)
    if error in (0, 1):
        return math.inf if error == 0 else -math.inf
    return math.log1p(-error) - math.log(error) + math.log(n_classes - 1)


def _samme_update(weights: Array, wrong: Array, say: float) -> Array:
    """Wrong rows grow by ``exp(say)``. Where that could overflow, all are scaled down alike."""
    excess = max(say - _LARGEST_EXPONENT, 0)
    if_right = math.exp(-excess)
    if_wrong = math.exp(min(say, _LARGEST_EXPONENT))
    return floats(np.asarray(weights) * np.where(wrong, if_wrong, if_right))


samme = BoostRule(_samme_say, _samme_update)


def weighted_error(weights: Any, wrong: Any) -> float:
    """The share of the weight that is on wrong rows.

    >>> weighted_error([1, 1, 2], [True, False, False])
    0.25
    """
    weights = np.asarray(weights, dtype=float)
    wrong = np.asarray(wrong, dtype=bool)
    if weights.shape != wrong.shape or not (weights.sum() > 0 and weights.min() >= 0):
        raise ValueError(
            f"weights {weights!r:.80} don't go with {wrong.size} rows. "
            "Give one for each row, none negative and not all zero."
        )
    return min(float((weights * wrong).sum() / weights.sum()), 1.0)


def checked_say(rule: BoostRule, error: float, classes: int) -> float:
    """The rule's say, if it is one number below infinity."""
    say = np.asarray(rule.say(error, max(classes, 2)))
    if say.shape or say.dtype.kind not in "iuf" or not say < np.inf:
        raise ValueError(
            f"The boost rule's say, {checks.name_of(rule.say)!r}, returned {say} for an error of "
            f"{error}. Return one number, not NaN or infinity."
        )
    return float(say)


def checked_update(rule: BoostRule, weights: Array, wrong: Array, say: float) -> Array:
    """The rule's new weights, if they can be scaled to add up to 1."""
    with np.errstate(all="ignore"):
        new = np.asarray(rule.update(weights, wrong, say), dtype=float)
        valid = new.shape == weights.shape and new.min() >= 0 and 0 < new.sum() < np.inf
    if not valid:
        raise ValueError(
            f"The boost rule's update, {checks.name_of(rule.update)!r}, returned {new!r:.80} for "
            f"a say of {say}. Return {len(weights)} finite weights, not NaN, negative or all zero."
        )
    return new
