"""Lazy calls, on the current Dask client or else on Dask's local scheduler."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from puretree import checks

Task: TypeAlias = Any  # a dask.delayed call

_FAN_IN = 8


def library(name: str) -> Any:
    """A module that comes with Dask, imported only once there is a Dask frame."""
    return checks.optional(name, "dask")


def lazy(function: Callable[..., Any], *arguments: Any, outputs: int | None = None) -> Any:
    """A task for a call. Dask searches ``arguments`` for tasks, so bind others with ``partial``."""
    return library("dask").delayed(function, nout=outputs)(*arguments)


def mapped(function: Callable[..., Any], *lists: Iterable[Any]) -> list[Task]:
    return [lazy(function, *arguments) for arguments in zip(*lists, strict=True)]


def merged(merge: Callable[[list[Any]], Any], tasks: Sequence[Task]) -> Task:
    """The tasks' results merged in order, a few at a time."""
    while len(tasks) > 1:
        tasks = [lazy(merge, tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def regrouped(
    split: Callable[..., Sequence[Any]], count: int, *lists: Iterable[Any]
) -> list[list[Task]]:
    """A shuffle. ``split`` cuts each partition in ``count`` pieces; a group has one from each."""
    pieces = [lazy(split, *each, outputs=count) for each in zip(*lists, strict=True)]
    return [list(group) for group in zip(*pieces, strict=True)]


def current_client() -> Any:
    try:
        return library("distributed").Client.current()
    except ValueError:
        return None


def computed(tasks: Sequence[Task], progress: checks.Progress = None) -> list[Any]:
    """The tasks' results. However this ends, nothing of them stays on the cluster."""
    steps = checks.watched(range(len(tasks)), progress)
    if (client := current_client()) is None:
        results = library("dask").compute(*tasks)
        list(steps)
        return list(results)
    futures = client.compute(list(tasks))
    try:
        finishing = library("distributed").as_completed(futures)
        for _ in steps if progress else ():
            next(finishing).result()
        return list(client.gather(futures))
    finally:
        client.cancel(futures)
