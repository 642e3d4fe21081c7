"""Any library's scalar as the built-in value that models hold."""

import datetime as dt
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from puretree.records.schema import Label, from_number, kind_of, to_number
from puretree.values import Array

_DAY = 86_400 * 10**6
_CALENDAR = to_number(dt.datetime.min), to_number(dt.datetime.max)
LONGEST = 10_000 * 366 * _DAY


def as_label(cell: Any, name: str) -> Label | None:
    """A cell as a built-in value, or ``None`` if it is missing. ``name`` is for messages."""
    if type(cell) in (str, int, bool) or cell is None:
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, float):
        return None if cell != cell else float(cell) + 0.0
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return (
            None if np.isnat(cell) else as_label(microseconds(np.array([cell]), name).item(), name)
        )
    if isinstance(cell, np.integer | np.bool_):
        return cell.item()
    if isinstance(cell, str) or type(cell).__name__ == "Interval":  # as pandas.cut makes
        return str.__str__(cell) if isinstance(cell, str) else str(cell)
    if isinstance(cell, Decimal) and cell.is_nan():
        return None
    if isinstance(cell, int | Decimal) and -(2**1023) < cell < 2**1023 and cell == int(cell):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return as_label(float(cell), name)
    if isinstance(cell, dt.date | dt.timedelta) or (isinstance(cell, dt.time) and not cell.tzinfo):
        number = to_number(cell)
        if nanoseconds(cell):
            _check_nanoseconds(1000 * int(number), name)
        _check_range(number, number, isinstance(cell, dt.timedelta), name)
        return cell if type(cell) is dt.date else from_number(number, kind_of(cell))
    raise TypeError(
        f"{name} holds {cell!r:.60}, of type {type(cell).__name__}. "
        "Convert it to numbers, text, booleans or dates, or leave the column out."
    )


def microseconds(times: Array, name: str) -> Array:
    """NumPy's dates or durations in the unit that models count in."""
    char, present = times.dtype.char, times[~np.isnat(times)]
    if len(present):  # through days, since a conversion to microseconds could overflow unseen
        extremes = np.array([present.min(), present.max()])
        if np.datetime_data(times.dtype)[0] == "ns":
            _check_nanoseconds(int(extremes.view(np.int64)[0]), name)
        first, last = extremes.astype(f"{char}8[D]").view(np.int64).tolist()
        _check_range(first * _DAY, (last + 1) * _DAY - 1, char == "m", name)
    return times.astype(f"{char}8[us]")


def _check_nanoseconds(count: int, name: str) -> None:
    """NumPy overflows when it rounds down a time in the first day that nanoseconds can hold."""
    if count < -(2**63) + 1000 * _DAY:
        raise ValueError(
            f"{name} holds the earliest time that nanoseconds can count, such as "
            "pd.Timestamp.min. If it stands for an unknown time, make it a missing value."
        )


def _check_range(first: float, last: float, duration: bool, name: str) -> None:
    low, high = (-LONGEST, LONGEST) if duration else _CALENDAR
    if not low <= first <= last <= high:
        limit = "10,000 years" if duration else "the years 1 to 9999"
        raise ValueError(f"{name} holds a time beyond {limit}. Convert it to numbers.")


def nanoseconds(cell: Any) -> int:
    """The part of a pandas or NumPy time that ``as_label`` drops."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return int((cell - cell.astype(f"{cell.dtype.char}8[us]")).astype("m8[ns]").astype(int))
    return getattr(cell, "nanosecond", 0) or getattr(cell, "nanoseconds", 0)
