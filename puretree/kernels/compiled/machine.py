"""Running a traced criterion on a block of cuts: each step is one vectorised loop."""

import math

import numpy as np

from puretree.kernels.compiled import tracing as op
from puretree.kernels.compiled.jit import as_bits, as_float, fused_helper, helper, u
from puretree.values import Array

BLOCK = 256  # cuts at a time, so that a small program's registers stay in the nearest cache
STRIDE = BLOCK + 8  # from one register to the next; the gap keeps them on different cache sets
_HALF_ROOT_TWO = int(np.float64(math.sqrt(0.5)).view(np.int64))


@fused_helper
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


@helper
def execute(steps: Array, r: Array, cuts: int) -> None:
    """Take each step for the first ``cuts`` entries of the registers in ``r``."""
    n = u(cuts + 15 & -16)  # whole vectors: what lies past the cuts is never read back
    for k in range(len(steps)):
        code, d = steps[k, 0], u(steps[k, 1] * STRIDE)
        a, b, c = u(steps[k, 2] * STRIDE), u(steps[k, 3] * STRIDE), u(steps[k, 4] * STRIDE)
        if code == op.ADD:
            for i in range(n):
                r[d + i] = r[a + i] + r[b + i]
        elif code == op.SUBTRACT:
            for i in range(n):
                r[d + i] = r[a + i] - r[b + i]
        elif code == op.MULTIPLY:
            for i in range(n):
                r[d + i] = r[a + i] * r[b + i]
        elif code == op.DIVIDE:
            for i in range(n):
                r[d + i] = r[a + i] / r[b + i]
        elif code <= op.MINIMUM:
            sign = 1.0 if code == op.MAXIMUM else -1.0
            for i in range(n):
                x, y = r[a + i], r[b + i]
                r[d + i] = x if (sign * x > sign * y) | (x != x) else y
        elif code <= op.EQUAL:
            less, equal = code != op.EQUAL, code != op.LESS
            for i in range(n):
                x, y = r[a + i], r[b + i]
                r[d + i] = 1.0 if less & (x < y) | equal & (x == y) else 0.0
        elif code == op.WHERE:
            for i in range(n):
                x, y = r[b + i], r[c + i]
                r[d + i] = x if r[a + i] != 0 else y
        elif code == op.ABSOLUTE:
            for i in range(n):
                r[d + i] = abs(r[a + i])
        elif code == op.SQRT:
            for i in range(n):
                r[d + i] = np.sqrt(r[a + i])
        elif code == op.LOG:
            for i in range(n):
                r[d + i] = _log(r[a + i])
        else:
            for i in range(u(cuts)):
                x = r[a + i]
                r[d + i] = (
                    np.log1p(x)
                    if code == op.LOG1P
                    else np.exp(x)
                    if code == op.EXP
                    else x ** r[b + i]
                )
