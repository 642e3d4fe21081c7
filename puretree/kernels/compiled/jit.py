"""How kernels are compiled and cached, and the few operations that numba lacks."""

import functools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from puretree.kernels.layout import NODE

# Without the runtime a kernel can't allocate, and a view of an array costs no reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {
    "f8": types.float64,
    "i8": types.int64,
    "i4": types.int32,
    "u2": types.uint16,
    "u1": types.uint8,
    "b1": types.boolean,
    "node": numba.from_dtype(NODE),
}
Kernel = Callable[..., Any]


def _type(spec: str) -> Any:
    """``f8`` is a scalar, ``f8[]`` a vector and ``f8[,]`` a matrix; ``!`` means written to."""
    name, bracket, rest = spec.partition("[")
    if not bracket:
        return _SCALARS[name]
    return types.Array(_SCALARS[name], 1 + rest.count(","), "C", readonly="!" not in rest)


def kernel(signature: str) -> Callable[[Kernel], Kernel]:
    """Compile for exactly these arguments, once: later processes load the result from disk."""
    arguments = tuple(map(_type, signature.split()))

    def compiled(function: Kernel) -> Any:
        try:
            dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
        except RuntimeError:  # neither the install nor the user's cache folder can be written to
            dispatcher = numba.njit(**_OPTIONS)(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher

    return compiled


def kernel_on_codes(signature: str) -> Callable[[Kernel], Kernel]:
    """A kernel whose first argument is a matrix of codes, compiled for each width on first use."""

    def compiled(function: Kernel) -> Kernel:
        variant = functools.cache(lambda dtype: kernel(f"{dtype[1:]}[,] {signature}")(function))
        return lambda codes, *rest: variant(codes.dtype.str)(codes, *rest)

    return compiled


def helper(function: Kernel, **options: Any) -> Kernel:
    """Compile a function that only kernels call."""
    compiled: Kernel = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    return compiled


def fused_helper(function: Kernel) -> Kernel:
    """A helper that may fuse a product with a sum, for work whose last bit decides nothing."""
    return helper(function, fastmath={"contract"})


def _add_four(_: Any, sums: Any, at: Any, table: Any, item: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4).as_pointer()

        def row(which: int) -> Any:
            array = context.make_array(signature.args[which])(context, builder, arguments[which])
            return builder.gep(builder.bitcast(array.data, vector), [arguments[which + 1]])

        total = builder.fadd(builder.load(row(0), align=8), builder.load(row(2), align=8))
        builder.store(total, row(0), align=8)

    return types.void(sums, types.int64, table, types.int64), generate


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, word(0), word(3), word(1)])  # to read, soon, as data

    return types.void(array, types.int64), generate


def _choose(_: Any, condition: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


def _as_bits(_: Any, x: Any) -> Any:
    return types.int64(types.float64), lambda _, builder, __, a: builder.bitcast(
        a[0], ir.IntType(64)
    )


def _as_float(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, builder, __, a: builder.bitcast(
        a[0], ir.DoubleType()
    )


add_four: Kernel = intrinsic(_add_four)  # sums[at] += table[item], for rows of four, in one step
prefetch: Kernel = intrinsic(_prefetch)  # start loading the element at a flat position
choose: Kernel = intrinsic(_choose)  # ``a if condition else b``, never compiled to a branch
as_bits: Kernel = intrinsic(_as_bits)
as_float: Kernel = intrinsic(_as_float)
u: Callable[[Any], int] = numba.uint64  # an unsigned index spares the check for a negative one
