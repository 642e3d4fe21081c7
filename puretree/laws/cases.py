"""The inputs that each kind of part is tried on."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from puretree import checks
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset, classification, regression
from puretree.ensembles.samplers import Sampler
from puretree.laws.criteria import row_sums
from puretree.laws.domains import domain
from puretree.laws.running import Case
from puretree.losses import Loss, gamma
from puretree.strategies import COUNTS, arrays, datasets
from puretree.values import Array, floats, read_only

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = checks.optional("hypothesis.strategies", "laws")

Classes: TypeAlias = int | Iterable[int] | None
Targets: TypeAlias = st.SearchStrategy[Any] | Iterable[Any] | None

# Quarters and whole counts add up exactly, so a criterion may compare its sums with ==.
_POSITIVE = (1, 2, 3, 0.5, 0.25, 4, 7, 1.75, 10.5, 30, 250)
_NUMBERS = {
    "any": (0, *(sign * y for y in _POSITIVE for sign in (1, -1))),
    "not negative": (0, 0, 0, *_POSITIVE),
    "positive": _POSITIVE,
}
_SCORES = (*sorted(range(-4, 5), key=abs) * 10, *np.arange(-4.99, 5, 0.07).round(2))
_NARROW = "If it isn't meant for those, say what it is for with n_classes= or targets=."


def _class_numbers(n_classes: Classes, default: Iterable[int] = ()) -> list[int]:
    given = n_classes if isinstance(n_classes, Iterable) else [n_classes]
    if n_classes is None:
        return list(default)
    if not (numbers := [checks.whole("n_classes", k, 2) for k in given]):
        raise ValueError(f"n_classes={n_classes!r} is empty. Pass at least one number of classes.")
    return numbers


def _target(targets: Targets) -> st.SearchStrategy[Any]:
    if isinstance(targets, st.SearchStrategy):
        return targets
    if isinstance(targets, str) or not isinstance(targets, Iterable) or not (rows := [*targets]):
        raise TypeError(
            f"targets={targets!r} gives no targets to draw. Pass a strategy for one row's target, "
            "such as st.integers(0, 9), or a list of example rows."
        )
    return st.sampled_from(rows)


def _matrices(target: st.SearchStrategy[Any], rows: int) -> st.SearchStrategy[Array]:
    return st.tuples(*[target] * rows).map(lambda drawn: floats(drawn).reshape(rows, -1))


def _mixtures(criterion: Criterion, y: Array, drawn: Array) -> Array | None:
    """Sums for up to seven groups of the rows of ``y``, unless together they are pure.

    A zero in the first column of ``drawn`` drops a group, and one in its first row a row of ``y``.
    """
    counts = drawn[1:, 1:] * (drawn[1:, :1] > 0) * (drawn[:1, 1:] > 0)
    turn, scale = divmod(int(drawn[0, 0]), 3)
    counts[:2] = np.maximum(counts[:2], np.roll(np.eye(2, len(y)), turn + scale, axis=1))
    rows = row_sums(criterion, y)
    if not np.ptp(rows[counts.any(axis=0)], axis=0).any():
        return None
    return floats((1, 16, 2**-7)[scale] * counts[counts.any(axis=1)] @ rows)


def _proportions(counts: Array) -> Array:
    counts = np.where(counts.any(axis=1, keepdims=True), counts, np.eye(*counts.shape))
    return floats(counts / counts.sum(axis=1, keepdims=True))


def _criterion_case(criterion: Criterion, note: str, k: int | None, target: Any = None) -> Case:
    y = st.just(floats(np.eye(k))) if k else _matrices(target, 4)
    levels = st.builds(partial(_mixtures, criterion), y, arrays(COUNTS, 8, 1 + (k or 4)))
    tables = partial(datasets, min_rows=2, max_rows=12, max_columns=2, extreme=False)
    arguments: dict[str, st.SearchStrategy[Any]] = {
        "levels": levels.filter(lambda sums: sums is not None),
        "y": y,
        "shift": st.sampled_from([1.0, -0.5, -2.0, 8.0]),
        "data": tables(n_classes=k, targets=target, weights=("equal", "whole")),
    }
    if k:
        pair = st.shared(arrays(COUNTS, 2, k).map(_proportions))
        arguments |= {"p": pair.map(itemgetter(0)), "q": pair.map(itemgetter(1))}
    return Case(note, arguments)


def for_criterion(criterion: Criterion, n_classes: Classes, targets: Targets) -> list[Case]:
    case = partial(_criterion_case, criterion)
    if (classes := _class_numbers(n_classes)) or targets is not None:
        cases = [case("", k) for k in classes]
        return cases if targets is None else [*cases, case("", None, _target(targets))]
    classes, numbers = domain(criterion)
    return [case(f"It was tried on {k} classes. {_NARROW}", k) for k in classes] + [
        case(
            f"It was tried on numeric targets of sign ({', '.join(signs)}). {_NARROW}",
            None,
            st.tuples(*(st.sampled_from(_NUMBERS[sign]) for sign in signs)),
        )
        for signs in numbers
    ]


def _tables(rows: int, classifying: bool) -> list[Dataset]:
    """Even and uneven classes, with equal weights and with some of none."""
    X, make = {"x0": range(rows)}, classification if classifying else regression
    uneven = np.resize([0, 1, 0, 2, 0, 1], rows)
    weights = np.resize([1, 2, 1, 0.5, 0], rows)
    return [make(X, np.arange(rows) % 2), make(X, uneven), make(X, uneven, weights=weights)]


def _accepts(sampler: Sampler, data: Dataset) -> bool:
    with suppress(Exception):  # any error means "not for this table"
        sampler(data, 0)
        return True
    return False


def for_sampler(sampler: Sampler, data: Dataset | None) -> list[Case]:
    """The user's table, or else the first family of made-up ones that the sampler accepts."""
    seed = st.integers(0, 2**32 - 1)
    if data is not None:
        return [Case("", {"data": st.just(as_dataset(data)), "seed": seed}, data)]
    families = (
        [t for rows in sizes for t in _tables(rows, classifying) if _accepts(sampler, t)]
        for sizes in ((20, 120), (4,), (1200,))
        for classifying in (True, False)
    )
    tables = next(filter(None, families), _tables(4, True))
    note = "It was tried on a made-up table. If it is meant for one of your own, pass data=."
    return [Case(note, {"data": st.sampled_from(tables), "seed": seed})]


def for_boost_rule(n_classes: Classes, rows: int | None) -> list[Case]:
    classes = st.sampled_from(_class_numbers(n_classes, (2, 3, 10)))
    error = st.integers(1, 99).map(lambda n: n / 100) | st.sampled_from([1e-3, 1e-9, 1 - 1e-9])

    def case(size: int) -> Case:
        weights, marks = arrays([*range(1, 21), 1e4], size), arrays([0, 0, 1], size)
        arguments: dict[str, st.SearchStrategy[Any]] = {
            "weights": weights.map(lambda w: floats(w / w.sum())),
            "wrong": marks.map(lambda m: read_only([0, 1, *m[2:]], bool)),
        }
        return Case("", arguments | {"error": error, "n_classes": classes})

    return [case(size) for size in ((2, 3, 8) if rows is None else [checks.whole("rows", rows, 2)])]


def for_loss(loss: Loss, n_classes: Classes, targets: Targets) -> list[Case]:
    """Every class has a row, and some count is positive, so that a best baseline exists."""
    numeric = loss.link in ("identity", "log")
    if (n_classes if numeric else targets) is not None:
        raise ValueError(
            f"{loss!r} has the {loss.link} link, which is for {'numbers' if numeric else 'classes'}"
            f". Leave out {'n_classes' if numeric else 'targets'}=, or give the loss another link."
        )
    if numeric:
        rates = "positive" if loss.baseline is gamma.baseline else "not negative"
        default = _NUMBERS["any" if loss.link == "identity" else rates]
        target = _target(default if targets is None else targets)
        ys = [_matrices(target, rows) for rows in (2, 8)]
        ys = ys if loss.link == "identity" else [y.filter(lambda y: y.any(0).all()) for y in ys]
    else:
        first = int(loss.link != "softmax")
        classes = [2] if first else _class_numbers(n_classes, (2, 3, 4))
        ys = [st.just(floats(np.eye(k)[[*range(k), 0], first:])) for k in classes]
    note = f"It was tried on targets for the {loss.link} link. {_NARROW}"

    def case(y: st.SearchStrategy[Array]) -> Case:
        scores = y.flatmap(lambda y: arrays(_SCORES, *y.shape))
        weights = y.flatmap(lambda y: arrays(range(1, 10), len(y)))
        return Case(note, {"y": y, "scores": scores, "weights": weights})

    return [case(st.shared(y)) for y in ys]
