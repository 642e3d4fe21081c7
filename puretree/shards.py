"""A table in shards. A learner only maps and reduces over them, wherever they are."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

from puretree.threads import ONE_THREAD, Threads

T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")
Combine: TypeAlias = Callable[[Any, Any], Any]


class Shards(Protocol[T_co]):
    """Shards that never change. Each method calls ``function(shard, *arguments)`` on every one.

    Leaving a ``with`` block frees them, and all that was made from them.
    """

    def reduce(
        self, function: Callable[..., R], *arguments: Any, combine: Combine = operator.add
    ) -> R:
        """The answers combined, in no fixed order."""

    def map(self, function: Callable[..., R], *arguments: Any) -> "Shards[R]":
        """The answers as new shards, which stay where these are."""

    def map_to_mutable(self, function: Callable[..., R], *arguments: Any) -> "MutableShards[R]":
        """The same, for answers that will change from round to round."""

    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...


class MutableShards(Protocol[T_co]):
    """Shards that change. One that is lost is made again by repeating the calls that it has had."""

    def reduce(
        self, function: Callable[..., R], *arguments: Any, combine: Combine = operator.add
    ) -> R:
        """The answers combined. What the call leaves in a shard is needed only until a commit."""

    def commit(self, function: Callable[..., None], *arguments: Any) -> None:
        """Change each shard for good."""


class LocalShards(Generic[T_co]):
    """Shards in this process, which serve as either kind."""

    def __init__(self, shards: Sequence[T_co], threads: Threads = ONE_THREAD) -> None:
        self.shards = shards
        self._threads = threads

    def reduce(
        self, function: Callable[..., R], *arguments: Any, combine: Combine = operator.add
    ) -> R:
        if len(self.shards) == 1:
            return function(self.shards[0], *arguments)
        return functools.reduce(combine, self._answers(function, arguments))

    def commit(self, function: Callable[..., None], *arguments: Any) -> None:
        self.reduce(function, *arguments, combine=lambda _, __: None)

    def map(self, function: Callable[..., R], *arguments: Any) -> "Shards[R]":
        return LocalShards(self._answers(function, arguments), self._threads)

    def map_to_mutable(self, function: Callable[..., R], *arguments: Any) -> "MutableShards[R]":
        return LocalShards(self._answers(function, arguments), self._threads)

    def _answers(self, function: Callable[..., R], arguments: tuple[Any, ...]) -> list[R]:
        return self._threads.map(lambda shard: function(shard, *arguments), self.shards)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """There is nothing to free but memory."""


def only_shard(shards: Shards[R]) -> R | None:
    """The whole table, if it is one shard in this process."""
    if isinstance(shards, LocalShards) and len(shards.shards) == 1:
        whole: R = shards.shards[0]
        return whole
    return None
