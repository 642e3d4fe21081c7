"""Names, values and predictions as short pieces of one-line text."""

import datetime as dt

import numpy as np

from puretree.records.nodes import Prediction
from puretree.records.schema import Label


def plain(value: Label) -> str:
    """A value in full. A number reads back as the same float, and text stays on one line.

    >>> [plain(x) for x in (3.0, 0.1 + 0.2, dt.datetime(2024, 5, 1), "two\\nlines")]
    ['3', '0.30000000000000004', '2024-05-01', "'two\\\\nlines'"]
    """
    match value:
        case str():
            return value if value.strip() == value != "" and value.isprintable() else repr(value)
        case float():
            return repr(value).removesuffix(".0")
        case dt.datetime():
            return str(value).removesuffix(" 00:00:00")
        case dt.timedelta() if value.days < 0:
            return f"-{plain(-value)}"
        case dt.timedelta():
            return str(value).removesuffix(", 0:00:00")
    return str(value)


def quoted(level: Label) -> str:
    """A level, in quotes if it is text."""
    return repr(level) if isinstance(level, str) else plain(level)


def rounded(number: float, digits: int = 4) -> str:
    """A number to some significant digits, keeping all those before the point.

    >>> [rounded(x) for x in (2 / 3, 123456.7, 1e-9)]
    ['0.6667', '123457', '1e-09']
    """
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"


def percent(share: float) -> str:
    """A share, which shows as 100% or 0% only if it is."""
    return ">99%" if 0.995 <= share < 1 else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def values(value: Prediction) -> str:
    return ", ".join(map(rounded, np.ravel(value).tolist()))


def confidence(value: Prediction) -> str:
    """The share of the likeliest class, or its number if a custom value is not proportions."""
    shares = np.ravel(value)
    proportions = shares.min() >= 0 and abs(shares.sum() - 1) < 1e-6
    return percent(shares.max()) if proportions else rounded(shares.max())


def outcome(classes: tuple[Label, ...] | None, value: Prediction, rows: int) -> str:
    """A node's prediction, and what it rests on.

    >>> outcome(("no", "yes"), (0.25, 0.75), 8)
    'yes (75%, 8 rows)'
    """
    if classes is None:
        return f"{values(value)} ({counted(rows, 'row')})"
    return f"{plain(classes[np.argmax(value)])} ({confidence(value)}, {counted(rows, 'row')})"
