"""Checks of options, shared so that every function refuses a bad one in the same words."""

import importlib
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Progress: TypeAlias = Callable[[Any], Iterable[Any]] | None

FLOAT_BITS = 1023  # a longer integer may overflow float64


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """``value`` as an int from ``least`` to ``most``."""
    wanted = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} is not a whole number. Pass an int {wanted}.")
    if not least <= int(value) <= most:
        raise ValueError(f"{name}={value!r} is out of range. Pass an int {wanted}.")
    return int(value)


def real(name: str, value: Any, low: float, high: float = math.inf, *, ends: str = "[)") -> float:
    """``value`` as a float between ``low`` and ``high``; a square bracket includes that end."""
    wanted = f"Pass a number in {ends[0]}{low:g}, {high:g}{ends[1]}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name}={value!r} is not a number. {wanted}")
    overflows = isinstance(value, int) and value.bit_length() > FLOAT_BITS
    x = math.nan if overflows else float(value)
    at_closed_end = (x == low and ends[0] == "[") or (x == high and ends[1] == "]")
    if not (low < x < high or at_closed_end):
        raise ValueError(f"{name}={value!r} is out of range. {wanted}")
    return x


def one_of(name: str, value: T, choices: Collection[T]) -> T:
    """``value``, if it is among ``choices``."""
    for choice in choices:
        if type(value) is type(choice) and value == choice:
            return value
    listed = ", ".join(map(repr, choices))
    raise ValueError(f"{name}={value!r} is not known. Pass one of {listed}.")


def instance(name: str, value: Any, kind: type[T], remedy: str) -> T:
    """``value``, if it is a ``kind``."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is a {type(value).__name__}, not a {kind.__name__}. {remedy}")
    return value


def function(name: str, value: T, shape: str) -> T:
    """``value``, if it can be called; ``shape`` tells the user how it would be."""
    if not callable(value):
        raise TypeError(f"{name}={value!r} is not a function. Pass a function {shape}.")
    return value


def name_of(given: object) -> str:
    """What to call a user's function in a message or a model."""
    unwrapped = getattr(given, "func", given)  # a partial goes by the name of its function
    return str(getattr(unwrapped, "__name__", type(unwrapped).__name__))


def watched(steps: Iterable[int], progress: Progress) -> Iterable[int]:
    """``steps``, through the user's wrapper if there is one."""
    if progress is None:
        return steps
    return function("progress", progress, "that wraps an iterable, such as tqdm")(steps)


def optional(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say which extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with puretree's {extra!r} extra. "
            f'In a clone of puretree, run: pip install ".[{extra}]"',
            name=module,
        ) from error
