"""What a column of text holds: categories, ISO 8601 dates or times, or a misreading."""

import contextlib
import datetime as dt
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from puretree.records.schema import Label, as_label
from puretree.records.text import contrasted, folded, is_decimal, is_padded, unpadded
from puretree.values import Array

_KEEP = "or name it in categorical= to keep its values as they are"
# How to convert text so that later rows are read in the same way. Left to guess, pd.to_datetime
# takes the order of day and month from the first row, and puts a bare time on today's date.
_HOW = {
    "numbers": "",
    "dates": " (by pd.to_datetime with its format=, or in ISO 8601 as 2024-01-31)",
    "times": (
        ' (a time of day by pd.to_datetime(column, format="mixed").dt.time, or in ISO 8601 as '
        '09:30; a duration by pd.to_timedelta, from text such as "26:05:00")'
    ),
}
_PLACEHOLDERS = frozenset(
    ("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "nan", "null", "none", "missing")
)
_LONGEST = 64  # characters in a number or a date
_FEW_LEVELS = 20  # no more than this lose nothing as a category, if they recur
_LONE_SHARE = 0.05  # levels recur if no more of the rows than this have one to themselves
_FEW_GRADES = 12  # levels such as "2g", "3g" and "4g" are names while there are no more than this
_MANY_QUANTITIES = 100  # this many numbers with one word after them make that word a unit

# What pandas reads from a file as missing or as a boolean, unless it is padded.
_READ_AS_VALUES = re.compile(r"|#?N/?A|n/a|<NA>|NULL|null|None|-?(NaN|nan)|(?i:true|false)")
_ISO_DATE = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d-\d)([T ]\d.*)?|\d{8}T\d.*")
_ISO_TIME = re.compile(r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?")
_PAST_MICROSECONDS = re.compile(r"[.,]\d{6}(\d*[1-9])")

# The patterns below are matched against text in lower case.
_MAY_BE_A_NUMBER = re.compile(r"\d|inf|∞")
_MONEY = r"([a-z]{0,2}\$|[€£¥₹]|usd|eur|gbp|chf|kr\.?)"
_GROUPED = r"[1-9]\d{0,2}(?P<mark>[.,'_\s\u2019])\d{3}((?P=mark)\d{3})*(?!(?P=mark))"  # 1,200,000
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"  # 12,00,000
_DIGITS = rf"((({_GROUPED}|{_LAKHS}|\d+)([.,]\d*)?|[.,]\d+)(e[-+\u2212]?\d+)?|inf(inity)?|∞)"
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
_QUANTITY = re.compile(rf"-?{_DIGITS}\s?(?P<unit>[^\d\s,.][^\d\s]*)")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th|er|\.)?"
_DD = r"(0?[1-9]|[12]\d|3[01])"
_MM = r"(0?[1-9]|1[0-2])"
_YEAR = r"(1[5-9]|2[01])\d\d"
_SEP = r"[-/.][ ]?"
_DATE = re.compile(
    rf"""
    ((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?[ ])?
    ( \d{{4}} {_SEP} {_MM} {_SEP} {_DD}                                     # 2024-01-31
    | \d\d {_SEP} {_MM} {_SEP} (?=\d\d) {_DD}                               # 24-01-31
    | ({_DD} {_SEP} {_MM} | {_MM} {_SEP} {_DD}) {_SEP} (\d\d){{1,2}}        # 1/31/24
    | {_YEAR} [-/] ((?=\d\d) {_MM} | w\d\d (-\d)?)                          # 2024-01, 2024-w05-3
    | {_MM} [-/] {_YEAR}                                                    # 01/2024
    | \d{{8}} (?=t\d)                                                       # 20240131t0930
    | {_DAY} [-/ ]? {_MONTH} ([-/, ]* \d{{2,4}})?                           # 31 jan 2024
    | {_MONTH} [-/ ] (\d{{4}} | {_DAY} ([-/]\d+)?)                          # jan 31
    | \d{{4}} [-/ ] {_MONTH} ([-/ ]\d\d?)?                                  # 2024 jan 31
    | {_DAY} [ ] (de[ ]|of[ ])? [^\W\d]{{3,10}} \.?,?[ ] (de[ ])? \d{{4}}   # 5. märz 2024
    | \d{{4}}年 \d\d?月 (\d\d?日)?
    )
    ([,t\s:].*)?                                                            # a time or a year
    """,
    re.VERBOSE,
)
_TIME = re.compile(r"(-?\d+ days?,? \+?)?\d\d?:\d\d([ap]m)?([,t\s:].*)?")  # 1 day 02:00, 9:30pm
_VERSION = re.compile(r"(0|[1-9]\d*)(\.(0|[1-9]\d?)){2}")  # 1.2.10 looks like a date too


def without_padding(labels: list[Any], title: str, can_declare: bool = False) -> list[Any]:
    """The labels with their text stripped, as if the file had had no spaces round its fields."""
    stripped = list(map(unpadded, labels))
    if stripped != labels:
        for label in labels:
            refuse_hidden_value(label, title, can_declare)
    return stripped


def refuse_hidden_value(label: Any, title: str, can_declare: bool = False) -> None:
    """Refuse padded text such as ``" NA"``, which would not have been text without its padding."""
    if is_padded(label) and _READ_AS_VALUES.fullmatch(unpadded(label)):
        keep = f", {_KEEP}" if can_declare else ""
        raise ValueError(
            f"{title} holds {label!r}, whose padding may have kept it from being read as missing "
            "or as a boolean. Strip the fields as the file is read, as pandas does with "
            f"skipinitialspace=True{keep}."
        )


def from_iso(text: str, time_of_day: bool = False) -> Label:
    """The date, or the time of day, that ISO 8601 text stands for; or else the text."""
    parse = dt.time.fromisoformat if time_of_day else dt.datetime.fromisoformat
    with contextlib.suppress(TypeError, ValueError):
        moment = parse(unpadded(text))
        if moment.tzinfo is None:
            return moment
        in_utc = as_label(moment, "text")
        if in_utc is not None:
            return in_utc
    return text


def as_dates(labels: list[Any]) -> tuple[list[Any], int] | None:
    """The dates or times of day, if every label is missing or is ISO 8601 text for one.

    With them comes the number of distinct timestamps that were lost in rounding to microseconds.
    """
    dates = []
    exact = set()
    for label in labels:
        text = unpadded(label) if type(label) is str else ""
        is_time = bool(_ISO_TIME.fullmatch(text))
        date = from_iso(text, is_time) if is_time or _ISO_DATE.fullmatch(text) else None
        if isinstance(date, dt.datetime | dt.time):
            exact.add((date, *_PAST_MICROSECONDS.findall(label)))
        elif label is not None:
            return None
        dates.append(date)
    return dates, len(exact) - len(set(dates) - {None})


def refuse_disguised(levels: Sequence[Label], codes: Array, name: str) -> None:
    """Refuse undeclared levels that are mostly numbers or dates, unsplit lines, or misspelt."""
    texts = list(map(folded, levels))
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
        is_short_code = len(text) <= 2
        twin = first.setdefault(text if is_short_code else folded(text), level)
        if twin is not level:
            one, other = contrasted(twin, level)
            raise ValueError(
                f"{title} holds both {one} and {other}, which differ only in type, "
                f"padding, case or Unicode form. Write them one way, {keep}."
            )


def _refuse_whole_lines(levels: Sequence[Label], texts: list[str], name: str) -> None:
    """Refuse a column that is a whole file, read with the wrong separator."""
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
    rows = np.bincount(codes)[1:]
    suspects = [("dates", _dates(short))]  # however few they are, later rows will have others
    if not _are_few_and_recur(rows):
        suspects.append(("times", [i for i, text in short.items() if _TIME.fullmatch(text)]))
        suspects.append(("numbers", _numbers(short)))
        suspects.append(("numbers", _quantities(short)))
    for what, alike in suspects:
        if alike and (2 * len(alike) >= len(real) or 2 * rows[alike].sum() > rows[real].sum()):
            raise ValueError(
                f"Column {name!r} holds {what} written as text or mixed with it, such as "
                f"{_examples(levels, alike)}. Convert it to {what}{_HOW[what]}, with gaps as "
                "missing values. If they are only names or codes, name the column in categorical=."
            )


def _are_few_and_recur(rows: Array) -> bool:
    """Whether levels with these numbers of rows are bands, such as "<18" or "3+".

    The share of rows that have a level to themselves is the Good-Turing estimate of the chance
    that a new row's level is unseen.
    """
    alone = int(np.count_nonzero(rows == 1))
    return len(rows) <= _FEW_LEVELS and alone <= _LONE_SHARE * int(rows.sum())


def _dates(texts: dict[int, str]) -> list[int]:
    """The levels that are dates. 1.2.10 is not one beside a version such as 1.2.3."""
    dates = {i for i, text in texts.items() if _DATE.fullmatch(text)}
    versions = {i for i, text in texts.items() if _VERSION.fullmatch(text)} if dates else set()
    return sorted(dates if versions <= dates else dates - versions)


def _numbers(texts: dict[int, str]) -> list[int]:
    """The levels that are numbers, with or without a currency or a common unit."""
    alike = [i for i, text in texts.items() if _NUMBER.fullmatch(text)]
    are_grades = len(alike) <= _FEW_GRADES and all(_GRADE.fullmatch(texts[i]) for i in alike)
    return [] if are_grades else alike


def _quantities(texts: dict[int, str]) -> list[int]:
    """The levels that are numbers in some other unit. In identifiers the letters vary."""
    if len(texts) < _MANY_QUANTITIES:
        return []
    units = {}
    for i, text in texts.items():
        if match := _QUANTITY.fullmatch(text):
            units[i] = match["unit"]
    if not units:
        return []
    [(commonest, count)] = Counter(units.values()).most_common(1)
    if count < _MANY_QUANTITIES:
        return []
    return [i for i, unit in units.items() if unit == commonest]


def _examples(levels: Sequence[Label], alike: list[int]) -> str:
    """A disguised value, and one of the others, which are often why the column is text."""
    others = np.setdiff1d(np.arange(len(levels)), alike)
    not_plain = [i for i in alike if not is_decimal(str(levels[i]))]  # "1,200" rather than "700"
    return " and ".join(f"{levels[i]!r:.60}" for i in ((not_plain or alike)[-1], *others[-1:]))
