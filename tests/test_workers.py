"""``workers=``: the same model from threads, processes, executors and a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import psutil
import pytest
from distributed import get_worker

import puretree as pt
from puretree.interrupts import stop_if_called_off
from puretree.threads import Threads, local_count
from tests.toys import dataset

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # as a notebook's code would be
DATA = dataset(60, classes=3)
PATIENCE = 120  # seconds that only a hang would use up


@pytest.fixture
def client(started):
    return started


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(params=["two", "threads", "processes", "client"])
def workers(request):
    return 2 if request.param == "two" else request.getfixturevalue(request.param)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def meet(folder, others):
    """Sign in, and wait until that many other workers have."""
    (folder / f"{os.getpid()}-{threading.get_ident()}").touch()
    wait_until(lambda: len(list(folder.iterdir())) > others)


class Luggage:
    """Notes each time that it is unpacked in another process."""

    def __init__(self, log, unpacked_in=None):
        self.log = log
        if unpacked_in not in (None, os.getpid()):
            with log.open("a") as file:
                file.write("unpacked\n")

    def __reduce__(self):
        return Luggage, (self.log, os.getpid())


def test_two_workers_share_the_work_get_the_data_sparingly_and_grow_the_same_model(
    workers, tmp_path
):
    (room := tmp_path / "room").mkdir()
    (log := tmp_path / "log").touch()
    luggage, counted = Luggage(log), []
    tree = partial(pt.grow, criterion=lambda p: 1 - (p**3).sum(axis=-1), max_features=2)

    def learner(data, *, seed, luggage=luggage):
        meet(room, others=1)
        return tree(data, seed=seed)

    def progress(steps):
        yield from steps
        counted.append(len(steps))

    model = pt.bag(DATA, learner=learner, size=11, first=2, workers=workers, progress=progress)
    assert model == pt.bag(DATA, learner=tree, size=11, first=2)
    assert counted == [11]
    batches = min(11, 8 * local_count(-1))
    sent = batches if isinstance(workers, ProcessPoolExecutor) else 3
    assert len(log.read_text().split()) <= sent


def test_a_worker_process_keeps_no_data_after_the_fit():
    held = "sum(type(x).__name__ == 'Dataset' for x in gc.get_objects())"
    check = f"import gc; gc.collect(); assert {held} == 0"
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        pt.bag(DATA, size=2, workers=pool)
        assert pool.submit(exec, check, {}).exception(PATIENCE) is None


def test_an_error_keeps_its_type_and_names_its_member(workers):
    unlucky = pt.bag(DATA, size=4).sampling.seeds[3]

    def sampler(data, seed):
        return pt.bootstrap(data, seed) if seed != unlucky else [-1] * len(data)

    with pytest.raises(ValueError, match=r"^In member 3: The sampler 'sampler' returned -1"):
        pt.bag(DATA, sampler=sampler, size=30, workers=workers)


def test_a_learner_that_cannot_be_unpacked_in_a_worker_says_why(processes):
    class Unloadable:
        def __reduce__(self):
            return __import__, ("only_on_this_side",)

    with pytest.raises(ModuleNotFoundError, match="only_on_this_side"):
        pt.bag(DATA, learner=partial(print, Unloadable()), workers=processes)


def test_an_error_with_no_plain_message_gets_a_note():
    with pytest.raises(KeyError) as caught:
        pt.bag(DATA, learner=lambda data, seed: data.X["absent"], first=7)
    assert (caught.value.args, caught.value.__notes__) == (("absent",), ["In member 7."])


def test_forests_stacks_and_measurements_do_not_depend_on_the_workers(processes):
    for fit in (
        partial(pt.random_forest, DATA, size=3),
        partial(pt.cross_validate, DATA, pt.grow, 2, metric=pt.metrics.auc),
        partial(pt.stack, DATA, [pt.grow, partial(pt.adaboost, rounds=2)], k=2),
        partial(
            pt.bias_variance,
            pt.grow,
            lambda seed: DATA,
            DATA,
            sets=2,
            sizes=[1],
            sampler=pt.bootstrap,
        ),
    ):
        assert fit(workers=processes) == fit()


def test_a_member_of_a_notebooks_own_class_comes_back_from_another_process(processes):
    class Heaviest:
        def __init__(self, data, *, seed):
            self.value = data.y[data.weights.argmax()]

        def predict(self, X):
            return np.full(len(X), self.value)

    data = dataset(20)
    here, there = (pt.bag(data, learner=Heaviest, size=3, workers=w) for w in (1, processes))
    assert pt.predict(there, data).tolist() == pt.predict(here, data).tolist()


@pytest.mark.parametrize("workers", [0, -2, 1.0, True, None, "all"])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises((ValueError, TypeError), match=r"^workers=.* -1 for all cores"):
        pt.bag(DATA, workers=workers)


def test_after_an_error_an_executor_is_left_open_with_the_rest_called_off():
    release, calls = threading.Event(), []

    def learner(data, *, seed):
        calls.append(seed)
        assert len(calls) > 1, "the first fails"
        release.wait(PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(AssertionError, match="the first fails"):
            pt.bag(DATA, learner=learner, workers=pool)
        release.set()
        assert pool.submit(len, calls).result() <= 2


def test_an_interrupt_while_members_are_handed_out_calls_off_those_that_were():
    jobs = []

    class Interrupted(ThreadPoolExecutor):
        def submit(self, *arguments):
            if len(jobs) == 3:
                raise KeyboardInterrupt
            jobs.append(Future())
            return jobs[-1]

    with pytest.raises(KeyboardInterrupt):
        pt.bag(DATA, workers=Interrupted())
    assert [job.cancelled() for job in jobs] == [True] * 3


def endless(data, *, seed, room):
    """A member that runs until it is called off, as the engine's loop would."""
    (room / str(seed)).touch()
    wait_until(stop_if_called_off)


def test_an_executor_that_cancels_its_jobs_stops_the_fit_and_the_running_members(tmp_path):
    pool = ThreadPoolExecutor(2)

    def shut_down():
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        pool.shutdown(cancel_futures=True)

    closer = threading.Thread(target=shut_down)
    closer.start()
    # Shutting down may also come while members are still being handed out.
    with pytest.raises((CancelledError, RuntimeError), match=r"cancelled|shutdown"):
        pt.bag(DATA, learner=partial(endless, room=tmp_path), size=4, workers=pool)
    closer.join(PATIENCE / 2)
    assert not closer.is_alive() and len(list(tmp_path.iterdir())) == 2


def test_a_process_pool_that_cancels_its_jobs_stops_the_fit():
    pool = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))

    def learner(data, *, seed):
        time.sleep(0.1)
        return pt.grow(data, max_depth=0)

    def progress(steps):
        yield 0
        pool.shutdown(cancel_futures=True)
        yield from steps[1:]

    with pytest.raises(CancelledError, match="The executor cancelled"):
        pt.bag(DATA, learner=learner, size=8, workers=pool, progress=progress)


def test_threads_work_inside_a_daemonic_process(client):
    forest = partial(pt.random_forest, DATA, size=4)
    assert client.submit(partial(forest, workers=2)).result(PATIENCE) == forest()


def test_an_error_stops_the_members_of_a_nested_fit(tmp_path):
    turns, before = iter(["fails", "nests"]), set(threading.enumerate())

    def learner(data, *, seed):
        if next(turns) == "nests":
            return pt.bag(data, learner=partial(endless, room=tmp_path), workers=2)
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        raise LookupError

    with pytest.raises(LookupError):
        pt.bag(DATA, learner=learner, size=2, workers=2)
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE / 2)
        assert not thread.is_alive()


def test_dask_reports_each_member_as_it_finishes_and_takes_large_data_quietly(client, tmp_path):
    ballast, gate = np.zeros(2_000_000), tmp_path / "gate"

    def learner(data, *, seed, ballast=ballast):
        if getattr(get_worker(), "has_grown", False):
            wait_until(gate.exists)
        get_worker().has_grown = True
        return pt.grow(data)

    def progress(steps):
        for step in steps:
            yield step
            gate.touch()

    model = pt.bag(DATA, learner=learner, size=6, workers=client, progress=progress)
    assert model == pt.bag(DATA, size=6)
    assert pt.bag(DATA, learner=learner, size=2, workers=client.get_executor()) == model[:2]


def test_an_interrupt_calls_off_the_members_waiting_on_a_cluster(client):
    def progress(steps):
        yield 0
        raise KeyboardInterrupt

    def learner(data, *, seed):
        time.sleep(0.3)
        get_worker().grown = getattr(get_worker(), "grown", 0) + 1
        return pt.grow(data, max_depth=0)

    with pytest.raises(KeyboardInterrupt):
        pt.bag(DATA, learner=learner, size=150, workers=client, progress=progress)
    wait_until(lambda: not client.cluster.scheduler.tasks)
    assert sum(client.run(lambda dask_worker: getattr(dask_worker, "grown", 0)).values()) < 150


def test_members_grow_on_dask_partitions_where_they_lie(client, penguins):
    def fit(part, seed):
        return pt.random_forest(pt.classification(part, "species"), size=3, seed=seed), len(part)

    table = client.persist(dd.from_pandas(penguins, npartitions=3))
    jobs = [dask.delayed(fit)(part, seed) for seed, part in enumerate(table.to_delayed())]
    forests, sizes = zip(*client.gather(client.compute(jobs)), strict=True)
    model = pt.combine(forests, weights=sizes)

    ends = np.cumsum([0, *sizes])
    assert forests == tuple(fit(penguins[ends[i] : ends[i + 1]], i)[0] for i in range(3))
    assert ends[-1] == len(penguins)
    assert model.classes == ("Adelie", "Chinstrap", "Gentoo") not in {f.classes for f in forests}
    assert pt.predict_proba(model, penguins).sum(axis=1) == pytest.approx(1)


def test_a_dask_worker_lost_in_the_middle_of_a_fit_costs_nothing(client, tmp_path):
    fatal, grave = pt.bag(DATA, size=4).sampling.seeds[3], tmp_path / "grave"

    def sampler(data, seed):
        if seed == fatal and not grave.exists():
            get_worker()  # raises anywhere but on one of this cluster's workers
            grave.touch()
            os._exit(1)
        return pt.bootstrap(data, seed)

    assert pt.bag(DATA, sampler=sampler, size=8, workers=client) == pt.bag(DATA, size=8)
    assert grave.exists()
    client.wait_for_workers(2, timeout=PATIENCE)


ENDLESS = """
import pathlib, signal, sys, threading
import puretree as pt

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
folder = pathlib.Path(sys.argv[1])

def learner(data, *, seed):
    (folder / str(threading.get_ident())).touch()
    same_say = pt.BoostRule(lambda error, classes: 1.0, lambda weights, wrong, say: weights)
    return pt.adaboost(data, rule=same_say, rounds=10**9)

data = pt.classification([[0]] * 100, [0, 1] * 50)
try:
    pt.bag(data, learner=learner, size=2000, workers=2)
except KeyboardInterrupt:
    print("stopped")
"""


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def python(code, *arguments):
    """A script in a process group of its own, as a terminal would run it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], process_group=0, **pipes)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_stops_long_members_quietly_and_leaves_no_process(tmp_path):
    with python(ENDLESS, tmp_path) as script:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
            children = psutil.Process(script.pid).children(recursive=True)
            os.killpg(script.pid, signal.SIGINT)
            assert script.communicate(timeout=PATIENCE) == ("stopped\n", "")
            wait_until(lambda: not any(map(is_running, children)))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)


AT_EVERY_STEP = """
import itertools, sys, time
from concurrent.futures import ThreadPoolExecutor
from puretree.ensembles.members import run_members
from puretree.threads import Threads

def interrupted(step, call):
    steps = itertools.count()

    def hook(frame, event, function):  # Python looks for a signal as each compiled call returns
        if event == "c_return" and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(hook)
    try:
        call()
        sys.setprofile(None)
    except (KeyboardInterrupt, RuntimeError):  # the second from inside threading.Condition
        pass
    return next(steps) > step

def task(i):
    time.sleep(0.001)

pool = ThreadPoolExecutor(2)
for call in (
    lambda: run_members(task, range(4), 2, None),
    lambda: run_members(task, range(4), pool, None),
    lambda: Threads(3).map(task, range(3)),
):
    call()
    print(next(step for step in itertools.count() if not interrupted(step, call)) > 10)
"""


def test_wherever_ctrl_c_lands_no_thread_is_left_waiting_for_a_lock():
    with python(AT_EVERY_STEP) as script:
        try:
            assert script.communicate(timeout=PATIENCE)[0] == "True\n" * 3
        finally:
            script.kill()


def test_threads_share_many_parts_with_the_caller_pass_on_errors_and_end_when_dropped():
    threads, both = Threads(2), threading.Barrier(2, timeout=PATIENCE)

    def task(part):
        both.wait()
        return part, threading.current_thread()

    parts, ran_on = zip(*threads.map(task, range(6)), strict=True)
    assert parts == tuple(range(6))
    (other,) = set(ran_on) - {threading.current_thread()}
    with pytest.raises(ZeroDivisionError):
        threads.map(lambda part: 1 / (task(part)[1] is not other), range(2))
    threads = None
    gc.collect()
    wait_until(lambda: not other.is_alive())


def test_minus_one_uses_every_core_and_no_worker_outlives_the_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2}, raising=False)
    model = pt.bag(
        DATA, learner=lambda data, seed: meet(tmp_path, 2) or pt.grow(data), size=3, workers=-1
    )
    assert model == pt.bag(DATA, size=3)
    threads = {int(mark.name.split("-")[1]) for mark in tmp_path.iterdir()}
    wait_until(lambda: threads.isdisjoint(thread.ident for thread in threading.enumerate()))
