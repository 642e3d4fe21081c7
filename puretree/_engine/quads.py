"""``Quad``: four doubles that the processor works on at once.

The compiler vectorises a plain loop only after checks that cost more than a short loop saves, and
most regions of a tree are small.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model

from puretree._engine.structs import Pointer

_VECTOR = ir.VectorType(ir.DoubleType(), 4)
_WORD = ir.IntType(32)
_FRACTION_MASK = 2**52 - 1  # the bits of a double below its exponent
_LEAST_POWER = 2.0**-960  # equals the least result of ``power_of_two`` in splitting/sums.py


def padded(count: int) -> int:
    """The least multiple of four that holds so many numbers."""
    return (count + 3) // 4 * 4


class Quad(Protocol):
    def __add__(self, other: "Quad", /) -> "Quad": ...
    def __sub__(self, other: "Quad", /) -> "Quad": ...
    def __mul__(self, other: "Quad", /) -> "Quad": ...
    def __truediv__(self, other: "Quad", /) -> "Quad": ...


class QuadType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Quad")


class _QuadModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, quad: QuadType) -> None:
        super().__init__(manager, quad, _VECTOR)


register_model(QuadType)(_QuadModel)
_QUAD = QuadType()


def vector_operator(vector: Any, function: Any, instruction: str) -> None:
    """Teach numba that this operator on two vectors of a type is this LLVM instruction."""

    class OperatorTyping(templates.ConcreteTemplate):  # type: ignore[misc]
        cases = (vector(vector, vector),)

    templates.infer_global(function)(OperatorTyping)
    lower_builtin(function, type(vector), type(vector))(
        lambda context, builder, signature, pair: getattr(builder, instruction)(*pair)
    )


vector_operator(_QUAD, operator.add, "fadd")
vector_operator(_QUAD, operator.iadd, "fadd")
vector_operator(_QUAD, operator.sub, "fsub")
vector_operator(_QUAD, operator.mul, "fmul")
vector_operator(_QUAD, operator.truediv, "fdiv")


def generated(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic's code generator, from a function of just the builder and the arguments."""
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


def _as_vector(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _load(_: Any, pointer: Any) -> Any:
    return _QUAD(pointer), generated(lambda b, at: b.load(_as_vector(b, at), align=8))


def _store(_: Any, pointer: Any, quad: Any) -> Any:
    def emit(builder: Any, at: Any, value: Any) -> None:
        builder.store(value, _as_vector(builder, at), align=8)

    return types.void(pointer, _QUAD), generated(emit)


def broadcast(builder: Any, vector: Any, x: Any) -> Any:
    """The instructions for a vector of this LLVM type that has ``x`` in every lane."""
    first = builder.insert_element(vector(None), x, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, vector.count)(None))


def _repeat(_: Any, number: Any) -> Any:
    return _QUAD(types.float64), generated(lambda builder, x: broadcast(builder, _VECTOR, x))


def _lane(_: Any, quad: Any, which: Any) -> Any:
    return types.float64(_QUAD, types.int64), generated(lambda b, x, at: b.extract_element(x, at))


def _with_lane(_: Any, quad: Any, which: Any, number: Any) -> Any:
    signature = _QUAD(_QUAD, types.int64, types.float64)
    return signature, generated(lambda b, x, at, value: b.insert_element(x, value, at))


def _rint(_: Any, quad: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.rint.v4f64")
        return builder.call(function, [x])

    return _QUAD(_QUAD), generated(emit)


def _power_of_two(_: Any, quad: Any) -> Any:
    """Round up to a power of two: carry any fraction into the exponent, and then clear it."""

    def emit(builder: Any, x: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), 4)
        least = _VECTOR([_LEAST_POWER] * 4)
        bits = builder.bitcast(builder.select(builder.fcmp_ordered(">", x, least), x, least), words)
        rounded_up = builder.add(bits, words([_FRACTION_MASK] * 4))
        return builder.bitcast(builder.and_(rounded_up, words([~_FRACTION_MASK] * 4)), _VECTOR)

    return _QUAD(_QUAD), generated(emit)


def _if_less(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), yes, no)

    return _QUAD(*[_QUAD] * 4), generated(emit)


load: Callable[[Pointer[float]], Quad] = intrinsic(_load)
store: Callable[[Pointer[float], Quad], None] = intrinsic(_store)
repeat: Callable[[float], Quad] = intrinsic(_repeat)  # one number in all four lanes
lane: Callable[[Quad, int], float] = intrinsic(_lane)
with_lane: Callable[[Quad, int, float], Quad] = intrinsic(_with_lane)  # with one lane replaced
rint: Callable[[Quad], Quad] = intrinsic(_rint)
power_of_two: Callable[[Quad], Quad] = intrinsic(_power_of_two)  # as in splitting/sums.py
if_less: Callable[[Quad, Quad, Quad, Quad], Quad] = intrinsic(_if_less)  # yes if a < b else no
