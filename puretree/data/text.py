"""Telling real categories from text that is a mistake."""

import re
from collections.abc import Sequence

from puretree.records.schema import Feature, Label

_PADDING = " \t\u00a0"
_PLACEHOLDERS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}
_NUMBER = re.compile(
    r"[-+(<>\u2212]?[$€£¥]?\s?-?([.,]?\d[\d.,'_\s\u2019]*(e[-+]?\d+)?|inf(inity)?)\s?[%$€£¥)-]?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/]\d\d|\d\d?/\d{4}|\d\d?:\d\d"
    rf"|\d\d?(st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}|{_MONTH}[-/ ]\d{{1,4}})([,t\s:].*)?"
)


def refuse_disguised(levels: Sequence[Label], name: str) -> None:
    """Refuse undeclared levels that are mostly numbers or dates, or that are padded."""
    keep = "or name it in categorical= to keep its values as they are"
    cells = [(level, str(level).strip().casefold()) for level in levels]
    cells = [(level, text) for level, text in cells if text not in _PLACEHOLDERS]
    for what, pattern in (("dates", _DATE), ("numbers", _NUMBER)):
        alike = [level for level, text in cells if len(text) < 64 and pattern.fullmatch(text)]
        if alike and 2 * len(alike) >= len(cells):
            example = next(level for level in (*alike, *levels) if isinstance(level, str))
            raise ValueError(
                f"Column {name!r} holds {what} mixed with or written as text, such as "
                f"{example!r}. Convert it to {what}, with blanks as missing values, {keep}."
            )
    for level in levels:
        if isinstance(level, str) and level != level.strip(_PADDING):
            raise ValueError(
                f"Column {name!r} holds {level!r}, which is padded with spaces. Strip it, {keep}."
            )


def _spelling(level: Label) -> object:
    text = str(level).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def refuse_misspelt(levels: Sequence[Label], feature: Feature) -> None:
    """Refuse levels that are unknown only because of their type, case or padding."""
    unseen = [level for level in levels if level not in feature.positions]
    if not unseen or not feature.levels:
        return
    twins = [(level, level.strip(_PADDING)) for level in unseen if isinstance(level, str)]
    pairs: list[tuple[Label, Label]] = [(a, b) for a, b in twins if b in feature.positions]
    if len(unseen) == len(levels):
        known = {_spelling(level): level for level in feature.levels}
        pairs += [(a, known[_spelling(a)]) for a in unseen if _spelling(a) in known]
        if {isinstance(a, str) for a in unseen}.isdisjoint(
            isinstance(b, str) for b in known.values()
        ):
            pairs.append((unseen[0], feature.levels[0]))
    if pairs:
        raise ValueError(
            f"Column {feature.name!r} holds {pairs[0][0]!r} where the model knows levels such as "
            f"{pairs[0][1]!r}: they differ in type, case or padding. Write the column as it was "
            "in training."
        )
