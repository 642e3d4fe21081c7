"""A kernel's calls to the criterion and to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from puretree._engine.exact.state import GO_ON, Job, Program, Requests
from puretree._engine.quads import load, store
from puretree._engine.routines import inlined, routine
from puretree._engine.structs import Doubles

_PATIENCE = 2**23  # cells between chances for Python to notice Ctrl-C: about a tenth of a second


def _call(_: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], i) for i in range(len(arguments))]
        shape = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], shape.as_pointer()), values)

    return types.float64(types.int64, arguments), generate


call: Callable[[int, tuple[Any, ...]], float] = intrinsic(_call)  # the C function at an address


@inlined
def copy(source: Doubles, target: Doubles, lanes: int) -> None:
    store(target, load(source))
    for first in range(4, lanes, 4):
        store(target + first, load(source + first))


@routine
def ask(requests: Requests, request: int) -> None:
    """Have Python do something. If it raises, the job is stopped and nothing more is asked."""
    if not requests.stopped:
        requests.stopped = call(requests.callback, (request,)) != 0


@inlined
def spend(requests: Requests, cells: int) -> None:
    requests.work += cells
    if requests.work > _PATIENCE:
        requests.work = 0
        ask(requests, GO_ON)


@routine
def call_back(
    job: Job, request: int, sums: Doubles, total: Doubles, count: int, answers: Doubles
) -> float:
    """``run``, in Python."""
    requests = job.requests
    lanes = job.shape.lanes
    top = -np.inf
    copy(total, requests.sums, lanes)
    for first in range(0, count, 2 * job.cuts.block):
        requests.count = min(2 * job.cuts.block, count - first)
        copy(sums + first * lanes, requests.sums + lanes, requests.count * lanes)
        ask(requests, request)
        for i in range(requests.count):
            answer = answers[first + i] = -np.inf if requests.stopped else requests.answers[i]
            top = max(top, answer if answer == answer else np.inf)
    return top


@inlined
def run(
    job: Job, program: Program, sums: Doubles, total: Doubles, count: int, answers: Doubles
) -> float:
    """Fill in the answers for some left sums of a total. Return the highest; NaN counts as inf."""
    if not program.address:
        return call_back(job, program.request, sums, total, count, answers)
    return call(program.address, (sums, total, count, answers, program.constants))
