"""Names, values and predictions as short pieces of one-line text."""

import datetime as dt
import math

from puretree import checks
from puretree.records.nodes import Node, Prediction
from puretree.records.schema import Label, as_label

_MOST_DECIMALS = 5  # of a percentage


def plain(value: Label) -> str:
    """A value in full. A number reads back as the same float, and text stays on one line.

    >>> [plain(x) for x in (3.0, 0.1 + 0.2, dt.datetime(2024, 5, 1), "two\\nlines")]
    ['3', '0.30000000000000004', '2024-05-01', "'two\\\\nlines'"]
    """
    match value:
        case str():
            needs_no_quotes = value and value == value.strip() and value.isprintable()
            return value if needs_no_quotes else repr(value)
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
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:.0f}"
    return f"{number:.{digits}g}"


def signed(number: float) -> str:
    """A change, to three significant digits."""
    return ("+" if number >= 0 else "-") + rounded(abs(number), 3)


def percent(share: float, decimals: int = 0) -> str:
    """A share, which shows as 0% or 100% only if it is.

    >>> [percent(x) for x in (0, 0.001, 0.5, 0.999)]
    ['0%', '<1%', '50%', '>99%']
    """
    step = 0.01 / 10**decimals
    if 0 < share <= step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def probability(share: float) -> str:
    """A share, with the decimals that tell rare events, and nearly certain ones, apart.

    >>> [probability(x) for x in (0, 0.00041, 0.05, 0.3125, 0.9987, 1e-30)]
    ['0%', '0.041%', '5.0%', '31.2%', '99.87%', '<0.00001%']
    """
    margin = 100 * min(share, 1 - share)
    if margin <= 0:
        return percent(share)
    two_digits = 1 - math.floor(math.log10(margin))
    return percent(share, min(max(two_digits, 1), _MOST_DECIMALS))


def counted(count: int, noun: str, plural: str = "") -> str:
    """A number and its noun, whose plural by default ends in s."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def class_position(classes: tuple[Label, ...] | None, label: Label) -> int:
    """Where the class that a user chose stands among a model's."""
    if classes is None:
        raise ValueError(f"label={label!r} chooses a class, but the model has none. Leave it out.")
    wanted = as_label(label, "label")
    if wanted not in classes:
        raise ValueError(
            f"label={label!r} is not a class of the model. Pass one of {classes!r:.200}."
        )
    return classes.index(wanted)


def output_position(classes: tuple[Label, ...] | None, outputs: int, label: Label) -> int:
    """Like ``class_position``, but the outputs of a regression can be chosen too, by position."""
    if classes is None and outputs > 1:
        return checks.whole("label", label, 0, outputs - 1)
    return class_position(classes, label)


def quantity(scale: str, classes: tuple[Label, ...] | None, label: Label | None) -> str:
    """What some numbers measure.

    >>> quantity("log-odds", ("bad", "good"), "bad")
    "log-odds of 'bad'"
    """
    if label is None:
        return scale
    return f"{scale} of output {label}" if classes is None else f"{scale} of {quoted(label)}"


def are_proportions(value: Prediction) -> bool:
    """Whether a node's numbers are class shares. A user's criterion may give it other numbers."""
    shares = value if isinstance(value, tuple) else (value,)
    return min(shares) >= 0 and abs(sum(shares) - 1) < 1e-6


def answer(
    classes: tuple[Label, ...] | None, value: Prediction, label: Label | None = None
) -> tuple[str, str | None]:
    """What a node predicts, and how sure it is of a class. A ``label`` asks about that class."""
    numbers = value if isinstance(value, tuple) else (value,)
    if classes is None:
        return ", ".join(map(rounded, numbers)), None
    if label is None:
        most = max(numbers)
        confidence = percent(most) if are_proportions(value) else rounded(most)
        return plain(classes[numbers.index(most)]), confidence
    position = class_position(classes, label)
    name = plain(classes[position])
    number = numbers[position]
    if are_proportions(value):
        return f"P({name}) = {probability(number)}", None
    return f"{name} = {rounded(number)}", None


def training_rows(node: Node) -> str:
    """A node's count of rows, or nothing if it was imported with a weight but no count."""
    return counted(node.rows, "row") if node.rows or not node.weight else ""


def outcome(classes: tuple[Label, ...] | None, node: Node, label: Label | None = None) -> str:
    """A node's answer, and what it rests on.

    >>> from puretree import Leaf
    >>> outcome(("no", "yes"), Leaf((0.25, 0.75), 8))
    'yes (75%, 8 rows)'
    >>> outcome(("no", "yes"), Leaf((0.25, 0.75), 8), label="no")
    'P(no) = 25.0% (8 rows)'
    """
    prediction, confidence = answer(classes, node.value, label)
    grounds = ", ".join(filter(None, [confidence, training_rows(node)]))
    return f"{prediction} ({grounds})" if grounds else prediction
