"""What a model knows of its columns and classes, and the built-in values that it holds."""

import datetime as dt
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from numbers import Real
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from puretree import checks
from puretree.records.formulas import Formula
from puretree.records.text import spelling
from puretree.values import Array, Value, as_tuple, read_only

Label: TypeAlias = str | int | float | bool | dt.date | dt.datetime | dt.timedelta | dt.time
Point: TypeAlias = float | dt.datetime | dt.timedelta | dt.time
Kind: TypeAlias = Literal["number", "category", "datetime", "instant", "duration", "time"]

MAX_CLASSES = 1000
KINDS: Mapping[Kind, str] = MappingProxyType(
    {
        "number": "numbers",
        "category": "categories",
        "datetime": "dates without a time zone",
        "instant": "dates with a time zone",
        "duration": "durations",
        "time": "times of day",
    }
)
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_DAY = 86_400 * 10**6  # microseconds
_LEVELS_HASHED = 8  # of a feature: enough to tell most apart, and quick however many it has
_LONG_TEXT = 200  # characters
_FLOAT_LIMIT = 2**1023  # float64 overflows at twice this


@attrs.frozen(eq=False, repr=False)
class Feature(Value):
    """A column: its name, the kind of its values, and for a category its levels.

    The levels are sorted, unless they are ``ordered``: then they stand in their declared order.
    ``has_missing`` is false if no training row lacked a value. It decides only whether text and
    drawings mention missing values, so it is no part of equality. A derived column has the
    ``formula`` that works it out from other columns.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Label, ...] = attrs.field(default=(), converter=as_tuple)
    ordered: bool = False
    has_missing: bool = True
    formula: Formula | None = None

    def __attrs_post_init__(self) -> None:
        checks.instance("name", self.name, str, "Name the column with text.")
        checks.one_of("kind", self.kind, KINDS)
        if self.kind != "category" and (self.levels or self.ordered):
            raise ValueError(f'A column of {KINDS[self.kind]} has no levels. Use kind="category".')
        if self.formula is not None and not (
            isinstance(self.formula, Formula)
            and (self.formula.name, "number") == (self.name, self.kind)
        ):
            raise ValueError(
                f"formula={self.formula!r:.80} is not a formula for numbers named {self.name!r}. "
                "Make derived columns with pt.derive."
            )

    def __repr__(self) -> str:
        if self.formula is not None:
            return f"Feature(name={self.name!r}, formula={self.formula!r})"
        order = ", ordered=True" if self.ordered else ""
        return f"Feature(name={self.name!r}, kind={self.kind!r}, levels={self.levels!r}{order})"

    # Every member of an ensemble is compared and hashed with its features, so these must be quick.
    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Feature) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.name, self.kind, self.levels[:_LEVELS_HASHED]))

    @cached_property
    def _key(self) -> tuple[object, ...]:
        types = tuple(map(type, self.levels))
        return self.name, self.kind, self.levels, types, self.ordered, self.formula

    @cached_property
    def bare(self) -> "Feature":
        """The column without its levels, unless they are ordered. Unused columns are kept so."""
        return attrs.evolve(self, levels=()) if self.levels and not self.ordered else self

    @cached_property
    def positions(self) -> Mapping[Label, int]:
        """Where each level stands in ``levels``."""
        return MappingProxyType({level: i for i, level in enumerate(self.levels)})

    @cached_property
    def spellings(self) -> Mapping[object, tuple[Label, ...]]:
        """The levels that share each ``spelling``."""
        found: dict[object, tuple[Label, ...]] = {}
        for level in self.levels:
            key = spelling(level)
            found[key] = (*found.get(key, ()), level)
        return MappingProxyType(found)

    @cached_property
    def level_kinds(self) -> frozenset[Kind]:
        """The kinds of value that the levels are."""
        return frozenset(map(kind_of, self.levels))


def default_names(count: int) -> list[str]:
    """The names of columns that have none, such as an array's."""
    return [f"x{j}" for j in range(count)]


def stack_features(count: int) -> tuple[Feature, ...]:
    """The columns of a stack's final model, which are its members' outputs side by side."""
    return tuple(map(Feature, default_names(count)))


def kind_of(value: object) -> Kind:
    """The kind of column that a value belongs in."""
    match value:
        case str():
            return "category"
        case int() | float():
            return "number"
        case dt.datetime() if value.utcoffset() is not None:
            return "instant"
        case dt.date():
            return "datetime"
        case dt.timedelta():
            return "duration"
        case dt.time():
            return "time"
    return "category"


def to_number(value: Label) -> float:
    """A number or a time on the axis that trees compare on; time counts in microseconds."""
    match value:
        case dt.datetime():
            epoch = _EPOCH if value.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC)
            return (value - epoch) // _MICROSECOND
        case dt.date():
            return (value - _EPOCH.date()) // _MICROSECOND
        case dt.timedelta():
            return value // _MICROSECOND
        case dt.time():
            return (dt.datetime.combine(_EPOCH, value, None) - _EPOCH) // _MICROSECOND
        case str():
            raise TypeError(f"{value!r} is text, which has no place on an ordered axis.")
    return value


def from_number(number: float, kind: Kind) -> Point:
    """The inverse of ``to_number``."""
    if kind in ("number", "category"):
        return number
    elapsed = int(number) * _MICROSECOND
    if kind == "duration":
        return elapsed
    # Float64 rounds the last microseconds of the year 9999 up, past the end of the calendar.
    moment = _EPOCH + min(elapsed, dt.datetime.max - _EPOCH)
    if kind == "time":
        return moment.time()
    return moment.replace(tzinfo=dt.UTC) if kind == "instant" else moment


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """The distinct labels, sorted: text after numbers and dates, where they are mixed."""

    def key(label: Label) -> tuple[bool, str, float | str]:
        text = isinstance(label, str)
        return text, kind_of(label), str(label) if text else to_number(label)

    distinct = set(labels)
    if set(map(type, distinct)) == {str}:
        return tuple(sorted(distinct))  # the same order, found faster
    return tuple(sorted(distinct, key=key))


def label_array(labels: tuple[Label, ...]) -> Array:
    """Labels as an array that keeps each one's type."""
    # In an array of text each entry is as wide as the longest, so long text is kept as objects.
    long = any(isinstance(label, str) and len(label) > _LONG_TEXT for label in labels)
    array = np.array(labels, dtype=object if long else None)
    same = all(type(a) is type(b) and a == b for a, b in zip(labels, array.tolist(), strict=True))
    return read_only(array if same else np.array(labels, dtype=object))


def is_timed(kind: Kind) -> bool:
    return kind not in ("number", "category")


_CALENDAR = to_number(dt.datetime.min), to_number(dt.datetime.max)
TIME_RANGES: Mapping[Kind, tuple[float, float]] = {
    "datetime": _CALENDAR,
    "instant": _CALENDAR,
    "duration": (-10_000 * 366 * _DAY, 10_000 * 366 * _DAY),
    "time": (0, _DAY - 1),
}


def as_label(cell: Any, name: str) -> Label | None:
    """A cell as a built-in value, or ``None`` if it is missing. ``name`` is for messages."""
    if type(cell) in (str, int, bool) or cell is None:
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, float):
        return None if cell != cell else float(cell) + 0.0
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        if np.isnat(cell):
            return None
        return as_label(microseconds(np.array([cell]), name).item(), name)
    if isinstance(cell, np.integer | np.bool_):
        return cell.item()
    if isinstance(cell, str):
        return str.__str__(cell)  # a subclass's text, whatever its own __str__ says
    if type(cell).__name__ == "Interval":  # as pandas.cut makes
        return str(cell)
    if isinstance(cell, Decimal) and cell.is_nan():
        return None
    if (
        isinstance(cell, int | Decimal)
        and -_FLOAT_LIMIT < cell < _FLOAT_LIMIT
        and cell == int(cell)
    ):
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
    char = times.dtype.char
    present = times[~np.isnat(times)]
    if len(present):  # through days, since a conversion to microseconds could overflow unseen
        extremes = np.array([present.min(), present.max()])
        if np.datetime_data(times.dtype)[0] == "ns":
            _check_nanoseconds(int(extremes.view(np.int64)[0]), name)
        first, last = extremes.astype(f"{char}8[D]").view(np.int64).tolist()
        _check_range(first * _DAY, (last + 1) * _DAY - 1, char == "m", name)
    return times.astype(f"{char}8[us]")


def _check_nanoseconds(count: int, name: str) -> None:
    """NumPy overflows when it rounds down a time in the first day that nanoseconds can hold."""
    end_of_first_day = -(2**63) + 1000 * _DAY
    if count < end_of_first_day:
        raise ValueError(
            f"{name} holds the earliest time that nanoseconds can count, such as "
            "pd.Timestamp.min. If it stands for an unknown time, make it a missing value."
        )


def _check_range(first: float, last: float, duration: bool, name: str) -> None:
    low, high = TIME_RANGES["duration" if duration else "datetime"]
    if not low <= first <= last <= high:
        limit = "10,000 years" if duration else "the years 1 to 9999"
        raise ValueError(f"{name} holds a time beyond {limit}. Convert it to numbers.")


def nanoseconds(cell: Any) -> int:
    """The nanoseconds of a pandas or NumPy time that ``as_label`` drops."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return int((cell - cell.astype(f"{cell.dtype.char}8[us]")).astype("m8[ns]").astype(int))
    return getattr(cell, "nanosecond", 0) or getattr(cell, "nanoseconds", 0)
