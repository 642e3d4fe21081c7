"""Memory that Python owns and the kernels work in."""

import ctypes
from typing import Any, Generic, TypeVar

import numpy as np

from puretree.values import Array

S = TypeVar("S", bound=ctypes.Structure)
_CACHE_LINE = 64  # bytes


class Shared(Generic[S]):
    """A struct, and the arrays that it points into. It can be pickled for another machine."""

    def __init__(self, kind: type[S], /, **fields: Any) -> None:
        self.struct = kind()
        self.address = ctypes.addressof(self.struct)
        self.arrays: dict[str, Any] = {}  # which keeps them alive
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        """A number is stored, an array is pointed to, and an inner struct is copied in."""
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self.arrays[name] = value
                setattr(self.struct, name, value.ctypes.data)
            elif isinstance(value, Shared):
                self.arrays[name] = value
                setattr(self.struct, name, value.struct)
            else:
                setattr(self.struct, name, value)

    def __getstate__(self) -> tuple[type[S], dict[str, Any]]:
        numbers = {name: getattr(self.struct, name) for name, *_ in self.struct._fields_}
        return type(self.struct), numbers | self.arrays

    def __setstate__(self, state: tuple[type[S], dict[str, Any]]) -> None:
        kind, fields = state
        Shared.__init__(self, kind, **fields)


def struct_array(kind: type[ctypes.Structure], count: int) -> Array:
    """So many structs of zeros, as an array whose fields can be picked by name."""
    return np.zeros(count, np.dtype(kind))


def aligned(*shape: int) -> Array:
    """Room for doubles that starts on a cache line, so that no ``Quad`` straddles two."""
    size = int(np.prod(shape))
    room = np.empty(size + _CACHE_LINE // 8)
    start = -room.ctypes.data % _CACHE_LINE // 8
    return room[start : start + size].reshape(shape)
