"""The inputs that each kind of part is tried on."""

from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from puretree import checks
from puretree.criteria.criterion import Criterion
from puretree.criteria.impurities import Impurity
from puretree.data.dataset import Dataset, as_dataset
from puretree.datasets import classification
from puretree.laws.accepted_targets import accepted_targets
from puretree.laws.for_criteria import row_sums
from puretree.laws.runner import InputKind
from puretree.losses import Loss, gamma
from puretree.strategies import COUNTS, arrays, datasets
from puretree.values import Array, floats, read_only

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = checks.optional("hypothesis.strategies", "laws")

Classes: TypeAlias = int | Iterable[int] | None
Targets: TypeAlias = st.SearchStrategy[Any] | Iterable[Any] | None
Arguments: TypeAlias = dict[str, st.SearchStrategy[Any]]

# Quarters and whole counts add up exactly, so a criterion may compare its sums with ==.
_POSITIVE = (1, 2, 3, 0.5, 0.25, 4, 7, 1.75, 10.5, 30, 250)
_NUMBERS = {
    "any": (0, *(sign * y for y in _POSITIVE for sign in (1, -1))),
    "not negative": (0, 0, 0, *_POSITIVE),
    "positive": _POSITIVE,
}
_SCORES = (*sorted(range(-4, 5), key=abs) * 10, *np.arange(-4.99, 5, 0.07).round(2))
_MOST_LEVELS = 7
_MOSTLY = (0, 1, 1, 1, 1)  # a mask drawn from these keeps four in five
_small_tables = partial(
    datasets, min_rows=2, max_rows=12, max_columns=2, weights=("equal", "whole"), extreme=False
)


def _tried_on(targets: str) -> str:
    return (
        f"It was tried on {targets}. "
        "If it isn't meant for those, say what it is for with n_classes= or targets=."
    )


def _class_numbers(n_classes: Classes, default: Iterable[int] = ()) -> list[int]:
    if n_classes is None:
        return list(default)
    given = n_classes if isinstance(n_classes, Iterable) else [n_classes]
    numbers = [checks.whole("n_classes", k, 2) for k in given]
    if not numbers:
        raise ValueError(f"n_classes={n_classes!r} is empty. Pass at least one number of classes.")
    return numbers


def _target(targets: Targets) -> st.SearchStrategy[Any]:
    if isinstance(targets, st.SearchStrategy):
        return targets
    rows = list(targets) if isinstance(targets, Iterable) and not isinstance(targets, str) else []
    if not rows:
        raise TypeError(
            f"targets={targets!r} gives no targets to draw. Pass a strategy for one row's target, "
            "such as st.integers(0, 9), or a list of example rows."
        )
    return st.sampled_from(rows)


def _matrices(target: st.SearchStrategy[Any], rows: int) -> st.SearchStrategy[Array]:
    return st.tuples(*[target] * rows).map(lambda drawn: floats(drawn).reshape(rows, -1))


def of_criterion(criterion: Criterion, n_classes: Classes, targets: Targets) -> list[InputKind]:
    if isinstance(criterion, Impurity) and targets is not None:
        raise ValueError(
            f"targets= is for numbers, but {criterion.name!r} is an impurity of classes. "
            "Pass n_classes=, or make a pt.Criterion of a gain."
        )
    if n_classes is not None or targets is not None:
        kinds = [InputKind(_of_classes(criterion, k)) for k in _class_numbers(n_classes)]
        return kinds if targets is None else [*kinds, InputKind(_of_numbers(criterion, targets))]
    classes, signs = accepted_targets(criterion)
    kinds = [InputKind(_of_classes(criterion, k), _tried_on(f"{k} classes")) for k in classes]
    if signs:
        target = st.tuples(*(st.sampled_from(_NUMBERS[sign]) for sign in signs))
        note = _tried_on(f"numeric targets of sign ({', '.join(signs)})")
        kinds.append(InputKind(_of_numbers(criterion, target), note))
    return kinds


def _of_classes(criterion: Criterion, k: int) -> Arguments:
    one_hot = st.just(floats(np.eye(k)))
    pair = st.shared(arrays(COUNTS, 2, k).map(_proportions))
    return _of_sums(criterion, one_hot, k) | {
        "data": _small_tables(n_classes=k),
        "p": pair.map(itemgetter(0)),
        "q": pair.map(itemgetter(1)),
    }


def _of_numbers(criterion: Criterion, targets: Targets) -> Arguments:
    target = _target(targets)
    return _of_sums(criterion, _matrices(target, 4), 4) | {"data": _small_tables(targets=target)}


def _of_sums(criterion: Criterion, y: st.SearchStrategy[Array], rows: int) -> Arguments:
    levels = st.builds(
        partial(_levels, criterion),
        y=y,
        counts=arrays(COUNTS, _MOST_LEVELS, rows),
        levels_kept=arrays(_MOSTLY, _MOST_LEVELS),
        rows_kept=arrays(_MOSTLY, rows),
        first_row=st.integers(0, rows - 1),
        scale=st.sampled_from([1, 16, 2**-7]),
    )
    return {
        "levels": levels.filter(lambda sums: sums is not None),
        "y": y,
        "shift": st.sampled_from([1.0, -0.5, -2.0, 8.0]),
    }


def _levels(
    criterion: Criterion,
    y: Array,
    counts: Array,
    levels_kept: Array,
    rows_kept: Array,
    first_row: int,
    scale: float,
) -> Array | None:
    """The sums of levels that hold each row of ``y`` so many times, or ``None`` if pure."""
    counts = counts * np.outer(levels_kept, rows_kept)
    for level in (0, 1):  # so that there are two levels, with two of the rows
        row = (first_row + level) % len(y)
        counts[level, row] = max(counts[level, row], 1)
    rows = row_sums(criterion, y)
    present = rows[counts.any(axis=0)]
    if (present == present[0]).all():
        return None
    return floats(scale * counts[counts.any(axis=1)] @ rows)


def _proportions(counts: Array) -> Array:
    """Each row of counts over its total. An empty row becomes a pure one."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, np.eye(*counts.shape))
    return floats(counts / counts.sum(axis=1, keepdims=True))


def of_sampler(data: Dataset | None) -> list[InputKind]:
    """The user's table, or else even and uneven classes, and weights of which some are zero."""
    seed = st.integers(0, 2**32 - 1)
    if data is not None:
        return [InputKind({"data": st.just(as_dataset(data)), "seed": seed}, data_code="data")]
    note = "It was tried on a made-up table. If it is meant for one of your own, pass data=."

    def kind(labels: list[int], weights: list[float]) -> InputKind:
        table = classification({"x0": range(120)}, labels * 20, weights=weights * 24)
        code = f"pt.classification({{'x0': range(120)}}, {labels} * 20, weights={weights} * 24)"
        return InputKind({"data": st.just(table), "seed": seed}, note, code)

    even = [0, 1, 0, 1, 0, 1]
    uneven = [0, 1, 0, 2, 0, 1]
    return [kind(even, [1] * 5), kind(uneven, [1] * 5), kind(uneven, [1, 2, 1, 0.5, 0])]


def of_boost_rule(n_classes: Classes, rows: int | None) -> list[InputKind]:
    classes = st.sampled_from(_class_numbers(n_classes, (2, 3, 10)))
    error = st.integers(1, 99).map(lambda n: n / 100) | st.sampled_from([1e-3, 1e-9, 1 - 1e-9])

    def kind(size: int) -> InputKind:
        weights = arrays([*range(1, 21), 1e4], size).map(lambda w: floats(w / w.sum()))
        # The first row is right and the second wrong, so that there is one of each.
        wrong = arrays([0, 0, 1], size).map(lambda marks: read_only([0, 1, *marks[2:]], bool))
        return InputKind({"weights": weights, "wrong": wrong, "error": error, "n_classes": classes})

    sizes = [2, 3, 8] if rows is None else [checks.whole("rows", rows, 2)]
    return [kind(size) for size in sizes]


def of_loss(loss: Loss, n_classes: Classes, targets: Targets) -> list[InputKind]:
    """Every class has a row, and some count is positive, so that a best baseline exists."""
    numeric = loss.link in ("identity", "log")
    misplaced = n_classes if numeric else targets
    if misplaced is not None:
        task = "numbers" if numeric else "classes"
        option = "n_classes" if numeric else "targets"
        raise ValueError(
            f"{loss!r} has the {loss.link} link, which is for {task}. "
            f"Leave out {option}=, or give the loss another link."
        )
    if numeric:
        ys = _numeric_targets(loss, targets)
    elif loss.link == "softmax":
        classes = _class_numbers(n_classes, (2, 3, 4))
        ys = [st.just(floats(np.eye(k)[[*range(k), 0]])) for k in classes]
    else:
        ys = [st.just(floats([[0], [1], [0]]))]

    def kind(y: st.SearchStrategy[Array]) -> InputKind:
        scores = y.flatmap(lambda y: arrays(_SCORES, len(y), loss.outputs or y.shape[1]))
        weights = y.flatmap(lambda y: arrays(range(1, 10), len(y)))
        note = _tried_on(f"targets for the {loss.link} link")
        return InputKind({"y": y, "scores": scores, "weights": weights}, note)

    return [kind(st.shared(y)) for y in ys]


def _numeric_targets(loss: Loss, targets: Targets) -> list[st.SearchStrategy[Array]]:
    if targets is None and loss.outputs is not None:
        raise ValueError(
            f"{loss!r} reads columns whose meaning only you know. "
            "Pass targets=, with some example rows or a strategy for one."
        )
    if targets is None:
        rates = "positive" if loss.baseline is gamma.baseline else "not negative"
        targets = _NUMBERS["any" if loss.link == "identity" else rates]
    ys = [_matrices(_target(targets), rows) for rows in (2, 8)]
    if loss.link == "identity":
        return ys
    return [y.filter(lambda y: y[:, : loss.outputs].any(axis=0).all()) for y in ys]
