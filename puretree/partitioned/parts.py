"""The booster's ``Parts``, on Dask: unread partitions, then compact rows, then shards.

Rows never change, so they are the results of tasks, which Dask may spill, move or make again.
Shards do change, and are asked many times a second, so each worker keeps its own in one actor:
a call of an actor takes a sixth of the time of a task.
"""

import operator
import pickle
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import attrs
import numpy as np

from puretree._engine.loading import is_compiled
from puretree.boosting.parts import Local
from puretree.partitioned.tasks import (
    Task,
    computed,
    current_client,
    library,
    mapped,
    merged,
    release,
)
from puretree.threads import Threads, outcome, unless_failed

_TRIES = 4  # a call that has lost this many workers is probably what kills them
_ROUNDS_BETWEEN_LOOKS = 10


@attrs.define(eq=False)
class Unread:
    """Parts that exist only while a task works on them."""

    each: Callable[..., list[Task]]  # the tasks that call a function on them
    sizes: list[int]
    at_end: Callable[..., Any]  # is given each call that will free the cluster

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return computed(self.each(function, *arguments))

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return computed([merged(_sum, self.each(function, *arguments))])[0]

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if (client := current_client()) is None:
            return Local(self.ask(function, *arguments), Threads(-1))
        futures = client.compute(self.each(function, *arguments))
        stored = Stored(partial(_each, futures), self.sizes, self.at_end, client, futures)
        self.at_end(release, futures)
        stored.ask(type)  # waits for them, and raises any error
        return stored


def _each(futures: list[Any], function: Callable[..., Any], *arguments: Any) -> list[Task]:
    return mapped(lambda part: function(part, *arguments), futures)


def _sum(terms: list[Any]) -> Any:
    return reduce(operator.add, terms)


@attrs.define(eq=False)
class Stored(Unread):
    """Parts that never change, in the workers' memory."""

    client: Any
    futures: list[Any]

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "Shards":
        shards = Shards(self, _dumps((function, *arguments)))
        self.at_end(shards.close)
        return shards

    def shares(self) -> dict[str, list[int]]:
        """The parts for each worker: those that it holds, up to its threads' share of the rows."""
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        holders = self.client.who_has(self.futures)
        room = {
            worker: sum(self.sizes) * n / sum(threads.values()) for worker, n in threads.items()
        }
        shares: dict[str, list[int]] = {}
        for part, (future, size) in enumerate(zip(self.futures, self.sizes, strict=True)):
            at_hand = [worker for worker in holders[future.key] if room.get(worker, 0) > size / 2]
            worker = max(at_hand or room, key=room.__getitem__)
            room[worker] -= size
            shares.setdefault(worker, []).append(part)
        return shares


class _Keeper:
    """The actor that keeps one worker's shards. It returns errors, to tell them from Dask's."""

    def __init__(self, recipe: bytes, *rows: Any) -> None:
        self.shards = outcome(self._made, recipe, rows)

    def _made(self, recipe: bytes, rows: Any) -> Any:
        if not is_compiled("boosting", seconds=3600):
            raise ValueError(
                "Boosting on partitions needs the engine. Install numba on the workers."
            )
        threads = Threads(library("distributed").get_worker().state.nthreads)
        return Local(rows, threads).derive(*pickle.loads(recipe))

    def answer(self, calls: bytes) -> bytes:
        return _dumps(outcome(self._last_of, pickle.loads(calls)))

    def _last_of(self, calls: list[bytes]) -> Any:
        for method, *call in map(pickle.loads, calls):
            found = getattr(unless_failed(self.shards), method)(*call)
        return found


@attrs.define(eq=False)
class Shards:
    """Parts that change. When a worker is lost they are made again, and brought up to date.

    Between rounds a shard holds only its scores, which only ``Shard.add`` changes. So it needs
    only those calls and the ones since. An ``add`` has no answer, and travels with the next call.
    """

    rows: Stored
    recipe: bytes
    adds: list[bytes] = attrs.Factory(list)
    since: list[bytes] = attrs.Factory(list)
    heard: int = 0  # how many of the adds the shards have had
    order: list[int] = attrs.Factory(list)  # of the parts, from one worker to the next
    futures: list[Any] = attrs.Factory(list)
    keepers: list[Any] = attrs.Factory(list)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        found = _sum(self._answers(_dumps(("ask", function, *arguments))))
        return [found[i] for i in np.argsort(self.order)]

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        call = _dumps(("total", function, *arguments))
        if function.__name__ != "add":
            return _sum(self._answers(call))
        self.adds.append(call)
        self.since.clear()
        if len(self.adds) % _ROUNDS_BETWEEN_LOOKS == 0 and self._has_grown():
            self.close()
        return 0

    def close(self) -> None:
        self.rows.client.cancel(self.futures)  # to release them won't do, as actors hold copies
        self.futures = []
        self.keepers = []
        self.heard = 0

    def _has_grown(self) -> bool:
        """Whether enough workers have joined, or come back, to be worth sharing the rows again."""
        workers = min(len(self.rows.client.nthreads()), len(self.rows.futures))
        return workers > 1.2 * len(self.keepers)

    def _answers(self, call: bytes) -> list[Any]:
        for _ in range(_TRIES):
            unheard = [*self.adds[self.heard :], *([] if self.keepers else self.since), call]
            if not self.keepers:
                self._start()
            if answers := self._sent(pickle.dumps(unheard)):
                self.heard = len(self.adds)
                self.since.append(call)
                return [unless_failed(pickle.loads(answer)) for answer in answers]
            self.close()
        raise RuntimeError(
            f"{_TRIES} workers in a row were lost in one step of the fit, as when they run out of "
            "memory. Read their logs, and give the cluster more memory or more workers."
        )

    def _start(self) -> None:
        shares = self.rows.shares()
        self.order = _sum(list(shares.values()))
        for worker, parts in shares.items():
            rows = [self.rows.futures[part] for part in parts]
            how = {"actor": True, "pure": False, "workers": [worker], "allow_other_workers": True}
            self.futures.append(self.rows.client.submit(_Keeper, self.recipe, *rows, **how))
        self.keepers = self.rows.client.gather(self.futures, errors="skip")

    def _sent(self, calls: bytes) -> list[bytes] | None:
        """Each worker's answer, or ``None`` if one is lost."""
        replies: list[Any] = []
        while all(future.status == "finished" for future in self.futures):
            try:
                replies = replies or [keeper.answer(calls) for keeper in self.keepers]
                return [reply.result(timeout=1) for reply in replies]
            except TimeoutError:
                continue
            except (OSError, RuntimeError):
                break
        return None


def _dumps(value: object) -> bytes:
    """A pickle that reaches a worker even if it holds a lambda or a notebook's code."""
    pickled: bytes = library("cloudpickle").dumps(value)
    return pickled
