"""Telling real categories from text that is a mistake."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from puretree.records.schema import PADDING as PADDING
from puretree.records.schema import Label
from puretree.values import Array

_PADDING = " \t\u00a0\u202f\u200b\ufeff"
_PLACEHOLDERS = frozenset(
    ("", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "nan", "null", "none", "missing")
)
_MONEY = r"([a-z]{0,2}\$|[€£¥₹]|usd|eur|gbp|chf|kr\.?)"
_DIGITS = r"([.,]?\d[\d.,'_\s\u2019]*(e[-+]?\d+)?|inf(inity)?|∞)"
_UNIT = r"(%|‰|k|[kcm]?m|[km]?g|lbs?|oz|ft|mi|m?l|ms|min|h|°[cf]?)"
_NUMBER = re.compile(
    rf"('|=\")?[-+(<>~\u2212\u2013]?\s?{_MONEY}?\s?[-(\u2212]?{_DIGITS}"
    rf"\s?({_MONEY}|{_UNIT})?[-)*\"]?"
)
_QUANTITY = re.compile(rf"-?{_DIGITS}[^\d\s,.][^\d\s]*")  # a number with any word for its unit
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th|er|\.)?"
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}|\d{4}[-/]w?\d\d(-\d)?|\d\d?[-/](19|20)\d\d|\d{8}(?=t\d)"
    rf"|{_DAY}[-/ ]?{_MONTH}([-/, ]*\d{{2,4}})?|{_MONTH}[-/ ](\d{{4}}|{_DAY}([-/]\d+)?)"
    rf"|\d{{4}}[-/ ]{_MONTH}([-/ ]\d\d?)?|{_DAY} (de |of )?[^\W\d]{{3,10}}\.?,? (de )?\d{{4}}"
    r"|\d{4}年\d\d?月(\d\d?日)?|(-?\d+ days?,? \+?)?\d\d?:\d\d([ap]m)?)([,t\s:].*)?"
)


def padded(label: Label | None) -> bool:
    return isinstance(label, str) and label != label.strip(_PADDING)


def refuse_disguised(levels: Sequence[Label], rows: Array, name: str) -> None:
    """Refuse undeclared levels that are mostly numbers or dates, unsplit lines, or misspelt.

    ``rows`` counts each level's rows. "Mostly" is half of the levels, or half of the rows.
    """
    keep = "or name it in categorical= to keep its values as they are"
    texts = list(map(_folded, levels))
    real = [i for i, text in enumerate(texts) if text not in _PLACEHOLDERS]
    for separator in ";\t|":
        if separator in name and real and all(separator in texts[i] for i in real):
            raise ValueError(
                f"Column {name!r} holds whole lines, such as {levels[real[0]]!r:.60}. "
                f"Read the file with {separator!r} as its separator, {keep}."
            )
    tests = ("dates", _DATE, 1), ("numbers", _NUMBER, 1), ("numbers", _QUANTITY, 100)
    for what, pattern, fewest in tests:
        alike = [i for i in real if len(texts[i]) < 64 and pattern.fullmatch(texts[i])]
        mostly = 2 * len(alike) >= len(real) or 2 * rows[alike].sum() > rows[real].sum()
        if len(alike) >= fewest and mostly:
            raise ValueError(
                f"Column {name!r} holds {what} written as text or mixed with it, such as "
                f"{_examples(levels, alike)}. Convert it to {what}, with gaps as missing values, "
                f"{keep}."
            )
    spaced = list(filter(padded, levels))
    if spaced and 2 * len(spaced) >= len(real):  # a lone one harms nothing unless it has a twin
        raise ValueError(
            f"Column {name!r} holds {spaced[0]!r}, which is padded with spaces. Strip it, {keep}."
        )
    refuse_twins(levels, f"Column {name!r}", keep)


def refuse_twins(levels: Sequence[Label], title: str, keep: str) -> None:
    """Refuse one word in two spellings. Short codes, such as "Aa" and "AA", may differ by case."""
    first: dict[str, Label] = {}
    for level in levels:
        text = _stripped(level)
        twin = first.setdefault(_folded(text) if len(text) > 2 else text, level)
        if twin is not level:
            raise ValueError(
                f"{title} holds both {twin!a:.60} and {level!a:.60}, which differ only in type, "
                f"padding, case or Unicode form. Write them one way, {keep}."
            )


def _stripped(level: Label) -> str:
    return str(level).strip(_PADDING)


def _folded(level: Label) -> str:
    return unicodedata.normalize("NFKC", _stripped(level)).casefold()


def _examples(levels: Sequence[Label], alike: list[int]) -> str:
    """A disguised value, and one of the others, which are often why the column is text."""
    others = np.setdiff1d(np.arange(len(levels)), alike)
    return " and ".join(f"{levels[i]!r:.60}" for i in (alike[-1], *others[-1:]))
