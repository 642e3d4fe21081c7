"""The shards of a table on Dask: partitions that are unread, then stored, and then in actors.

Stored shards never change, so they are the results of tasks, which Dask may spill, move or make
again. Mutable shards are called many times a second, so each worker keeps its own in one actor: a
call of an actor takes a sixth of the time of a task.
"""

import contextlib
import functools
import operator
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from puretree._engine.loading import needs_engine
from puretree.data.dataset import Dataset, as_dataset
from puretree.partitioned.dataset import PartitionedDataset
from puretree.partitioned.tasks import (
    Task,
    computed,
    current_client,
    is_client,
    library,
    mapped,
    merged,
    on_client,
    release,
)
from puretree.shards import Combine, LocalShards, MutableShards, Shards
from puretree.threads import Threads, outcome, unless_failed

_TRIES = 4  # a call that has lost this many workers is probably what kills them
_COMMITS_BETWEEN_LOOKS = 10  # for workers that have joined
_WORTH_SHARING_AGAIN = 1.2  # times as many workers as have shards


def shards_of(data: Dataset, name: str = "data") -> Shards[Dataset]:
    """A partitioned data set's own partitions, or any other data set as one shard."""
    if not isinstance(data, PartitionedDataset):
        return LocalShards([as_dataset(data, name)])
    partitions = data.partitions.weighted()
    return TaskShards(partitions.each, partitions.sizes)


@contextlib.contextmanager
def threads_or_client(workers: Any, data: Dataset) -> Iterator[Threads]:
    """The threads that ``workers`` asks for. A Dask client becomes the current one instead."""
    if is_client(workers) and not isinstance(data, PartitionedDataset):
        raise TypeError(
            "workers is a Dask client, but the rows are all on this machine. Pass a number of "
            "threads, which is faster here, or make the data set from a Dask frame."
        )
    threads = Threads(1 if is_client(workers) else workers)
    with on_client(workers), contextlib.closing(threads):
        yield threads


class TaskShards:
    """``Shards`` that tasks work on. Without ``futures`` they are read afresh for each task."""

    def __init__(
        self,
        tasks_for: Callable[..., list[Task]],  # the tasks that call a function on each shard
        sizes: list[int],
        futures: list[Any] | None = None,
    ) -> None:
        self._tasks_for = tasks_for
        self.sizes = sizes
        self.futures = futures or []
        self.client = current_client()
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(release, self.futures)

    def reduce(
        self, function: Callable[..., Any], *arguments: Any, combine: Combine = operator.add
    ) -> Any:
        tasks = self._tasks_for(function, *arguments)
        [answer] = computed([merged(partial(functools.reduce, combine), tasks)])
        return answer

    def map(self, function: Callable[..., Any], *arguments: Any) -> Shards[Any]:
        tasks = self._tasks_for(function, *arguments)
        if self.client is None:
            return LocalShards(computed(tasks), Threads(-1))
        futures = self.client.compute(tasks)
        stored = TaskShards(partial(_tasks_on, futures), self.sizes, futures)
        self._cleanup.enter_context(stored)
        stored.reduce(len)  # which waits for them, and raises any error
        return stored

    def map_to_mutable(self, function: Callable[..., Any], *arguments: Any) -> MutableShards[Any]:
        actors = ActorShards(self, _dumps((function, *arguments)))
        self._cleanup.callback(actors.close)
        return actors

    def by_worker(self) -> dict[str, list[Any]]:
        """Each worker's futures: those that it holds, up to its threads' share of the rows."""
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        holders = self.client.who_has(self.futures)
        rows_a_thread = sum(self.sizes) / sum(threads.values())
        room = {worker: rows_a_thread * count for worker, count in threads.items()}
        assigned: dict[str, list[Any]] = {}
        for future, size in zip(self.futures, self.sizes, strict=True):
            with_room = [worker for worker in holders[future.key] if room.get(worker, 0) > size / 2]
            worker = max(with_room or room, key=room.__getitem__)
            room[worker] -= size
            assigned.setdefault(worker, []).append(future)
        return assigned

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Nothing then stays on the cluster, even while someone holds an error's traceback."""
        self._cleanup.close()


def _tasks_on(futures: list[Any], function: Callable[..., Any], *arguments: Any) -> list[Task]:
    return mapped(lambda shard: function(shard, *arguments), futures)


class ActorShards:
    """``MutableShards`` in an actor on each worker.

    When a worker is lost, the shards are made again from the stored ones. They are brought up to
    date by replaying a log: every commit, and the reductions since the last. A commit has no
    answer, so it waits to travel with the next reduction.
    """

    def __init__(self, stored: TaskShards, constructor: bytes) -> None:
        self._stored = stored
        self._constructor = constructor
        self._commits: list[bytes] = []
        self._since_commit: list[bytes] = []
        self._commits_sent = 0
        self._futures: list[Any] = []
        self._actors: list[Any] = []

    def reduce(
        self, function: Callable[..., Any], *arguments: Any, combine: Combine = operator.add
    ) -> Any:
        call = _dumps(("reduce", (function, *arguments), {"combine": combine}))
        for _ in range(_TRIES):
            calls = self._commits[self._commits_sent :]
            if not self._actors:
                self._start()
                calls += self._since_commit
            answers = self._send(pickle.dumps([*calls, call]))
            if answers:
                self._commits_sent = len(self._commits)
                self._since_commit.append(call)
                return functools.reduce(combine, map(unless_failed, map(pickle.loads, answers)))
            self.close()
        raise RuntimeError(
            f"{_TRIES} workers in a row were lost in one step of the fit, as when they run out of "
            "memory. Read their logs, and give the cluster more memory or more workers."
        )

    def commit(self, function: Callable[..., None], *arguments: Any) -> None:
        self._commits.append(_dumps(("commit", (function, *arguments), {})))
        self._since_commit.clear()
        if len(self._commits) % _COMMITS_BETWEEN_LOOKS == 0 and self._cluster_has_grown():
            self.close()

    def close(self) -> None:
        """End the actors. A further call would start new ones."""
        self._stored.client.cancel(self._futures)  # to release them won't do, as actors hold copies
        self._futures = []
        self._actors = []
        self._commits_sent = 0

    def _cluster_has_grown(self) -> bool:
        useful_workers = min(len(self._stored.client.nthreads()), len(self._stored.futures))
        return useful_workers > _WORTH_SHARING_AGAIN * len(self._actors)

    def _start(self) -> None:
        client = self._stored.client
        for worker, shards in self._stored.by_worker().items():
            future = client.submit(
                _ShardActor,
                self._constructor,
                *shards,
                actor=True,
                pure=False,
                workers=[worker],
                allow_other_workers=True,
            )
            self._futures.append(future)
        self._actors = client.gather(self._futures, errors="skip")

    def _send(self, calls: bytes) -> list[bytes] | None:
        """One trip to the workers. Returns each one's answer, or ``None`` if one is lost."""
        replies: list[Any] = []
        while all(future.status == "finished" for future in self._futures):
            try:
                if not replies:
                    replies = [actor.answer(calls) for actor in self._actors]
                return [reply.result(timeout=1) for reply in replies]
            except TimeoutError:
                continue
            except (OSError, RuntimeError):
                break
        return None


class _ShardActor:
    """Keeps one worker's shards. It returns errors, so that they can be told from Dask's own."""

    def __init__(self, constructor: bytes, *stored: Any) -> None:
        self._shards = outcome(self._make_shards, constructor, stored)

    def _make_shards(self, constructor: bytes, stored: Any) -> Any:
        needs_engine("boosting", "Boosting on partitions", "Install numba on the workers.")
        threads = Threads(library("distributed").get_worker().state.nthreads)
        return LocalShards(stored, threads).map(*pickle.loads(constructor))

    def answer(self, calls: bytes) -> bytes:
        """Make the calls in turn, and return the last one's answer."""
        return _dumps(outcome(self._make_calls, pickle.loads(calls)))

    def _make_calls(self, calls: list[bytes]) -> Any:
        shards = unless_failed(self._shards)
        for method, arguments, options in map(pickle.loads, calls):
            answer = getattr(shards, method)(*arguments, **options)
        return answer


def _dumps(value: object) -> bytes:
    """A pickle that reaches a worker even if it holds a lambda or a notebook's code."""
    pickled: bytes = library("cloudpickle").dumps(value)
    return pickled
