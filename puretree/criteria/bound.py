"""Formulas with their parameters filled in, for criteria and losses that are values."""

from collections.abc import Callable
from typing import Any

import attrs

from puretree.values import Array


@attrs.frozen
class Bound:
    """``func`` with its first arguments given. Unlike a ``partial``, it compares by value."""

    func: Callable[..., Array]
    args: tuple[Any, ...]

    def __call__(self, *arrays: Array) -> Array:
        return self.func(*self.args, *arrays)


def bind(func: Callable[..., Array], *args: Any) -> Bound:
    return Bound(func, args)


def refuse_stale(function: object, current: Bound, maker: str) -> None:
    """Refuse a function bound to other options than its record's, as ``attrs.evolve`` leaves it."""
    if isinstance(function, Bound) and function.func is current.func and function != current:
        raise ValueError(
            f"The criterion's options are now {current.args!r:.80}, but its functions were made "
            f"for {function.args!r:.80}. Make a new one with {maker}."
        )


def unpickles_as(func: Callable[..., Array], *later_args: Any) -> type[Bound]:
    """A stand-in for a class that pickles of release 0.1 name, whose fields ``func`` now takes."""

    class Released(Bound):
        __slots__ = ()

        def __setstate__(self, fields: dict[str, Any]) -> None:
            object.__setattr__(self, "__class__", Bound)
            Bound.__init__(self, func, (*fields.values(), *later_args))

    return Released
