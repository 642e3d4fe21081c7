"""Python's side of a running kernel: it answers requests, and carries errors out."""

import ctypes
from collections.abc import Generator

from puretree._engine.exact import state
from puretree._engine.exact.growing import count_part, grow_tree
from puretree._engine.exact.state import Node
from puretree._engine.exact.workspace import Workspace
from puretree.criteria.criterion import answer, checked, in_fixed_layout
from puretree.criteria.impurities import Impurity
from puretree.interrupts import stop_if_called_off
from puretree.splitting.monotone import heights
from puretree.threads import Threads
from puretree.values import Array

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class Runner:
    """Runs the kernel in one workspace. After an error, neither can be used again."""

    def __init__(self, space: Workspace, threads: Threads) -> None:
        self._address = ctypes.addressof(space.job)
        self._errors: list[BaseException] = []
        answering = _answering(space, threads, self._errors)
        next(answering)
        self._callback = _Callback(answering.send)
        space.job.ask = ctypes.c_void_p.from_buffer(self._callback).value or 0

    def run(self, weights: Array, gradient: Array, hessian: Array) -> None:
        grow_tree.run(self._address, weights, gradient, hessian)
        if self._errors:
            raise self._errors.pop()


def _answering(
    space: Workspace, threads: Threads, errors: list[BaseException]
) -> Generator[int, int, None]:
    """Yields whether the kernel should stop.

    ctypes prints an exception and drops it, and Ctrl-C is raised at the first instruction of the
    callback. A function would be outside its ``try`` there; a generator resumes inside it.
    """
    try:
        while True:
            _answer((yield False), space, threads)
    except GeneratorExit:
        raise
    except BaseException as error:
        errors.append(error)
    yield True


def _answer(request: int, space: Workspace, threads: Threads) -> None:
    job = space.job
    stop_if_called_off()
    if request == state.MORE_NODES:
        space.make_room_for_nodes(min(2 * job.room_for_nodes, space.most_nodes))
    elif request == state.MORE_LEVELS:
        space.make_room_for_levels(4 * (job.n_levels + job.asked))
    elif request == state.COUNT_ON_THREADS:
        _count_on_threads(space, threads)
    elif request != state.GO_ON:
        _run_criterion(request, space)


def _run_criterion(request: int, space: Workspace) -> None:
    criterion, programs, count = space.plan.criterion, space.plan.programs, space.job.asked
    lanes = 1 + space.plan.width
    left = space.registers[:lanes, :count].T
    right = space.registers[programs.inputs : programs.inputs + lanes, :count].T
    if request == state.ORDER:
        answers = checked(criterion, "order", right)
    elif request == state.HEIGHT:
        answers = heights(criterion, right)
    elif request == state.CHECKED_GAIN:
        answers, request = checked(criterion, "gain", left, right), state.GAIN
    elif request == state.SCORE and criterion.proxy and isinstance(criterion, Impurity):
        # Its loss sees only new arrays of proportions, so the registers need no copy.
        left.flags.writeable = right.flags.writeable = False
        answers = answer(criterion, "proxy", left, right)
    else:
        part = "proxy" if request == state.SCORE and criterion.proxy else "gain"
        answers = answer(criterion, part, in_fixed_layout(left), in_fixed_layout(right))
    start = programs.parts[request].result
    space.registers.ravel()[start : start + count] = answers[:count]


def _count_on_threads(space: Workspace, threads: Threads) -> None:
    """Sums are exact, so each thread may count its own share of the rows."""
    job = space.job
    node = Node.from_buffer(space.view("nodes").data, job.counted * ctypes.sizeof(Node))
    slots = [node.histogram, *range(job.n_histograms, job.n_histograms + job.threads - 1)]
    edges = [node.start + (node.end - node.start) * k // job.threads for k in range(len(slots) + 1)]
    address = ctypes.addressof(job)
    threads.map(lambda k: count_part.run(address, edges[k], edges[k + 1], slots[k]), len(slots))
    histograms = space.view("histograms").reshape(-1, job.histogram_size)
    for slot in slots[1:]:
        histograms[node.histogram] += histograms[slot]
