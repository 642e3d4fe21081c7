"""The targets that a criterion is meant for, where the user hasn't said.

A kind of target counts if the criterion accepts a harmless example of it. The examples keep clear
of zero sums, so that a fault there is left for the laws to find.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.criteria.impurities import Impurity
from puretree.data.dataset import classification, regression
from puretree.growth.grow import grow
from puretree.laws.comparing import call, rounding
from puretree.laws.criteria import row_sums
from puretree.values import Array

_EXAMPLES = {  # pairs of targets that a criterion for such numbers must tell apart
    "any": ([-7, -3], [-7, 5], [0, 7]),
    "not negative": ([0, 7],),
    "positive": ([3, 7],),
}
_ONE_COLUMN = [(sign,) for sign in _EXAMPLES]
_TWO_COLUMNS = [("any", "any"), ("any", "positive"), ("not negative", "not negative")]
Signs = tuple[str, ...]  # of each column of numeric targets


def _splits(criterion: Criterion, y: Array) -> tuple[Array, Array]:
    """A split that tells the first row from the last, and an even and an uneven one that don't."""
    rows = 64 * row_sums(criterion, y)
    half = rows.sum(axis=0) + rows[0] + rows[-1]
    tilt = rows[0] - rows[-1]
    return np.array([half + tilt, half, half / 32]), np.array([half - tilt, half, half * 63 / 32])


def _runs(criterion: Criterion, y: Array, classifying: bool) -> bool:
    X = np.zeros((len(y), 1))
    with suppress(Exception), np.errstate(all="ignore"):  # any error means "not for these targets"
        data = classification(X, range(len(y))) if classifying else regression(X, y)
        grow(data, criterion=criterion, max_depth=0)
        left, right = _splits(criterion, y)
        criterion.gain(left, right)
        if criterion.order is not None:
            criterion.order(left)
        return True
    return False


def _separates(criterion: Criterion, y: Array) -> bool:
    if not _runs(criterion, y, classifying=False):
        return False
    children = _splits(criterion, y)
    gains = call(criterion.gain, *children)
    return bool(gains[0] > gains[1:].max() + rounding(criterion.gain, *children))


def _reads_the_last_class(criterion: Criterion, n_classes: int) -> bool:
    y = np.eye(n_classes)
    with suppress(ValueError):
        a, b = (call(criterion.gain, *_splits(criterion, z)) for z in (y, y * (1 + y[-1] / 2)))
        return not np.array_equal(a, b)
    return True


def _widest(criterion: Criterion, choices: Sequence[Signs]) -> list[Signs]:
    """The first of the choices that the criterion is for, if any."""
    for signs in choices:
        examples = product(*(_EXAMPLES[sign] for sign in signs))
        if all(_separates(criterion, np.array(columns, dtype=float).T) for columns in examples):
            return [signs]
    return []


def domain(criterion: Criterion) -> tuple[list[int], list[Signs]]:
    """The numbers of classes to try, and the kinds of numeric target."""
    numbers = [] if isinstance(criterion, Impurity) else _widest(criterion, _ONE_COLUMN)
    if numbers and row_sums(criterion, np.ones((2, 1))).shape[1] > 2:
        return [], numbers  # its statistics would lie in other columns for other targets
    fewest = next((k for k in range(2, 11) if _runs(criterion, np.eye(k), True)), None)
    if fewest is not None:
        more = [k for k in range(fewest + 1, 5) if _runs(criterion, np.eye(k), True)]
        return [fewest, *(k for k in more if _reads_the_last_class(criterion, k))], numbers
    numbers = numbers or _widest(criterion, _TWO_COLUMNS)
    return [] if numbers else [2], numbers
