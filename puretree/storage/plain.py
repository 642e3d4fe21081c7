"""JSON values: labels with their tags, and errors that name the place of a fault."""

import contextlib
import datetime as dt
import math
import reprlib
import sys
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import attrs
import numpy as np

from puretree.records.schema import Label, as_label
from puretree.values import Array

T = TypeVar("T")

FORMAT = "puretree"
VERSION = 4
LARGEST = sys.float_info.max
MAX_BYTES = 2**31
# A file may expand to this much, or to this many times its size if that is more.
_ALWAYS_EXPANDED = 2**24
_MAX_EXPANSION = 250
_MOST_COLLISIONS = 1000  # among the hashes of one list of labels
_MICROSECOND = dt.timedelta(microseconds=1)
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class FormatError(ValueError):
    """A model file, or its data, is damaged, too large or not a model. It names the place."""


def fault(place: str, cause: str) -> FormatError:
    return FormatError(f"{place} {cause}. Correct it, or save the model again.")


@attrs.define
class Allowance:
    """How many more numbers may be unpacked, since a little text can stand for a great many."""

    limit: int
    spent: int = 0

    def spend(self, numbers: int, place: str) -> None:
        self.spent += numbers
        if self.spent > self.limit:
            raise FormatError(
                f"{place} unpacks to more than the limit of {self.limit:,} numbers. "
                "If you trust the file, read it with pt.load and a larger max_bytes=."
            )


def default_limit(size: int) -> int:
    """The bytes of text, or the packed numbers, that a file of this size may expand to."""
    return min(max(_ALWAYS_EXPANDED, _MAX_EXPANSION * size), MAX_BYTES)


def scalar_fields(member: dict[str, Any]) -> dict[str, Any]:
    """What an empty member repeats of the one before it: all but its lists and objects."""
    return {key: x for key, x in member.items() if not isinstance(x, list | dict)}


@attrs.define
class JsonItem:
    """Some JSON value and its place, such as ``model.members[2].weights``.

    A list that was gathered from several places says where its entries are in ``entry_place``.
    """

    value: Any
    place: str
    entry_place: Callable[[int], str] | None = None

    def field(self, key: str) -> "JsonItem":
        if key not in self.of_type(dict):
            raise fault(f"{self.place}.{key}", "is absent")
        return JsonItem(self.value[key], f"{self.place}.{key}")

    def optional(self, key: str, default: object) -> "JsonItem":
        return JsonItem(self.of_type(dict).get(key, default), f"{self.place}.{key}")

    def entry(self, i: int) -> "JsonItem":
        place = f"{self.place}[{i}]" if self.entry_place is None else self.entry_place(i)
        return JsonItem(self.value[i], place)

    def entries(self) -> list["JsonItem"]:
        return [self.entry(i) for i in range(len(self.of_type(list)))]

    def is_not(self, wanted: str) -> FormatError:
        """The error for a value that should have been ``wanted``."""
        shown = "too large to show"
        with contextlib.suppress(ValueError):  # repr refuses an integer of thousands of digits
            shown = reprlib.repr(self.value)
        return fault(self.place, f"is {shown}, but must be {wanted}")

    def of_type(self, kind: type[T]) -> T:
        value: T = self.value
        if type(value) is not kind:
            raise self.is_not(_TYPE_NAMES[kind])
        return value

    def one_of(self, choices: Collection[T]) -> T:
        value: T = self.value
        if type(value) is not str or value not in choices:
            raise self.is_not("one of " + ", ".join(map(repr, choices)))
        return value

    def integer(self, least: int, most: int) -> int:
        """JSON has one type of number, so 2.0 will do for 2."""
        x = self.value
        if type(x) not in (int, float) or not least <= x <= most or x != int(x):
            raise self.is_not(f"a whole number from {least} to {most}")
        return int(x)

    def check_fields(self, known: Collection[str]) -> None:
        """Refuse an object that has any other field."""
        for key in self.of_type(dict):
            if key not in known:
                raise JsonItem(key, f"A field of {self.place}").is_not(f"one of {list(known)}")

    def sized(self, size: int, each: str) -> "JsonItem":
        """A list with an entry for ``each`` of ``size`` things."""
        length = len(self.of_type(list))
        if length != size:
            raise fault(self.place, f"has {length} entries, but needs {size}: one for each {each}")
        return self

    # The lists of a large model are checked all at once, and searched only if that fails.
    def list_of(self, kind: type[T]) -> list[T]:
        if set(map(type, self.of_type(list))) <= {kind}:
            return list(self.value)
        return [entry.of_type(kind) for entry in self.entries()]

    def numbers(self, least: float = -LARGEST, most: float = LARGEST) -> Array:
        """A list of finite numbers from ``least`` to ``most``."""
        if set(map(type, self.of_type(list))) <= {int, float}:
            with contextlib.suppress(OverflowError):
                array = np.array(self.value, dtype=float)
                if ((least <= array) & (array <= most)).all():
                    return array
        wrong = next(
            entry
            for entry in self.entries()
            if type(entry.value) not in (int, float) or not least <= entry.value <= most
        )
        upper = math.inf if most == LARGEST else most
        bounds = "" if least == -LARGEST else f" from {least} to {upper}"
        raise wrong.is_not(f"a finite number{bounds}")

    def integers(self, most: int) -> Array:
        """A list of whole numbers from 0 to ``most``."""
        array = self.numbers(0, most)
        fractional = array != array.round()
        if fractional.any():
            raise self.entry(int(fractional.argmax())).is_not("a whole number")
        return array.astype(np.int64)


def write_label(label: Label) -> Any:
    """A label as JSON, tagged with its type where plain JSON would lose it.

    Many JSON tools hold every number as a float, and so write 1.0 as 1 and round 2**53 + 1.
    """
    match label:
        case float() if label.is_integer() or math.isinf(label):
            return {"float": repr(label)}
        case int() if abs(label) >= 2**53:
            return {"integer": str(label)}
        case dt.datetime() | dt.date() | dt.time():
            return {type(label).__name__: label.isoformat()}
        case dt.timedelta():
            return {"microseconds": str(label // _MICROSECOND)}
    return label


def read_label(item: JsonItem) -> Label:
    """The inverse of ``write_label``."""
    label: Label | None = None
    is_finite_float = type(item.value) is float and math.isfinite(item.value)
    if is_finite_float or type(item.value) in (str, bool, int):
        label = item.value
    elif type(item.value) is dict:
        with contextlib.suppress(ValueError, OverflowError, TypeError):
            label = as_label(_untagged(item.value), item.place)  # which checks a time's range
    if label is None:
        raise item.is_not('text, a number, a boolean or tagged, as in {"date": "2024-01-31"}')
    return label


def _untagged(tagged: dict[str, Any]) -> Label | None:
    match list(tagged.items()):
        case [("float", str(text))]:
            return float(text)
        case [("integer", str(text))]:
            return int(text)
        case [("date", str(text))]:
            return dt.date.fromisoformat(text)
        case [("datetime", str(text))]:
            return dt.datetime.fromisoformat(text)
        case [("time", str(text))]:
            return dt.time.fromisoformat(text)
        case [("microseconds", str(text))]:
            return int(text) * _MICROSECOND
    return None


def read_labels(item: JsonItem) -> tuple[Label, ...]:
    """Distinct classes or levels."""
    labels = [
        x if type(x) is str else read_label(item.entry(i)) for i, x in enumerate(item.of_type(list))
    ]
    # Integers can be chosen to share a hash, which would make every set of them quadratic.
    if len(labels) - len(set(map(hash, labels))) > _MOST_COLLISIONS:
        cause = f"has over {_MOST_COLLISIONS} entries that repeat another, or its hash"
        raise fault(item.place, cause)
    first: dict[Label, int] = {}
    for i, label in enumerate(labels):
        if first.setdefault(label, i) != i:
            raise item.entry(i).is_not("different from those before it")
    return tuple(labels)
