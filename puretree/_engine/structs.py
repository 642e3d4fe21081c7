"""Records and pointers that Python and the kernels share.

A kernel that took its arrays as arguments would copy them into every call that it makes. So they
are laid out as C structs, which Python fills in, and which kernels pass by their addresses.
Nothing checks a pointer's bounds: whoever fills a struct gives each buffer the size that it needs.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    Protocol,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

T = TypeVar("T")
S = TypeVar("S", bound=ctypes.Structure)


class Pointer(Protocol[T]):
    """In a kernel ``p[i]`` is an element, and ``p + i`` points to it. Python sees an address."""

    def __getitem__(self, at: int, /) -> T: ...
    def __setitem__(self, at: int, value: T, /) -> None: ...
    def __add__(self, count: int, /) -> "Pointer[T]": ...


class PointerType(types.CPointer):  # type: ignore[misc]
    """numba's type for a ``Pointer`` to numbers."""


class StructType(types.Type):  # type: ignore[misc]
    """The address of a struct. ``fields`` has the type of each field."""

    def __init__(self, cls: type[ctypes.Structure], fields: dict[str, Any]) -> None:
        self.fields = fields
        self.size = ctypes.sizeof(cls)
        self.offsets = {name: getattr(cls, name).offset for name in fields}
        super().__init__(f"{cls.__module__}.{cls.__name__}")


class StructsType(types.Type):  # type: ignore[misc]
    """The address of an array of structs."""

    def __init__(self, each: StructType) -> None:
        self.each = each
        super().__init__(f"{each.name}[]")


register_model(PointerType)(models.PointerModel)
register_model(StructType)(models.OpaqueModel)
register_model(StructsType)(models.OpaqueModel)

Doubles: TypeAlias = Annotated[Pointer[float], PointerType(types.float64)]
Singles: TypeAlias = Annotated[Pointer[float], PointerType(types.float32)]
Longs: TypeAlias = Annotated[Pointer[int], PointerType(types.int64)]
Ints: TypeAlias = Annotated[Pointer[int], PointerType(types.int32)]
Shorts: TypeAlias = Annotated[Pointer[int], PointerType(types.uint16)]
UnsignedBytes: TypeAlias = Annotated[Pointer[int], PointerType(types.uint8)]
Bytes: TypeAlias = Annotated[Pointer[int], PointerType(types.int8)]

_STRUCT_TYPES: dict[type, StructType] = {}


def struct(cls: type[S]) -> type[S]:
    """Lay out a ctypes structure from its annotations: numbers, pointers, and structs in place."""
    fields = {}
    layout = []
    for name, hint in get_type_hints(cls, include_extras=True).items():
        fields[name] = numba_type(hint)
        word = ctypes.c_double if hint is float else ctypes.c_int64
        layout.append((name, hint if hint in _STRUCT_TYPES else word))
    cls._fields_ = layout
    _STRUCT_TYPES[cls] = StructType(cls, fields)
    return cls


def numba_type(hint: Any) -> Any:
    """The type that kernels see for an annotation. A ``bool`` is held as a 64-bit integer."""
    if hint in (int, bool, float):
        return types.float64 if hint is float else types.int64
    if hint in _STRUCT_TYPES:
        return _STRUCT_TYPES[hint]
    if get_origin(hint) is Annotated:  # a pointer to numbers, such as Doubles
        return get_args(hint)[1]
    (element,) = get_args(hint)  # a Pointer to structs
    return StructsType(_STRUCT_TYPES[element])


def at_address(cls: type[S]) -> Callable[[int], S]:
    """A function for kernels, from an address to the struct that lies there."""

    def typed(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], cgutils.voidptr_t)

        return _STRUCT_TYPES[cls](types.int64), generate

    function: Callable[[int], S] = intrinsic(typed)
    return function


def _first_of(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return PointerType(array.dtype)(array), generate


first_of: Callable[[Any], Doubles] = intrinsic(_first_of)  # a pointer to an array's numbers


# The rest teaches numba the types and the code of ``s.field``, ``structs[i]`` and ``pointer + i``.


@templates.infer_getattr
class _FieldTyping(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return owner.fields.get(name)


def _field_pointer(context: Any, builder: Any, owner: StructType, address: Any, name: str) -> Any:
    place = builder.gep(address, [cgutils.intp_t(owner.offsets[name])])
    return builder.bitcast(place, context.get_value_type(owner.fields[name]).as_pointer())


def _read(context: Any, builder: Any, owner: StructType, address: Any, name: str) -> Any:
    if isinstance(owner.fields[name], StructType):
        return builder.gep(address, [cgutils.intp_t(owner.offsets[name])])
    return builder.load(_field_pointer(context, builder, owner, address, name))


def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    owner, given = signature.args
    address, value = arguments
    value = context.cast(builder, value, given, owner.fields[name])
    builder.store(value, _field_pointer(context, builder, owner, address, name))


@templates.infer_global(operator.getitem)
class _ElementTyping(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _: Any) -> Any:
        array = arguments[0]
        return array.each(array, types.int64) if isinstance(array, StructsType) else None


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    size = signature.return_type.size
    return builder.gep(arguments[0], [builder.mul(arguments[1], ir.IntType(64)(size))])


@templates.infer_global(operator.add)
class _OffsetTyping(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _: Any) -> Any:
        pointer = arguments[0]
        return pointer(pointer, types.int64) if isinstance(pointer, PointerType) else None


def _offset(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


lower_getattr_generic(StructType)(_read)
lower_setattr_generic(StructType)(_write)
lower_builtin(operator.getitem, StructsType, types.int64)(_element)
lower_builtin(operator.add, PointerType, types.int64)(_offset)
