"""Encoding one value of a row to predict as the number that a model's splits compare.

The result depends on the value and the feature alone, never on the other rows.
"""

import datetime as dt
import math
from collections.abc import Mapping

from puretree.data.cells import too_large
from puretree.data.text import from_iso, refuse_hidden_value
from puretree.records.schema import KINDS, Feature, Kind, Label, kind_of, to_number
from puretree.records.text import contrasted, spelling, unpadded

_ISO_EXAMPLES: Mapping[Kind, str] = {
    "datetime": "2024-01-31T09:30",
    "instant": "2024-01-31T09:30Z",
    "time": "09:30",
}


def place_of(label: Label | None, feature: Feature) -> float:
    """A number, a time in microseconds, a level's position (past the last if unseen), or NaN."""
    if label is None:
        return math.nan
    if feature.kind == "category":
        return _position(label, feature)
    if isinstance(label, str) and feature.kind in _ISO_EXAMPLES:
        label = from_iso(label, time_of_day=feature.kind == "time")
    if kind_of(label) != feature.kind:
        raise ValueError(_wrong_kind_message(label, feature))
    try:
        return float(to_number(label))
    except OverflowError:
        raise too_large(f"Column {feature.name!r}") from None


def place_among_some(label: Label | None, feature: Feature) -> float:
    """The same where ``feature`` has only some of its column's levels, as a lone split does.

    A value that is spelt like one of them may then be one of the others, so it counts as unseen.
    """
    try:
        return place_of(label, feature)
    except ValueError:
        if feature.kind != "category" or feature.level_kinds - {kind_of(label)}:
            raise
        return len(feature.levels)


def _wrong_kind_message(label: Label, feature: Feature) -> str:
    found = "text" if isinstance(label, str) else KINDS[kind_of(label)]
    blank = ", or on only missing values" if feature.kind == "number" else ""
    example = _ISO_EXAMPLES.get(feature.kind)
    iso = f", or to ISO 8601 text such as {example!r}" if example else ""
    return (
        f"Column {feature.name!r} holds {found} such as {label!r:.80}, but the model was trained "
        f"on {KINDS[feature.kind]} there{blank}. Convert it to those{iso}."
    )


def _position(label: Label, feature: Feature) -> int:
    """The position of the level that a label stands for, or one past the last if it is unseen."""
    known = feature.positions
    kinds = feature.level_kinds
    if label in known:
        return known[label]
    if not known and not feature.ordered:  # the model doesn't use the column, or only its gaps
        return 0

    # A date may be a known level in another form.
    if isinstance(label, str) and "category" not in kinds and "number" not in kinds:
        label = from_iso(label, time_of_day="time" in kinds)
    if not isinstance(label, str):
        for form in (label, _same_day(label)):
            if form in known:
                return known[form]

    alike = feature.spellings.get(spelling(label))
    if alike:
        level = _meant_level(label, alike, feature)
        if level is not None:
            return known[level]

    # The label is unseen, unless it looks like a mistake.
    if kinds and kind_of(label) not in kinds:
        raise ValueError(_misspelling_message(label, feature.levels[0], feature))
    refuse_hidden_value(label, f"Column {feature.name!r}")
    if feature.ordered:
        raise ValueError(
            f"Column {feature.name!r} holds {label!r:.80}, which has no place in the order "
            f"{feature.levels!r:.200}. Declare it among the levels for training, or pass it as "
            "a missing value."
        )
    if isinstance(label, float) and label % 1 > 0 and all(type(x) is int for x in feature.levels):
        raise ValueError(  # LightGBM and XGBoost would read it as the code below
            f"Column {feature.name!r} holds {label!r}, but its levels are whole numbers such as "
            f"{feature.levels[0]}. Write the level that is meant, or pass a missing value."
        )
    return len(feature.levels)


def _meant_level(label: Label, alike: tuple[Label, ...], feature: Feature) -> Label | None:
    """The one level that differs from ``label`` only in padding. Other near misses are refused.

    Where levels themselves differ only in spelling, as "Aa" and "AA" do, a new spelling is a new
    level.
    """
    same = [level for level in alike if unpadded(level) == unpadded(label)]
    if len(same) == 1:
        return same[0]
    spelling_matters = len(feature.spellings) < len(feature.levels)
    for level in alike:
        if level in same or kind_of(level) != kind_of(label) or not spelling_matters:
            raise ValueError(_misspelling_message(label, level, feature))
    return None


def _misspelling_message(label: Label, level: Label, feature: Feature) -> str:
    if kind_of(label) == kind_of(level):
        remedy = "Write it as it was in training"
    elif isinstance(level, str):
        remedy = f"Read the column as text, as pandas does with dtype={{{feature.name!r}: str}}"
    else:
        remedy = f"Convert the column to {KINDS[kind_of(level)]}, and what won't convert to missing"
    found, known = contrasted(label, level)
    return (
        f"Column {feature.name!r} holds {found} where the model knows levels such as "
        f"{known}: they differ in type, case or padding. {remedy}."
    )


def _same_day(label: Label) -> Label:
    """A date as its midnight, and the reverse, since libraries differ in which they hand over."""
    if isinstance(label, dt.datetime):
        is_midnight = label.tzinfo is None and label.time() == dt.time()
        return label.date() if is_midnight else label
    return dt.datetime.combine(label, dt.time()) if isinstance(label, dt.date) else label
