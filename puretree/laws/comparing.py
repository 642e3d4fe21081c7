"""What laws are written with: calling a part safely, and telling a fault from rounding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from puretree import seeds
from puretree.values import Array

_NUDGES = 8  # how many times the arguments are perturbed
_NUDGE_SIZE = 2.0**-44  # relative, so that it changes about the last 8 of a double's 52 bits


def require(holds: Any, complaint: str, **shown: Any) -> None:
    """Raise ``complaint``, filled in from the first row of a batch where ``holds`` is false."""
    holds = np.asarray(holds)
    if holds.all():
        return
    values = {name: np.asarray(x) for name, x in shown.items()}
    if holds.ndim:
        row = int(holds.reshape(len(holds), -1).all(axis=1).argmin())
        values = {name: np.asarray(x[row]) if x.ndim else x for name, x in values.items()}
    raise AssertionError(complaint.format(**{name: x.tolist() for name, x in values.items()}))


def _copies(arguments: tuple[Any, ...]) -> list[Any]:
    return [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]


def call(function: Callable[..., Any], *arguments: Any) -> Array:
    """The answer as floats. It is given copies, so that one fault doesn't break other laws too."""
    with np.errstate(all="ignore"):
        return np.array(function(*_copies(arguments)), dtype=float)


def close(a: Array, b: Array, slack: Any) -> Any:
    """Whether two answers agree. NaN agrees with NaN: finiteness is a law of its own."""
    return np.isclose(a, b, rtol=0, atol=slack, equal_nan=True)


def rounding(function: Callable[..., Any], *batches: Array) -> float:
    """How far answers on these batches may be off through rounding alone.

    It is measured by nudging the arguments' last bits, since a formula's units are unknown and an
    answer near zero may be the difference of large terms.
    """
    answer = call(function, *batches)
    tiled = np.tile(batches, (1, _NUDGES, 1))
    noise = seeds.uniform(0, tiled.size).reshape(tiled.shape) - 0.5
    nudged = tiled * (1 + _NUDGE_SIZE * noise)
    try:
        with np.errstate(all="ignore"):
            moved = call(function, *nudged).reshape(_NUDGES, *answer.shape) - answer
    except ValueError:  # the part refuses inexact arguments, or doesn't answer by the row
        moved = np.zeros(1)
    return 1e-9 * _largest(answer) + 64 * _largest(moved)


def _largest(values: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def require_unchanged(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    given = _copies(arguments)
    with np.errstate(all="ignore"):
        function(*given)
    for before, after in zip(arguments, given, strict=True):
        require(before == after, name + " changed its argument {a} to {b}", a=before, b=after)


def require_repeatable(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    first = call(function, *arguments)
    second = call(function, *arguments)
    require(close(first, second, 0), name + " gave {a} and then {b}", a=first, b=second)
