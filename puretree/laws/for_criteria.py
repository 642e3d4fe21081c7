"""Laws for any criterion. A docstring says why its law matters for a tree.

``levels`` has a row of sums, with the weight in column 0, for each group of rows in a region that
is not pure. Laws try every way of dividing those groups in two. ``y`` is a batch of targets,
and ``p`` and ``q`` are class proportions.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.criteria.choice import CriterionLike, as_criterion
from puretree.criteria.criterion import Criterion, OfSums, checked
from puretree.criteria.fields import means, weight
from puretree.criteria.impurities import Impurity
from puretree.data.dataset import Dataset
from puretree.growth import grow
from puretree.laws.comparing import (
    call,
    close,
    require,
    require_repeatable,
    require_unchanged,
    rounding,
)
from puretree.prediction.predict import apply
from puretree.values import Array

_STEPS = 512  # along a line, in a search for a dent


def as_record(criterion: CriterionLike) -> Criterion:
    """A bare function is an impurity."""
    return as_criterion(criterion, classifying=True)


def row_sums(criterion: Criterion, y: Array) -> Array:
    """What each row adds at weight 1."""
    found = y if criterion.statistics is None else checked(criterion, "statistics", y, ndim=2)
    return np.column_stack([np.ones(len(y)), found])


def _subsets(size: int) -> Array:
    """One side of each of the ``2**(size - 1) - 1`` ways to divide ``size`` things in two."""
    sides = [(*others, False) for others in product((False, True), repeat=size - 1) if any(others)]
    return np.array(sides, dtype=bool).reshape(-1, size)


def _child_sums(levels: Array, sides: Array | None = None) -> tuple[Array, Array]:
    """The sums of the left children and of the right, by default for every split of the levels."""
    sides = _subsets(len(levels)) if sides is None else sides
    return sides @ levels, ~sides @ levels


def order_key(criterion: Criterion, levels: Array) -> Array | None:
    with np.errstate(all="ignore"):
        return None if criterion.order is None else criterion.order(levels.copy())


def _calls(
    criterion: CriterionLike, levels: Array, y: Array
) -> Iterator[tuple[str, Callable[..., Any], tuple[Array, ...]]]:
    """Each function of a criterion, with arguments that growth could give it."""
    criterion = as_record(criterion)
    children = _child_sums(levels)
    if isinstance(criterion, Impurity):
        yield "loss", criterion.loss, (means(np.concatenate(children)),)
    arguments_of = {"statistics": (y,), "gain": children, "proxy": children}
    if criterion.value is not None:
        leaves = _allowed_children(criterion, *children)
        if len(leaves):
            arguments_of["value"] = (leaves,)
    if order_key(criterion, levels) is not None:
        arguments_of["order"] = (levels,)
    for name, arguments in arguments_of.items():
        function = getattr(criterion, name)
        if function is not None:
            yield name, function, arguments


def _allowed_children(criterion: Criterion, left: Array, right: Array) -> Array:
    """A child of a forbidden split is never a leaf, so it needs no value."""
    allowed = np.resize(call(criterion.gain, left, right) != -np.inf, len(left))
    return np.concatenate([left[allowed], right[allowed]])


def _side_by_side(batches: tuple[Array, ...]) -> Array:
    return np.stack(batches, axis=1) if len(batches) > 1 else batches[0]


def statistics_are_valid(criterion: CriterionLike, y: Array) -> None:
    """Growth adds the statistics up, so each row needs finite ones."""
    call(partial(row_sums, as_record(criterion)), y)


def rows_are_independent(criterion: CriterionLike, levels: Array, y: Array) -> None:
    """Growth scores many splits in one batch, and none may sway another: reduce with axis=-1."""
    for name, function, batches in _calls(criterion, levels, y):
        together = call(function, *batches)
        rows = len(batches[0])
        shape = together.shape[:1] if name in ("statistics", "value") else together.shape
        require(shape == (rows,), f"{name} gave shape {together.shape} for a batch of {rows}")
        ends = [0, -1]
        alone = np.concatenate([call(function, *(b[[row]] for b in batches)) for row in ends])
        require(
            close(alone, together[ends], rounding(function, *batches)),
            name + " gave {a} for {row} alone, but {b} in a batch",
            a=alone,
            b=together[ends],
            row=_side_by_side(batches)[ends],
        )


def arguments_unchanged(criterion: CriterionLike, levels: Array, y: Array) -> None:
    """Growth goes on using the sums that it shows a criterion, for the children and the leaves."""
    for name, function, batches in _calls(criterion, levels, y):
        require_unchanged(name, function, *batches)


def repeatable(criterion: CriterionLike, levels: Array, y: Array) -> None:
    """A split is scored more than once, and the same data must give the same tree."""
    for name, function, batches in _calls(criterion, levels, y):
        require_repeatable(name, function, *batches)


def finite(criterion: CriterionLike, levels: Array, y: Array) -> None:
    """Children are often pure or lack a class, and growth stops at a NaN: mind log(0) and 0/0."""
    for name, function, batches in _calls(criterion, levels, y):
        found = call(function, *batches)
        row = _side_by_side(batches)
        usable = found < np.inf if name in ("gain", "proxy") else np.isfinite(found)
        require(usable, name + " is {a} for {row}", a=found, row=row)


def symmetric(criterion: CriterionLike, levels: Array) -> None:
    """Growth scores each split one way round only, and may then swap the children."""
    gain = as_record(criterion).gain
    left, right = _child_sums(levels)
    a = call(gain, left, right)
    b = call(gain, right, left)
    complaint = "the gain of {left} and {right} is {a}, but {b} the other way round"
    require(close(a, b, rounding(gain, left, right)), complaint, left=left, right=right, a=a, b=b)


def order_finds_the_best(criterion: CriterionLike, levels: Array) -> None:
    """Given an order, growth tries only its cuts of a category. Return None where it may fail."""
    criterion = as_record(criterion)
    key = order_key(criterion, levels)
    if key is None:
        return
    rank = np.argsort(np.argsort(key, kind="stable"))
    cuts = rank < np.arange(1, len(levels))[:, None]
    gains = call(criterion.gain, *_child_sums(levels))
    best = gains.max()
    cut = call(criterion.gain, *_child_sums(levels, cuts)).max()
    slack = rounding(criterion.gain, *_child_sums(levels))
    side = np.flatnonzero(_subsets(len(levels))[gains.argmax()]).tolist()
    complaint = f"levels {side} against the rest gain {best}, but the best cut only {cut}"
    require(not max(cut, 0) + slack < best, complaint)


def shift_invariant(criterion: CriterionLike, levels: Array, shift: float) -> None:
    """Under this claim growth centres the statistics, so the gain never sees their true level."""
    gain = as_record(criterion).gain
    added = shift * np.abs(means(levels)).max(axis=0)
    shifted = levels + np.outer(weight(levels), [0, *added])
    here = _child_sums(levels)
    there = _child_sums(shifted)
    a = call(gain, *here)
    b = call(gain, *there)
    complaint = f"adding {added.tolist()} to each row's statistics turns a gain of "
    slack = rounding(gain, *here) + rounding(gain, *there)
    require(close(a, b, slack), complaint + "{a} into {b}", a=a, b=b)


def proxy_agrees(criterion: CriterionLike, levels: Array) -> None:
    """Growth ranks splits by the proxy, so one that the proxy underrates is never taken."""
    criterion = as_record(criterion)
    children = _child_sums(levels)
    cheap = criterion.proxy or criterion.gain
    gain = call(criterion.gain, *children)
    proxy = call(cheap, *children)
    best = gain.argmax()
    offset = gain[best] - proxy[best] if np.isfinite([gain[best], proxy[best]]).all() else 0
    slack = rounding(criterion.gain, *children) + rounding(cheap, *children)
    complaint = f"splits of one region with gains {gain[best]} and {{a}} have proxies {proxy[best]}"
    require(close(gain, proxy + offset, slack), complaint + " and {b}", a=gain, b=proxy)


def _every_split(data: Dataset) -> Array:
    """Which rows go left, for each split of the rows of positive weight."""
    live = data.weights > 0
    sides = []
    for feature in data.features:
        x = data.X[feature.name][live]
        if feature.kind == "category":
            levels, level = np.unique(x.astype(str), return_inverse=True)
            sides += [*_subsets(len(levels))[:, level]]
        else:
            for threshold in x:
                sides.append(x < threshold)
                sides.append((x < threshold) | np.isnan(x))  # with missing values on the left
    return np.array([side for side in sides if 0 < side.sum() < len(side)], dtype=bool)


def grow_finds_the_best(criterion: CriterionLike, data: Dataset) -> None:
    """With all its shortcuts, growth must take the split that trying every one would."""
    criterion = as_record(criterion)
    live = data.weights > 0
    # The value plays no part in the choice, and these rows may be too few to have one.
    stump = grow(data, criterion=attrs.evolve(criterion, value=None), max_depth=1)
    y = data.targets if data.classes is None else np.eye(len(data.classes))[data.targets]
    rows = row_sums(criterion, y[live])
    sides = _every_split(data)
    if not len(sides) or (rows == rows[0]).all():
        require(stump.n_leaves == 1, "grow split a region that has no split to take")
        return

    rows = rows * data.weights[live, None]
    best = call(criterion.gain, *_child_sums(rows, sides)).max()
    left = apply(stump, data)[live] == 1
    taken = call(criterion.gain, *_child_sums(rows, left[None]))[0] if left.any() else 0
    slack = rounding(criterion.gain, *_child_sums(rows, sides))
    require(taken >= max(best, 0) - slack, f"grow gained {taken}, but the best split gains {best}")


def per_unit_weight(criterion: CriterionLike, levels: Array) -> None:
    """Best-first growth and pruning multiply a gain by its weight, so it must not hold it too.

    A penalty, a prior or a least weight may hold back light regions, so heavy ones are compared.
    """
    gain = as_record(criterion).gain
    heavy = 2.0**80 * levels
    here = _child_sums(heavy)
    there = _child_sums(4 * heavy)
    a = call(gain, *here).clip(min=0)
    b = call(gain, *there).clip(min=0)
    slack = rounding(gain, *here) + rounding(gain, *there)
    complaint = "in a heavy region, four times the weight turns a gain of {a} into {b}"
    require(close(a, b, slack), complaint, a=a, b=b)


# The laws of an impurity.


def _loss(criterion: CriterionLike) -> OfSums:
    remedy = "Ask for this law only of a function of class proportions."
    return checks.instance("criterion", as_record(criterion), Impurity, remedy).loss


def concave(criterion: CriterionLike, p: Array, q: Array) -> None:
    """Otherwise a split can seem to add loss, and growth stops though the children differ."""
    loss = _loss(criterion)
    t = np.linspace(0, 1, _STEPS + 1)[:, None]
    line = (1 - t) * p + t * q
    losses = call(loss, line)
    slack = rounding(loss, line)
    for step in (_STEPS // 2, _STEPS // 16, 1):  # a wide, shallow dent shows only at a wide step
        left = slice(-2 * step)
        middle = slice(step, -step)
        right = slice(2 * step, None)
        gain = losses[middle] - (losses[left] + losses[right]) / 2
        complaint = "splitting a region into equal parts of {a} and {b} gains {gain}"
        require(~(gain < -slack), complaint, a=line[left], b=line[right], gain=gain)


def strictly_concave(criterion: CriterionLike, p: Array, q: Array) -> None:
    """Otherwise some splits that make the children purer gain nothing, and tie with any other."""
    loss = _loss(criterion)
    points = np.array([p, q, (p + q) / 2])
    left, right, parent = call(loss, points)
    gain = parent - (left + right) / 2
    differ = np.abs(p - q).max() > 0.01
    require(gain > rounding(loss, points) or not differ, f"equal parts of p and q gain {gain}")


def symmetric_in_classes(criterion: CriterionLike, p: Array) -> None:
    """Otherwise renaming the classes changes the tree."""
    loss = _loss(criterion)
    # A rotation and a swap of the first two generate every permutation.
    renamed = np.array([p, np.roll(p, 1), np.r_[p[1::-1], p[2:]]])
    losses = call(loss, renamed)
    complaint = f"the loss of p is {losses[0]}, but that of {{other}} is {{loss}}"
    same = close(losses, losses[0], rounding(loss, renamed))
    require(same, complaint, other=renamed, loss=losses)


def zero_when_pure(criterion: CriterionLike, p: Array) -> None:
    """Then the gains of a full tree, each times its weight, add up to the root's loss."""
    loss = _loss(criterion)
    pure = np.eye(len(p))
    losses = call(loss, pure)
    slack = rounding(loss, np.vstack([pure, pure.mean(axis=0)]))
    require(np.abs(losses) <= slack, "the loss of {pure} is {loss}", pure=pure, loss=losses)
