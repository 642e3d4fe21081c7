"""Routines: functions that are compiled and cached one by one, and call each other by name.

numba copies a helper into each of its callers and optimises it there again, which for a deep graph
of calls takes minutes. A routine is optimised once.
"""

from typing import Any, cast, get_type_hints

import numba
from llvmlite import binding
from numba import types
from numba.core.ccallback import CFunc

from puretree._engine.jit import OPTIONS, F, Function, Kernel
from puretree._engine.structs import numba_type

_INLINED = {**OPTIONS, "forceinline": True}  # a routine is inlined in its own C wrapper


class Routine(Kernel):
    """A kernel that other kernels call as a C function. Its annotations give its signature."""

    def __init__(self, function: Function) -> None:
        hints = get_type_hints(function, include_extras=True)
        returns = hints.pop("return")
        result = types.void if returns is type(None) else numba_type(returns)
        super().__init__(function, tuple(map(numba_type, hints.values())))
        self.external = types.ExternalFunction(f"puretree_{self.name}", result(*self.arguments))
        self._compiled: Any = CFunc(function, (self.arguments, result), {}, _INLINED)
        vars(self._compiled)["_cache"] = self.cache

    def load(self) -> None:
        if self._compiled.address is None:
            self._compiled.compile()
        binding.add_symbol(self.external.symbol, self._compiled.address)


ROUTINES: list[Routine] = []  # as they were declared, so each comes after those that it calls


def routine(function: F) -> F:
    """Declare a routine, and return the symbol by which kernels call it."""
    declared = Routine(function)
    ROUTINES.append(declared)
    return cast(F, declared.external)


def inlined(function: F) -> F:
    """A helper that always becomes part of its caller, where constant arguments simplify it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_INLINED)(function))


def routines_in(package: str) -> list[Routine]:
    """Those that a package has declared so far, each after those that it calls."""
    return [each for each in ROUTINES if each.run.__module__.startswith(f"{package}.")]
