"""Growing members side by side. Which worker grows a member never changes it."""

import pickle
import signal
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

from puretree import checks
from puretree.kernels.choice import is_compiled, kernels_for
from puretree.threads import local_count

T = TypeVar("T")
Workers: TypeAlias = int | Executor
Task: TypeAlias = Callable[[int], Any]
Jobs: TypeAlias = list[Future[Any]]  # each gives (number, result) pairs, or a pickle of them

_installed: list[Callable[[], Task]] = []  # only ever filled inside a worker process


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


def _finishing(task: Task, members: range, workers: Any) -> Generator[tuple[int, Any], None, None]:
    """Each member's number and result, as it finishes. Closing it calls off the rest."""
    workers = workers.get_executor(pure=False) if hasattr(workers, "get_executor") else workers
    with ExitStack() as cleanup:
        if isinstance(workers, Executor):
            submit = _on_dask if hasattr(workers, "_client") else _on_executor
            jobs = submit(task, members, workers, cleanup)
        elif (count := min(local_count(workers), len(members))) > 1:
            jobs = _on_own_pool(task, members, count, cleanup)
        else:
            jobs = []
            yield from ((i, task(i)) for i in members)
        for job in as_completed(jobs):
            pairs = job.result()
            yield from pickle.loads(pairs) if isinstance(pairs, bytes) else pairs


def _on_own_pool(task: Task, members: range, count: int, cleanup: ExitStack) -> Jobs:
    """Threads for compiled kernels, and otherwise processes that get the data as they start."""
    if is_compiled(kernels_for("growing", 0)):
        threads = ThreadPoolExecutor(count)
        cleanup.callback(threads.shutdown, wait=False)
        return _on_executor(task, members, threads, cleanup)
    loky = checks.optional("joblib.externals.loky", "parallel")
    pool = loky.ProcessPoolExecutor(count, initializer=_install, initargs=(_dumps(task),))
    cleanup.callback(_kill, pool)
    return [pool.submit(_run, _run_installed, [i]) for i in members]


def _kill(pool: Any) -> None:
    with pool._work_ids.mutex:  # killed with jobs still waiting, loky's own thread would crash
        pool._work_ids.queue.clear()
    pool.shutdown(kill_workers=True)


def _on_executor(task: Task, members: range, executor: Executor, cleanup: ExitStack) -> Jobs:
    """A job for each member, or, where every job carries the data with it, for each worker."""
    jobs: Jobs = []
    cleanup.callback(lambda: [job.cancel() for job in jobs])  # Ctrl-C may come while submitting
    if isinstance(executor, ThreadPoolExecutor):
        jobs += (executor.submit(_run, task, [i]) for i in members)
    else:  # executors have no public way to say how many workers they have
        count = min(getattr(executor, "_max_workers", None) or local_count(-1), len(members))
        pickled = _dumps(task)
        jobs += (executor.submit(_run_pickled, pickled, members[i::count]) for i in range(count))
    return jobs


def _on_dask(task: Task, members: range, executor: Any, cleanup: ExitStack) -> Jobs:
    """The data goes as one job's result, which Dask can make again, unlike scattered data."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = executor._client.submit(pickle.loads, _dumps(task), pure=False)
    cleanup.callback(shared.cancel)  # and with it every job that needs it
    return [executor.submit(_run, shared, [i]) for i in members]


def _dumps(value: Any) -> bytes:
    """A pickle that reaches another process even if it holds a lambda or a notebook's code."""
    pickled: bytes = checks.optional("cloudpickle", "parallel").dumps(value)
    return pickled


def _install(task: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends its workers
    _installed.append(cache(partial(pickle.loads, task)))  # in a job, a failure reaches the user


def _run_installed(i: int) -> Any:
    return _installed[0]()(i)


def _run(task: Task, members: Sequence[int]) -> list[tuple[int, Any]]:
    return [(i, task(i)) for i in members]


def _run_pickled(task: bytes, members: Sequence[int]) -> bytes:
    return _dumps(_run(pickle.loads(task), members))


def _named(task: Callable[[int], T], noun: str, i: int) -> T:
    """``task(i)``, with the member's number added to any error."""
    try:
        return task(i)
    except Exception as error:
        if error.args == (str(error),):
            error.args = (f"In {noun} {i}: {error}",)
        else:
            error.add_note(f"In {noun} {i}.")
        raise
