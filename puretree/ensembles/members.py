"""Growing members: one from its rows' weights, and many side by side.

Which worker grows a member never changes it.
"""

import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, Protocol, TypeAlias, TypeVar, cast, runtime_checkable

import numpy as np

from puretree import checks
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, rows_at, with_weights
from puretree.growth import Grower, grow
from puretree.interrupts import called_off, stop_if_called_off
from puretree.prediction.flat import base_models
from puretree.prediction.query import names_of
from puretree.records.derived import formulas_of
from puretree.records.ensemble import Member, Model, as_member, classes_of
from puretree.scoring import check_task
from puretree.threads import Threads, local_count, outcome, unless_failed
from puretree.values import Array

T = TypeVar("T")
Learner: TypeAlias = Callable[..., Member]  # (data, *, seed) -> model
MemberTask: TypeAlias = Callable[[int], Any]  # from a member's number to its result
Finished: TypeAlias = list[tuple[int, Any]]  # members' numbers and results

# Executors don't say how many workers they have, and each batch carries the data. This many keep
# workers busy and let a fit be called off part way, for a small multiple of the least transfer.
_BATCHES_PER_CORE = 8


@runtime_checkable
class DaskClient(Protocol):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, pure: bool) -> Any: ...
    def get_executor(self, *, pure: bool) -> Executor: ...


Workers: TypeAlias = int | Executor | DaskClient


def as_learner(learner: Learner, name: str = "learner") -> Learner:
    return checks.function(
        name, learner, "of (data, *, seed) that returns a model, as pt.grow does"
    )


def learn(learner: Learner, data: Dataset, seed: int) -> Member:
    """The learner's model, checked."""
    origin = f"The learner {checks.name_of(learner)!r} returned"
    model = as_member(learner(data, seed=seed), origin)
    classes = classes_of(model)
    if (classes is None) != (data.classes is None):
        raise ValueError(
            f"{origin} {model!r:.80} for {data!r}. Return a fitted model for that task; "
            "a classifier of your own needs a classes_ attribute."
        )
    if classes and not set(classes) <= set(data.classes or ()):
        raise ValueError(
            f"{origin} a model with classes {classes!r:.80}, but the data's are "
            f"{data.classes!r:.80}. Fit it to the labels in data.y."
        )
    if isinstance(model, Model):
        check_task(model, data)
    if formulas_of(data.features):
        for member in base_models(model):
            if not isinstance(member, Model) and not names_of(member):
                raise ValueError(
                    f"{origin} {member!r:.80}, which doesn't name its columns, so it can't be "
                    "given the derived ones. Fit it on pandas.DataFrame(data.X), or use data "
                    "without derived columns."
                )
    return model


class BoundLearner:
    """A learner on one data set, as a function of the rows' weights and a seed.

    The learner sees only the rows of positive weight. ``calls`` is how many fits to expect.
    """

    def __init__(self, learner: Learner, data: Dataset, calls: int) -> None:
        self.learner = as_learner(learner)
        self.data = data
        self.calls = calls
        self._confine = Confiner(data)
        self._grow: Grower | None = None
        # grow skips rows of no weight by itself, so it needs no copies and is set up only once.
        if learner is grow:
            learner = partial(grow)
        if isinstance(learner, partial) and learner.func is grow and not learner.args:
            options = {name: x for name, x in learner.keywords.items() if name != "seed"}
            self._grow = Grower(data, trees=calls, **options)

    def __call__(self, weights: Array, seed: int) -> Member:
        if self._grow is not None:
            return self._grow(weights, seed)
        sample = with_weights(self.data, weights)
        if not weights.all():
            sample = rows_at(sample, np.flatnonzero(weights))
        return self._confine(learn(self.learner, sample, seed))

    def __reduce__(self) -> tuple[type["BoundLearner"], tuple[Learner, Dataset, int]]:
        return BoundLearner, (
            self.learner,
            self.data,
            self.calls,
        )  # another process sets up for itself


def run_members(
    task: Callable[[int], T],
    members: range,
    workers: Workers,
    progress: checks.Progress,
    noun: str = "member",
) -> list[T]:
    """``task(i)`` for each member, in order. An error says which ``noun`` it came from."""
    with closing(_finishing(partial(_named, task, noun), members, workers)) as finishing:
        done = dict(next(finishing) for _ in checks.watched(range(len(members)), progress))
        done.update(finishing)  # a wrapper that stops early must not cost members
    return [done[i] for i in members]


def _named(task: Callable[[int], T], noun: str, i: int) -> T:
    """``task(i)``, with the member's number added to any error."""
    stop_if_called_off()
    try:
        return task(i)
    except Exception as error:
        if error.args == (str(error),):
            error.args = (f"In {noun} {i}: {error}",)
        else:
            error.add_note(f"In {noun} {i}.")
        raise


def _finishing(
    task: MemberTask, members: range, workers: Workers
) -> Generator[tuple[int, Any], None, None]:
    """Each member's number and result, as it finishes. Closing it calls off the rest.

    The jobs are handled by a thread of their own, where Ctrl-C can't leave their locks taken.
    """
    is_pool = isinstance(workers, Executor | DaskClient)
    if not is_pool and min(local_count(workers), len(members)) == 1:
        yield from ((i, task(i)) for i in members)
        return
    ended: SimpleQueue[Finished | bytes | BaseException] = SimpleQueue()
    over: SimpleQueue[None] = SimpleQueue()
    stop = Event()

    def on_threads() -> None:
        called_off.set(stop)
        with closing(Threads(cast(int, workers))) as threads:
            threads.map(lambda i: ended.put(outcome(_run, task, [i])), members)

    def on_executor() -> None:
        with ExitStack() as cleanup:
            jobs = []
            for job in _submitted(task, members, workers, stop, cleanup):
                cleanup.callback(job.cancel)
                jobs.append(job)
                if stop.is_set():
                    return
            for job in jobs:
                job.add_done_callback(lambda job: ended.put(outcome(_result, job)))
            over.get()

    def hand_out() -> None:
        try:
            if is_pool:
                on_executor()
            else:  # not a daemon, so that Python doesn't exit while a kernel runs
                Thread(target=copy_context().run, args=[on_threads], daemon=False).start()
        except BaseException as error:
            ended.put(error)

    try:
        Thread(target=copy_context().run, args=[hand_out], daemon=True).start()
        waiting = len(members)
        while waiting:
            stop_if_called_off()
            with suppress(Empty):  # short waits leave room for Ctrl-C on every platform
                found = unless_failed(ended.get(timeout=0.1))
                finished = pickle.loads(found) if isinstance(found, bytes) else found
                waiting -= len(finished)
                yield from finished
    finally:
        stop.set()
        over.put(None)


def _submitted(
    task: MemberTask, members: range, workers: Any, stop: Event, cleanup: ExitStack
) -> Iterator[Future[Any]]:
    """Jobs on an executor or a Dask client that between them run every member."""
    if isinstance(workers, ThreadPoolExecutor):
        context = copy_context()
        context.run(called_off.set, stop)
        yield from (workers.submit(context.copy().run, _run, task, [i]) for i in members)
        return
    pickled = _dumps(task)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # Dask's, of the data
        if isinstance(workers, Executor):
            count = min(_BATCHES_PER_CORE * local_count(-1), len(members))
            yield from (
                workers.submit(_run_pickled, pickled, members[i::count]) for i in range(count)
            )
        else:
            # The data goes as one job's result, which Dask can make again, unlike scattered data.
            shared = workers.submit(pickle.loads, pickled, pure=False)
            cleanup.callback(shared.cancel)
            executor = workers.get_executor(pure=False)
            yield from (executor.submit(_run, shared, [i]) for i in members)


def _result(job: Future[T]) -> T:
    if job.cancelled():
        raise CancelledError("The executor cancelled members that the fit was waiting for.")
    return job.result()


def _run(task: MemberTask, members: Iterable[int]) -> Finished:
    return [(i, task(i)) for i in members]


def _run_pickled(task: bytes, members: range) -> bytes:
    return _dumps(_run(pickle.loads(task), members))


def _dumps(value: object) -> bytes:
    """A pickle that reaches another process even if it holds a lambda or a notebook's code."""
    pickled: bytes = checks.optional("cloudpickle", "parallel").dumps(value)
    return pickled
