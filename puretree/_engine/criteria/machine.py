"""A traced criterion as machine code, which takes a few milliseconds to make.

The code is one loop, over four sums at a time. It has the C signature
``double f(double *sums, double *total, int64 count, double *answers, double *constants)``, fills in
the answers, and returns the highest of them, where NaN counts as infinity. It reads and writes on
to the next multiple of four.
"""

import functools
import math
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba.core import cgutils, codegen
from numba.core.compiler_lock import global_compiler_lock

from puretree._engine.criteria.tracing import Step

_DOUBLE = ir.DoubleType()
_LONG = ir.IntType(64)
_INT = ir.IntType(32)
_QUAD = ir.VectorType(_DOUBLE, 4)
_WORDS = ir.VectorType(_LONG, 4)
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_HALF_ROOT_TWO = 0x3FE6A09E667F3BCD  # as bits


class Code(NamedTuple):
    address: int
    owner: Any  # which frees the code when it is freed itself


def _quad(x: float) -> Any:
    return _QUAD([x] * 4)


def _shuffled(b: Any, one: Any, other: Any, *picks: int) -> Any:
    return b.shuffle_vector(one, other, ir.VectorType(_INT, 4)(list(picks)))


def _repeated(b: Any, number: Any) -> Any:
    first = b.insert_element(ir.VectorType(number.type, 4)(None), number, _INT(0))
    return _shuffled(b, first, first, 0, 0, 0, 0)


def _quad_at(b: Any, numbers: Any, at: Any) -> Any:
    return b.bitcast(b.gep(numbers, [at]), _QUAD.as_pointer())


def _transposed(b: Any, sums: Any, first: int, lanes: int) -> list[Any]:
    """Four lanes of four sums, with each lane in a quad of its own."""
    w, x, y, z = (b.load(_quad_at(b, sums, _LONG(first + i * lanes)), align=8) for i in range(4))
    lows = _shuffled(b, w, y, 0, 1, 4, 5), _shuffled(b, x, z, 0, 1, 4, 5)
    highs = _shuffled(b, w, y, 2, 3, 6, 7), _shuffled(b, x, z, 2, 3, 6, 7)
    return [_shuffled(b, *pair, k, 4 + k, 2 + k, 6 + k) for pair in (lows, highs) for k in (0, 1)]


def _logarithm(module: Any) -> Any:
    """To a few units in the last place, with no branch. The C library's takes one at a time."""
    if "quad_log" in module.globals:
        return module.globals["quad_log"]
    function = ir.Function(module, ir.FunctionType(_QUAD, [_QUAD]), "quad_log")
    function.linkage = "internal"
    b = ir.IRBuilder(function.append_basic_block())
    (x,) = function.args
    is_small = b.fcmp_ordered("<", x, _quad(1e-300))
    bits = b.bitcast(b.fmul(x, b.select(is_small, _quad(2.0**100), _quad(1))), _WORDS)
    shifted = b.add(bits, _WORDS([(1024 << 52) - _HALF_ROOT_TWO] * 4))
    fraction = b.and_(shifted, _WORDS([2**52 - 1] * 4))
    mantissa = b.bitcast(b.add(fraction, _WORDS([_HALF_ROOT_TWO] * 4)), _QUAD)  # up to sqrt(2)
    biased = b.bitcast(b.or_(b.lshr(shifted, _WORDS([52] * 4)), _WORDS([0x433 << 52] * 4)), _QUAD)
    exponent = b.fsub(biased, b.select(is_small, _quad(2.0**52 + 1124), _quad(2.0**52 + 1024)))
    # log(m) = 2 (s + s**3 / 3 + s**5 / 5 + ...), where s = (m - 1) / (m + 1)
    s = b.fdiv(b.fsub(mantissa, _quad(1)), b.fadd(mantissa, _quad(1)))
    square = b.fmul(s, s)
    series = _quad(2 / 17)
    for power in range(15, 0, -2):
        series = b.fadd(
            b.fmul(series, square, flags=["contract"]), _quad(2 / power), flags=["contract"]
        )
    log = b.fadd(b.fmul(s, series), b.fmul(exponent, _quad(math.log(2))))
    log = b.select(b.fcmp_ordered("<", x, _quad(math.inf)), log, x)
    log = b.select(b.fcmp_ordered("==", x, _quad(0)), _quad(-math.inf), log)
    b.ret(b.select(b.fcmp_ordered("<", x, _quad(0)), _quad(math.nan), log))
    return function


def _emit(b: Any, operation: str, *x: Any) -> Any:
    if operation in _ARITHMETIC:
        return getattr(b, _ARITHMETIC[operation])(*x)
    if operation in _COMPARISONS:
        return b.select(b.fcmp_ordered(_COMPARISONS[operation], *x), _quad(1), _quad(0))
    if operation == "where":
        return b.select(b.fcmp_ordered("==", x[0], _quad(0)), x[2], x[1])
    if operation in ("maximum", "minimum"):
        chosen = b.select(b.fcmp_ordered(">" if operation == "maximum" else "<", *x), *x)
        return b.select(b.fcmp_unordered("uno", x[0], x[0]), x[0], chosen)  # NaN spreads
    if operation == "log":
        return b.call(_logarithm(b.module), x)
    shape = ir.FunctionType(_QUAD, [_QUAD] * len(x))  # of sqrt, exp or pow
    return b.call(cgutils.get_or_insert_function(b.module, shape, f"llvm.{operation}.v4f64"), x)


def _module(steps: tuple[Step, ...], lanes: int) -> Any:
    module = ir.Module()
    numbers = _DOUBLE.as_pointer()
    shape = ir.FunctionType(_DOUBLE, [numbers, numbers, _LONG, numbers, numbers])
    function = ir.Function(module, shape, "criterion")
    sums, total, count, answers, constants = function.args
    before, b, after = (ir.IRBuilder(function.append_basic_block()) for _ in range(3))
    at = b.phi(_LONG)
    top = b.phi(_QUAD)
    four = b.gep(sums, [b.mul(at, _LONG(lanes))])
    lanes_from = functools.cache(lambda first: _transposed(b, four, first, lanes))
    values: list[Any] = []
    for operation, *operands in steps:
        if operation == "left":
            values.append(lanes_from(operands[0] & -4)[operands[0] % 4])
        elif operation in ("total", "constant"):
            place = before.gep(total if operation == "total" else constants, [_LONG(operands[0])])
            values.append(_repeated(before, before.load(place)))
        else:  # what is the same for every cut is worked out before the loop
            x = [values[k] for k in operands]
            is_same = all(each.parent is before.block for each in x)
            values.append(_emit(before if is_same else b, operation, *x))
    b.store(values[-1], _quad_at(b, answers, at), align=8)
    answer = b.select(b.fcmp_ordered("<", values[-1], _quad(math.inf)), values[-1], _quad(math.inf))
    is_asked = b.icmp_signed("<", _WORDS([0, 1, 2, 3]), _repeated(b, b.sub(count, at)))
    answer = b.select(is_asked, answer, _quad(-math.inf))
    higher = b.select(b.fcmp_ordered(">", answer, top), answer, top)
    following = b.add(at, _LONG(4))
    for phi, first, later in (at, _LONG(0), following), (top, _quad(-math.inf), higher):
        phi.add_incoming(first, before.block)
        phi.add_incoming(later, b.block)
    before.branch(b.block)
    b.cbranch(b.icmp_signed("<", following, count), b.block, after.block)
    for picks in (2, 3, 0, 1), (1, 0, 3, 2):
        other = _shuffled(after, higher, higher, *picks)
        higher = after.select(after.fcmp_ordered(">", other, higher), other, higher)
    after.ret(after.extract_element(higher, _INT(0)))
    return module


@functools.lru_cache(maxsize=128)
def compiled(steps: tuple[Step, ...], lanes: int) -> Code:
    """For sums that lie ``lanes`` apart. Criteria that differ only in constants share code."""
    text = str(_module(steps, lanes))
    with global_compiler_lock:  # LLVM's context is numba's too
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            binding.get_host_cpu_name(), codegen.get_host_cpu_features(), opt=1, jit=True
        )
        owner = binding.create_mcjit_compiler(binding.parse_assembly(text), machine)
        owner.finalize_object()
        return Code(owner.get_function_address("criterion"), owner)
