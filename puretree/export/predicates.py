"""Values, names and splits in SQL that SQLite and DuckDB read alike."""

import datetime as dt
import math
import re
from decimal import Decimal

from puretree.records.nodes import Split, Subset, Threshold
from puretree.records.schema import Feature, Label, Point, in_order, to_number

INFINITY = "9e999"  # DuckDB puts NaN above it; SQLite stores NaN as NULL


def number(x: float) -> str:
    """A literal that is read as exactly this double. Without an exponent it would be a decimal."""
    if math.isinf(x):
        return INFINITY if x > 0 else f"-{INFINITY}"
    if 0 < abs(x) < 1e-280:  # SQLite misreads the tiniest numbers
        return f"({number(x * 2.0**512)} * {number(2.0**-512)})"
    text = repr(x)
    if abs(Decimal(text) - Decimal(x)) > Decimal(math.ulp(x)) * Decimal("0.45"):
        text = f"{x:.18g}"  # SQLite rounds twice, and so misreads those near halfway between two
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def quote(text: str, mark: str = '"') -> str:
    """A name in double quotes, or a string in single ones."""
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character, which SQL can't. Remove it and refit.")
    return mark + text.replace(mark, 2 * mark) + mark


def literal(value: Label) -> str:
    """A level or a class."""
    match value:
        case bool():
            return str(value).upper()
        case int():
            return str(value)
        case float():
            return number(value)
        case dt.timedelta():
            return f"INTERVAL '{to_number(value)} microseconds'"
    return quote(str(value), "'")


def _bound(feature: Feature, threshold: Point) -> str:
    if feature.kind not in ("datetime", "time"):
        return literal(threshold)
    # With its trailing zeros gone, it sorts before every other way of writing the same moment.
    text = str(threshold).rstrip("0") if "." in str(threshold) else str(threshold)
    return literal(re.sub(r"( 00:00:00|:00)$", "", text))


def _comparable(column: str, feature: Feature) -> str:
    """The column as puretree compares it: as a double, or as ISO text, which sorts by time."""
    if feature.kind in ("datetime", "time"):
        return f"REPLACE(CAST({column} AS TEXT), 'T', ' ')"
    return column if feature.kind in ("instant", "duration") else f"CAST({column} AS DOUBLE)"


def predicate(split: Split, feature: Feature, column: str) -> tuple[str, bool]:
    """A test that is true on just the side that missing values avoid; and if that is the left."""
    x = _comparable(column, feature)
    types = {type(level) for level in feature.levels}
    numeric = feature.kind == "number" or types in ({int}, {float}, {int, float})  # so may be NaN
    present = f"{x} <= {INFINITY}" if numeric else f"{column} IS NOT NULL"
    match split:
        case Threshold(_, at, False):
            return f"{x} < {_bound(feature, at)}", True
        case Threshold(_, float(at), True):
            return f"{x} BETWEEN {number(at)} AND {INFINITY}", False
        case Threshold(_, at, True):
            return f"{x} >= {_bound(feature, at)}", False
        case Subset(_, levels, missing_left) if levels:
            listed = ", ".join(map(literal, in_order(levels)))
            if not missing_left:
                return f"{column} IN ({listed})", True
            return f"{column} NOT IN ({listed})" + (f" AND {present}" if numeric else ""), False
        case Subset(_, _, False):
            return "1 = 0", True
    return present, False
