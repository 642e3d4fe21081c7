"""A table in parts. Boosting only asks them for sums, so it needn't know where they are."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from puretree.data.dataset import Dataset, as_dataset
from puretree.threads import ONE_THREAD, Threads

T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")


class Parts(Protocol[T_co]):
    """Each method calls ``function(part, *arguments)`` on every part."""

    def ask(self, function: Callable[..., R], *arguments: Any) -> list[R]:
        """The answers, in order."""

    def total(self, function: Callable[..., R], *arguments: Any) -> R:
        """The sum of the answers, in any order."""

    def derive(self, function: Callable[..., R], *arguments: Any) -> "Parts[R]":
        """The answers as new parts, which stay where these are."""


class Local(Generic[T_co]):
    """Parts in this process."""

    def __init__(self, parts: Sequence[T_co], threads: Threads = ONE_THREAD) -> None:
        self.parts, self.threads = parts, threads

    def ask(self, function: Callable[..., R], *arguments: Any) -> list[R]:
        if self.threads.count == 1:
            return [function(part, *arguments) for part in self.parts]
        return self.threads.map(lambda i: function(self.parts[i], *arguments), len(self.parts))

    def total(self, function: Callable[..., R], *arguments: Any) -> R:
        if len(self.parts) == 1:
            return function(self.parts[0], *arguments)
        return reduce(operator.add, self.ask(function, *arguments))

    def derive(self, function: Callable[..., R], *arguments: Any) -> Parts[R]:
        return Local(self.ask(function, *arguments), self.threads)


def is_partitioned(data: Dataset | None) -> bool:
    return hasattr(data, "parts")


def parts_of(data: Dataset, name: str = "data") -> Parts[Dataset]:
    """A partitioned data set's own parts, or any other as one part."""
    return getattr(data, "parts", None) or Local([as_dataset(data, name)])
