"""How many threads ``workers=`` asks for, and sharing one job's parts among them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")


def local_count(workers: Any) -> int:
    """How many local workers ``workers`` asks for; -1 is one for each core."""
    remedy = "Pass 1 or more, or -1 for all cores."
    if isinstance(workers, bool) or not isinstance(workers, Integral):
        raise TypeError(f"workers={workers!r} is not a number of workers. {remedy}")
    if (count := int(workers)) < 1 and count != -1:
        raise ValueError(f"workers={workers!r} is out of range. {remedy}")
    if count > 0:
        return count
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


class Threads:
    """The calling thread and as many more as make ``workers``. They end when this is dropped."""

    def __init__(self, workers: int) -> None:
        self.count = local_count(workers)
        self._pool = ThreadPoolExecutor(self.count - 1) if self.count > 1 else None

    def map(self, task: Callable[[int], T], parts: int) -> list[T]:
        """``task(0), ..., task(parts - 1)``."""
        if self._pool is None:
            return [task(part) for part in range(parts)]
        others = self._pool.map(task, range(1, parts))
        return [task(0), *others]


ONE_THREAD = Threads(1)
