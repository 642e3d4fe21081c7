"""One tree in SQL: its constants, the cells that it reads, its tests, and a ``CASE`` of them."""

import datetime as dt
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from puretree.export.readings import cell_type, cells_of
from puretree.export.sql.dialects import Dialect
from puretree.records.nodes import Branch, Node, Split, Subset, Threshold
from puretree.records.schema import (
    KINDS,
    Feature,
    Label,
    Point,
    from_number,
    in_order,
    kind_of,
    to_number,
)
from puretree.records.text import is_padded
from puretree.records.tree import fold
from puretree.values import Array

_INTEGER_BITS = 31


class Predicate(NamedTuple):
    """A test that is true on one side of a split. For a missing value it is never true."""

    sql: str
    picks_left: bool


class SqlColumn(NamedTuple):
    """The SQL that reads a column's cell, and the value that it gives for each level."""

    sql: str
    cells: Mapping[Label, Label]
    codes: Mapping[Label, int] | None = None  # if it gives these instead, and 0 for any other level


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


def read_cell(column: str, feature: Feature, thresholds: Array, dialect: Dialect) -> str:
    """A cell of ``column`` in the form that its splits compare, and NULL if it is missing."""
    type_ = cell_type(feature)
    if type_ == "text":
        return _read_text(column, feature, dialect)
    if type_ == "long integer":  # a double would round it, and serves only to find NaN
        number = dialect.read["number"].format(column)
        return f"CASE WHEN {number} IS NOT NULL THEN {column} END"
    if type_ not in dialect.read:
        raise ValueError(
            f"Column {feature.name!r} holds {KINDS[type_]}, which {dialect.engine} "
            'has no type for. Use dialect="duckdb" or dialect="postgres", or convert the column '
            "to plain dates or numbers and refit."
        )
    if type_ == "number":
        # A model holds every number as a double, so only these show what it was trained on.
        seen = np.array(feature.levels, float) if feature.levels else thresholds
        if dialect.read_flag and set(seen.tolist()) <= {0, 0.5, 1}:
            return dialect.read_flag.format(column)
        steps = 10**dialect.printed_digits * (1 if feature.levels else 2)  # a midpoint halves them
        if dialect.read_printed and not _come_from_float32(seen, steps):
            return dialect.read_printed.format(column)
    return dialect.read[type_].format(column)


def _come_from_float32(numbers: Array, steps: int) -> bool:
    """Whether the numbers look like float32s that were widened exactly, and not read as printed.

    Such a number is round in binary but not in decimal, where round means a whole number of
    ``steps`` of the next power of ten.

    >>> [_come_from_float32(np.array([17.4], kind).astype(float), 10**9) for kind in ("f4", "f8")]
    [True, False]
    """
    sizes = np.abs(numbers)
    sizes = sizes[(sizes > 1e-38) & (sizes < 1e39)]  # the range of a float32
    binary = np.frexp(sizes)[0] * 2**32
    decimal = sizes / 10 ** np.ceil(np.log10(sizes)) * steps
    in_binary = np.isclose(binary, np.round(binary), rtol=1e-14, atol=0)
    in_decimal = np.isclose(decimal, np.round(decimal), rtol=1e-14, atol=0)
    return bool(np.sum(in_binary & ~in_decimal) > np.sum(~in_binary))


def _read_text(column: str, feature: Feature, dialect: Dialect) -> str:
    if not feature.levels:
        return dialect.read_any.format(column)
    for level in feature.levels:
        if type(level) not in (str, int):  # engines differ in how they write the others as text
            raise ValueError(
                f"Column {feature.name!r} mixes {level!r} with levels of another type, "
                "and a column in SQL has only one. Convert them all to text, and refit."
            )
    stripped = dialect.read_stripped.format(column)
    exact = dialect.read["text"].format(column)
    padded = ", ".join(literal(x, dialect) for x in cells_of(feature).values() if is_padded(x))
    if not padded:
        return stripped
    return f"CASE WHEN {exact} IN ({padded}) THEN {exact} ELSE {stripped} END"


def encoded(column: SqlColumn, levels: Iterable[Label], dialect: Dialect) -> SqlColumn:
    """A column as codes for ``levels``, so that a set of them takes only a bit for each."""
    literals = _level_literals(levels, column, dialect)
    if not literals:
        return column
    position = dialect.position(column.sql, list(literals.values()))
    sql = f"CASE WHEN {column.sql} IS NOT NULL THEN COALESCE({position}, 0) END"
    return SqlColumn(sql, column.cells, {level: k for k, level in enumerate(literals, start=1)})


def predicate(split: Split, column: SqlColumn, dialect: Dialect) -> Predicate:
    """The test for the side that missing values avoid, since NULL makes no comparison true."""
    x = column.sql
    match split:
        case Threshold(threshold=float(at)) if abs(at) > dialect.largest_number:
            return _one_sided(x, present_left=at > 0, missing_left=split.missing_left)
        case Threshold(threshold=at, missing_left=False):
            return Predicate(f"{x} < {literal(_first_right(at), dialect)}", picks_left=True)
        case Threshold(threshold=at, missing_left=True):
            return Predicate(f"{x} >= {literal(_first_right(at), dialect)}", picks_left=False)
        case Subset(categories=levels, missing_left=missing_left) if column.codes:
            goes_left = np.zeros(len(column.codes) + 1, bool)
            goes_left[[column.codes[level] for level in levels if level in column.codes]] = True
            test = f"{_bit(goes_left, x, dialect)} = {0 if missing_left else 1}"
            return Predicate(test, picks_left=not missing_left)
        case Subset(categories=levels, missing_left=missing_left):
            listed = ", ".join(_level_literals(in_order(levels), column, dialect).values())
            if not listed:
                return _one_sided(x, present_left=False, missing_left=missing_left)
            if missing_left:
                return Predicate(f"{x} NOT IN ({listed})", picks_left=False)
            return Predicate(f"{x} IN ({listed})", picks_left=True)
    return _one_sided(x, present_left=False, missing_left=True)


def _bit(bits: Array, position: str, dialect: Dialect) -> str:
    """0 or 1, for the boolean at ``position``. A few of them fit in any engine's integer."""
    if len(bits) > _INTEGER_BITS:
        return dialect.bit(bits, position)
    mask = sum(1 << k for k in np.flatnonzero(bits).tolist())
    return f"{mask} >> {position} & 1"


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


def _level_literals(
    levels: Iterable[Label], column: SqlColumn, dialect: Dialect
) -> dict[Label, str]:
    """Each level as a cell, less the infinite ones if no cell can be."""
    cells = {level: column.cells[level] for level in levels}
    return {
        level: literal(int(cell) if isinstance(cell, bool) else cell, dialect)
        for level, cell in cells.items()
        if not (isinstance(cell, float) and abs(cell) > dialect.largest_number)
    }


class _When(NamedTuple):
    test: str
    result: str


@attrs.define
class _CaseExpression:
    """The expression for a subtree. Its parent adds to it, since copying would be quadratic."""

    otherwise: str
    whens: deque[_When] = attrs.Factory(deque)
    nesting: int = 0

    def complexity(self) -> tuple[int, int]:
        return self.nesting, len(self.whens)

    def __str__(self) -> str:
        whens = "".join(f"\nWHEN {when.test} THEN {when.result}" for when in self.whens)
        return f"CASE{whens}\nELSE {self.otherwise} END" if whens else self.otherwise


def case(
    root: Node,
    predicate: Callable[[Split], Predicate],
    results: Sequence[str],
    room: int,
    true: str,
) -> str:
    """The result of the leaf that a row reaches, in at most ``room`` levels of ``CASE``.

    SQLite's parser overflows at about 15 levels. So the more complex child of each branch goes on
    in its parent's list of ``WHEN``s, and only the other one nests. A tree then needs ``2**n``
    leaves to nest ``n`` levels, and past the room that there is, tests are joined by ``AND``.
    """

    def branch(node: Branch, left: _CaseExpression, right: _CaseExpression) -> _CaseExpression:
        if not left.whens and left == right:
            return left
        test, picks_left = predicate(node.split)
        picked, rest = (left, right) if picks_left else (right, left)
        if picked.complexity() > rest.complexity():
            test = f"({test}) IS NOT {true}"
            picked, rest = rest, picked
        if picked.nesting < room:
            rest.whens.appendleft(_When(test, str(picked)))
            rest.nesting = max(rest.nesting, picked.nesting + 1)
        else:
            joined = [_When(f"{test} AND {when.test}", when.result) for when in picked.whens]
            rest.whens.extendleft(reversed([*joined, _When(test, picked.otherwise)]))
        return rest

    from_the_right = reversed(results)  # as a fold meets the leaves
    return str(fold(root, lambda _: _CaseExpression(next(from_the_right)), branch))
