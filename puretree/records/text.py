"""How text is read. Training, prediction and the exports all ask here.

Names, classes and levels lose their padding on the way in, but for the levels of a declared
category. A cell then stands for the level that it equals, or else for the one level that it equals
once both are stripped. Any other near miss is refused as a mistake.
"""

import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

PADDING = " \t\u00a0\u202f\u200b\ufeff"  # what is stripped from both ends of text
_SHOWN = 60  # characters of a label in a message
_BOOLEANS = {"true": "1", "false": "0"}
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?")


def unpadded(label: T) -> T:
    """Text without its padding, and any other label as it is."""
    return label.strip(PADDING) if isinstance(label, str) else label  # type: ignore[return-value]


def is_padded(label: object) -> bool:
    return isinstance(label, str) and label != label.strip(PADDING)


def matched_as(levels: Iterable[T]) -> dict[T, str]:
    """The text that stands for each level. It is stripped unless that would make two the same.

    >>> matched_as([" a", "b", "b "])
    {' a': 'a', 'b': 'b', 'b ': 'b '}
    """
    stripped = {level: unpadded(level) for level in levels}
    sharing = Counter(stripped.values())
    return {level: str(own if sharing[own] == 1 else level) for level, own in stripped.items()}


def folded(label: object) -> str:
    """A label as text, whatever its padding, case or Unicode form."""
    return unicodedata.normalize("NFKC", str(label).strip(PADDING + "\0")).casefold()


def is_decimal(text: str) -> bool:
    """Whether text is a plain number, such as "-1.5e3"."""
    return bool(_DECIMAL.fullmatch(folded(text)))


def contrasted(one: object, other: object) -> tuple[str, str]:
    """Two labels for a message, each cut to the stretch where they first differ.

    >>> contrasted("a" * 99 + "b", "a" * 99 + "B")[1]
    "...aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaB'"
    """
    first = ascii(one)
    second = ascii(other)
    pairs = enumerate(zip(first, second, strict=False))
    shared = next((i for i, (a, b) in pairs if a != b), 0)
    start = 0 if shared < _SHOWN - 10 else shared - _SHOWN // 2
    dots = "..." if start else ""
    return dots + first[start : start + _SHOWN], dots + second[start : start + _SHOWN]


def spelling(label: object) -> object:
    """What is left of a label without its type, padding, case, or digits beyond float32's.

    >>> spelling(" TRUE") == spelling(1) == spelling("01")
    True
    """
    text = folded(label)
    digits = _BOOLEANS.get(text, text)
    if not _DECIMAL.fullmatch(digits):
        return text
    number = float(digits)
    if abs(number) >= 2**53:  # float64 would merge neighbouring integers
        return text
    return number if number.is_integer() else struct.pack("f", number)
