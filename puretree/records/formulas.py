"""The formulas of derived columns. Each works out a number from some other columns of a row.

``evaluate`` is the definition, which SQL and ONNX follow step by step. It takes an array for each
of the ``sources``, as trees read them: NaN is missing, and a date is microseconds since 1970.
"""

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import attrs
import numpy as np

from puretree import checks
from puretree.values import Array

PartName: TypeAlias = Literal["hour", "weekday", "day", "month", "day_of_year"]
Terms: TypeAlias = tuple[tuple[str, float], ...]

HOUR = 3600 * 10**6  # microseconds
LAST_HOUR = 70_389_527  # of the year 9999, whose last microseconds float64 rounds up past it
_THURSDAY = 3  # the weekday of 1 January 1970
_LONGEST_NAME = 60  # characters, up to which a sum is named by writing it out
_DEFAULT_NAME: Any = attrs.Factory(lambda formula: formula._default_name(), takes_self=True)


def _check_text(record: object, field: "attrs.Attribute[str]", value: object) -> None:
    checks.instance(field.name, value, str, "Name the column with text.")


@attrs.frozen
class DatePart:
    """A part of the dates in ``column``. Those of dates with a time zone are taken in UTC.

    The ``"hour"`` is from 0 to 23, and the ``"weekday"`` from 0 for Monday to 6. The ``"day"`` of
    the month, the ``"month"`` and the ``"day_of_year"`` count from 1.

    >>> DatePart("when", "weekday").name
    'weekday of when'
    """

    source_kinds: ClassVar[tuple[str, ...]] = ("datetime", "instant")

    column: str = attrs.field(validator=_check_text)
    part: PartName = attrs.field()
    name: str = attrs.field(default=_DEFAULT_NAME, kw_only=True, validator=_check_text)

    @part.validator
    def _check_part(self, field: object, part: PartName) -> None:
        checks.one_of("part", part, get_args(PartName))

    def _default_name(self) -> str:
        return f"{self.part} of {self.column}"

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.column,)

    def evaluate(self, times: Array) -> Array:
        missing = np.isnan(times)
        hours = np.minimum(np.where(missing, 0, times).astype(np.int64) // HOUR, LAST_HOUR)
        return np.where(missing, np.nan, _part_of_hours(self.part, hours))


def _part_of_hours(part: PartName, hours: Array) -> Array:
    """A part of the times that are these whole ``hours`` after the start of 1970."""
    if part == "hour":
        return hours % 24
    days = hours // 24
    if part == "weekday":
        return np.asarray((days + _THURSDAY) % 7)
    dates: Array = days.astype("M8[D]")
    if part == "month":
        return np.asarray(dates.astype("M8[M]").astype(np.int64) % 12 + 1)
    first = dates.astype("M8[M]" if part == "day" else "M8[Y]")
    return np.asarray((dates - first).astype(np.int64) + 1)


@attrs.frozen
class Ratio:
    """One column of numbers over another. It is missing where the ``denominator`` is zero.

    >>> Ratio("people", "households").name
    'people / households'
    """

    source_kinds: ClassVar[tuple[str, ...]] = ("number",)

    numerator: str = attrs.field(validator=_check_text)
    denominator: str = attrs.field(validator=_check_text)
    name: str = attrs.field(default=_DEFAULT_NAME, kw_only=True, validator=_check_text)

    def _default_name(self) -> str:
        return f"{self.numerator} / {self.denominator}"

    @property
    def sources(self) -> tuple[str, ...]:
        return self.numerator, self.denominator

    def evaluate(self, numerators: Array, denominators: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(denominators == 0, np.nan, numerators / denominators)


def _as_terms(terms: Mapping[str, float] | Iterable[tuple[str, float]]) -> Terms:
    remedy = 'Pass a weight for each column by its name, as in {"a": 1.0, "b": -0.5}.'
    given: Any = terms.items() if hasattr(terms, "items") else terms
    try:
        pairs = [(column, weight) for column, weight in given]
    except (TypeError, ValueError):
        raise TypeError(f"terms={terms!r:.80} are not columns with weights. {remedy}") from None
    for column, weight in pairs:
        checks.instance("a column of terms", column, str, remedy)
        checks.real(f"terms[{column!r}]", weight, -math.inf, ends="()")
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(f"terms={terms!r:.80} has no column, or has one twice. {remedy}")
    return tuple((column, float(weight) + 0.0) for column, weight in pairs)


@attrs.frozen
class WeightedSum:
    """Columns of numbers, each times its weight, added up in the order given.

    ``terms`` is given as a mapping, and kept as ``(column, weight)`` pairs.

    >>> WeightedSum({"latitude": 1.0, "longitude": -0.9}).name
    'latitude - 0.9 * longitude'
    """

    source_kinds: ClassVar[tuple[str, ...]] = ("number",)

    terms: Terms = attrs.field(converter=_as_terms)
    name: str = attrs.field(default=_DEFAULT_NAME, kw_only=True, validator=_check_text)

    def _default_name(self) -> str:
        """The sum written out. A long one ends in a checksum, so that different sums differ."""
        written = ""
        for column, weight in self.terms:
            sign = " - " if weight < 0 else " + "
            factor = "" if abs(weight) == 1 else f"{abs(weight)!r}".removesuffix(".0") + " * "
            written += sign + factor + column
        written = ("-" if self.terms[0][1] < 0 else "") + written[3:]
        if len(written) <= _LONGEST_NAME:
            return written
        return f"sum of {len(self.terms)} columns #{zlib.crc32(ascii(written).encode()):08x}"

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(column for column, _ in self.terms)

    def evaluate(self, *columns: Array) -> Array:
        total = np.zeros(len(columns[0]))
        with np.errstate(all="ignore"):
            for (_, weight), column in zip(self.terms, columns, strict=True):
                total += weight * column
        return total


Formula: TypeAlias = DatePart | Ratio | WeightedSum


def implied_direction(formula: Formula, directions: Mapping[str, int]) -> int | None:
    """The monotone constraint that a derived column needs, for these ``directions`` to hold.

    It is 0 if it needs none, and ``None`` if none would do, as for a part of a constrained date.
    """
    needed = {directions.get(formula.name, 0)}
    if isinstance(formula, WeightedSum):
        for column, weight in formula.terms:
            needed.add(directions.get(column, 0) * int(np.sign(weight)))
    elif any(directions.get(source) for source in formula.sources):
        return None
    needed.discard(0)
    return None if len(needed) > 1 else sum(needed)
