"""Recursion without the interpreter's stack."""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Recursion: TypeAlias = Generator[Any, Any, T]


def run(call: Recursion[T]) -> T:
    """Evaluate a recursive function that writes each call to itself as ``yield f(...)``.

    >>> def total(n):
    ...     return n + (yield total(n - 1)) if n else 0
    >>> run(total(100_000))
    5000050000
    """
    stack = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result  # type: ignore[no-any-return]
