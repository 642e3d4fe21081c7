"""Constants, columns and splits in SQL."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from puretree.export.readings import CellType, Reading
from puretree.export.sql.dialects import Dialect
from puretree.records.nodes import Split, Subset, Threshold
from puretree.records.schema import KINDS, Label, Point, from_number, in_order, kind_of, to_number

_FLAG_THRESHOLDS = (0, 0.5, 1, -math.inf, math.inf)  # all that a column of booleans is cut at


class Predicate(NamedTuple):
    """A test that is true on one side of a split. For a missing value it is never true."""

    sql: str
    picks_left: bool


@attrs.frozen
class Column:
    """How a column is read, and the SQL for a cell that has been read so."""

    reading: Reading
    sql: str


def check_text(text: str) -> str:
    """``text``, if SQL can hold it."""
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character, which SQL can't. Remove it and refit.")
    return text


def literal(value: Label, dialect: Dialect) -> str:
    """A level, a class or a threshold."""
    match value:
        case str():
            return dialect.text(check_text(value))
        case bool():
            return dialect.true if value else dialect.false
        case int() if abs(value) <= dialect.largest_integer:
            return str(value)
        case float() if abs(value) <= dialect.largest_number:
            return dialect.number(value)
        case dt.datetime() | dt.time() | dt.timedelta():
            kind = kind_of(value)
            if kind != "category" and kind in dialect.times:
                return dialect.times[kind].format(_time_as_text(value))
        case dt.date():
            return dialect.date.format(value.isoformat())
    raise ValueError(
        f"{dialect.engine} has no type that holds {value!r:.80} exactly. "
        "Convert such levels or classes to text, and refit."
    )


def _time_as_text(value: dt.datetime | dt.time | dt.timedelta) -> str:
    if isinstance(value, dt.timedelta):
        return f"{value.days * 86_400 + value.seconds} seconds {value.microseconds} microseconds"
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "microseconds")
    return value.isoformat("microseconds")


def read_cell(column: str, reading: Reading, splits: Sequence[Split], dialect: Dialect) -> str:
    """A cell of ``column`` in the form that ``splits`` compare, and NULL if it is missing."""
    cell_type: CellType = reading.type
    if cell_type == "text" and not reading.feature.levels:
        return dialect.read_any.format(column)
    if cell_type == "text":
        return _read_text(column, reading, dialect)
    if cell_type == "long integer":  # a double would round it, and serves only to find NaN
        number = dialect.read["number"].format(column)
        return f"CASE WHEN {number} IS NOT NULL THEN {column} END"
    if cell_type not in dialect.read:
        raise ValueError(
            f"Column {reading.feature.name!r} holds {KINDS[cell_type]}, which {dialect.engine} "
            'has no type for. Use dialect="duckdb" or dialect="postgres", or convert the column '
            "to plain dates or numbers and refit."
        )
    if cell_type == "number" and dialect.read_flag and _may_be_boolean(reading, splits):
        return dialect.read_flag.format(column)
    return dialect.read[cell_type].format(column)


def _may_be_boolean(reading: Reading, splits: Sequence[Split]) -> bool:
    """A model keeps booleans as the numbers 0 and 1, so only its splits can rule them out."""
    thresholds = {split.threshold for split in splits if isinstance(split, Threshold)}
    return thresholds.issubset(_FLAG_THRESHOLDS) and set(reading.feature.levels) <= {0, 1}


def _read_text(column: str, reading: Reading, dialect: Dialect) -> str:
    for level in reading.feature.levels:
        if type(level) not in (str, int):  # engines differ in how they write the others as text
            raise ValueError(
                f"Column {reading.feature.name!r} mixes {level!r} with levels of another type, "
                "and a column in SQL has only one. Convert them all to text, and refit."
            )
    stripped = dialect.read_stripped.format(column)
    if not reading.padded_twins:
        return stripped
    exact = dialect.read["text"].format(column)
    twins = ", ".join(literal(twin, dialect) for twin in sorted(reading.padded_twins))
    return f"CASE WHEN {exact} IN ({twins}) THEN {exact} ELSE {stripped} END"


def predicate(split: Split, column: Column, dialect: Dialect) -> Predicate:
    """The test for the side that missing values avoid, since NULL makes no comparison true."""
    x = column.sql
    match split:
        case Threshold(threshold=float(at)) if abs(at) > dialect.largest_number:
            return _one_sided(x, present_left=at > 0, missing_left=split.missing_left)
        case Threshold(threshold=at, missing_left=False):
            return Predicate(f"{x} < {literal(_first_right(at), dialect)}", picks_left=True)
        case Threshold(threshold=at, missing_left=True):
            return Predicate(f"{x} >= {literal(_first_right(at), dialect)}", picks_left=False)
        case Subset(categories=levels, missing_left=missing_left):
            listed = ", ".join(_level_literals(levels, column.reading, dialect))
            if not listed:
                return _one_sided(x, present_left=False, missing_left=missing_left)
            if missing_left:
                return Predicate(f"{x} NOT IN ({listed})", picks_left=False)
            return Predicate(f"{x} IN ({listed})", picks_left=True)
    return _one_sided(x, present_left=False, missing_left=True)


def _one_sided(x: str, present_left: bool, missing_left: bool) -> Predicate:
    """A split that sends all present values the same way."""
    test = "1 = 0" if present_left == missing_left else f"{x} IS NOT NULL"
    return Predicate(test, picks_left=not missing_left)


def _first_right(threshold: Point) -> Point:
    """The least value that goes right. Far from 1970, ``predict`` rounds times to doubles."""
    if isinstance(threshold, float):
        return threshold
    first = to_number(threshold)
    while float(first - 1) == float(first):
        first -= 1
    return from_number(first, kind_of(threshold))


def _level_literals(levels: frozenset[Label], reading: Reading, dialect: Dialect) -> list[str]:
    """The levels as cells, less the infinite ones if no cell can be."""
    cells = [reading.cells[level] for level in in_order(levels)]
    cells = [int(cell) if isinstance(cell, bool) else cell for cell in cells]
    return [
        literal(cell, dialect)
        for cell in cells
        if not (isinstance(cell, float) and abs(cell) > dialect.largest_number)
    ]
