"""Running the parts of one kernel call side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class Threads:
    """The calling thread and ``count - 1`` more, which end when this is dropped."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count - 1) if count > 1 else None

    def map(self, task: Callable[[int], T], parts: int) -> list[T]:
        """``task(0), ..., task(parts - 1)``."""
        if self._pool is None:
            return [task(part) for part in range(parts)]
        others = self._pool.map(task, range(1, parts))
        return [task(0), *others]


ONE_THREAD = Threads(1)
