"""How many threads ``workers=`` asks for, and the one pool in which they run.

Ctrl-C can land just after the calling thread takes the lock of a future or a condition, which then
stays taken. So that thread meets the others only at a ``SimpleQueue``, which has no such lock.
"""

import os
import weakref
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import cached_property, partial
from numbers import Integral
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def local_count(workers: Any) -> int:
    """How many local workers ``workers`` asks for; -1 is one for each core."""
    remedy = "Pass 1 or more, or -1 for all cores."
    if isinstance(workers, bool) or not isinstance(workers, Integral):
        raise TypeError(f"workers={workers!r} is not a number of workers. {remedy}")
    count = int(workers)
    if count < 1 and count != -1:
        raise ValueError(f"workers={workers!r} is out of range. {remedy}")
    if count > 0:
        return count
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


class Threads:
    """The calling thread and as many more as make ``workers``.

    They end when this is closed or dropped. An error's traceback can keep it from being dropped.
    """

    def __init__(self, workers: int) -> None:
        self.count = local_count(workers)
        self._endings: list[Callable[[], object]] = []

    def close(self) -> None:
        for end_one_thread in self._endings:
            end_one_thread()

    @cached_property
    def _jobs(self) -> SimpleQueue[Any]:
        jobs: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self.count - 1):
            self._endings.append(weakref.finalize(self, jobs.put, None))
            Thread(target=_serve, args=[jobs], daemon=True).start()
        return jobs

    def map(self, function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
        """As the built-in ``map``. Each thread takes the next call that is waiting."""
        size = len(arguments[0])
        if self.count == 1 or size == 1:
            return list(map(function, *arguments))
        waiting = iter(range(size))
        found: dict[int, T] = {}

        def work() -> None:
            for i in waiting:
                found[i] = function(*[each[i] for each in arguments])

        replies: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(1, min(self.count, size))]
        try:
            for reply in replies:
                # The context carries ``interrupts.called_off`` to the other thread.
                self._jobs.put((partial(copy_context().run, work), reply))
            work()
            for reply in replies:
                unless_failed(reply.get())
        finally:
            list(waiting)  # so that after an error no more are begun
        return [found[i] for i in range(size)]


def _serve(jobs: SimpleQueue[Any]) -> None:
    for work, reply in iter(jobs.get, None):
        reply.put(outcome(work))
        del work, reply  # which may hold the Threads, whose end this thread waits for


def outcome(function: Callable[..., T], *arguments: Any) -> T | BaseException:
    """What a call returns or raises, to be handed to another thread."""
    try:
        return function(*arguments)
    except BaseException as error:
        return error


def unless_failed(found: T | BaseException) -> T:
    if isinstance(found, BaseException):
        raise found
    return found


ONE_THREAD = Threads(1)
