"""Lazy calls, on the current Dask client or else on Dask's local scheduler."""

import contextlib
import operator
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from puretree import checks

Task: TypeAlias = Any  # a dask.delayed call


def library(name: str) -> Any:
    """A module that comes with Dask, imported only once there is a Dask frame."""
    return checks.optional(name, "dask")


def lazy(function: Callable[..., Any], *arguments: Any) -> Any:
    """A task for a call. Dask searches ``arguments`` for tasks, so bind others with ``partial``."""
    return library("dask").delayed(function)(*arguments)


def mapped(function: Callable[..., Any], *lists: Iterable[Any]) -> list[Task]:
    return [lazy(function, *arguments) for arguments in zip(*lists, strict=True)]


def merged(merge: Callable[[list[Any]], Any], tasks: Sequence[Task]) -> Task:
    """The tasks' results merged in order, two at a time so that few are held."""
    while len(tasks) > 1:
        tasks = [lazy(merge, tasks[i : i + 2]) for i in range(0, len(tasks), 2)]
    return tasks[0]


def regrouped(split: Callable[..., Sequence[Any]], count: int, *lists: Iterable[Any]) -> list[Task]:
    """A shuffle. ``split`` cuts each partition in ``count`` pieces; a group lists one from each.

    The pieces are one layer of the graph, since Dask's time grows with the square of the layers.
    """
    cuts = mapped(split, *lists)
    name = f"regrouped-{uuid.uuid4().hex}"
    layer: dict[Any, Any] = {}
    for j in range(count):
        pieces = {(name, j, i): (operator.getitem, cut.key, j) for i, cut in enumerate(cuts)}
        layer.update(pieces)
        layer[name, j] = list(pieces)
    graph = library("dask.highlevelgraph").HighLevelGraph.from_collections(name, layer, cuts)
    return [library("dask.delayed").Delayed((name, j), graph, layer=name) for j in range(count)]


def is_client(workers: object) -> bool:
    return hasattr(workers, "as_current")


def on_client(workers: Any) -> contextlib.AbstractContextManager[Any]:
    """Make ``workers`` the current client, if it is one."""
    return workers.as_current() if is_client(workers) else contextlib.nullcontext()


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
        if progress:
            for _, future in zip(steps, library("distributed").as_completed(futures), strict=False):
                future.result()
        return list(client.gather(futures))
    finally:
        release(futures)


def release(futures: list[Any]) -> None:
    for future in futures:
        future.release()
