"""A traced criterion as machine code, which takes a few milliseconds to make.

The code is one loop, over four sums at a time. It has the C signature
``double f(double *sums, double *total, int64 count, double *answers, double *constants)``, fills in
the answers, and returns the highest of them, where NaN counts as infinity. It reads and writes on
to the next multiple of four.

Throughout, ``b`` is an LLVM builder, and a quad is a vector of four doubles.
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

# For the logarithm, which takes doubles apart.
_FRACTION_BITS = 52
_HALF_ROOT_TWO_BITS = 0x3FE6A09E667F3BCD  # the bits of sqrt(2) / 2
_TWO_TO_52_BITS = 0x4330000000000000  # the bits of 2.0**52
_EXPONENT_OFFSET = 1024  # keeps every exponent positive
_TINY = 1e-300  # a lesser number may be denormal, so it is first scaled up
_TINY_SHIFT = 100  # by 2 to this power


class MachineCode(NamedTuple):
    address: int
    owner: Any  # which frees the code when it is freed itself


def _quad(x: float) -> Any:
    return _QUAD([x] * 4)


def _words(x: int) -> Any:
    return _WORDS([x] * 4)


def _shuffled(b: Any, one: Any, other: Any, *picks: int) -> Any:
    """Picks 0 to 3 are the elements of ``one``, and 4 to 7 those of ``other``."""
    return b.shuffle_vector(one, other, ir.VectorType(_INT, 4)(list(picks)))


def _repeated(b: Any, number: Any) -> Any:
    first = b.insert_element(ir.VectorType(number.type, 4)(None), number, _INT(0))
    return _shuffled(b, first, first, 0, 0, 0, 0)


def _quad_at(b: Any, numbers: Any, at: Any) -> Any:
    return b.bitcast(b.gep(numbers, [at]), _QUAD.as_pointer())


def _transposed(b: Any, sums: Any, first: int, lanes: int) -> list[Any]:
    """Four lanes of four sums, with each lane in a quad of its own."""
    w, x, y, z = (b.load(_quad_at(b, sums, _LONG(first + i * lanes)), align=8) for i in range(4))
    wy_low = _shuffled(b, w, y, 0, 1, 4, 5)
    xz_low = _shuffled(b, x, z, 0, 1, 4, 5)
    wy_high = _shuffled(b, w, y, 2, 3, 6, 7)
    xz_high = _shuffled(b, x, z, 2, 3, 6, 7)
    return [
        _shuffled(b, wy_low, xz_low, 0, 4, 2, 6),
        _shuffled(b, wy_low, xz_low, 1, 5, 3, 7),
        _shuffled(b, wy_high, xz_high, 0, 4, 2, 6),
        _shuffled(b, wy_high, xz_high, 1, 5, 3, 7),
    ]


def _mantissa_and_exponent(b: Any, x: Any) -> tuple[Any, Any]:
    """The ``m`` and ``e`` of ``x = m * 2**e``, with ``m`` from ``sqrt(2) / 2`` to ``sqrt(2)``."""
    is_tiny = b.fcmp_ordered("<", x, _quad(_TINY))
    bits = b.bitcast(b.fmul(x, b.select(is_tiny, _quad(2.0**_TINY_SHIFT), _quad(1))), _WORDS)
    shifted = b.add(bits, _words((_EXPONENT_OFFSET << _FRACTION_BITS) - _HALF_ROOT_TWO_BITS))
    fraction = b.and_(shifted, _words(2**_FRACTION_BITS - 1))
    mantissa = b.bitcast(b.add(fraction, _words(_HALF_ROOT_TWO_BITS)), _QUAD)

    # An integer in the low bits of 2.0**52 is added to it, which converts it to a double cheaply.
    offset_exponent = b.lshr(shifted, _words(_FRACTION_BITS))
    as_double = b.bitcast(b.or_(offset_exponent, _words(_TWO_TO_52_BITS)), _QUAD)
    offset = 2.0**52 + _EXPONENT_OFFSET
    exponent = b.fsub(as_double, b.select(is_tiny, _quad(offset + _TINY_SHIFT), _quad(offset)))
    return mantissa, exponent


def _logarithm(module: Any) -> Any:
    """A function for the logarithms of a quad, good to a few units in the last place.

    It has no branch. The C library's takes one number at a time.
    """
    if "quad_log" in module.globals:
        return module.globals["quad_log"]
    function = ir.Function(module, ir.FunctionType(_QUAD, [_QUAD]), "quad_log")
    function.linkage = "internal"
    b = ir.IRBuilder(function.append_basic_block())
    (x,) = function.args
    mantissa, exponent = _mantissa_and_exponent(b, x)

    # log(m) = 2 (s + s**3 / 3 + s**5 / 5 + ...), where s = (m - 1) / (m + 1)
    s = b.fdiv(b.fsub(mantissa, _quad(1)), b.fadd(mantissa, _quad(1)))
    square = b.fmul(s, s)
    series = _quad(2 / 17)
    for power in range(15, 0, -2):
        series = b.fadd(
            b.fmul(series, square, flags=["contract"]), _quad(2 / power), flags=["contract"]
        )
    log = b.fadd(b.fmul(s, series), b.fmul(exponent, _quad(math.log(2))))

    # Infinity, NaN, zero and negative numbers get what NumPy gives them.
    log = b.select(b.fcmp_ordered("<", x, _quad(math.inf)), log, x)
    log = b.select(b.fcmp_ordered("==", x, _quad(0)), _quad(-math.inf), log)
    b.ret(b.select(b.fcmp_ordered("<", x, _quad(0)), _quad(math.nan), log))
    return function


def _emit(b: Any, operation: str, *x: Any) -> Any:
    """The instructions for one step, on the quads ``x``. A comparison gives 0 or 1."""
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


def _emit_steps(
    before: Any, b: Any, steps: tuple[Step, ...], lanes: int, sums: Any, total: Any, constants: Any
) -> Any:
    """The result of the steps for four sums. What all cuts share is hoisted ``before`` the loop."""
    transposed = functools.cache(lambda first: _transposed(b, sums, first, lanes))
    values: list[Any] = []
    for operation, *operands in steps:
        if operation == "left":
            quad, lane = divmod(operands[0], 4)
            values.append(transposed(4 * quad)[lane])
        elif operation in ("total", "constant"):
            place = before.gep(total if operation == "total" else constants, [_LONG(operands[0])])
            values.append(_repeated(before, before.load(place)))
        else:
            x = [values[k] for k in operands]
            is_invariant = all(each.parent is before.block for each in x)
            values.append(_emit(before if is_invariant else b, operation, *x))
    return values[-1]


def _higher(b: Any, one: Any, other: Any) -> Any:
    return b.select(b.fcmp_ordered(">", one, other), one, other)


def _module(steps: tuple[Step, ...], lanes: int) -> Any:
    module = ir.Module()
    numbers = _DOUBLE.as_pointer()
    shape = ir.FunctionType(_DOUBLE, [numbers, numbers, _LONG, numbers, numbers])
    function = ir.Function(module, shape, "criterion")
    sums, total, count, answers, constants = function.args
    before = ir.IRBuilder(function.append_basic_block())
    b = ir.IRBuilder(function.append_basic_block())  # the body of the loop
    after = ir.IRBuilder(function.append_basic_block())

    at = b.phi(_LONG)
    top = b.phi(_QUAD)
    four_sums = b.gep(sums, [b.mul(at, _LONG(lanes))])
    result = _emit_steps(before, b, steps, lanes, four_sums, total, constants)
    b.store(result, _quad_at(b, answers, at), align=8)

    nan_as_inf = b.select(b.fcmp_ordered("<", result, _quad(math.inf)), result, _quad(math.inf))
    is_in_count = b.icmp_signed("<", _WORDS([0, 1, 2, 3]), _repeated(b, b.sub(count, at)))
    next_top = _higher(b, b.select(is_in_count, nan_as_inf, _quad(-math.inf)), top)
    next_at = b.add(at, _LONG(4))

    at.add_incoming(_LONG(0), before.block)
    at.add_incoming(next_at, b.block)
    top.add_incoming(_quad(-math.inf), before.block)
    top.add_incoming(next_top, b.block)
    before.branch(b.block)
    b.cbranch(b.icmp_signed("<", next_at, count), b.block, after.block)

    # The highest of the four: compare the two halves, and then neighbours.
    highest = _higher(after, _shuffled(after, next_top, next_top, 2, 3, 0, 1), next_top)
    highest = _higher(after, _shuffled(after, highest, highest, 1, 0, 3, 2), highest)
    after.ret(after.extract_element(highest, _INT(0)))
    return module


@functools.lru_cache(maxsize=128)
def compiled(steps: tuple[Step, ...], lanes: int) -> MachineCode:
    """The code for sums ``lanes`` apart. Criteria that differ only in constants share it."""
    text = str(_module(steps, lanes))
    with global_compiler_lock:  # LLVM's context is numba's too
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
            binding.get_host_cpu_name(), codegen.get_host_cpu_features(), opt=1, jit=True
        )
        owner = binding.create_mcjit_compiler(binding.parse_assembly(text), machine)
        owner.finalize_object()
        return MachineCode(owner.get_function_address("criterion"), owner)
