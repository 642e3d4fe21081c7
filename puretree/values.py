"""Arrays that can't be changed, and records of them that compare, hash and pickle by value."""

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
V = TypeVar("V", bound="Value")
_set = object.__setattr__  # sets a field even of a frozen record


def read_only(values: Any, dtype: DTypeLike | None = None) -> Array:
    """``values`` as an array on immutable memory, which not even ``setflags`` can unlock."""
    array = np.asarray(values, dtype=dtype)
    if array.dtype.hasobject or not array.size:
        array = array.copy()
        array.flags.writeable = False
        return array.view()  # a view of a read-only array can't be made writeable

    # An array that already lies on a ``bytes`` object needs no copy.
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, bytes) and array.flags.c_contiguous and not array.flags.writeable:
        return array
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def floats(values: Any) -> Array:
    """Read-only float64."""
    return read_only(values, np.float64)


def integers(values: Any) -> Array:
    """Read-only int32."""
    return read_only(values, np.int32)


def longs(values: Any) -> Array:
    """Read-only int64."""
    return read_only(values, np.int64)


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """``tuple``, under a signature that type checkers can follow as an attrs converter."""
    return tuple(items)


class FrozenDict(dict[str, Array]):
    """Named columns that can't be changed. It is a dict, as data frames require of their input."""

    def _refuse(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("These columns can't be changed. Make a copy with dict(...).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def spans(starts: Array, sizes: Array) -> Array:
    """The ranges ``start, ..., start + size - 1``, one after another.

    >>> spans(np.array([10, 3]), np.array([2, 3])).tolist()
    [10, 11, 3, 4, 5]
    """
    shifts: Array = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    shifts += np.arange(len(shifts))
    return shifts


def _comparison_key(field: object) -> Hashable:
    """The key that a field is compared by: an array's bytes, or a label with its type."""
    if isinstance(field, np.ndarray):
        return field.shape, field.tobytes()
    if isinstance(field, tuple):
        return tuple(map(_comparison_key, field))
    return type(field), field


class Value:
    """The base of frozen attrs records that hold arrays or labels. Declare them ``eq=False``."""

    __slots__ = ()
    __match_args__: ClassVar[tuple[str, ...]]  # the names of the fields, which attrs fills in

    def _fields(self) -> tuple[Any, ...]:
        return attrs.astuple(self, recurse=False)  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or _comparison_key(self._fields()) == _comparison_key(other._fields())

    def __hash__(self) -> int:
        return hash(_comparison_key(self._fields()))

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # Through the constructor, whose converters lock the arrays that pickle hands back.
        return type(self), self._fields()


def unchecked(record: type[V], values: Iterable[Any]) -> V:
    """A record of fields that the caller vouches for, without the cost of its converters."""
    made = object.__new__(record)
    for name, value in zip(record.__match_args__, values, strict=True):
        _set(made, name, value)
    return made


def assembled(record: type[V], **fields: Any) -> V:
    """``unchecked``, with the fields by name."""
    return unchecked(record, [fields[name] for name in record.__match_args__])


def changed(record: V, **changes: Any) -> V:
    """``attrs.evolve`` without the cost of converters and checks."""
    made = object.__new__(type(record))
    for name in record.__match_args__:
        _set(made, name, changes[name] if name in changes else getattr(record, name))
    return made
