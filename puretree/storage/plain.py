"""Single values in JSON's terms: written with tags where JSON lacks a type, and read with care."""

import contextlib
import datetime as dt
import math
import reprlib
import sys
from collections.abc import Callable, Collection
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from puretree.records.labels import as_label
from puretree.records.schema import Label
from puretree.values import Array

T = TypeVar("T")
Places: TypeAlias = Callable[[int], str]  # where each entry of a list stands in the file

FORMAT, VERSION = "puretree", 1
_TICK = dt.timedelta(microseconds=1)
_LARGEST = sys.float_info.max
_WORDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "an integer"}


class FormatError(ValueError):
    """A model file, or its data, is damaged, too large or not a model. It names the place."""


def fault(place: str, cause: str) -> FormatError:
    return FormatError(f"{place} {cause}. Correct it, or save the model again.")


def unexpected(place: str, found: object, wanted: str) -> FormatError:
    shown = "too large to show"
    with contextlib.suppress(ValueError):  # repr refuses an integer of thousands of digits
        shown = reprlib.repr(found)
    return fault(place, f"is {shown}, but must be {wanted}")


def entries(place: str) -> Places:
    return lambda i: f"{place}[{i}]"


def typed(found: Any, kind: type[T], place: str) -> T:
    if type(found) is not kind:
        raise unexpected(place, found, _WORDS[kind])
    return found


def choice(found: Any, choices: Collection[T], place: str) -> T:
    if type(found) is not str or found not in choices:
        raise unexpected(place, found, "one of " + ", ".join(map(repr, choices)))
    return found  # type: ignore[return-value]


def fields(
    found: Any, place: str, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """An object with all the ``required`` fields, and no others but the ``optional``."""
    record: dict[str, Any] = typed(found, dict, place)
    for key in record:
        if key not in required and key not in optional:
            raise unexpected(f"A field of {place}", key, f"one of {[*required, *optional]}")
    for key in required:
        if key not in record:
            raise fault(f"{place}.{key}", "is absent")
    return record


def sized(found: Any, size: int, place: str, each: str) -> list[Any]:
    """A list with an entry for ``each`` of ``size`` things."""
    if len(typed(found, list, place)) != size:
        raise fault(place, f"has {len(found)} entries, but needs {size}: one for each {each}")
    return found  # type: ignore[no-any-return]


def all_typed(found: list[Any], kind: type[T], places: Places) -> list[T]:
    if not set(map(type, found)) <= {kind}:
        for i, entry in enumerate(found):
            typed(entry, kind, places(i))
    return found


def numbers(
    found: list[Any], places: Places, least: float = -math.inf, most: float = math.inf
) -> Array:
    """Finite numbers from ``least`` to ``most``."""
    if set(map(type, found)) <= {int, float}:
        with contextlib.suppress(OverflowError):
            array = np.array(found, dtype=float)
            if (np.isfinite(array) & (array >= least) & (array <= most)).all():
                return array
    low, high = max(least, -_LARGEST), min(most, _LARGEST)
    i = next(i for i, x in enumerate(found) if type(x) not in (int, float) or not low <= x <= high)
    bounds = "" if least == -math.inf else f" from {least} to {most}"
    raise unexpected(places(i), found[i], f"a finite number{bounds}")


def write_label(label: Label) -> Any:
    """A class, a level or a threshold. Whole floats are tagged, since JSON tools turn 1.0 to 1."""
    match label:
        case float() if label.is_integer() or math.isinf(label):
            return {"float": repr(label)}
        case dt.datetime() | dt.date() | dt.time():
            return {type(label).__name__: label.isoformat()}
        case dt.timedelta():
            return {"microseconds": str(label // _TICK)}
    return label


def read_label(found: Any, place: str) -> Label:
    """The inverse of ``write_label``."""
    number = type(found) in (int, float) and -_LARGEST <= found <= _LARGEST
    if number or type(found) in (str, bool):
        return found  # type: ignore[no-any-return]
    with contextlib.suppress(ValueError, OverflowError):
        match list(found.items()) if type(found) is dict else None:
            case [("float", str(text))] if not math.isnan(float(text)):
                return float(text)
            case [("date", str(text))]:
                return dt.date.fromisoformat(text)
            case [("datetime", str(text))]:
                return _in_range(dt.datetime.fromisoformat(text))
            case [("time", str(text))] if not dt.time.fromisoformat(text).tzinfo:
                return dt.time.fromisoformat(text)
            case [("microseconds", str(text))]:
                return _in_range(int(text) * _TICK)
    raise unexpected(place, found, 'text, a number, a boolean or such as {"date": "2024-01-31"}')


def _in_range(time: Label) -> Label:
    return cast(Label, as_label(time, "The file"))


def read_labels(found: Any, place: str) -> tuple[Label, ...]:
    """Distinct classes or levels."""
    labels = [read_label(x, f"{place}[{i}]") for i, x in enumerate(typed(found, list, place))]
    # Integers can be chosen to share a hash, which would make every set of them quadratic.
    if len(labels) - len(set(map(hash, labels))) > 1000:
        raise fault(place, "has over 1000 entries that repeat another, or its hash")
    first: dict[Label, int] = {}
    for i, label in enumerate(labels):
        if first.setdefault(label, i) != i:
            raise unexpected(f"{place}[{i}]", label, "different from those before it")
    return tuple(labels)
