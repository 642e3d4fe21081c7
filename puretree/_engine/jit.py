"""How kernels are compiled, and a few operations that numba lacks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from puretree._engine.cache import KernelCache, digest

Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)

# Without the runtime a kernel can't allocate, and a view of an array costs no reference count.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


class Kernel:
    """A function that Python calls, compiled for one signature. Call ``load`` before ``run``."""

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        source = Path(function.__code__.co_filename)
        self.name = f"{function.__name__}_{digest(source)}"
        function.__qualname__ = self.name  # from which numba names the machine code's symbols
        self.arguments = arguments
        self.run = numba.njit(no_cfunc_wrapper=True, **OPTIONS)(function)
        self.cache = KernelCache(self.name)
        self.run._cache = self.cache

    def is_cached(self) -> bool:
        return self.cache.read() is not None

    def load(self) -> None:
        if not self.run.signatures:  # a load that Ctrl-C cut short may have got this far
            self.run.compile(self.arguments)
            self.run.disable_compile()


def kernel(*arguments: Any) -> Callable[[Function], Kernel]:
    """Declare a kernel that takes arguments of exactly these numba types."""
    return lambda function: Kernel(function, arguments)


def input_array(element: Any, dimensions: int = 1) -> Any:
    """The numba type of an array that a kernel only reads."""
    return types.Array(element, dimensions, "C", readonly=True)


def helper(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function))


# Each intrinsic below takes numba's types of its arguments. It returns its signature, and a
# function that generates its LLVM instructions.


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = arguments[0]
        if isinstance(array, types.Array):
            data = context.make_array(array)(context, builder, data).data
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
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return types.int64(types.float64), generate


def _as_float(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


prefetch: Function = intrinsic(_prefetch)  # start loading the element at a flat position
choose: Function = intrinsic(_choose)  # ``a if condition else b``, never compiled to a branch
as_bits: Function = intrinsic(_as_bits)  # a double's bits as an integer
as_float: Function = intrinsic(_as_float)  # and back again
as_int64: Callable[[Any], int] = numba.int64  # a cast, for where 32 bits would overflow
unsigned: Callable[[Any], int] = (
    numba.uint64
)  # a cast: an unsigned index needs no check for a negative
