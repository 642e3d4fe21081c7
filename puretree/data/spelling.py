"""Telling real categories from text that is a mistake."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from puretree.data.lookup import refuse_hidden_value
from puretree.records.schema import PADDING, Label, folded, is_padded, unpadded
from puretree.values import Array

_KEEP = "or name it in categorical= to keep its values as they are"
_PLACEHOLDERS = frozenset(
    ("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "nan", "null", "none", "missing")
)
_LONGEST = 64  # characters in a number or a date
_FEW_GRADES = 12  # levels such as "2g", "3g" and "4g" are names while there are no more than this
_MANY_QUANTITIES = 100  # this many numbers with one word after them make that word a unit

# The patterns are matched against text in lower case.
_MAY_BE_A_NUMBER = re.compile(r"\d|inf|∞")
_MONEY = r"([a-z]{0,2}\$|[€£¥₹]|usd|eur|gbp|chf|kr\.?)"
_DIGITS = r"([.,]?\d[\d.,'_\s\u2019]*(e[-+]?\d+)?|inf(inity)?|∞)"
_UNIT = r"(%|‰|k|[kcm]?m|[km]?g|lbs?|oz|ft|mi|m?l|ms|min|h|°[cf]?)"
_NUMBER = re.compile(
    rf"""
    ('|=")?                                     # how spreadsheets mark text
    [-+(<>~\u2212\u2013]? \s? {_MONEY}? \s? [-(\u2212]?
    {_DIGITS}
    \s? ({_MONEY}|{_UNIT})? [-)*"]?
    """,
    re.VERBOSE,
)
_GRADE = re.compile(r"\d+[a-z]")
_QUANTITY = re.compile(rf"-?{_DIGITS}(?P<unit>[^\d\s,.][^\d\s]*)")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th|er|\.)?"
_DATE = re.compile(
    rf"""
    ((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?[ ])?
    ( (\d\d?|\d{{4}}) [-/.][ ]? \d\d? [-/.][ ]? \d{{1,4}}                   # 2024-01-31, 1/31/24
    | \d{{4}} [-/] w? \d\d (-\d)?                                           # 2024-01, 2024-w05-3
    | \d\d? [-/] (19|20)\d\d                                                # 01/2024
    | \d{{8}} (?=t\d)                                                       # 20240131t0930
    | {_DAY} [-/ ]? {_MONTH} ([-/, ]* \d{{2,4}})?                           # 31 jan 2024
    | {_MONTH} [-/ ] (\d{{4}} | {_DAY} ([-/]\d+)?)                          # jan 31
    | \d{{4}} [-/ ] {_MONTH} ([-/ ]\d\d?)?                                  # 2024 jan 31
    | {_DAY} [ ] (de[ ]|of[ ])? [^\W\d]{{3,10}} \.?,?[ ] (de[ ])? \d{{4}}   # 5. märz 2024
    | \d{{4}}年 \d\d?月 (\d\d?日)?
    | (-?\d+[ ]days?,?[ ]\+?)? \d\d?:\d\d ([ap]m)?                          # 1 day 02:00, 9:30pm
    )
    ([,t\s:].*)?                                                            # a time or a year
    """,
    re.VERBOSE,
)


def without_padding(labels: list[Any], title: str) -> list[Any]:
    """The labels with their text stripped, as if the file had had no spaces round its fields."""
    stripped = [label.strip(PADDING) if type(label) is str else label for label in labels]
    if stripped != labels:
        for label in filter(is_padded, labels):
            refuse_hidden_value(label, title)
    return stripped


def refuse_disguised(levels: Sequence[Label], codes: Array, name: str) -> None:
    """Refuse undeclared levels that are mostly numbers or dates, unsplit lines, or misspelt."""
    texts = _all_folded(levels)
    _refuse_whole_lines(levels, texts, name)
    if _MAY_BE_A_NUMBER.search(" ".join(texts)):
        _refuse_numbers_and_dates(levels, texts, codes, name)
    if len(set(texts)) < len(texts):
        refuse_twins(levels, f"Column {name!r}", _KEEP)


def refuse_twins(levels: Sequence[Label], title: str, keep: str) -> None:
    """Refuse one word in two spellings. Short codes, such as "Aa" and "AA", may differ by case."""
    first: dict[str, Label] = {}
    for level in levels:
        text = unpadded(str(level))
        twin = first.setdefault(folded(text) if len(text) > 2 else text, level)
        if twin is not level:
            raise ValueError(
                f"{title} holds both {twin!a:.60} and {level!a:.60}, which differ only in type, "
                f"padding, case or Unicode form. Write them one way, {keep}."
            )


def _all_folded(levels: Sequence[Label]) -> list[str]:
    texts = list(map(str, levels))
    joined = "".join(texts)
    is_plain = joined.isascii() and joined.isprintable()  # then folding is lowering, which is quick
    return list(map(str.lower if is_plain else folded, texts))


def _refuse_whole_lines(levels: Sequence[Label], texts: list[str], name: str) -> None:
    for separator in ";\t|":
        if separator not in name:
            continue
        real = [i for i, text in enumerate(texts) if text not in _PLACEHOLDERS]
        if real and all(separator in texts[i] for i in real):
            raise ValueError(
                f"Column {name!r} holds whole lines, such as {levels[real[0]]!r:.60}. "
                f"Read the file with {separator!r} as its separator, {_KEEP}."
            )


def _refuse_numbers_and_dates(
    levels: Sequence[Label], texts: list[str], codes: Array, name: str
) -> None:
    """Refuse a column where these are half of the levels, or more than half of the rows."""
    real = [i for i, text in enumerate(texts) if text not in _PLACEHOLDERS]
    short = {i: texts[i] for i in real if len(texts[i]) < _LONGEST}
    dates = [i for i, text in short.items() if _DATE.fullmatch(text)]
    suspects = [("dates", dates), ("numbers", _numbers(short)), ("numbers", _quantities(short))]
    for what, alike in suspects:
        if not alike:
            continue
        rows = np.bincount(codes)[1:]
        if 2 * len(alike) >= len(real) or 2 * rows[alike].sum() > rows[real].sum():
            raise ValueError(
                f"Column {name!r} holds {what} written as text or mixed with it, such as "
                f"{_examples(levels, alike)}. Convert it to {what}, with gaps as missing values, "
                f"{_KEEP}."
            )


def _numbers(texts: dict[int, str]) -> list[int]:
    """The levels that are numbers, with or without a currency or a common unit."""
    alike = [i for i, text in texts.items() if _NUMBER.fullmatch(text)]
    are_grades = len(alike) <= _FEW_GRADES and all(_GRADE.fullmatch(texts[i]) for i in alike)
    return [] if are_grades else alike


def _quantities(texts: dict[int, str]) -> list[int]:
    """The levels that are numbers in some other unit. In identifiers the letters vary."""
    if len(texts) < _MANY_QUANTITIES:
        return []
    units = {i: match["unit"] for i, text in texts.items() if (match := _QUANTITY.fullmatch(text))}
    for commonest, count in Counter(units.values()).most_common(1):
        if count >= _MANY_QUANTITIES:
            return [i for i, unit in units.items() if unit == commonest]
    return []


def _examples(levels: Sequence[Label], alike: list[int]) -> str:
    """A disguised value, and one of the others, which are often why the column is text."""
    others = np.setdiff1d(np.arange(len(levels)), alike)
    return " and ".join(f"{levels[i]!r:.60}" for i in (alike[-1], *others[-1:]))
