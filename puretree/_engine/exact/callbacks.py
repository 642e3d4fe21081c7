"""A kernel's calls to the criterion and to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from puretree._engine.exact.state import CHECK_INTERRUPT, GrowthJob, ProgramHandle, PythonRequests
from puretree._engine.quads import load, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

_CELLS_BETWEEN_CHECKS = 2**23  # for Ctrl-C: about a tenth of a second


def _call_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address, with a tuple of arguments. It returns a double."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], i) for i in range(len(arguments))]
        shape = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], shape.as_pointer()), values)

    return types.float64(types.int64, arguments), generate


call_address: Callable[[int, tuple[Any, ...]], float] = intrinsic(_call_address)


@inlined
def copy(source: Doubles, target: Doubles, lanes: int) -> None:
    """The first quad is copied outside the loop, since it is usually the only one."""
    store(target, load(source))
    for quad in range(4, lanes, 4):
        store(target + quad, load(source + quad))


@routine
def ask_python(requests: PythonRequests, request: int) -> None:
    """Have Python do something. If it raises, the job is stopped and nothing more is asked."""
    if not requests.stopped:
        requests.stopped = call_address(requests.callback, (request,)) != 0


@inlined
def note_work(requests: PythonRequests, cells: int) -> None:
    """Count the cells visited, and now and then let Python notice Ctrl-C."""
    requests.work += cells
    if requests.work > _CELLS_BETWEEN_CHECKS:
        requests.work = 0
        ask_python(requests, CHECK_INTERRUPT)


@routine
def evaluate_in_python(
    job: GrowthJob, request: int, sums: Doubles, total: Doubles, count: int, answers: Doubles
) -> float:
    """Do what ``evaluate`` does, by calling the criterion's own NumPy code on batches of sums."""
    requests = job.requests
    lanes = job.layout.lanes
    batch = 2 * job.cuts.block
    top = -np.inf
    copy(total, requests.sums, lanes)
    for first in range(0, count, batch):
        requests.count = min(batch, count - first)
        copy(sums + first * lanes, requests.sums + lanes, requests.count * lanes)
        ask_python(requests, request)
        for i in range(requests.count):
            answer = -np.inf if requests.stopped else requests.answers[i]
            answers[first + i] = answer
            top = max(top, np.inf if np.isnan(answer) else answer)
    return top


@inlined
def evaluate(
    job: GrowthJob,
    program: ProgramHandle,
    sums: Doubles,
    total: Doubles,
    count: int,
    answers: Doubles,
) -> float:
    """Fill in the answers for some left sums of a total. Return the highest; NaN counts as inf."""
    if not program.address:
        return evaluate_in_python(job, program.request, sums, total, count, answers)
    return call_address(program.address, (sums, total, count, answers, program.constants))
