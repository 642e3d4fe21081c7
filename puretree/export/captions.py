"""Text that fits a drawing, with no font at hand to measure it."""

import unicodedata
from collections.abc import Sequence

from puretree.inspection.conditions import Condition
from puretree.inspection.wording import plain, rounded
from puretree.records.schema import Feature, Point, in_order

ROOM = 210  # the widest that a caption may be, in pixels


def width(text: str, size: float = 12) -> float:
    """About as wide as the text is in a broad sans-serif font."""

    def ems(letter: str) -> float:
        if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.02
        if letter in " ijlftrI.,:;'!|()[]-":
            return 0.36
        return 0.78 if letter.isupper() or letter in "<>≤≥+=&#" else 0.63

    return size * sum(map(ems, text))


def shortened(text: str, room: float = ROOM) -> str:
    """The text, without its middle if it is too wide: long names tend to differ at their ends."""
    keep, short = min(len(text), 80), text
    while keep > 1 and (len(short) > 80 or width(short) > room):
        keep -= 1
        short = f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
    return short


def _listed(names: Sequence[str], room: float) -> str:
    """As many of the names as fit, and how many do not."""
    for count in range(min(len(names), 12), 0, -1):
        more = f" +{len(names) - count:,} more" if count < len(names) else ""
        if width(text := ", ".join(names[:count]) + more) <= room:
            return text
    return shortened(names[0], room - width(more)) + more


def _bound(threshold: Point, signs: str) -> str:
    """A short threshold. The sign is chosen to be right for a value equal to the one shown."""
    if not isinstance(threshold, float):
        return f"{signs[0]} {plain(threshold)}"
    short = f"{threshold:.15g}"
    if len(short) > 12:
        short = rounded(threshold, 6) if abs(threshold) < 1e5 else short
    return f"{signs[float(short) < threshold]} {short}"


def caption(side: Condition, known: Condition, feature: Feature) -> tuple[str, str]:
    """One side of a split without the column's name, and then a remark on missing values.

    Levels and missing values that can't get this far, as ``known`` tells, are not mentioned.
    """
    remark = " or missing" if known.missing else ""
    room = ROOM - width(remark, 11)
    if known.among == frozenset():
        return "missing" if known.missing else "no value", ""
    if side.high is not None:
        return _bound(side.high, "<≤"), remark
    if side.low is not None:
        return _bound(side.low, "≥>"), remark
    if known.among:
        return _listed([plain(level) for level in in_order(known.among)], room), remark
    if side.outside:
        rest = ", ".join(plain(level) for level in feature.levels if level not in known.outside)
        return rest if rest and width(rest) <= room else "any other", remark
    return "any value" if known.missing else "not missing", remark
