"""The targets that a criterion is meant for, where the user hasn't said.

A criterion doesn't declare them, so it is shown a harmless example of each kind. It declines one
as NumPy code does when a shape or a sign is wrong: by a ``ValueError``, an ``IndexError`` or a
failed assertion. The examples keep clear of zero sums, so a fault there is left for the laws.
"""

from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.criteria.impurities import Impurity
from puretree.laws.comparing import call, rounding
from puretree.laws.for_criteria import order_key, row_sums
from puretree.values import Array

Signs: TypeAlias = tuple[str, ...]  # of each column of numeric targets

_PAIRS = {  # targets that a criterion for such numbers tells apart
    "any": ([-7, -3], [-7, 5], [0, 7]),
    "not negative": ([0, 7],),
    "positive": ([3, 7],),
}
_ONE_COLUMN: list[Signs] = [("any",), ("not negative",), ("positive",)]
_TWO_COLUMNS: list[Signs] = [("any", "any"), ("any", "positive"), ("not negative", "not negative")]


class AcceptedTargets(NamedTuple):
    n_classes: list[int]
    numbers: Signs | None


def accepted_targets(criterion: Criterion) -> AcceptedTargets:
    """The numbers of classes, and the signs of numeric targets, that a criterion accepts.

    If it accepts nothing, it is tried on two classes, so that the laws show why.
    """
    numbers = None if isinstance(criterion, Impurity) else _first_signs(criterion, _ONE_COLUMN)
    if numbers and row_sums(criterion, np.ones((2, 1))).shape[1] > 2:
        # Its statistics would lie in other columns for other targets.
        return AcceptedTargets([], numbers)
    n_classes = _numbers_of_classes(criterion)
    if n_classes:
        return AcceptedTargets(n_classes, numbers)
    if numbers is None:
        numbers = _first_signs(criterion, _TWO_COLUMNS)
    return AcceptedTargets([] if numbers else [2], numbers)


def _numbers_of_classes(criterion: Criterion) -> list[int]:
    """The fewest that it accepts, and more up to four where it reads the further classes."""
    fewest = next((k for k in range(2, 11) if _takes_classes(criterion, k)), None)
    if fewest is None:
        return []
    more = [k for k in range(fewest + 1, 5) if _takes_classes(criterion, k)]
    return [fewest, *(k for k in more if _reads_the_last_class(criterion, k))]


def _takes_classes(criterion: Criterion, k: int) -> bool:
    one_hot = np.eye(k)
    if _gains(criterion, one_hot) is None:
        return False
    total = row_sums(criterion, one_hot).sum(axis=0, keepdims=True)
    return criterion.value is None or call(criterion.value, total).size == k


def _reads_the_last_class(criterion: Criterion, k: int) -> bool:
    plain = np.eye(k)
    raised = np.eye(k)
    raised[-1, -1] = 1.5
    return _gains(criterion, plain) != _gains(criterion, raised)


def _first_signs(criterion: Criterion, choices: list[Signs]) -> Signs | None:
    """The first of the choices whose example targets the criterion all tells apart."""
    for signs in choices:
        examples = (np.column_stack(y) for y in product(*(_PAIRS[sign] for sign in signs)))
        if all(_tells_apart(criterion, y.astype(float)) for y in examples):
            return signs
    return None


def _tells_apart(criterion: Criterion, y: Array) -> bool:
    """Whether a split that separates these targets gains more than those that don't."""
    gains = _gains(criterion, y)
    if gains is None:
        return False
    separating, *others = gains
    return bool(separating > np.max(others) + rounding(criterion.gain, *_splits(criterion, y)))


def _gains(criterion: Criterion, y: Array) -> list[float] | None:
    """The gains of ``_splits``, or ``None`` if any function of the criterion declines ``y``."""
    try:
        left, right = _splits(criterion, y)
        order_key(criterion, left)
        if criterion.value is not None:
            call(criterion.value, left)
        return call(criterion.gain, left, right).reshape(len(left)).tolist()
    except (ValueError, IndexError, AssertionError):
        return None


def _splits(criterion: Criterion, y: Array) -> tuple[Array, Array]:
    """A split that tells the first row from the last, and an even and an uneven one that don't."""
    rows = 64 * row_sums(criterion, y)
    half = rows.sum(axis=0) + rows[0] + rows[-1]
    tilt = rows[0] - rows[-1]
    left = np.array([half + tilt, half, half / 32])
    right = np.array([half - tilt, half, half * 63 / 32])
    return left, right
