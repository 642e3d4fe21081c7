"""What differs from one SQL engine to the next: a record for each, and the functions in it."""

import base64
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from types import MappingProxyType
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from puretree.export.readings import CellType
from puretree.records.formulas import PartName
from puretree.records.text import PADDING
from puretree.values import Array

Body: TypeAlias = Callable[[Sequence[str]], str]  # SQL, given the SQL that names each value
Let: TypeAlias = Callable[[str, Sequence[str], Body], str]  # takes an alias and the values


def _position_by_case(cell: str, levels: Sequence[str]) -> str:
    whens = "".join(f"\nWHEN {level} THEN {k}" for k, level in enumerate(levels, start=1))
    return f"CASE {cell}{whens} END"


@attrs.frozen(kw_only=True)
class Dialect:
    """How one engine spells things, and its limits. In a template, ``{0}`` stands for some SQL."""

    engine: str

    # Names and constants.
    name_mark: str
    same_name: Callable[[str], object]  # equal for two names that the engine takes as one
    text: Callable[[str], str]
    number: Callable[[float], str]  # is read back as exactly that double
    digits: Callable[[float], str] = repr  # as text that is cast to exactly that double
    ascii: str = "'{0}'"  # a template for plain text in which ``SUBSTR`` is quickest
    true: str = "TRUE"
    false: str = "FALSE"
    typed: bool = True  # an expression has one type for all rows
    times: Mapping[CellType, str]  # a template for each type of time that the engine has
    date: str = "DATE '{0}'"
    largest_number: float = math.inf
    largest_integer: int = 10**38

    # Templates that give a cell in the form that constants have, and NULL if it is missing.
    read: Mapping[CellType, str]
    read_flag: str | None = None  # for numbers that may be booleans, if those need their own
    read_any: str = "{0}"  # for a column of no known type, which can only be missing or not
    read_stripped: str  # text without its padding
    # Drivers read a float32 as the engine prints it, in up to ``printed_digits`` digits: as 17.4,
    # and not as 17.399999618. This template reads it in the same way.
    read_printed: str | None = None
    printed_digits: int = 9
    named_types: tuple[CellType, ...] = get_args(CellType)  # the cells that ``let`` can name
    always_names_cells: bool = False  # otherwise each split of a small model reads its own

    # Templates for the parts of a date as it was read, and for an instant's date in UTC.
    date_parts: Mapping[PartName, str]
    in_utc: str = "{0}"

    # Sets of levels in a large model.
    position: Callable[[str, Sequence[str]], str] = _position_by_case  # from 1, or else NULL
    bit: Callable[[Array, str], str]  # 0 or 1: the one of some booleans at a position from 0

    # Expressions.
    let: Let  # names values, to work each out once
    let_numbers: Let | None = None  # names them as doubles, if that is quicker for many
    lets_nest: bool = True  # a value that is named may itself name others
    add: str | None = None  # a template that adds a list up in order, if ``+`` is slow
    array: str | None = None  # a template for a constant array of doubles, if there are any
    for_each: str = ""  # a template for the array of ``{0}``, as ``_k`` goes from 1 to ``{1}``
    least: str = "LEAST"
    greatest: str = "GREATEST"

    # Limits, with some room left for the query around the expression.
    max_nesting: int = 40  # levels of CASE
    max_terms: int  # in a chain of ``+``, counting those of the chains around it
    max_leaves: int = 400_000
    max_pairs: float = math.inf  # of a leaf and a distinct threshold
    max_bytes: int = 900_000_000

    def name(self, name: str) -> str:
        return _quoted(name, self.name_mark)


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _ascii_lower(name: str) -> bytes:
    return name.encode().lower()


def _double(x: float) -> str:
    """A literal with an exponent, without which it would be read as an integer or a decimal."""
    if math.isinf(x):
        return "9e999" if x > 0 else "-9e999"
    digits = repr(x)
    return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"


def _lines(items: Iterable[str]) -> str:
    return ",\n".join(items)


def _base64(bits: Array, order: Literal["big", "little"]) -> str:
    return base64.b64encode(np.packbits(bits, bitorder=order).tobytes()).decode()


def _subquery(
    alias: str, values: Sequence[str], body: Body, inner: str = "", outer: str = ""
) -> str:
    """Name values in a subquery. ``inner`` and ``outer`` are clauses that end the two SELECTs."""
    listed = _lines(f"{value} AS v{k}" for k, value in enumerate(values))
    names = [f"{alias}.v{k}" for k in range(len(values))]
    return f"(SELECT {body(names)}\nFROM (SELECT {listed}{inner}) AS {alias}{outer})"


# SQLite has no NaN, no booleans and no types of time. It keeps times as ISO text.


def _sqlite_number(x: float) -> str:
    if 0 < abs(x) < 1e-280:  # SQLite misreads the tiniest numbers
        return f"({_sqlite_number(x * 2.0**512)} * {_sqlite_number(2.0**-512)})"
    return _sqlite_digits(x)


def _sqlite_digits(x: float) -> str:
    """SQLite rounds twice, and so misreads digits that lie near halfway between two doubles."""
    if math.isfinite(x):
        error = abs(Decimal(repr(x)) - Decimal(x))
        if error > Decimal(math.ulp(x)) * Decimal("0.45"):
            return f"{x:.17e}"
    return _double(x)


def _sqlite_bit(bits: Array, position: str) -> str:
    """SQLite can't read a byte as a number, so each letter from ``@`` to ``O`` holds four bits."""
    fours = np.pad(bits, (0, -len(bits) % 4)).reshape(-1, 4)
    letters = np.packbits(fours, axis=1, bitorder="little") + ord("@")
    letter = f"SUBSTR('{letters.tobytes().decode()}', {position} / 4 + 1, 1)"
    return f"UNICODE({letter}) >> ({position} & 3) & 1"


def _sqlite_time(zeros: str) -> str:
    """ISO text, filled up or cut down to microseconds. Text of one length sorts by time."""
    filled = f"REPLACE({{0}}, 'T', ' ') || SUBSTR('{zeros}', LENGTH({{0}}) + 1)"
    return f"SUBSTR({filled}, 1, {len(zeros)})"


def _sqlite_let(alias: str, values: Sequence[str], body: Body) -> str:
    """Name values in a subquery. Outside a FROM, the body's depth would count twice."""
    return f"(SELECT * FROM {_subquery(alias, values, body)})"


SQLITE = Dialect(
    engine="SQLite",
    name_mark="`",  # a name in double quotes that matches no column would be read as text
    same_name=_ascii_lower,
    text=_quoted,
    number=_sqlite_number,
    digits=_sqlite_digits,
    true="1",  # the word TRUE would mean a column of that name, if there is one
    false="0",
    typed=False,
    times={"datetime": "'{0}'", "time": "'{0}'"},
    date="'{0}'",
    largest_integer=2**63 - 1,
    read={
        "number": "CAST({0} AS DOUBLE)",
        "text": "CAST({0} AS TEXT) COLLATE BINARY",
        "datetime": _sqlite_time("0000-00-00 00:00:00.000000"),
        "time": _sqlite_time("00:00:00.000000"),
    },
    read_stripped=f"TRIM({{0}}, CHAR({', '.join(str(ord(c)) for c in PADDING)}))",
    date_parts={  # STRFTIME is given only the day, since it rounds a time to milliseconds
        "hour": "SUBSTR({0}, 12, 2)",
        "weekday": "(STRFTIME('%w', SUBSTR({0}, 1, 10)) + 6) % 7",
        "day": "SUBSTR({0}, 9, 2)",
        "month": "SUBSTR({0}, 6, 2)",
        "day_of_year": "STRFTIME('%j', SUBSTR({0}, 1, 10))",
    },
    bit=_sqlite_bit,
    let=_sqlite_let,
    least="MIN",
    greatest="MAX",
    max_nesting=10,  # the parser's stack holds 100 symbols
    max_terms=900,  # an expression may be 1,000 deep
    max_leaves=3_000_000,
    max_pairs=1e10,  # it compares each constant with all those before it
)


# DuckDB and PostgreSQL have NaN, which they sort above infinity, and the standard types of time.

_STANDARD_TIMES: Mapping[CellType, str] = {
    "datetime": "TIMESTAMP '{0}'",
    "instant": "TIMESTAMPTZ '{0}'",
    "duration": "INTERVAL '{0}'",
    "time": "TIME '{0}'",
}
_READ_STANDARD_TIMES: Mapping[CellType, str] = {
    "datetime": "CAST({0} AS TIMESTAMP)",
    "instant": "CAST({0} AS TIMESTAMPTZ)",
    "duration": "CAST({0} AS INTERVAL)",
    "time": "CAST({0} AS TIME)",
}
_STANDARD_DATE_PARTS: Mapping[PartName, str] = {
    "hour": "EXTRACT(HOUR FROM {0})",
    "weekday": "EXTRACT(ISODOW FROM {0}) - 1",
    "day": "EXTRACT(DAY FROM {0})",
    "month": "EXTRACT(MONTH FROM {0})",
    "day_of_year": "EXTRACT(DOY FROM {0})",
}


def _duckdb_let(alias: str, values: Sequence[str], body: Body) -> str:
    """Name values with a lambda, since a subquery would become a join, which shuffles the rows."""
    fields = _lines(f"'v{k}': {value}" for k, value in enumerate(values))
    names = [f"{alias}['v{k}']" for k in range(len(values))]
    return f"list_transform([{{{fields}}}], lambda {alias}:\n{body(names)})[1]"


def _duckdb_let_numbers(alias: str, values: Sequence[str], body: Body) -> str:
    """Name numbers in a list, since reading a struct's field takes time for each of its fields."""
    names = [f"{alias}[{k + 1}]" for k in range(len(values))]
    return f"list_transform([[{_lines(values)}]], lambda {alias}:\n{body(names)})[1]"


DUCKDB = Dialect(
    engine="DuckDB",
    name_mark='"',
    same_name=_ascii_lower,
    text=_quoted,
    number=_double,
    # Some versions compare intervals field by field, which goes wrong for negative ones.
    times={**_STANDARD_TIMES, "duration": "epoch_us(INTERVAL '{0}')"},
    read={
        **_READ_STANDARD_TIMES,
        # Parquet's statistics leave NaN out, and DuckDB trusts them anywhere but in a lambda.
        "number": "list_filter([CAST({0} AS DOUBLE)], lambda x: NOT isnan(x))[1]",
        "text": 'CAST({0} AS TEXT) COLLATE "C"',
        # Through text, which drops nanoseconds as ``predict`` does. A plain cast rounds them.
        "datetime": "CAST(CAST({0} AS TEXT) AS TIMESTAMP)",
        "duration": "epoch_us(CAST({0} AS INTERVAL))",
    },
    read_stripped=(
        f'TRIM(CAST({{0}} AS TEXT), {" || ".join(f"chr({ord(c)})" for c in PADDING)}) COLLATE "C"'
    ),
    read_any=(
        "list_filter([{0}], lambda x: typeof(x) NOT IN ('FLOAT', 'DOUBLE')"
        " OR NOT isnan(TRY_CAST(x AS DOUBLE)))[1]"
    ),
    always_names_cells=True,
    date_parts=_STANDARD_DATE_PARTS,
    in_utc="make_timestamp(epoch_us({0}))",
    position=lambda cell, levels: f"list_position([{_lines(levels)}], {cell})",
    bit=lambda bits, position: f"get_bit(from_base64('{_base64(bits, 'big')}')::BIT, {position})",
    let=_duckdb_let,
    let_numbers=_duckdb_let_numbers,
    add="list_reduce([{0}], lambda total, term: total + term)",
    array="'[{0}]'::DOUBLE[]",
    for_each="list_transform(generate_series(1, {1}), lambda _k: {0})",
    max_terms=sys.maxsize,
    max_leaves=1_000_000,
)


def _postgres_text(text: str) -> str:
    """A text literal. Whether a backslash escapes depends on a setting, except after an E."""
    if "\\" in text:
        return "E" + _quoted(text.replace("\\", "\\\\"))
    return _quoted(text)


def _postgres_let(alias: str, values: Sequence[str], body: Body) -> str:
    """Name values in a subquery, whose OFFSET stops the planner from inlining each at every use.

    At its true cost a large model would be compiled, which takes minutes. So the planner is led
    to spread that cost over a million rows that never come.
    """
    never = "\nUNION ALL SELECT NULL FROM generate_series(1, 1000000) WHERE random() < 0 LIMIT 1"
    return _subquery(alias, values, body, " OFFSET 0", never)


_POSTGRES_PADDING = "".join(f"\\u{ord(c):04x}" for c in PADDING)

POSTGRES = Dialect(
    engine="PostgreSQL",
    name_mark='"',
    same_name=lambda name: name.encode()[:63].decode(errors="ignore"),
    text=_postgres_text,
    number=lambda x: f"'{x!r}'::float8",  # bare digits would be a decimal
    times=_STANDARD_TIMES,
    read={
        **_READ_STANDARD_TIMES,
        "number": "NULLIF({0}::float8, 'NaN')",
        "text": '{0}::text COLLATE "C"',
        # Drivers take a year for 365 days, and the server compares it as 360.
        "duration": "({0}::interval + EXTRACT(YEAR FROM {0}::interval) * INTERVAL '5 days')",
    },
    read_printed=(
        "NULLIF(CASE pg_typeof({0}) WHEN 'float8'::regtype"
        " THEN {0}::float8 ELSE {0}::text::float8 END, 'NaN')"
    ),
    # Text is the only type that both booleans and numbers can be cast to.
    read_flag="NULLIF(REPLACE(REPLACE({0}::text, 'true', '1'), 'false', '0')::float8, 'NaN')",
    read_any=(
        "CASE WHEN pg_typeof({0})::text IN ('real', 'double precision', 'numeric')"
        " THEN NULLIF({0}::text, 'NaN') ELSE {0}::text END"
    ),
    read_stripped=f"BTRIM({{0}}::text, E'{_POSTGRES_PADDING}') COLLATE \"C\"",
    date_parts=_STANDARD_DATE_PARTS,
    in_utc="({0} AT TIME ZONE 'UTC')",
    bit=lambda bits, at: f"get_bit(decode('{_base64(bits, 'little')}', 'base64'), {at})",
    let=_postgres_let,
    array="'{{{0}}}'::float8[]",
    for_each="ARRAY(SELECT {0} FROM generate_series(1, {1}) AS _k)",
    max_terms=2000,  # max_stack_depth is 2 MB
)


# MySQL and MariaDB have no NaN and no infinity. Their collations ignore case, accents and trailing
# spaces, so text is compared as UTF-8 bytes.


def _mysql_text(text: str) -> str:
    """Whether a backslash escapes depends on a setting, so awkward text goes in hexadecimal."""
    if "\\" in text or not text.isprintable():
        return f"_utf8mb4 X'{text.encode().hex()}'"
    return f"_utf8mb4{_quoted(text)}"


def _mysql_let(alias: str, values: Sequence[str], body: Body) -> str:
    """Name numbers with JSON_TABLE, the only table in MariaDB's FROM that sees the outer row."""
    columns = ", ".join(f"v{k} DOUBLE PATH '$[{k}]'" for k in range(len(values)))
    names = [f"{alias}.v{k}" for k in range(len(values))]
    table = f"JSON_TABLE(JSON_ARRAY({_lines(values)}), '$' COLUMNS({columns}))"
    return f"(SELECT {body(names)}\nFROM {table} AS {alias})"


def _mysql_bit(bits: Array, position: str) -> str:
    byte = f"SUBSTR(FROM_BASE64('{_base64(bits, 'little')}'), ({position} >> 3) + 1, 1)"
    return f"ASCII({byte}) >> ({position} & 7) & 1"


_MYSQL_PADDING = _mysql_text(f"^[{PADDING}]+|[{PADDING}]+\\z")

MYSQL = Dialect(
    engine="MySQL",
    name_mark="`",
    same_name=str.lower,
    text=_mysql_text,
    ascii="_latin1'{0}'",  # UTF-8 would be scanned from its start
    number=_double,
    times={"datetime": "TIMESTAMP '{0}'", "time": "TIME '{0}'"},
    largest_number=sys.float_info.max,
    read={
        "number": "CAST({0} AS DOUBLE)",
        "text": "CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
        "datetime": "CAST({0} AS DATETIME(6))",
        "time": "CAST({0} AS TIME(6))",
    },
    read_stripped=(
        f"CAST(REGEXP_REPLACE(CONVERT({{0}} USING utf8mb4), {_MYSQL_PADDING}, '') AS BINARY)"
    ),
    read_printed=(  # a BIT prints as bytes
        "IF(CHARSET(CONCAT({0})) = 'binary', CAST({0} AS DOUBLE), CAST(CONCAT({0}) AS DOUBLE))"
    ),
    printed_digits=6,
    named_types=("number",),
    date_parts={
        "hour": "HOUR({0})",
        "weekday": "WEEKDAY({0})",
        "day": "DAYOFMONTH({0})",
        "month": "MONTH({0})",
        "day_of_year": "DAYOFYEAR({0})",
    },
    bit=_mysql_bit,
    let=_mysql_let,
    lets_nest=False,  # MySQL finds no column from a JSON_TABLE inside another's argument
    max_terms=400,  # MariaDB's thread_stack holds about 600
    max_bytes=16_000_000,  # its max_allowed_packet is 16 MiB
)

DIALECTS: Mapping[str, Dialect] = MappingProxyType(
    {"sqlite": SQLITE, "duckdb": DUCKDB, "postgres": POSTGRES, "mysql": MYSQL}
)


def add(dialect: Dialect, terms: Sequence[str], longest: int) -> str:
    """The sum from first to last; or of groups, where a chain would be longer than ``longest``."""
    if dialect.add is not None and len(terms) > 1:
        return dialect.add.format(_lines(terms))
    if len(terms) <= longest:
        return "\n+ ".join(terms)
    size = longest // 2
    groups = [f"({add(dialect, terms[i : i + size], size)})" for i in range(0, len(terms), size)]
    return add(dialect, groups, max(size, 4))


def greatest(dialect: Dialect, values: Sequence[str]) -> str:
    """The largest of two or more values. A function in SQLite takes at most 127."""
    if len(values) > 120:
        values = [greatest(dialect, values[:100]), *values[100:]]
    return f"{dialect.greatest}({', '.join(values)})"
