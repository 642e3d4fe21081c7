"""Classes, levels and thresholds as JSON, with a tag where JSON alone would lose something."""

import contextlib
import datetime as dt
import math
from typing import Any

from puretree.records.labels import as_label
from puretree.records.schema import Label
from puretree.storage.plain import LARGEST, Part, fault

_TICK = dt.timedelta(microseconds=1)


def write_label(label: Label) -> Any:
    """Many JSON tools hold every number as a float, and so write 1.0 as 1 and round 2**53 + 1."""
    match label:
        case float() if label.is_integer() or math.isinf(label):
            return {"float": repr(label)}
        case int() if abs(label) >= 2**53:
            return {"integer": str(label)}
        case dt.datetime() | dt.date() | dt.time():
            return {type(label).__name__: label.isoformat()}
        case dt.timedelta():
            return {"microseconds": str(label // _TICK)}
    return label


def read_label(part: Part) -> Label:
    """The inverse of ``write_label``."""
    label: Label | None = None
    if type(part.value) in (str, bool, int) or (
        type(part.value) is float and abs(part.value) <= LARGEST
    ):
        label = part.value
    elif type(part.value) is dict:
        with contextlib.suppress(ValueError, OverflowError, TypeError):
            label = as_label(_untagged(part.value), part.place)  # which checks a time's range
    if label is None:
        raise part.is_not('text, a number, a boolean or tagged, as in {"date": "2024-01-31"}')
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
            return int(text) * _TICK
    return None


def read_labels(part: Part) -> tuple[Label, ...]:
    """Distinct classes or levels."""
    labels = [
        x if type(x) is str else read_label(part.entry(i)) for i, x in enumerate(part.of_type(list))
    ]
    # Integers can be chosen to share a hash, which would make every set of them quadratic.
    if len(labels) - len(set(map(hash, labels))) > 1000:
        raise fault(part.place, "has over 1000 entries that repeat another, or its hash")
    first: dict[Label, int] = {}
    for i, label in enumerate(labels):
        if first.setdefault(label, i) != i:
            raise part.entry(i).is_not("different from those before it")
    return tuple(labels)
