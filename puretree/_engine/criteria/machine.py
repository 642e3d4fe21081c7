"""Running a traced criterion on a block of cuts: each step is one vectorised loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from puretree._engine.criteria import tracing as op
from puretree._engine.exact.quads import if_at_most, if_equal, if_less, load, repeat, store
from puretree._engine.exact.state import GO_ON, Job, Program
from puretree._engine.jit import as_bits, as_float, helper
from puretree._engine.routines import routine
from puretree._engine.structs import Doubles

_HALF_ROOT_TWO = int(np.float64(math.sqrt(0.5)).view(np.int64))
_PATIENCE = 2**23  # cells between chances for Python to notice Ctrl-C: about a tenth of a second


def _call(_: Any, address: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.IntType(64), [ir.IntType(64)])
        return builder.call(builder.inttoptr(arguments[0], shape.as_pointer()), [arguments[1]])

    return types.int64(types.int64, types.int64), generate


call: Callable[[int, int], int] = intrinsic(_call)


@routine
def ask(job: Job, request: int) -> None:
    """Have Python do something. If it raises, the job is stopped and nothing more is asked."""
    if not job.stopped:
        job.stopped = call(job.ask, request) != 0


@helper
def spend(job: Job, cells: int) -> None:
    job.work += cells
    if job.work > _PATIENCE:
        job.work = 0
        ask(job, GO_ON)


@helper
def _log(x: float) -> float:
    """The logarithm to a few units in the last place, with no call or branch to stop SIMD."""
    small = x < 1e-300
    bits = as_bits(x * 2.0**100 if small else x)
    shifted = bits - _HALF_ROOT_TWO
    mantissa = as_float(bits - (shifted & -(1 << 52)))  # from sqrt(1/2) to sqrt(2)
    exponent = as_float((shifted + (1024 << 52) >> 52) & 0xFFF | 0x433 << 52) - (2.0**52 + 1024)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    z2 = z * z
    series = (1 / 3 + z * (1 / 5)) + z2 * (1 / 7 + z * (1 / 9))
    series += z2 * z2 * ((1 / 11 + z * (1 / 13)) + z2 * (1 / 15 + z * (1 / 17)))
    log = 2 * s * (1 + z * series) + (exponent - (100.0 if small else 0.0)) * math.log(2.0)
    special = -np.inf if x == 0 else (np.nan if x < 0 else x)
    return float(log if 0 < x < np.inf else special)


@routine
def _rare_step(code: int, out: Doubles, a: Doubles, b: Doubles, count: int) -> None:
    if code == op.LOG:
        for i in range(count + 7 & -8):
            out[i] = _log(a[i])
    elif code == op.SQRT:
        for i in range(count + 7 & -8):
            out[i] = math.sqrt(a[i])
    elif code == op.LOG1P:
        for i in range(count):
            out[i] = np.log1p(a[i])
    elif code == op.EXP:
        for i in range(count):
            out[i] = np.exp(a[i])
    else:
        for i in range(count):
            out[i] = a[i] ** b[i]


@routine
def run(job: Job, program: Program, count: int) -> Doubles:
    """The program's answers for the first ``count`` entries of the registers."""
    if not program.traced:
        job.asked = count
        ask(job, program.request)
        return program.result
    registers, step = job.left, program.steps
    zero, one = repeat(0.0), repeat(1.0)
    for _ in range(program.length):
        code, out = step[0], registers + step[1]
        a, b, c = registers + step[2], registers + step[3], registers + step[4]
        step = step + 5
        i = 0
        if code == op.MULTIPLY:
            while i < count:
                store(out + i, load(a + i) * load(b + i))
                store(out + i + 4, load(a + i + 4) * load(b + i + 4))
                i += 8
        elif code == op.ADD:
            while i < count:
                store(out + i, load(a + i) + load(b + i))
                store(out + i + 4, load(a + i + 4) + load(b + i + 4))
                i += 8
        elif code == op.SUBTRACT:
            while i < count:
                store(out + i, load(a + i) - load(b + i))
                store(out + i + 4, load(a + i + 4) - load(b + i + 4))
                i += 8
        elif code == op.DIVIDE:
            while i < count:
                store(out + i, load(a + i) / load(b + i))
                i += 4
        elif code == op.MULTIPLY_ADD:
            while i < count:
                store(out + i, load(a + i) * load(b + i) + load(c + i))
                store(out + i + 4, load(a + i + 4) * load(b + i + 4) + load(c + i + 4))
                i += 8
        elif code == op.MAXIMUM:
            while i < count:
                x, y = load(a + i), load(b + i)
                store(out + i, if_equal(x, x, if_less(y, x, x, y), x))  # NaN spreads, as in NumPy
                i += 4
        elif code == op.MINIMUM:
            while i < count:
                x, y = load(a + i), load(b + i)
                store(out + i, if_equal(x, x, if_less(x, y, x, y), x))
                i += 4
        elif code == op.LESS:
            while i < count:
                store(out + i, if_less(load(a + i), load(b + i), one, zero))
                i += 4
        elif code == op.LESS_EQUAL:
            while i < count:
                store(out + i, if_at_most(load(a + i), load(b + i), one, zero))
                i += 4
        elif code == op.EQUAL:
            while i < count:
                store(out + i, if_equal(load(a + i), load(b + i), one, zero))
                i += 4
        elif code == op.WHERE:
            while i < count:
                store(out + i, if_equal(load(a + i), zero, load(c + i), load(b + i)))
                i += 4
        else:
            _rare_step(code, out, a, b, count)
    return program.result
