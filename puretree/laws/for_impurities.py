"""Laws for an impurity. ``p`` and ``q`` are class proportions."""

import numpy as np

from puretree import checks
from puretree.criteria.choice import CriterionLike
from puretree.criteria.criterion import OfSums
from puretree.criteria.impurities import Impurity
from puretree.laws.comparing import call, close, require, rounding
from puretree.laws.for_criteria import as_record
from puretree.values import Array

_STEPS = 512


def _loss(criterion: CriterionLike) -> OfSums:
    remedy = "Ask for this law only of a function of class proportions."
    return checks.instance("criterion", as_record(criterion), Impurity, remedy).loss


def concave(criterion: CriterionLike, p: Array, q: Array) -> None:
    """Otherwise a split can seem to add loss, and growth stops though the children differ."""
    loss, t = _loss(criterion), np.linspace(0, 1, _STEPS + 1)[:, None]
    line = (1 - t) * p + t * q
    losses, slack = call(loss, line), rounding(loss, line)
    for step in (_STEPS // 2, _STEPS // 16, 1):  # a wide, shallow dent shows only at a wide step
        left, middle, right = slice(-2 * step), slice(step, -step), slice(2 * step, None)
        gain = losses[middle] - (losses[left] + losses[right]) / 2
        complaint = "splitting a region into equal parts of {a} and {b} gains {gain}"
        require(~(gain < -slack), complaint, a=line[left], b=line[right], gain=gain)


def strictly_concave(criterion: CriterionLike, p: Array, q: Array) -> None:
    """Otherwise some splits that make the children purer gain nothing, and tie with any other."""
    loss, points = _loss(criterion), np.array([p, q, (p + q) / 2])
    left, right, parent = call(loss, points)
    gain, differ = parent - (left + right) / 2, np.abs(p - q).max() > 0.01
    require(gain > rounding(loss, points) or not differ, f"equal parts of p and q gain {gain}")


def symmetric_in_classes(criterion: CriterionLike, p: Array) -> None:
    """Otherwise renaming the classes changes the tree."""
    loss = _loss(criterion)
    renamed = np.array([p, np.roll(p, 1), np.r_[p[1::-1], p[2:]]])  # these generate every order
    losses = call(loss, renamed)
    complaint = f"the loss of p is {losses[0]}, but that of {{other}} is {{loss}}"
    same = close(losses, losses[0], rounding(loss, renamed))
    require(same, complaint, other=renamed, loss=losses)


def zero_when_pure(criterion: CriterionLike, p: Array) -> None:
    """Then the gains of a full tree, each times its weight, add up to the root's loss."""
    loss, pure = _loss(criterion), np.eye(len(p))
    losses, slack = call(loss, pure), rounding(loss, np.vstack([pure, pure.mean(axis=0)]))
    require(np.abs(losses) <= slack, "the loss of {pure} is {loss}", pure=pure, loss=losses)
