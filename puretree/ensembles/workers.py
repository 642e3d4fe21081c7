"""Growing members side by side. Which worker grows a member never changes it."""

import os
import pickle
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from typing import Any, TypeAlias, TypeVar

from puretree import checks
from puretree.kernels.choice import releases_the_gil

T = TypeVar("T")
Workers: TypeAlias = int | Executor

_installed: list[Callable[[int], Any]] = []  # only ever filled inside a worker process


def local_count(workers: Any) -> int:
    """How many local workers ``workers`` asks for; -1 is one for each core."""
    if workers == -1:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if isinstance(workers, int) and workers < 1:
        raise ValueError(
            f"workers={workers!r} is out of range. Pass 1 or more, or -1 for all cores."
        )
    return checks.whole("workers", workers, 1)


def run_members(
    task: Callable[[int], T], members: range, workers: Workers, progress: checks.Progress
) -> list[T]:
    """``task(i)`` for each member, in order."""
    with closing(_finishing(task, members, workers)) as finishing:
        done = dict(next(finishing) for _ in checks.watched(range(len(members)), progress))
    return [done[i] for i in members]


def _finishing(task: Callable[[int], T], members: range, workers: Any) -> Any:
    """Each member's number and result, as it finishes."""
    workers = workers.get_executor(pure=False) if hasattr(workers, "get_executor") else workers
    count = _width(workers) if isinstance(workers, Executor) else local_count(workers)
    count, chunks = min(count, len(members)), [[i] for i in members]
    if count == 1 and not isinstance(workers, Executor):
        yield from ((i, _named(task, i)) for i in members)
        return
    with ExitStack() as cleanup:
        if isinstance(workers, ThreadPoolExecutor):
            pool: Executor = workers
        elif isinstance(workers, Executor):
            # An executor sends the data with every task, so each worker gets just one.
            pool, task = workers, _Portable(task)
            chunks = [list(members[first::count]) for first in range(count)]
        elif releases_the_gil():
            pool = ThreadPoolExecutor(count)
            cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
        else:
            loky = checks.optional("joblib.externals.loky", "parallel")
            pool = loky.ProcessPoolExecutor(
                count, initializer=_install, initargs=(_Portable(task),)
            )
            cleanup.callback(pool.shutdown, kill_workers=True)
            task = _run_installed
        futures: list[Future[list[tuple[int, T]]]] = []
        if isinstance(workers, Executor):
            cleanup.callback(lambda: [future.cancel() for future in futures])
        futures += (pool.submit(_run_chunk, task, chunk) for chunk in chunks)
        for future in as_completed(futures):
            yield from future.result()


def _width(executor: Any) -> int:
    """How many tasks an executor runs at once. Executors have no public way to say."""
    if hasattr(executor, "_client"):
        return sum(executor._client.nthreads().values()) or local_count(-1)
    return getattr(executor, "_max_workers", None) or local_count(-1)


class _Portable:
    """A function that reaches another process even if it holds a lambda or a notebook's code."""

    def __init__(self, function: Callable[[int], Any]) -> None:
        self.function = function

    def __call__(self, i: int) -> Any:
        return self.function(i)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (checks.optional("cloudpickle", "parallel").dumps(self.function),)


def _install(task: Callable[[int], Any]) -> None:
    _installed.append(task)


def _run_installed(i: int) -> Any:
    return _installed[0](i)


def _run_chunk(task: Callable[[int], T], chunk: list[int]) -> list[tuple[int, T]]:
    return [(i, _named(task, i)) for i in chunk]


def _named(task: Callable[[int], T], i: int) -> T:
    """``task(i)``, with the member's number added to any error."""
    try:
        return task(i)
    except Exception as error:
        if error.args == (str(error),):
            error.args = (f"In member {i}: {error}",)
        else:
            error.add_note(f"In member {i}.")
        raise
